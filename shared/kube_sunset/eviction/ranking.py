"""Katalyst's QoS levels and its candidate sort, which puts first the pod most worth keeping."""

import math
from collections.abc import Callable, Iterable
from typing import Any, get_args

from kube_sunset.model.frozen import Record
from kube_sunset.model.pod import Pod
from kube_sunset.model.policy.tables import EvictionSettings, QosLevel

QOS_ANNOTATION = "katalyst.kubewharf.io/qos_level"
_LEVELS: tuple[QosLevel, ...] = get_args(QosLevel)


def qos_level(pod: Pod, settings: EvictionSettings) -> QosLevel | None:
    """Return None if the annotations name no valid level, or contradict each other."""
    annotations = pod.annotations
    stated = QOS_ANNOTATION in annotations
    if stated or settings.qos_annotations:
        for level in _LEVELS:
            pairs = {QOS_ANNOTATION: level, **settings.qos_annotations.get(level, {})}
            matches = [annotations[key] == pairs[key] for key in pairs if key in annotations]
            if any(matches):
                return level if all(matches) else None
    return None if stated else "shared_cores"


FORCE = "force"


class Entry(Record, frozen=True):
    pod: Pod
    reason: str = ""
    # `force`, `memory`, `cpu`, or anything else, such as `soft`.
    scope: str = FORCE


# The higher its value, the more a pod is worth keeping.
Key = Callable[[Entry, EvictionSettings], Any]

_SCOPES = {FORCE: 3, "memory": 2, "cpu": 1}


def by_qos(entry: Entry, settings: EvictionSettings) -> bool:
    return qos_level(entry.pod, settings) != "reclaimed_cores"


def by_priority(entry: Entry, settings: EvictionSettings) -> float:
    priority = entry.pod.spec.priority
    return -math.inf if priority is None else priority


def by_scope(entry: Entry, settings: EvictionSettings) -> int:
    return _SCOPES.get(entry.scope, 0)


def by_name(entry: Entry, settings: EvictionSettings) -> tuple[str, str]:
    return entry.pod.name, entry.pod.namespace


def worth(entry: Entry, settings: EvictionSettings) -> tuple[Any, ...]:
    """All four keys. The first that differs decides."""
    return (
        by_qos(entry, settings),
        by_priority(entry, settings),
        by_scope(entry, settings),
        by_name(entry, settings),
    )


def compare(key: Key, first: Entry, second: Entry, settings: EvictionSettings) -> int:
    """Return -1 if `first` sorts earlier by this key, 1 if later, and 0 on a tie."""
    one, other = key(first, settings), key(second, settings)
    return int(one < other) - int(one > other)


def candidate_sort(entries: Iterable[Entry], settings: EvictionSettings) -> list[Entry]:
    """The victim is the last entry."""
    return sorted(entries, key=lambda entry: worth(entry, settings), reverse=True)
