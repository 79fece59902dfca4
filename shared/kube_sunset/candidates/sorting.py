"""The order in which candidates are tried."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cmp_to_key

from kube_sunset.candidates.processors import Processor
from kube_sunset.model.drain import DrainReport
from kube_sunset.model.node import Node
from kube_sunset.model.reasons import Code

# Answers "is the first to go earlier than the second?".
Comparer = Callable[[Node, Node], bool]


class Sorter(Processor):
    """The first comparer that says yes, in either direction, decides. Ties keep their order."""

    def __init__(self, *comparers: Comparer) -> None:
        self._comparers = comparers

    def candidates(self, nodes: Sequence[Node]) -> Sequence[Node]:
        return sorted(nodes, key=cmp_to_key(self._compare))

    def _compare(self, first: Node, second: Node) -> int:
        for earlier in self._comparers:
            if earlier(first, second):
                return -1
            if earlier(second, first):
                return 1
        return 0


def empty_first(drain: DrainReport) -> Comparer:
    """Empty nodes, then those that only wait for a pod to finish, then the rest."""

    def rank(name: str) -> int:
        holds = drain.holds[name]
        if drain.leaving[name] or any(hold.code != Code.ON_COMPLETION for hold in holds):
            return 2
        return 1 if holds else 0

    ranks = {name: rank(name) for name in drain.leaving}
    return lambda first, second: ranks[first.name] < ranks[second.name]


def previous_first(previous: Collection[str]) -> Comparer:
    return lambda first, second: first.name in previous and second.name not in previous


def most_wasteful_first(wasted: Mapping[str, int]) -> Comparer:
    return lambda first, second: wasted[first.name] > wasted[second.name]


def by_name(first: Node, second: Node) -> bool:
    return first.name < second.name
