"""Katalyst's eviction queue: first in, first out, each pod once, and the refused ones last."""

from collections import OrderedDict
from collections.abc import Iterable

from kube_sunset.eviction.ranking import Entry, qos_level
from kube_sunset.model.pod import Pod
from kube_sunset.model.policy.tables import EvictionSettings

_SOURCE_ANNOTATION = "kubernetes.io/config.source"
_CRITICAL_PRIORITY = 2_000_000_000


def protection(pod: Pod, settings: EvictionSettings) -> str | None:
    """Say what makes a pod critical or a system pod. Its namespace does not matter."""
    if (pod.spec.priority or 0) >= _CRITICAL_PRIORITY:
        return f"a critical pod, with priority {pod.spec.priority}"
    if not pod.annotations:
        return None
    if pod.annotations.get(_SOURCE_ANNOTATION, "api") != "api" or pod.is_mirror:
        return "a critical pod, being static"
    is_system = qos_level(pod, settings) == "system_cores"
    return "a system pod, with the QoS level system_cores" if is_system else None


def is_valid(pod: Pod | None, settings: EvictionSettings) -> bool:
    return pod is not None and not protection(pod, settings)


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
