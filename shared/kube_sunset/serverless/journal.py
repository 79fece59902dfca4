"""What one analysis reads and writes in the table: its memory, the latest advice and the books."""

from datetime import datetime

from kube_sunset.aws.table import DynamoTable, Lease, TableItem
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.frozen import Document
from kube_sunset.model.memory import Memory
from kube_sunset.model.savings import AdviceStatus
from kube_sunset.serverless import ledger
from kube_sunset.serverless.audience import Heard
from kube_sunset.serverless.ledger import Books, LedgerEntry
from kube_sunset.serverless.outbox import LockedState, SenderState

# Nodes that go are credited to this many of the latest pieces of advice.
_FOLLOWED = 10


class LastNotified(Document):
    """The last right-sizing and expansion advice, reduced to what tells a change."""

    rightsizing: str = ""
    rightsizing_saving: float = 0.0
    expansion: str = ""


class GroupsReview(Document):
    """When the groups are next looked at, and what their autoscalers' settings could last save."""

    due: datetime | None = None
    saving: float = 0.0
    # Of the whole bill. None where no precise saving was claimed.
    share: float | None = None


class State(SenderState):
    memory: Memory = Memory()
    # Stored records have it under this name.
    told: LastNotified = LastNotified()
    heard: Heard = Heard()
    groups: GroupsReview = GroupsReview()
    # The plan that people have, where only programs were sent the one that replaced it.
    peoples_advice_id: str | None = None


class Journal(LockedState[State]):
    def __init__(self, table: DynamoTable, lock: Lease) -> None:
        super().__init__(table, lock, State)
        entries = ledger.read_entries(table, lock.partition, _FOLLOWED)
        theirs = self.state.peoples_advice_id
        if theirs and all(entry.advice_id != theirs for entry in entries):
            entries += ledger.read_entries(table, lock.partition, 1, theirs)
        self._ledger = {entry.advice_id: entry for entry in entries}
        self._changed: set[str] = set()
        # Entries in which nothing is new but that nodes have gone.
        self._departed: set[str] = set()
        self._books: Books | None = None

    @property
    def entries(self) -> list[LedgerEntry]:
        """The latest first."""
        return [self._ledger[advice_id] for advice_id in sorted(self._ledger, reverse=True)]

    @property
    def open_advice(self) -> LedgerEntry | None:
        return next((entry for entry in self.entries if entry.status == "open"), None)

    @property
    def in_hand(self) -> list[LedgerEntry]:
        """The plans that somebody may be carrying out."""
        theirs = self.state.peoples_advice_id
        return [e for e in self.entries if e.status == "open" or e.advice_id == theirs]

    def read_books(self) -> Books | None:
        stored = self._table.document(self._lock.partition, ledger.BOOKS_KEY)
        return ledger.parsed(Books, stored, self._lock.partition) if stored else None

    def record_books(self, books: Books) -> None:
        self._books = books

    def record(self, entry: LedgerEntry) -> None:
        if self._ledger.get(entry.advice_id) != entry:
            self._ledger[entry.advice_id] = entry
            self._changed.add(entry.advice_id)

    def close(self, entry: LedgerEntry, status: AdviceStatus) -> None:
        """What was not yet sent of a closed plan is never sent."""
        self.record(entry.model_copy(update={"status": status}))
        if entry.status == "open":
            self.unqueue(("sunset", "eviction"))
        if entry.advice_id == self.state.peoples_advice_id:
            self.update(peoples_advice_id=None)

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

    def commit_departures(self) -> None:
        """Write one entry at a time, since ten large ones exceed a partition's writes a second.

        The next run finds again whatever departures a failure leaves unwritten.
        """
        for advice_id in sorted(self._departed, reverse=True):
            self._table.write(self._lock, [self._ledger[advice_id].table_item()])
        self._departed.clear()

    def _take_changes(self) -> list[TableItem]:
        items = [self._ledger[advice_id].table_item() for advice_id in sorted(self._changed)]
        items += self._books.table_items() if self._books else ()
        self._departed -= self._changed
        self._changed, self._books = set(), None
        return items
