"""The settings of the price expander. The rates are Cluster Autoscaler's, for Google Cloud."""

from pydantic import Field

from kube_sunset.model.policy.section import Section


class ExpanderSettings(Section):
    cpu_rate: float = Field(
        default=0.033174, ge=0, le=1e6, description="A pod's yardstick price per cpu and hour."
    )
    memory_rate: float = Field(
        default=0.004446, ge=0, le=1e6, description="The same per GiB of memory."
    )
    gpu_rate: float = Field(default=0.7, ge=0, le=1e6, description="The same per nvidia.com/gpu.")
    storage_rate: float = Field(
        default=0.1 / 720, ge=0, le=1e6, description="The same per GiB of ephemeral storage."
    )
    preferred_cpus: float | None = Field(
        default=None,
        ge=0.001,
        le=1e6,
        description="The node size to favour. Unset, it follows from the number of nodes.",
    )
    new_group_types: tuple[str, ...] = Field(
        default=(), description="Instance types to rank too, as groups that are yet to be created."
    )
