"""The settings of right-sizing. The VPA ranking's defaults are those of the VPA's updater."""

from datetime import timedelta
from typing import Literal

from pydantic import Field

from kube_sunset.model.duration import Duration
from kube_sunset.model.policy.section import Section


class RightsizingSettings(Section):
    sizing: Literal["cautious", "default", "lean"] = Field(
        default="default", description="How much room the requests advised from usage leave."
    )
    namespaces: tuple[str, ...] = Field(
        default=(), description="Advise from usage only in these. Default: in all."
    )
    min_change_priority: float = Field(
        default=0.1,
        ge=0,
        description="The least relative change, summed over resources, worth a restart.",
    )
    min_cpu_change: float | None = Field(
        default=None,
        ge=0,
        description="The least relative change of cpu. If set, each resource is judged alone.",
    )
    min_memory_change: float | None = Field(
        default=None,
        ge=0,
        description="The least relative change of memory. If set, each resource is judged alone.",
    )
    lifetime_threshold: Duration = Field(
        default=timedelta(hours=12),
        description="How long a pod within its recommended range runs before it is changed.",
    )
    quick_oom_threshold: Duration = Field(
        default=timedelta(minutes=10),
        description="A container killed for memory sooner than this makes its pod due at once.",
    )
    min_replicas: int = Field(
        default=2, ge=1, description="A controller with fewer live pods has none of them touched."
    )
    eviction_tolerance: float = Field(
        default=0.5, ge=0, le=1, description="The share of a controller's pods changed at once."
    )
