"""The order of a drain's evictions, and the batches that they fall into."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from kube_sunset.eviction.queue import EvictionQueue, is_valid
from kube_sunset.eviction.ranking import FORCE, Entry, candidate_sort
from kube_sunset.model.drain import spends
from kube_sunset.model.pod import Pod
from kube_sunset.model.policy.tables import EvictionSettings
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
    for entries in _companies(pods, settings, budgets):
        queue.add(entries)
        while batch := queue.pop():
            numbers += [numbers[-1] + 1 if numbers else 1] * len(batch)
    return numbers


def _companies(
    pods: Iterable[Pod], settings: EvictionSettings, budgets: Mapping[str, Sequence[Budget]]
) -> Iterator[list[Entry]]:
    """Cut the pods wherever the queue must be emptied before the next one may join it."""
    limit = settings.batch_limit
    entries: list[Entry] = []
    # By budget, what the last batch of `entries` takes from it.
    taken: dict[str, int] = {}
    alone = False
    for pod in pods:
        if limit > 0 and len(entries) % limit == 0:
            taken.clear()
        cut, alone = alone, not is_valid(pod, settings)
        paying = []
        for budget in budgets.get(pod.key, ()):
            if spends(pod, budget):
                paying.append(key := budget.key)
                cut = cut or taken.get(key, 0) >= budget.disruptions_allowed
        if entries and (cut or alone):
            yield entries
            entries, taken = [], {}
        entries.append(Entry(pod))
        for key in paying:
            taken[key] = taken.get(key, 0) + 1
    yield entries
