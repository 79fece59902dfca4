"""The settings of one node group."""

from datetime import timedelta

from pydantic import Field

from kube_sunset.model.policy.section import Section


class GroupSettings(Section):
    min_size: int | None = Field(default=None, ge=0, description="The fewest nodes to leave.")
    max_size: int | None = Field(default=None, ge=0, description="The most nodes at any moment.")
    unneeded_time: timedelta | None = Field(
        default=None, description="Overrides `scale_down.unneeded_time`."
    )
