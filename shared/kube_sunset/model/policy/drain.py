"""The settings of the drain rules."""

from datetime import timedelta

from pydantic import Field

from kube_sunset.model.duration import Duration
from kube_sunset.model.policy.section import Section
from kube_sunset.model.policy.software import Operator, Scratch


class DrainSettings(Section):
    allow_outages: bool = Field(
        default=True,
        description="Whether a workload's only Ready replica, or a Service's only Ready endpoint, "
        "may be evicted.",
    )
    allowed_outages: tuple[str, ...] = Field(
        default=(),
        description="Patterns for the `namespace/name` of workloads whose outage is accepted.",
    )
    builtin_exemptions: bool = Field(
        default=True,
        description="Well-known scratch volumes and operators block no node, and on Karpenter's "
        "nodes no local storage or custom controller does.",
    )
    scratch_volumes: tuple[Scratch, ...] = Field(
        default=(), description="More volumes that hold no data."
    )
    operators: tuple[Operator, ...] = Field(
        default=(), description="More operators. They come before the built-in ones."
    )
    skip_nodes_with_system_pods: bool = Field(
        default=True, description="A young kube-system pod that no budget covers holds its node."
    )
    blocking_system_pod_timeout: Duration = Field(
        default=timedelta(hours=1), description="How long a kube-system pod counts as young."
    )
    skip_nodes_with_local_storage: bool = Field(
        default=True, description="A pod with a hostPath or an emptyDir on disk holds its node."
    )
    skip_nodes_with_custom_controller_pods: bool = Field(
        default=True, description="A pod whose controller is gone or not built in holds its node."
    )
    min_replica_count: int = Field(
        default=0,
        ge=0,
        description="A pod whose ReplicaSet or ReplicationController is smaller holds its node.",
    )
    expendable_pods_priority_cutoff: int | None = Field(
        default=None, description="Pods of lower priority need no destination and hold no node."
    )
