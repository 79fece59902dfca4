"""The bill divided among those who cause it, as it is published. Amounts are dollars a month."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from kube_sunset.model.frozen import Document

IdleCost = Literal["apart", "share"]
DaemonSetCost = Literal["own", "apart", "share"]


class CostRow(Document):
    name: str
    monthly: float
    daemonset_monthly: float = Field(default=0, description="The part that DaemonSets cause.")
    idle_monthly: float = Field(default=0, description="The part that is its share of idle room.")
    pods: int = 0
    unpriced_pods: int = Field(default=0, description="They are on nodes with no known price.")
    cpu_requested_m: int = 0
    memory_requested_bytes: int = 0
    measured_pods: int = Field(default=0, description="Those whose usage the history has.")
    cpu_used_m: int | None = Field(default=None, description="Their mean. Null if there are none.")
    memory_used_bytes: int | None = None


class Costs(Document):
    """The rows and `idle_monthly` add up to `total_monthly`, to the cent."""

    schema_version: int = 1
    by: str = Field(description="`namespace`, `workload`, `node-group` or `label:KEY`.")
    idle: IdleCost = "apart"
    daemonsets: DaemonSetCost = "own"
    rows: tuple[CostRow, ...] = Field(description="The dearest first.")
    idle_monthly: float = Field(description="What is in no row.")
    total_monthly: float = Field(description="The bill of the nodes whose price is known.")
    list_monthly: float = Field(description="The same nodes with no commitment.")
    currency: str = "USD"
    basis: str = Field(default="", description="Which prices these are, as a phrase.")
    unpriced_nodes: int = 0
    history_days: float | None = Field(default=None, description="Null if no usage was read.")
    cluster: str | None = None
    generated_at: datetime | None = None
    warnings: tuple[str, ...] = ()
