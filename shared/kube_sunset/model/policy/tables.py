"""The tables of the config file."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from kube_sunset.model.duration import Duration
from kube_sunset.model.plan import Scaler
from kube_sunset.model.policy.section import Section
from kube_sunset.model.policy.software import Operator, Scratch

Share = Annotated[float, Field(ge=0, le=1)]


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


QosLevel = Literal["reclaimed_cores", "shared_cores", "dedicated_cores", "system_cores"]
LONGEST_SUSTAINED = timedelta(minutes=30)


class EvictionSettings(Section):
    batch_limit: int = Field(
        default=3, description="The most pods in one batch. A negative number is no limit."
    )
    qos_annotations: dict[QosLevel, dict[str, str]] = Field(
        default_factory=dict, description="Further pod annotations that mean a QoS level, by level."
    )
    memory_threshold: float = Field(
        default=0.9, gt=0, le=2, description="A node is hot from this share of its memory in use."
    )
    cpu_threshold: float = Field(default=0.9, gt=0, le=2, description="The same for its cpu.")
    cool_margin: float = Field(
        default=0.05, ge=0, le=0.5, description="A node is cool this far below both thresholds."
    )
    sustained: Duration = Field(
        default=timedelta(minutes=10),
        description="How long use must stay over a threshold before a pod moves. At most 30m.",
    )
    rest_time: Duration = Field(
        default=timedelta(hours=6),
        description="How long a pod that was moved stays, unless its node is going.",
    )
    soft: bool = Field(default=True, description="Whether to advise a move that frees a node.")

    @field_validator("sustained")
    @classmethod
    def _is_remembered(cls, sustained: timedelta) -> timedelta:
        if sustained > LONGEST_SUSTAINED:
            raise ValueError("a history has only the last 30m of each pod's usage")
        return sustained

    @field_validator("batch_limit")
    @classmethod
    def _releases_something(cls, limit: int) -> int:
        if limit == 0:
            raise ValueError("a batch of 0 would never release a pod; use -1 for no limit")
        return limit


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


class PlanSettings(Section):
    strategy: Literal["best", "all-at-once", "one-by-one"] = Field(
        default="best", description="How nodes are chosen. `best` is never dearer than the others."
    )
    replace: bool = Field(default=True, description="Whether the plan may add cheaper nodes.")
    demand: Literal["peak", "now"] = Field(
        default="peak",
        description="`peak` keeps room for the peak and for rollouts. `now` is for this moment.",
    )
    peak_margin: float = Field(
        default=3.0,
        ge=0,
        le=1000,
        description="Percent added to the replicas that vary, at the peak.",
    )
    survive: Literal["none", "node", "zone"] = Field(
        default="none", description="Keep enough room to lose any one node, or any one zone."
    )
    effort: float = Field(
        default=1.0, gt=0, le=1000, description="The search's work, as a multiple of the default."
    )
    min_saving: float = Field(
        default=0.5,
        ge=0,
        le=1e9,
        description="Dollars a month that a swap must save for each eviction that it adds.",
    )
    max_evictions: int | None = Field(
        default=None, ge=0, le=10**9, description="The most evictions in the whole plan."
    )
    max_new_groups: int = Field(
        default=1,
        ge=0,
        le=10**9,
        description="The most node groups that advice may create for each present one.",
    )
    headroom: float = Field(
        default=0.0, ge=0, lt=100, description="Percent of each pool's cpu and memory kept free."
    )
    allow_partial: bool = Field(
        default=False, description="Plan from a snapshot that seems to lack some of the pods."
    )
    priced_blockers: int = Field(
        default=3, ge=0, le=1000, description="The most blockers to price by planning again."
    )


class PriceSettings(Section):
    discounts: dict[str, Annotated[float, Field(ge=0, lt=100)]] = Field(
        default_factory=dict,
        description="Percent off the on-demand price, by family, type or pattern, such as `m5`, "
        "`m5.large`, `c7*` or `*`. The most exact key applies.",
    )
    aws_commitments: bool | None = Field(
        default=None,
        description="Whether to read Savings Plans and reservations from AWS, if the config has "
        "none. Unset, the stack does, and so does a command that reads a live EKS cluster.",
    )
    cost_explorer: bool = Field(
        default=False,
        description="Also ask Cost Explorer what else uses them, for $0.01 a day at most.",
    )


_Name = Annotated[
    str, StringConstraints(strip_whitespace=True, to_lower=True, pattern=r"^\s*[\w*-]+\s*$")
]
_Generation = Annotated[int, Field(ge=1, le=99)]


class ReplacementSettings(Section):
    allow_families: tuple[_Name, ...] = Field(
        default=(),
        description="Add only these families, such as `m6a` or `c7*`. Empty: the c, m and r "
        "families, and the group's own.",
    )
    deny_families: tuple[_Name, ...] = Field(default=(), description="Never add these families.")
    allow_sizes: tuple[_Name, ...] = Field(
        default=(),
        description="Add only these sizes, such as `2xlarge`. Empty: up to 96 vCPUs, or the "
        "group's largest.",
    )
    deny_sizes: tuple[_Name, ...] = Field(default=(), description="Never add these sizes.")
    allow_generations: tuple[_Generation, ...] = Field(
        default=(), description="Add only these generations. Empty: the current ones."
    )
    deny_generations: tuple[_Generation, ...] = Field(
        default=(), description="Never add these generations."
    )
    allow_burstable: bool = Field(
        default=False,
        description="Add burstable types to any group, even where pods may ask for more cpu "
        "than the type's baseline.",
    )
    allow_metal: bool = Field(
        default=False, description="Add bare-metal types to groups that have none."
    )
    allow_accelerators: bool = Field(
        default=False, description="Add accelerator types of a family that the group lacks."
    )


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
    single_loop: bool = Field(
        default=False,
        description="Under its preset, show Cluster Autoscaler's next loop, and not where it ends.",
    )
    max_scale_down_parallelism: int | None = Field(
        default=None, ge=1, description="The most nodes that one run retires. The rest wait."
    )
    max_drain_parallelism: int | None = Field(
        default=None, ge=1, description="The most of those that have pods to evict."
    )


class BacktestSettings(Section):
    node_start_time: Duration = Field(
        default=timedelta(minutes=2), description="From a scale-up until the node takes pods."
    )
    eviction_cost: float = Field(
        default=0.01, ge=0, le=1e6, description="Dollars that `groups` counts for an eviction."
    )
    waiting_cost: float = Field(
        default=0.5, ge=0, le=1e6, description="The same for an hour that a pod waits for a node."
    )
    least_saving: float = Field(
        default=1.0, ge=0, le=100, description="Percent of the bill that a change must save."
    )
