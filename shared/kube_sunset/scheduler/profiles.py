"""Nodes that no selector or toleration can tell apart share a profile.

Masks are over profiles, of which a cluster of 5,000 nodes has a few dozen.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.node import BETA_REGION, BETA_ZONE, HOSTNAME, REGION, ZONE, Node
from kube_sunset.model.selectors import NODE_NAME_FIELD, NodeSelectorTerm, Requirement
from kube_sunset.scheduler.classes import PodClass

_ANY_OTHER_VALUE = "\0"


@dataclass(frozen=True)
class Profiles:
    examples: list[Node]
    of_node: list[int]


def find_profiles(cluster: Cluster, classes: Sequence[PodClass], nodes: Sequence[Node]) -> Profiles:
    named: dict[str, set[str]] = defaultdict(set)
    exact = {ZONE, REGION, BETA_ZONE, BETA_REGION}
    for requirement in _requirements(cluster, classes):
        named[requirement.key].update(requirement.values)
        if requirement.operator in ("Gt", "Lt"):
            exact.add(requirement.key)
    keys = sorted(named.keys() | exact)

    examples: list[Node] = []
    positions: dict[object, int] = {}
    of_node = []
    for node in nodes:
        labels = {**node.labels, NODE_NAME_FIELD: node.name}
        values = tuple(
            value if value is None or key in exact or value in named[key] else _ANY_OTHER_VALUE
            for key, value in zip(keys, map(labels.get, keys), strict=True)
        )
        taints = frozenset(node.taints)
        of_node.append(positions.setdefault((values, taints), len(examples)))
        if of_node[-1] == len(examples):
            examples.append(node)
    return Profiles(examples, of_node)


def _requirements(cluster: Cluster, classes: Sequence[PodClass]) -> Iterable[Requirement]:
    """Yield everything that any plugin asks about a node's labels or name."""
    terms: set[NodeSelectorTerm] = set()
    pairs: set[tuple[str, str]] = set()
    topology_keys = {HOSTNAME}
    for each in classes:
        spec = each.spec
        pairs.update(spec.node_selector.items())
        if spec.required_nodes or spec.preferred_nodes:
            terms.update(spec.required_nodes or (), (term for _, term in spec.preferred_nodes))
        for constraint in spec.spread:
            topology_keys.add(constraint.topology_key)
        if each.controller and each.controller.template_node_name:
            pairs.add((NODE_NAME_FIELD, each.controller.template_node_name))
    pairs.update((NODE_NAME_FIELD, c.selected_node) for c in cluster.claims if not c.volume_name)
    for volume in cluster.volumes:
        terms.update(volume.required_nodes or ())
    for storage_class in cluster.storage_classes:
        terms.update(storage_class.allowed_nodes or ())
    for capacity in cluster.storage_capacities:
        yield from capacity.nodes.requirements if capacity.nodes else ()
    for term in terms:
        yield from term.expressions + term.fields
    yield from (Requirement(key, "In", (value,)) for key, value in pairs)
    yield from (Requirement(key, "Exists") for key in topology_keys)
