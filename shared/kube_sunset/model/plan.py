"""The plan, as it is published. Fields may be added; none is renamed or removed."""

from datetime import date, datetime
from hashlib import blake2s
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from kube_sunset.model.autoscaling import Consolidation
from kube_sunset.model.costs import Costs
from kube_sunset.model.frozen import Document
from kube_sunset.model.launches import FailedLaunch
from kube_sunset.model.overview import Overview
from kube_sunset.model.reasons import Code, ObjectRef, Reason, Verdict
from kube_sunset.model.rightsizing import ContainerAdvice

PLAN_VERSION = 1
# How the name of a pod starts that makes Karpenter launch a plan's new node.
PLACEHOLDER_PREFIX = "kube-sunset-"
HistorySource = Literal["prometheus", "runs", "generated"]
Scaler = Literal["nobody", "cluster-autoscaler", "karpenter", "auto-mode"]
GroupOwner = Literal["managed-group", "auto-scaling-group", "karpenter", "auto-mode", "unknown"]


class Addition(Document):
    name: str = Field(description="A placeholder: the real node gets its name from AWS.")
    node_group: str = Field(description="The group whose labels, taints and DaemonSets it takes.")
    instance_type: str
    zone: str
    hourly_price: float | None = None
    new_group: str | None = Field(default=None, description="The group to create for this type.")
    capacity_type: Literal["on-demand", "spot"] | None = None
    allocatable: dict[str, int] = Field(default_factory=dict)
    requested: dict[str, int] = Field(default_factory=dict, description="By its DaemonSets.")

    @property
    def group(self) -> str:
        """The group that launches it."""
        return self.new_group or self.node_group

    @property
    def is_spot(self) -> bool:
        return self.capacity_type == "spot"


class Eviction(Document):
    namespace: str
    name: str
    to: str = Field(description="The likeliest destination. The scheduler decides.")
    node: str = Field(default="", description="Where the pod runs now.")
    uid: str = ""
    batch: int = Field(default=1, description="Its batch within the step.")
    outage: bool = Field(
        default=False, description="A workload or a Service has no other Ready pod."
    )
    protected: bool = Field(default=False, description="A critical pod, which moves last.")

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


class Step(Document):
    add: tuple[Addition, ...] = ()
    cordon: tuple[str, ...] = ()
    evict: tuple[Eviction, ...] = ()
    retire: tuple[str, ...] = ()
    assurance: Literal["proven", "simulated"] = "simulated"
    hourly_saving: float = Field(default=0.0, description="Negative while a step only adds.")
    needs_retired_gone: bool = Field(
        default=False, description="Nodes retired by earlier steps must be deleted first."
    )
    notes: tuple[str, ...] = ()


class NodeVerdict(Document):
    name: str
    verdict: Verdict
    hourly_price: float | None = None
    reasons: tuple[Reason, ...] = ()
    due: datetime | None = Field(default=None, description="When a waiting node may go.")
    node_group: str | None = None
    zone: str | None = None
    instance_type: str | None = None
    instance_id: str | None = None
    auto_scaling_group: str | None = None
    uid: str = ""

    @property
    def is_paid_for(self) -> bool:
        """No rule holds it, and retiring it would save too little cash."""
        return self.verdict == "keep" and any(each.code is Code.PAID_FOR for each in self.reasons)


class GroupSummary(Document):
    name: str
    owner: GroupOwner
    size: int
    min_size: int = 0
    max_size: int | None = None
    auto_scaling_groups: tuple[str, ...] = ()
    rebalances_zones: bool | None = Field(default=None, description="Null if AWS was not asked.")
    scaled_by: Scaler | None = None
    scaled_by_evidence: str = Field(default="", description="How that is known, as a phrase.")
    saving_lasts: bool = Field(
        default=True, description="False if `cost.monthly_saving` leaves its changes out."
    )
    consolidation: Consolidation | None = Field(
        default=None,
        description="Which nodes Karpenter removes by itself. Null if no NodePool was read.",
    )
    failed_launches: tuple[FailedLaunch, ...] = Field(default=(), description="In the last hour.")


class FinalGroup(Document):
    """A node group as the plan leaves it."""

    name: str
    like: str = Field(description="The present group that it copies, or its own name.")
    size: int
    instance_types: dict[str, int] = Field(description="Its nodes, by type.")
    zones: dict[str, int] = Field(description="Its nodes, by zone.")


class CommitmentUse(Document):
    title: str = Field(description="Such as `Compute Savings Plan of $6.68 an hour`.")
    ends: date | None = None
    hourly: float = Field(description="What is paid for it, as far as this cluster's use goes.")
    unused_hourly_before: float
    unused_hourly_after: float
    opens_up_monthly: float | None = Field(
        default=None,
        description="About how much more a plan could save once it has ended, beyond what those "
        "listed before it open up. Null if that was not worked out.",
    )


class Cash(Document):
    """The bill under Savings Plans and reservations."""

    hourly_before: float
    hourly_after: float
    hourly_lower_bound: float | None = None
    list_monthly_saving: float = Field(description="What the plan would save with no commitment.")
    commitments: tuple[CommitmentUse, ...] = Field(description="In the order in which they end.")
    assumption: str = Field(description="About use outside the cluster, in a sentence or two.")


