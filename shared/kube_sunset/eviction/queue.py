"""Katalyst's eviction queue: first in, first out, with each pod at most once."""

from collections import OrderedDict
from collections.abc import Iterable

from kube_sunset.eviction.entry import Entry


class EvictionQueue:
    """It neither sorts nor validates. A negative limit releases everything at once."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._entries: OrderedDict[str, Entry] = OrderedDict()

    def add(self, entries: Iterable[Entry], *, override: bool = False) -> None:
        """Append entries. A pod that is already queued keeps its place and its entry."""
        if override:
            self._entries.clear()
        for entry in entries:
            self._entries.setdefault(entry.pod.uid or entry.pod.key, entry)

    def withdraw(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._entries.pop(entry.pod.uid or entry.pod.key, None)

    def pop(self) -> list[Entry]:
        batch: list[Entry] = []
        while self._entries and len(batch) != self._limit:
            batch.append(self._entries.popitem(last=False)[1])
        return batch

    def entries(self) -> list[Entry]:
        return list(self._entries.values())
