"""NodeAffinity: `nodeSelector` and required terms filter, and preferred terms score."""

from collections.abc import Sequence

from kube_sunset.model.pod import PodSpec
from kube_sunset.model.selectors import NodeSelectorTerm, selects_node
from kube_sunset.scheduler.classes import PodClass
from kube_sunset.scheduler.plugins.base import Plugin
from kube_sunset.scheduler.rules import Kind, Rule
from kube_sunset.scheduler.tables import EVERY_NODE, Tables


def required_nodes(tables: Tables, spec: PodSpec) -> int:
    if not spec.node_selector and spec.required_nodes is None:
        return EVERY_NODE
    return tables.mask(
        ("affinity", spec.node_selector, spec.required_nodes),
        lambda node: (
            spec.node_selector.items() <= node.labels.items()
            and selects_node(spec.required_nodes, node.name, node.labels)
        ),
    )


class NodeAffinity(Plugin):
    name = "NodeAffinity"

    def __init__(self, tables: Tables) -> None:
        super().__init__(tables)
        self._rows: dict[tuple[tuple[int, NodeSelectorTerm], ...], int] = {}

    def mask(self, pods: PodClass) -> int:
        return required_nodes(self.tables, pods.spec)

    def rules(self, pods: PodClass) -> Sequence[Rule]:
        preferred = pods.spec.preferred_nodes
        if not preferred:
            return ()
        if preferred not in self._rows:
            sums = (
                sum(weight for weight, term in preferred if term.matches(node.name, node.labels))
                for node in self.tables.profiles
            )
            self._rows[preferred] = self.tables.weights(tuple(sums))
        return [Rule(Kind.PREFER_NODES, self._rows[preferred])]

    def objection(self, pods: PodClass) -> str:
        wanted = [f"{key}={value}" for key, value in sorted(pods.spec.node_selector.items())]
        if pods.spec.required_nodes:
            wanted.append(" or ".join(map(str, pods.spec.required_nodes)))
        return f"no match for its node selector ({', '.join(wanted)})"
