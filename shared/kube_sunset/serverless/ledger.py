"""The ledger's records: each plan that was sent, and each day's readings of the bill."""

from datetime import datetime, timedelta
from typing import Literal, TypeVar

from pydantic import ValidationError

from kube_sunset.aws.table import DynamoTable, TableItem
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.frozen import Document
from kube_sunset.model.messages import WatchedCluster
from kube_sunset.model.overview import Overview
from kube_sunset.model.plan import Plan
from kube_sunset.model.savings import AdviceStatus
from kube_sunset.pricing.amounts import monthly
from kube_sunset.report.lasting import undone_groups

D = TypeVar("D", bound=Document)

CLUSTER_PREFIX = "cluster#"
LEDGER_DAYS = 400
STATE_KEY, BOOKS_KEY = "state", "books"
_ADVICE_PREFIX = "advice#"
_DAY_PREFIX = "day#"


class AdvisedNode(Document):
    name: str
    uid: str
    instance_id: str | None
    hourly_price: float | None
    gone_at: datetime | None = None
    node_group: str | None = None


class AdvisedAddition(Document):
    node_group: str
    instance_type: str
    joined_at: datetime | None = None


class LedgerEntry(Document):
    schema_version: Literal[1] = 1
    advice_id: str
    cluster_uid: str
    advised_at: datetime
    status: AdviceStatus = "open"
    monthly_saving: float
    nodes: tuple[AdvisedNode, ...]
    additions: tuple[AdvisedAddition, ...] = ()
    for_people: bool = True
    # The advice ID of its latest repair, which is the one that programs have.
    repair_id: str | None = None
    # Those whose saving an autoscaler undoes.
    undone_groups: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, advice_id: str, plan: Plan, now: datetime, *, for_people: bool = True
    ) -> "LedgerEntry":
        retired = [node for node in plan.nodes if node.verdict == "retire"]
        added = [each for step in plan.steps for each in step.add]
        return cls(
            advice_id=advice_id,
            cluster_uid=plan.cluster.uid,
            advised_at=now,
            monthly_saving=plan.cost.monthly_saving,
            nodes=[AdvisedNode.model_validate(node, from_attributes=True) for node in retired],
            additions=[AdvisedAddition.model_validate(a, from_attributes=True) for a in added],
            for_people=for_people,
            undone_groups=sorted(undone_groups(plan)),
        )

    @property
    def sent_as(self) -> str:
        return self.repair_id or self.advice_id

    @property
    def remaining(self) -> list[str]:
        return [node.name for node in self.nodes if node.gone_at is None]

    def table_item(self) -> TableItem:
        gone = [node for node in self.nodes if node.gone_at]
        lasting = [node for node in gone if node.node_group not in self.undone_groups]
        return TableItem(
            key=_ADVICE_PREFIX + self.advice_id,
            document=self.model_dump_json(),
            expires=self.advised_at + timedelta(days=LEDGER_DAYS),
            summary={
                "status": self.status,
                "monthly_saving": round(self.monthly_saving, 2),
                "nodes_advised": len(self.nodes),
                "nodes_gone": len(gone),
                "monthly_cost_gone": monthly(sum(node.hourly_price or 0 for node in lasting)),
            },
        )


class Reading(Document):
    """One run's view of the bill, in dollars an hour.

    The fields from `retired` on are sums since the first reading, so any two readings give what
    happened between them.
    """

    at: datetime
    nodes: int = 0
    unpriced_nodes: int = 0
    requested_cores: float = 0.0
    bill: float = 0.0
    # With commitments, `bill` and `saving` are cash, and the changes below are at list prices.
    list_bill: float = 0.0
    saving: float = 0.0
    retired: float = 0.0
    replacements: float = 0.0
    came_back: float = 0.0
    demand: float = 0.0
    prices: float = 0.0
    nodes_added: int = 0
    dollars_spent: float = 0.0
    dollars_saved: float = 0.0
    core_hours: float = 0.0


class Day(Document):
    schema_version: Literal[1] = 1
    # The last reading before this day, or the first of all.
    opening: Reading
    closing: Reading
    # What there was to do at the closing reading, and where its report is.
    overview: Overview | None = None
    report_link: str = ""

    def table_item(self) -> TableItem:
        last = self.closing
        return TableItem(
            key=f"{_DAY_PREFIX}{last.at:%Y-%m-%d}",
            document=self.model_dump_json(),
            expires=last.at + timedelta(days=LEDGER_DAYS),
            summary={"monthly_bill": monthly(last.bill), "monthly_saving": monthly(last.saving)},
        )


class SeenNode(Document):
    pool: str
    instance_type: str
    hourly_price: float
    zone: str = ""
    is_spot: bool = False


class PoolAccount(Document):
    # The advised nodes that went, less their replacements.
    saved: float = 0.0
    # The net of the nodes that came and went unadvised, since the advice was last acted on.
    growth: float = 0.0
    acted_at: datetime | None = None
    recent_growth: tuple[tuple[datetime, float], ...] = ()

    @property
    def came_back(self) -> float:
        """The retired nodes would have held that much growth, so it undoes their saving."""
        return max(0.0, min(self.growth, self.saved))


class Books(Document):
    """The last reading, with what it takes to explain the next."""

    schema_version: Literal[1] = 1
    day: Day
    # By a short hash, which keeps 5,000 of them within an item.
    nodes: dict[str, SeenNode]
    pools: dict[str, PoolAccount]
    # Of each kind of node, how many went on advice, less those that came on it.
    retired: tuple[tuple[SeenNode, int], ...] = ()

    def with_overview(self, overview: Overview | None, report_link: str) -> "Books":
        day = self.day.model_copy(update={"overview": overview, "report_link": report_link})
        return self.model_copy(update={"day": day})

    def table_items(self) -> list[TableItem]:
        return [TableItem(BOOKS_KEY, self.model_dump_json()), self.day.table_item()]


def partition(cluster: WatchedCluster) -> str:
    return f"{CLUSTER_PREFIX}{cluster}"


def read_entries(
    table: DynamoTable, partition: str, most: int | None, advice_id: str = ""
) -> list[LedgerEntry]:
    """Return the latest first."""
    documents = table.last_documents(partition, _ADVICE_PREFIX + advice_id, most)
    return [parsed(LedgerEntry, document, partition) for document in documents]


def read_days(table: DynamoTable, partition: str, most: int) -> list[Day]:
    """Return the earliest first."""
    documents = table.last_documents(partition, _DAY_PREFIX, most)
    return [parsed(Day, document, partition) for document in reversed(documents)]


def parsed(form: type[D], document: bytes, partition: str) -> D:
    try:
        return form.model_validate_json(document)
    except ValidationError as error:
        raise BadInputError(
            f"The table's {partition} is damaged, or from a newer kube-sunset, "
            f"and is left as it is: {error.errors()[0]['loc']}: {error.errors()[0]['msg']}"
        ) from error
