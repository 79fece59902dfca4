"""Node groups and their autoscalers' settings, and the advice on them as it is published."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from kube_sunset.model.autoscaling import Consolidation
from kube_sunset.model.frozen import Document
from kube_sunset.model.groups import zonal_name
from kube_sunset.model.plan import ClusterRef, GroupOwner, Scaler

CONFIGURATION_VERSION = 1
MOST_NODES = 20_000


class PoolRequirement(Document):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: tuple[str, ...] = ()
    min_values: int | None = None


class PoolSettings(Document):
    """The parts of a NodePool that advice may change."""

    requirements: tuple[PoolRequirement, ...] = ()
    consolidation: Consolidation = "underutilized"
    consolidate_after_seconds: int = Field(default=0, ge=0, le=10**9)


class CloudNodeGroup(Document):
    """One managed node group or Auto Scaling group."""

    name: str
    zones: tuple[str, ...]
    min_size: int
    max_size: int | None


class GroupSpec(Document):
    name: str = Field(min_length=1)
    like: str = Field(description="The present group whose labels, taints and DaemonSets it takes.")
    instance_type: str = Field(description="Of a NodePool or a mixed group, the commonest.")
    zones: tuple[str, ...] = Field(default=(), description="Empty: those of `like`.")
    min_size: int = Field(default=0, ge=0, le=MOST_NODES, description="For all its zones together.")
    max_size: int | None = Field(default=None, ge=0, le=10**6)
    scaled_by: Scaler | None = Field(default=None, description="Null: as `like` is.")
    per_zone: bool = Field(default=False, description="It is one node group for each zone.")
    node_pool: PoolSettings | None = Field(
        default=None, description="A NodePool goes by this, and not by the type and the sizes."
    )

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if self.max_size is not None and self.min_size > self.max_size:
            raise ValueError(f"min_size {self.min_size} is above max_size {self.max_size}")
        return self

    def parts(self) -> Iterator[CloudNodeGroup]:
        """What AWS would have. The sizes of one for each zone are split evenly."""
        if not self.per_zone or len(self.zones) < 2:
            yield CloudNodeGroup(
                name=self.name, zones=self.zones, min_size=self.min_size, max_size=self.max_size
            )
            return
        for turn, zone in enumerate(self.zones):
            least, most = (
                None if size is None else len(range(turn, size, len(self.zones)))
                for size in (self.min_size, self.max_size)
            )
            yield CloudNodeGroup(
                name=zonal_name(self.name, zone), zones=(zone,), min_size=least or 0, max_size=most
            )


class Configuration(Document):
    """What `groups --backtest` reads. The JSON of `groups` is one too."""

    schema_version: int = CONFIGURATION_VERSION
    groups: tuple[GroupSpec, ...]
    cluster_autoscaler_flags: dict[str, str] = Field(
        default_factory=dict, description="Without their dashes. Only those that are modelled."
    )


class AdvisedGroup(GroupSpec):
    status: Literal["unchanged", "changed", "new"] = "unchanged"
    owner: GroupOwner = "unknown"
    capacity_type: Literal["on-demand", "spot"] = "on-demand"
    node_groups: tuple[CloudNodeGroup, ...] = Field(
        default=(), description="The names and sizes in AWS. A NodePool has none."
    )
    sizes_known: bool = Field(
        default=True, description="False if today's sizes were not read, so these are suggestions."
    )
    nodes_now: int = Field(default=0, description="How many nodes it needs at this moment.")
    fallback_types: tuple[str, ...] = Field(
        default=(), description="Types of the same shape, to list after `instance_type`."
    )
    node_pool_before: PoolSettings | None = None
    note: str = Field(default="", description="Why it is as it is, in a sentence or two.")


class GroupTaint(Document):
    key: str
    value: str = ""
    effect: str


class PresentGroup(Document):
    """A group as it is today."""

    name: str
    owner: GroupOwner = "unknown"
    scaled_by: Scaler = "nobody"
    instance_types: dict[str, int] = Field(default_factory=dict, description="Its nodes, by type.")
    zones: tuple[str, ...] = ()
    min_size: int | None = Field(default=None, description="Null if it was not read.")
    max_size: int | None = None
    labels: dict[str, str] = Field(
        default_factory=dict, description="Those of all its nodes, less what AWS and kubelets set."
    )
    taints: tuple[GroupTaint, ...] = ()
    node_pool: str | None = Field(default=None, description="The name of its NodePool.")

    @property
    def size(self) -> int:
        return sum(self.instance_types.values())


class Change(Document):
    kind: Literal["flags", "groups", "node-pools", "fixed-sizes"]
    summary: str
    groups: tuple[str, ...] = Field(default=(), description="The present groups that it is about.")
    monthly_saving: float | None = Field(
        description="On top of the changes before it. Null where no precise saving is claimed."
    )


class Backtest(Document):
    """Totals over the history, as the mean of several runs."""

    monthly_bill: float
    monthly_bill_spread: float = Field(default=0.0, description="Its standard deviation over runs.")
    node_hours: float
    evictions: float = 0.0
    outages: float = Field(default=0.0, description="Evictions of a workload's only replica.")
    waiting_pod_hours: float = Field(default=0.0, description="While a node started for them.")
    stranded_pod_hours: float = Field(default=0.0, description="While no node could be added.")


class RealNodes(Document):
    """The nodes that really ran. The bill is null if some of their types are unknown."""

    monthly_bill: float | None
    node_hours: float
    gap_percent: float = Field(description="How far the backtest of today's is above them.")


class NodesAt(Document):
    """The mean over an hour or more. A node's cpus are its allocatable ones."""

    at: AwareDatetime
    real_nodes: float | None
    real_cpus: float | None
    backtest_nodes: float
    backtest_cpus: float
    advised_nodes: float
    advised_cpus: float


