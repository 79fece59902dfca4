"""The settings that choose candidates and time them."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from kube_sunset.model.duration import Duration
from kube_sunset.model.plan import Scaler
from kube_sunset.model.policy.section import Section

Share = Annotated[float, Field(ge=0, le=1)]


class ScaleDownSettings(Section):
    scaled_by: Scaler | None = Field(
        default=None, description="Who adds nodes to every group. Unset, it is found out for each."
    )
    utilization_threshold: Share = Field(
        default=1.0,
        description="A node with a larger share of its cpu or memory requested stays. 1 is off.",
    )
    gpu_utilization_threshold: Share = Field(
        default=1.0, description="The same for a GPU node, which is judged by its GPUs alone."
    )
    ignore_daemonsets_utilization: bool = Field(
        default=False, description="Leave DaemonSet pods out of a node's utilisation."
    )
    ignore_mirror_pods_utilization: bool = Field(
        default=False, description="Leave mirror pods out of a node's utilisation."
    )
    unready_enabled: bool = Field(default=True, description="Whether unready nodes may be retired.")
    unneeded_time: Duration = Field(
        default=timedelta(minutes=10), description="How long a node must be unneeded to be retired."
    )
    unready_time: Duration = Field(
        default=timedelta(minutes=20), description="The same for a node that is not ready."
    )
    delay_after_add: Duration = Field(
        default=timedelta(minutes=10), description="The cool-down after a scale-up."
    )
    delay_after_delete: Duration = Field(
        default=timedelta(), description="The cool-down after a scale-down."
    )
    delay_after_failure: Duration = Field(
        default=timedelta(minutes=3), description="The cool-down after a failed scale-down."
    )
    delay_type_local: bool = Field(
        default=True, description="A cool-down holds its own group only, not the whole cluster."
    )
    max_scale_down_parallelism: int | None = Field(
        default=None, ge=1, description="The most nodes that one run retires. The rest wait."
    )
    max_drain_parallelism: int | None = Field(
        default=None, ge=1, description="The most of those that have pods to evict."
    )
