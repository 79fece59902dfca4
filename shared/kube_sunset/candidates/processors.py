"""Processors, which narrow and order the candidates, after Cluster Autoscaler's."""

from collections.abc import Callable, Iterable, Sequence

from kube_sunset.model.node import Node
from kube_sunset.model.reasons import Reason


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
