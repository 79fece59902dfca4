"""The settings of the eviction order and its batches."""

from typing import Literal

from pydantic import Field, field_validator

from kube_sunset.model.policy.section import Section

QosLevel = Literal["reclaimed_cores", "shared_cores", "dedicated_cores", "system_cores"]


class EvictionSettings(Section):
    batch_limit: int = Field(
        default=3, description="The most pods in one batch. A negative number is no limit."
    )
    qos_annotations: dict[QosLevel, dict[str, str]] = Field(
        default_factory=dict, description="Further pod annotations that mean a QoS level, by level."
    )

    @field_validator("batch_limit")
    @classmethod
    def _releases_something(cls, limit: int) -> int:
        if limit == 0:
            raise ValueError("a batch of 0 would never release a pod; use -1 for no limit")
        return limit