class GroupAdvice(Document):
    schema_version: int = CONFIGURATION_VERSION
    groups: tuple[AdvisedGroup, ...] = Field(description="The whole set, unchanged ones too.")
    cluster_autoscaler_flags: dict[str, str] = Field(default_factory=dict)
    monthly_bill_now: float = Field(
        description="What today's configuration costs over the history."
    )
    monthly_bill_after: float
    monthly_saving: float | None = Field(description="Null where no precise saving is claimed.")
    list_monthly_saving: float | None = Field(
        default=None, description="The same at list prices. Null unless commitments are known."
    )
    basis: Literal["history", "moment"]
    confidence: str = Field(description="How sure the figures are, and why.")
    strands_pods: bool = Field(
        default=False, description="It leaves more pods with no node than today's, beyond chance."
    )
    price_basis: str = ""
    is_users_own: bool = Field(default=False, description="It was given, and not searched for.")
    history_days: float | None = None
    step_minutes: float | None = Field(default=None, description="How finely it was replayed.")
    changes: tuple[Change, ...] = ()
    removed_groups: tuple[str, ...] = Field(default=(), description="To empty, and then delete.")
    present_groups: tuple[PresentGroup, ...] = ()
    present_flags: dict[str, str] = Field(default_factory=dict)
    autoscaler_deployment: str | None = Field(default=None, description="`namespace/name`.")
    real: RealNodes | None = None
    now: Backtest | None = Field(default=None, description="Null if nobody scales any group.")
    after: Backtest | None = None
    autoscaler_monthly_saving: float | None = Field(
        default=None, description="What Cluster Autoscaler would save beyond the fixed sizes."
    )
    series: tuple[NodesAt, ...] = ()
    warnings: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    cluster: ClusterRef = ClusterRef()
    generated_at: datetime | None = None

    @property
    def changed_flags(self) -> dict[str, str]:
        flags = self.cluster_autoscaler_flags.items()
        return {name: value for name, value in flags if self.present_flags.get(name) != value}