class Cost(Document):
    """The three hourly bills are at list prices. With `cash`, every saving is cash."""

    currency: str = "USD"
    hourly_before: float
    hourly_after: float
    hourly_lower_bound: float | None = None
    monthly_saving: float = Field(default=0.0, description="The saving that lasts all month.")
    passing_hourly_saving: float = Field(
        default=0.0, description="What the plan saves where an autoscaler will undo it."
    )
    passing_hours: float | None = Field(
        default=None, description="How soon that is, going by the history. Null if unknown."
    )
    moot_hourly_saving: float = Field(
        default=0.0, description="The price of nodes that their autoscaler would remove anyway."
    )
    peak_extra_nodes: int = 0
    peak_extra_hourly: float = 0.0
    basis: str = Field(default="", description="Which prices these are, as a phrase.")
    unpriced_nodes: int = Field(default=0, description="Nodes that every figure leaves out.")
    spot_nodes_at_on_demand_price: int = Field(
        default=0, description="Spot nodes of unknown price. They make every figure too high."
    )
    cash: Cash | None = Field(default=None, description="Null unless a commitment is known.")
    safe_to_commit_hourly: float | None = Field(
        default=None,
        description="The spend at on-demand prices that stays in use in every hour after the plan. "
        "It includes what today's commitments cover.",
    )
    uncommitted_hourly: float | None = Field(
        default=None, description="The part of that which no commitment covers yet."
    )

    @property
    def paid_before(self) -> float:
        """Dollars an hour, as the bill will show them."""
        return (self.cash or self).hourly_before

    @property
    def paid_after(self) -> float:
        return (self.cash or self).hourly_after


class Cause(Document):
    id: str = Field(description="What `--assume-fixed` takes.")
    kind: str
    object: ObjectRef
    workload: ObjectRef | None = None
    message: str
    fix: str
    patch: tuple[str, ...] = Field(default=(), description="The arguments of a kubectl command.")
    risk: str
    pattern: str = Field(
        default="", description="What it has in common with other objects' causes."
    )


class Blocker(Document):
    """One cause, or several that free a node only together."""

    id: str
    causes: tuple[Cause, ...]
    nodes: tuple[str, ...]
    monthly_saving: float | None = Field(
        default=None, description="What planning again without it saved. Null if that is not known."
    )
    monthly_estimate: float | None = Field(
        default=None, description="Stands in for `monthly_saving`. Null if its nodes have no price."
    )

    @property
    def figure(self) -> float | None:
        return self.monthly_estimate if self.monthly_saving is None else self.monthly_saving

    @property
    def is_estimate(self) -> bool:
        return self.monthly_saving is None and self.monthly_estimate is not None


class CurvePoint(Document):
    evictions: int
    monthly_saving: float


class ConditionalSaving(Document):
    kind: Literal["arm64", "spot", "requests"]
    monthly_saving: float
    condition: str


class PendingPod(Document):
    pod: str = Field(description="`namespace/name`.")
    has_room: bool = Field(description="A node has room for it, and the plan leaves it that room.")
    reason: str = Field(description="Why it waits, in a sentence.")


class SpareRoom(Document):
    """Room that the plan keeps beyond what the pods need now."""

    purpose: str = Field(description="Such as `to survive a lost zone`.")
    monthly_cost: float | None = Field(description="Beside a plan without it. Null if not priced.")
    estimated: bool = Field(default=False, description="That other plan was not searched in full.")
    workloads: tuple[ObjectRef, ...] = Field(description="Those that need it, the largest first.")
    more_workloads: int = Field(default=0, description="How many more there are.")


class Moment(Document):
    """Cpu and memory at one time: what pods request, or what nodes have for them."""

    at: AwareDatetime | None = Field(
        default=None, description="Null for a peak that is an estimate."
    )
    cpu_m: int
    memory_bytes: int


class DemandSummary(Document):
    """What the plan is sized for. Amounts are of the groups that nobody scales, less DaemonSets."""

    basis: Literal["now", "history", "snapshot", "autoscaled"] = Field(
        description="`now` keeps no room. `snapshot` estimates the peak for want of a history. "
        "`autoscaled` means that an autoscaler can add room for every pod."
    )
    confidence: str = Field(description="How sure that is, and why, in a sentence or two.")
    history_source: HistorySource | None = None
    history_days: float | None = None
    margin_percent: float = 0.0
    now: Moment | None = None
    peak: Moment | None = Field(default=None, description="The most cpu, before the margin.")
    capacity_before: Moment | None = None
    capacity_after: Moment | None = None
    series: tuple[Moment, ...] = Field(
        default=(), description="The most requested in each hour that has data, or in longer spans."
    )
    monthly_cost: float | None = Field(
        default=None, description="About how much more a plan for this moment alone would claim."
    )


