"""The messages that the deployed system publishes. Fields may be added; none is renamed."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, TypeAdapter

from kube_sunset.model.advice import Expansion
from kube_sunset.model.frozen import Document
from kube_sunset.model.plan import Cost, DemandSummary, Eviction, FinalGroup, GroupSummary, Step
from kube_sunset.model.rightsizing import Rightsizing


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
        default=0.0, description="In dollars, at list prices. A passing saving is not in it."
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
    cost: Cost
    totals: Totals
    nodes: tuple[RetiredNode, ...] = Field(description="The first 10 if truncated.")
    steps: tuple[Step, ...] = Field(description="Empty if truncated: never act on part of a plan.")
    first_steps: tuple[StepSummary, ...]
    blockers: tuple[BlockerSummary, ...] = Field(description="The dearest.")
    warnings: tuple[str, ...] = Field(description="The first few.")
    overview: tuple[str, ...] = Field(
        default=(), description="For people: the saving, the work, the bill and the risks."
    )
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
    reproduce: str = Field(description="The command that makes this plan from those files.")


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


Message = Annotated[
    SunsetMessage | EvictionMessage | RightsizeMessage | ExpandMessage | WithdrawnMessage,
    Field(discriminator="kind"),
]
MESSAGE: TypeAdapter[Message] = TypeAdapter(Message)


def message_schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "kube-sunset message, version 1",
        **MESSAGE.json_schema(mode="serialization"),
    }
