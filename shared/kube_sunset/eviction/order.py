"""The order of a drain's evictions, and the batches that they fall into."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from kube_sunset.eviction.entry import FORCE, Entry
from kube_sunset.eviction.queue import EvictionQueue
from kube_sunset.eviction.ranking import candidate_sort
from kube_sunset.eviction.validation import is_valid
from kube_sunset.model.drain import spends
from kube_sunset.model.pod import Pod
from kube_sunset.model.policy.eviction import EvictionSettings
from kube_sunset.model.workloads import Budget

Sort = Callable[[Iterable[Entry], EvictionSettings], list[Entry]]


def is_protected(pod: Pod, settings: EvictionSettings) -> bool:
    return not is_valid(pod, settings)


def release_order(
    entries: Iterable[Entry], settings: EvictionSettings, sort: Sort = candidate_sort
) -> list[Entry]:
    """Forced entries, then the others, then the protected ones; the least worth keeping first."""
    forced, others, protected = [], [], []
    for entry in reversed(sort(entries, settings)):
        if not is_valid(entry.pod, settings):
            protected.append(entry)
        elif entry.scope == FORCE:
            forced.append(entry)
        else:
            others.append(entry)
    return forced + others + protected


def eviction_order(pods: Iterable[Pod], settings: EvictionSettings) -> list[Pod]:
    """Order the pods of a drain, which all have one scope."""
    return [entry.pod for entry in release_order(map(Entry, pods), settings)]


def batch_numbers(
    pods: Sequence[Pod],
    settings: EvictionSettings,
    budgets: Mapping[str, Sequence[Budget]],
    make_queue: Callable[[int], EvictionQueue] = EvictionQueue,
) -> list[int]:
    """Number from 1 the batches of distinct pods that go in this order. `budgets` is by pod key.

    A batch takes no more from a budget than it allows at once. A protected pod goes alone.
    """
    queue = make_queue(settings.batch_limit)
    numbers: list[int] = []
    number = 0
    while (first := len(numbers)) < len(pods):
        number += 1
        if is_protected(pods[first], settings):
            released = 1
        else:
            queue.add(_admitted(pods, first, settings, budgets), override=True)
            released = len(queue.pop())
        numbers += [number] * released
    return numbers


def _admitted(
    pods: Sequence[Pod],
    first: int,
    settings: EvictionSettings,
    budgets: Mapping[str, Sequence[Budget]],
) -> Iterator[Entry]:
    """Yield the pod at `first`, and those after it that may be down at the same time."""
    limit = settings.batch_limit
    taken: dict[str, int] = {}
    for position in range(first, len(pods) if limit < 0 else min(first + limit, len(pods))):
        pod, joins = pods[position], position > first
        if joins and is_protected(pod, settings):
            return
        for budget in budgets.get(pod.key, ()):
            if spends(pod, budget):
                count = taken[budget.key] = taken.get(budget.key, 0) + 1
                if joins and count > budget.disruptions_allowed:
                    return
        yield Entry(pod)