class PeakReplicas(Document):
    """A workload whose replicas vary."""

    workload: ObjectRef
    now: int = Field(ge=0)
    peaks: tuple[Annotated[int, Field(ge=0, lt=2**16)], ...] = Field(
        description="At each of the peaks, with the margin."
    )
    requests: dict[str, Annotated[int, Field(ge=0, lt=2**53)]] | None = Field(
        default=None, description="Of one pod, as the history knows them."
    )
    ran_on: str | None = Field(default=None, description="A node like those that it ran on.")


class KeptRoom(Document):
    """What it takes to ask the same room of a later reading of the cluster, with no history."""

    demand: Literal["peak", "now"] = "now"
    survive: Literal["none", "node", "zone"] = "none"
    headroom: float = Field(default=0.0, ge=0, lt=100)
    peaks: tuple[datetime | None, ...] = Field(default=(), description="Null for an estimate.")
    workloads: tuple[PeakReplicas, ...] = ()

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if any(len(each.peaks) != len(self.peaks) for each in self.workloads):
            raise ValueError("each workload needs its replicas at every peak")
        return self


class Settling(Document):
    """What Cluster Autoscaler would do by itself, loop after loop, if demand stood still."""

    minutes: int = Field(description="Until the last node has gone. A drain counts as one.")
    nodes: int
    evictions: int = Field(description="More than the plan's, since it moves some pods twice.")


class Search(Document):
    """What it takes to get the same plan again."""

    strategy: str = "best"
    seed: int = 0
    effort: float = 1.0
    work_done: int = 0
    cut_short: bool = False
    trials: int = Field(default=0, description="Simulated runs in the final check.")


class ClusterRef(Document):
    name: str | None = None
    region: str | None = None
    uid: str = Field(default="", description="The UID of the kube-system namespace.")
    autoscalers: tuple[str, ...] = Field(default=(), description="Those seen running in it.")


class Replicas(Document):
    """Pods of one workload that request the same."""

    namespace: str
    workload: str = Field(description="Its kind and name. Empty for pods that have no owner.")
    cpu_m: int
    memory_bytes: int
    dies_with_node: bool = Field(default=False, description="They are DaemonSet or mirror pods.")
    nodes: dict[str, str] = Field(description="Where each runs, by the pod's name.")


class Contents(Document):
    """What the nodes hold before the plan, so that the page can be drawn from the plan alone."""

    cpu_m: dict[str, int] = Field(description="What is allocatable, by node.")
    memory_bytes: dict[str, int]
    pods: tuple[Replicas, ...]


class Plan(Document):
    schema_version: int = PLAN_VERSION
    cost: Cost
    overview: Overview | None = None
    steps: tuple[Step, ...] = ()
    nodes: tuple[NodeVerdict, ...] = ()
    warnings: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = Field(
        default=(), description="Those of the warnings that say what was taken for granted."
    )
    pending: tuple[PendingPod, ...] = Field(
        default=(), description="The pods that wait for a node."
    )
    demand: DemandSummary | None = None
    spare_room: SpareRoom | None = None
    kept_room: KeptRoom | None = None
    settling: Settling | None = Field(default=None, description="Under its preset only.")
    no_outage_monthly_cost: float | None = Field(
        default=None,
        description="With outages forbidden, what allowing them would save. Null if not priced.",
    )
    blockers: tuple[Blocker, ...] = ()
    curve: tuple[CurvePoint, ...] = ()
    conditional_savings: tuple[ConditionalSaving, ...] = ()
    request_changes: tuple[ContainerAdvice, ...] = Field(
        default=(), description="The first few that `rightsize` advises. The plan assumes none."
    )
    displaced: tuple[str, ...] = Field(default=(), description="Expendable pods given no place.")
    assumed_fixed: tuple[str, ...] = ()
    hypothetical: bool = Field(default=False, description="Causes were assumed to be fixed.")
    groups: tuple[GroupSummary, ...] = ()
    final_groups: tuple[FinalGroup, ...] = ()
    cluster: ClusterRef = ClusterRef()
    generated_at: datetime | None = None
    search: Search = Search()
    costs: Costs | None = Field(default=None, description="Today's bill by namespace.")
    contents: Contents | None = None

    @property
    def fingerprint(self) -> str:
        """Tells a reader whether two outputs are of the same steps."""
        words = [self.cluster.uid]
        for step in self.steps:
            added = (f"{each.group}:{each.instance_type}:{each.zone}" for each in step.add)
            evicted = (each.key for each in step.evict)
            words += map(" ".join, (added, step.cordon, evicted, step.retire))
        text = "\n".join(words).encode(errors="backslashreplace")
        return blake2s(text, digest_size=4).hexdigest()

    @property
    def outages(self) -> list[Eviction]:
        return [eviction for step in self.steps for eviction in step.evict if eviction.outage]

    @property
    def other_warnings(self) -> list[str]:
        """The warnings that no other field restates. A plan of the first release has more."""
        restated = (
            *(["Pending"] if self.pending else []),
            *(["The higher on-demand price"] if self.cost.spot_nodes_at_on_demand_price else []),
        )
        return [
            text
            for text in self.warnings
            if text not in self.assumptions
            and not text.startswith(restated)
            and not (text.startswith("Evicting") and "outage" in text and self.outages)
        ]
