"""The messages that the deployed system publishes. Fields may be added; none is renamed."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, TypeAdapter

from kube_sunset.model.advice import Expansion
from kube_sunset.model.configuration import Change, GroupAdvice
from kube_sunset.model.evictions import Cordon, Move, Withdrawal
from kube_sunset.model.frozen import Document
from kube_sunset.model.overview import Lever, LeverName
from kube_sunset.model.plan import Cost, DemandSummary, Eviction, FinalGroup, GroupSummary, Step
from kube_sunset.model.rightsizing import Rightsizing

# In place of a cluster's name, in a message about them all.
FLEET_NAME = "*"
# Readers of the first release refuse any other kind, so their topic gets no other.
FIRST_KINDS = ("sunset", "eviction", "rightsize", "expand", "withdrawn")


class WatchedCluster(Document):
    account: str
    region: str
    name: str

    def __str__(self) -> str:
        return f"{self.account}/{self.region}/{self.name}"


class StoredObject(Document):
    bucket: str
    key: str

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}"


class Envelope(Document):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    schema_version: Literal[1] = 1
    id: str = Field(description="The same on every delivery of this message.")
    advice_id: str = Field(
        description="Shared by a plan's sunset, eviction and withdrawn messages."
    )
    cluster: WatchedCluster
    generated_at: datetime
    summary: str = Field(description="One sentence.")
    monthly_saving: float = Field(
        default=0.0,
        description="In dollars: cash, if commitments are known. A passing saving is not in it.",
    )
    for_people: bool = Field(default=False, description="It also goes to e-mail and Slack.")
    document: StoredObject = Field(description="The whole result, as JSON.")
    truncated: bool = Field(
        default=False, description="It was too large for SNS. Read `document` for the rest."
    )


class RetiredNode(Document):
    name: str
    instance_type: str | None = None
    instance_id: str | None = None
    hourly_price: float | None = None


class StepSummary(Document):
    add: dict[str, int] = Field(description="How many nodes of each instance type.")
    cordon: int
    evict: int
    retire: int
    hourly_saving: float
    assurance: str
    unpriced_nodes: int = Field(default=0, description="Those that `hourly_saving` leaves out.")


class BlockerSummary(Document):
    id: str
    message: str
    fix: str
    nodes: int
    monthly_saving: float | None = Field(description="Null if it was not priced.")
    unpriced_nodes: int = Field(default=0, description="Those that `monthly_saving` leaves out.")
    monthly_estimate: float | None = Field(default=None, description="Where it was not priced.")


class Totals(Document):
    nodes: int = Field(description="In the cluster today.")
    retired: int
    added: int
    steps: int
    evictions: int
    outages: int = Field(description="Evictions of a workload's or a Service's last Ready pod.")
    warnings: int


class SunsetMessage(Envelope):
    """Nodes to retire or swap. It takes the place of any earlier one for this cluster."""

    kind: Literal["sunset"] = "sunset"
    replaces: str | None = Field(default=None, description="The `advice_id` that was open.")
    repairs: str | None = Field(
        default=None, description="If this is the repaired rest of a plan: that plan's `advice_id`."
    )
    cost: Cost = Field(description="With the first 10 commitments if truncated.")
    totals: Totals
    nodes: tuple[RetiredNode, ...] = Field(description="The first 10 if truncated.")
    steps: tuple[Step, ...] = Field(description="Empty if truncated: never act on part of a plan.")
    first_steps: tuple[StepSummary, ...]
    blockers: tuple[BlockerSummary, ...] = Field(description="The dearest.")
    warnings: tuple[str, ...] = Field(description="The first few.")
    overview: tuple[str, ...] = Field(
        default=(), description="For people: the saving, the work, the bill and the risks."
    )
    levers: tuple[Lever, ...] = Field(default=(), description="Every way to lower the bill.")
    assumptions: tuple[str, ...] = Field(default=(), description="For people: the first few.")
    other_warnings: tuple[str, ...] = Field(
        default=(), description="For people: the first few that neither of those two states."
    )
    demand: DemandSummary | None = Field(default=None, description="Without its `series`.")
    groups: tuple[GroupSummary, ...] = Field(
        default=(), description="With who scales each. The first 10 if truncated."
    )
    new_groups: tuple[FinalGroup, ...] = Field(
        default=(), description="The groups to create. The first 10 if truncated."
    )
    cut_short: bool = Field(description="The deadline stopped the search. The plan is checked.")
    report: StoredObject = Field(description="The HTML page.")
    report_link: str = Field(description="The page in the S3 console.")
    download: str = Field(description="The command that fetches the run's files.")
    reproduce: str = Field(
        description="The command that makes this plan from those files, or shows a repair."
    )


class OrderedEviction(Eviction):
    step: int = Field(description="Counted from 1. Add and cordon that step's nodes first.")


class EvictionMessage(Envelope):
    """The pods that a plan evicts, in order."""

    kind: Literal["eviction"] = "eviction"
    evictions: tuple[OrderedEviction, ...] = Field(description="Empty if truncated.")


class RightsizeMessage(Envelope):
    """Pods whose requests are far from their VerticalPodAutoscaler's recommendation."""

    kind: Literal["rightsize"] = "rightsize"
    rightsizing: Rightsizing = Field(description="Its lists are shortened if truncated.")


