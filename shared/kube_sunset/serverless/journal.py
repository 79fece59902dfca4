"""What the table keeps about one cluster: the memory, the ledger of advice and the outbox."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Literal, TypeVar

from pydantic import ValidationError

from kube_sunset.aws.table import DynamoTable, Lease, TableItem
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.frozen import Document
from kube_sunset.model.memory import Memory
from kube_sunset.model.plan import Plan
from kube_sunset.pricing.bill import monthly
from kube_sunset.report.lasting import undone_groups

D = TypeVar("D", bound=Document)
Status = Literal["open", "done", "replaced", "withdrawn"]

_STATE_KEY = "state"
_ADVICE_PREFIX = "advice#"
# Nodes that go are credited to this many of the latest pieces of advice.
_FOLLOWED = 10
_LEDGER_LASTS = timedelta(days=400)


class AdvisedNode(Document):
    name: str
    uid: str
    instance_id: str | None
    hourly_price: float | None
    gone_at: datetime | None = None
    node_group: str | None = None


class LedgerEntry(Document):
    schema_version: Literal[1] = 1
    advice_id: str
    cluster_uid: str
    advised_at: datetime
    status: Status = "open"
    monthly_saving: float
    nodes: tuple[AdvisedNode, ...]
    for_people: bool = True
    # Those whose saving an autoscaler undoes.
    undone_groups: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, advice_id: str, plan: Plan, now: datetime, *, for_people: bool = True
    ) -> "LedgerEntry":
        retired = [node for node in plan.nodes if node.verdict == "retire"]
        return cls(
            advice_id=advice_id,
            cluster_uid=plan.cluster.uid,
            advised_at=now,
            monthly_saving=plan.cost.monthly_saving,
            nodes=[AdvisedNode.model_validate(node, from_attributes=True) for node in retired],
            for_people=for_people,
            undone_groups=sorted(undone_groups(plan)),
        )

    @property
    def remaining(self) -> list[str]:
        return [node.name for node in self.nodes if node.gone_at is None]


class Delivery(Document):
    """A message in the bucket that one topic has not yet been given."""

    kind: str
    key: str
    topic: Literal["advice", "people"]


class LastNotified(Document):
    """The last right-sizing and expansion advice, reduced to what tells a change."""

    rightsizing: str = ""
    rightsizing_saving: float = 0.0
    expansion: str = ""


class State(Document):
    schema_version: Literal[1] = 1
    memory: Memory = Memory()
    # When the reading behind the last finished analysis began.
    read_at: datetime | None = None
    # Stored records have it under this name.
    told: LastNotified = LastNotified()
    outbox: tuple[Delivery, ...] = ()


class Journal:
    """Changes are kept here until `commit` writes them together, under the cluster's lock."""

    def __init__(self, table: DynamoTable, lock: Lease) -> None:
        self._table = table
        self._lock = lock
        stored = table.document(lock.partition, _STATE_KEY)
        self.state = self._parsed(State, stored) if stored else State()
        latest = table.last_documents(lock.partition, _ADVICE_PREFIX, _FOLLOWED)
        entries = [self._parsed(LedgerEntry, document) for document in latest]
        self._ledger = {entry.advice_id: entry for entry in entries}
        self._changed: set[str] = set()
        # Entries in which nothing is new but that nodes have gone.
        self._departed: set[str] = set()

    @property
    def open_advice(self) -> LedgerEntry | None:
        return next((entry for entry in self._ledger.values() if entry.status == "open"), None)

    def update(self, **fields: object) -> None:
        self.state = self.state.model_copy(update=fields)

    def record(self, entry: LedgerEntry) -> None:
        if self._ledger.get(entry.advice_id) != entry:
            self._ledger[entry.advice_id] = entry
            self._changed.add(entry.advice_id)

    def close(self, entry: LedgerEntry, status: Status) -> None:
        """What was not yet sent of a closed plan is never sent."""
        self.record(entry.model_copy(update={"status": status}))
        self.unqueue(("sunset", "eviction"))

    def unqueue(self, kinds: Collection[str]) -> None:
        self.update(outbox=tuple(each for each in self.state.outbox if each.kind not in kinds))

    def note_departures(self, cluster: Cluster, now: datetime) -> None:
        # A name may be used again, since it follows from the node's address.
        present = {(node.name, node.uid) for node in cluster.nodes}
        for entry in [each for each in self._ledger.values() if each.cluster_uid == cluster.uid]:
            nodes = tuple(
                node
                if node.gone_at or (node.name, node.uid) in present
                else node.model_copy(update={"gone_at": now})
                for node in entry.nodes
            )
            if nodes != entry.nodes:
                self._ledger[entry.advice_id] = entry.model_copy(update={"nodes": nodes})
                self._departed.add(entry.advice_id)

    def commit(self) -> None:
        items = [_table_item(self._ledger[advice_id]) for advice_id in sorted(self._changed)]
        self._table.write(self._lock, [TableItem(_STATE_KEY, self.state.model_dump_json()), *items])
        self._departed -= self._changed
        self._changed.clear()

    def commit_departures(self) -> None:
        """Write one entry at a time, since ten large ones exceed a partition's writes a second.

        The next run finds again whatever departures a failure leaves unwritten.
        """
        for advice_id in sorted(self._departed, reverse=True):
            self._table.write(self._lock, [_table_item(self._ledger[advice_id])])
        self._departed.clear()

    def _parsed(self, form: type[D], document: bytes) -> D:
        try:
            return form.model_validate_json(document)
        except ValidationError as error:
            raise BadInputError(
                f"The table's {self._lock.partition} is damaged, or from a newer kube-sunset, "
                f"and is left as it is: {error.errors()[0]['loc']}: {error.errors()[0]['msg']}"
            ) from error


def _table_item(entry: LedgerEntry) -> TableItem:
    gone = [node for node in entry.nodes if node.gone_at]
    lasting = [node for node in gone if node.node_group not in entry.undone_groups]
    return TableItem(
        key=_ADVICE_PREFIX + entry.advice_id,
        document=entry.model_dump_json(),
        expires=entry.advised_at + _LEDGER_LASTS,
        summary={
            "status": entry.status,
            "monthly_saving": round(entry.monthly_saving, 2),
            "nodes_advised": len(entry.nodes),
            "nodes_gone": len(gone),
            "monthly_cost_gone": monthly(sum(node.hourly_price or 0 for node in lasting)),
        },
    )
