"""The settings of one node group."""

from typing import Self

from pydantic import Field, model_validator

from kube_sunset.model.duration import Duration
from kube_sunset.model.plan import Scaler
from kube_sunset.model.policy.scale_down import Share
from kube_sunset.model.policy.section import Section


class GroupSettings(Section):
    min_size: int | None = Field(default=None, ge=0, description="The fewest nodes to leave.")
    max_size: int | None = Field(default=None, ge=0, description="The most nodes at any moment.")
    scaled_by: Scaler | None = Field(default=None, description="Overrides `scale_down.scaled_by`.")
    utilization_threshold: Share | None = Field(
        default=None, description="Overrides `scale_down.utilization_threshold`."
    )
    gpu_utilization_threshold: Share | None = Field(
        default=None, description="Overrides `scale_down.gpu_utilization_threshold`."
    )
    ignore_daemonsets_utilization: bool | None = Field(
        default=None, description="Overrides `scale_down.ignore_daemonsets_utilization`."
    )
    unneeded_time: Duration | None = Field(
        default=None, description="Overrides `scale_down.unneeded_time`."
    )
    unready_time: Duration | None = Field(
        default=None, description="Overrides `scale_down.unready_time`."
    )

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if self.max_size is not None and (self.min_size or 0) > self.max_size:
            raise ValueError(f"min_size {self.min_size} is above max_size {self.max_size}")
        return self
