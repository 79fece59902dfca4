"""TaintToleration: hard taints filter, and PreferNoSchedule taints score."""

from collections.abc import Sequence

from kube_sunset.model.node import Node
from kube_sunset.model.selectors import Toleration, tolerated
from kube_sunset.scheduler.classes import PodClass
from kube_sunset.scheduler.plugins.base import Plugin
from kube_sunset.scheduler.rules import Kind, Rule
from kube_sunset.scheduler.tables import Tables

SOFT = "PreferNoSchedule"


def tolerable_nodes(tables: Tables, tolerations: tuple[Toleration, ...]) -> int:
    return tables.mask(
        ("tolerations", tolerations),
        lambda node: all(t.effect == SOFT or tolerated(t, tolerations) for t in node.taints),
    )


class TaintToleration(Plugin):
    name = "TaintToleration"

    def __init__(self, tables: Tables) -> None:
        super().__init__(tables)
        self._any_soft = any(t.effect == SOFT for node in tables.profiles for t in node.taints)
        self._rules: dict[tuple[Toleration, ...], Sequence[Rule]] = {}

    def mask(self, pods: PodClass) -> int:
        return tolerable_nodes(self.tables, pods.spec.tolerations)

    def rules(self, pods: PodClass) -> Sequence[Rule]:
        tolerations = pods.spec.tolerations
        if not self._any_soft:
            return ()

        def untolerated(node: Node) -> int:
            return sum(t.effect == SOFT and not tolerated(t, tolerations) for t in node.taints)

        if tolerations not in self._rules:
            row = self.tables.weights(tuple(map(untolerated, self.tables.profiles)))
            self._rules[tolerations] = [Rule(Kind.TAINT_SCORE, row)]
        return self._rules[tolerations]

    def objection(self, pods: PodClass) -> str:
        return "a taint that it does not tolerate"
