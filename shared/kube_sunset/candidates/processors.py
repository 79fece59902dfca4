"""Processors, which narrow and order the candidates, after Cluster Autoscaler's."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cmp_to_key

from kube_sunset.model.drain import DrainReport
from kube_sunset.model.node import Node
from kube_sunset.model.reasons import Code, Reason


class Processor:
    """Passes everything through. A subclass overrides what it has a view on."""

    def candidates(self, nodes: Sequence[Node]) -> Sequence[Node]:
        return nodes

    def destinations(self, nodes: Sequence[Node]) -> Sequence[Node]:
        return nodes

    def reasons(self, node: Node) -> Sequence[Reason]:
        """Return what it has against a node, even one that an earlier processor dropped."""
        return ()

    def clean_up(self) -> None:
        """Forget the run that has ended."""


class Chain(Processor):
    """Runs each member on the output of the one before. An error in one ends the run."""

    def __init__(self, *members: Processor) -> None:
        self._members = members

    def candidates(self, nodes: Sequence[Node]) -> Sequence[Node]:
        for member in self._members:
            nodes = member.candidates(nodes)
        return nodes

    def destinations(self, nodes: Sequence[Node]) -> Sequence[Node]:
        for member in self._members:
            nodes = member.destinations(nodes)
        return nodes

    def reasons(self, node: Node) -> Sequence[Reason]:
        return [reason for member in self._members for reason in member.reasons(node)]

    def clean_up(self) -> None:
        for member in self._members:
            member.clean_up()


class Filter(Processor):
    """Drops the candidates that `judge` has a reason against. Each is judged once a run."""

    def __init__(self, judge: Callable[[Node], Iterable[Reason]]) -> None:
        self._judge = judge
        self._judged: dict[str, tuple[Reason, ...]] = {}

    def candidates(self, nodes: Sequence[Node]) -> Sequence[Node]:
        return [node for node in nodes if not self.reasons(node)]

    def reasons(self, node: Node) -> Sequence[Reason]:
        if node.name not in self._judged:
            self._judged[node.name] = tuple(self._judge(node))
        return self._judged[node.name]

    def clean_up(self) -> None:
        self._judged.clear()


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
        holds = drain.blocks[name]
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
