"""What came of the stack's advice, as `kube-sunset savings` gives it. Fields may be added."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from kube_sunset.model.frozen import Document
from kube_sunset.model.messages import WatchedCluster

AdviceStatus = Literal["open", "done", "replaced", "withdrawn"]


class BillMovement(Document):
    """Dollars a month. `before` and the six changes add up to `after`."""

    before: float = 0.0
    retired: float = Field(default=0.0, description="Advised nodes that went. Zero or less.")
    replacements: float = Field(default=0.0, description="Nodes added as a plan said.")
    came_back: float = Field(default=0.0, description="Other nodes that took the retired's place.")
    demand: float = Field(default=0.0, description="All other nodes that came or went.")
    prices: float = Field(default=0.0, description="New prices of nodes that stayed.")
    commitments: float = Field(default=0.0, description="What they took up of the other changes.")
    after: float = 0.0


class PlanOutcome(Document):
    advice_id: str
    advised_at: datetime
    status: AdviceStatus
    monthly_saving: float = Field(description="As advised.")
    nodes: int
    nodes_gone: int = Field(description="Each counts for the last plan that named it.")


class GoneNode(Document):
    name: str
    instance_id: str | None
    hourly_price: float | None
    gone_at: datetime = Field(description="The first reading without it.")
    advice_id: str
    counted: Literal["measured", "estimated", "passing"] = Field(
        description="`estimated` went before the bill was recorded. `passing` is in a group that "
        "an autoscaler sizes, and counts as demand."
    )


class SavingsTotals(Document):
    monthly_saving: float = Field(
        description="What the period added. Measured, and net of replacements and returns."
    )
    earlier_monthly_saving: float = Field(description="What was being saved when the period began.")
    saved: float = Field(description="Dollars not spent in the period.")
    estimated_monthly_saving: float = Field(
        description="From before the bill was recorded. It is not in `monthly_saving`."
    )
    open_monthly_saving: float = Field(description="What open plans claimed when they were sent.")
    bill: BillMovement
    nodes_advised: int
    nodes_retired: int
    nodes_added: int = Field(description="The replacements.")
    nodes_before: int
    nodes_after: int
    unpriced_nodes: int = Field(description="Today's nodes that the bill leaves out.")
    requested_cores_before: float
    requested_cores_after: float


class ClusterSavings(SavingsTotals):
    cluster: WatchedCluster
    since: datetime | None = Field(description="The first reading. Null if there is none.")
    until: datetime | None
    plans: tuple[PlanOutcome, ...]
    gone: tuple[GoneNode, ...]


class Savings(SavingsTotals):
    schema_version: Literal[1] = 1
    clusters: tuple[ClusterSavings, ...]