class ExpandMessage(Envelope):
    """The node group to grow for the Pending pods."""

    kind: Literal["expand"] = "expand"
    expansion: Expansion = Field(description="Its lists are shortened if truncated.")


class WithdrawnMessage(Envelope):
    """An earlier plan must not be carried out any further."""

    kind: Literal["withdrawn"] = "withdrawn"
    advised_at: datetime
    reasons: tuple[str, ...] = Field(description="The first few.")
    nodes: tuple[str, ...] = Field(description="Its nodes that remain. The first 10 if truncated.")


class BatchMessage(Envelope):
    """Pods to move now, off going or hot nodes. It is no part of any plan."""

    kind: Literal["batch"] = "batch"
    cordons: tuple[Cordon, ...] = Field(description="Set them first. Empty if truncated.")
    batches: tuple[tuple[Move, ...], ...] = Field(
        description="One, or all those of nodes that are about to go, in order. Empty if truncated."
    )
    queued: int = Field(description="How many more pods wait for a later batch.")


class BatchWithdrawnMessage(Envelope):
    """Pods that were queued to move, and should now stay. It withdraws no plan."""

    kind: Literal["batch_withdrawn"] = "batch_withdrawn"
    withdrawn: tuple[Withdrawal, ...] = Field(description="The first 10 if truncated.")
    uncordon: tuple[str, ...] = Field(
        description="Nodes whose cordon is no longer needed. The first 10 if truncated."
    )


class GroupsMessage(Envelope):
    """The node groups and autoscaler settings that the cluster should have. At most one a week."""

    kind: Literal["groups"] = "groups"
    groups: GroupAdvice | None = Field(description="Without its `series`. Null if truncated.")
    overview: tuple[str, ...] = Field(description="For people: the bill, and how sure that is.")
    changes: tuple[Change, ...] = Field(description="The first 10.")
    warnings: tuple[str, ...] = Field(description="The first few.")
    report: StoredObject = Field(description="The HTML page.")
    report_link: str = Field(description="The page in the S3 console.")
    code: tuple[StoredObject, ...] = Field(description="For eksctl, Terraform or Karpenter.")


class Trend(Document):
    """The means of the last digest's period and of this one, for the clusters that are in both."""

    clusters: int
    monthly_bill_before: float
    monthly_bill_after: float
    requested_cores_before: float
    requested_cores_after: float


class LeverTotal(Document):
    name: LeverName
    monthly_saving: float = Field(description="What it adds to the levers before it.")
    estimated: bool
    clusters: int = Field(description="Those in which it saves something.")
    unknown_clusters: int = Field(description="Those in which it may, and has no figure.")


class Action(Document):
    cluster: WatchedCluster
    lever: Lever
    report_link: str = Field(description="The cluster's latest page, in the S3 console.")


class DigestMessage(Envelope):
    """The whole fleet's week. `cluster` has the stack's account and region, and the name `*`."""

    kind: Literal["digest"] = "digest"
    clusters: int = Field(description="Those that the figures cover.")
    unread: tuple[str, ...] = Field(description="Those that were not analysed in two days.")
    since: datetime | None = Field(description="The last reading in the last digest.")
    monthly_bill: float = Field(description="The mean since then.")
    monthly_bill_now: float
    unpriced_nodes: int
    trend: Trend | None
    saved: float = Field(description="Dollars not spent since then, by acting on advice.")
    realised_monthly_saving: float = Field(description="What all that was done saves now.")
    newly_realised: float = Field(description="The part of that which came since then.")
    levers: tuple[LeverTotal, ...] = Field(description="They add up to `monthly_saving`.")
    actions: tuple[Action, ...] = Field(description="The three best things to do.")


Message = Annotated[
    SunsetMessage
    | EvictionMessage
    | RightsizeMessage
    | ExpandMessage
    | WithdrawnMessage
    | BatchMessage
    | BatchWithdrawnMessage
    | GroupsMessage
    | DigestMessage,
    Field(discriminator="kind"),
]
MESSAGE: TypeAdapter[Message] = TypeAdapter(Message)


def message_schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "kube-sunset message, version 1",
        **MESSAGE.json_schema(mode="serialization"),
    }
