"""What pods, volumes and pools ask of the labels of a new node."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from operator import attrgetter

from kube_sunset.model.autoscaling import NodePool
from kube_sunset.model.catalog import InstanceType
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.drain import DrainReport
from kube_sunset.model.offers import Offer
from kube_sunset.model.selectors import NodeSelector, Requirement
from kube_sunset.scheduler.new_node.labels import depends_on_type, described_labels


def node_requirements(cluster: Cluster, drain: DrainReport) -> frozenset[Requirement]:
    """Return every test of a node's labels by a pod that may move, a daemon or a volume."""
    pods = chain(chain.from_iterable(drain.leaving.values()), cluster.pending_pods)
    templates = (c.template for c in cluster.controllers if c.kind == "DaemonSet" and c.template)
    specs = [
        spec
        for spec in chain(map(attrgetter("spec"), pods), templates)
        if spec.node_selector or spec.required_nodes
    ]
    selectors: set[NodeSelector] = {spec.required_nodes for spec in specs}
    selectors.update(volume.required_nodes for volume in cluster.volumes)
    selectors.update(each.allowed_nodes for each in cluster.storage_classes)
    pairs = {pair for labels in {spec.node_selector for spec in specs} for pair in labels.items()}
    return frozenset(
        [Requirement(key, "In", (value,)) for key, value in pairs]
        + [each for terms in selectors for term in terms or () for each in term.expressions]
    )


def keys_that_repel(requirements: Iterable[Requirement]) -> frozenset[str]:
    """A node that is modelled without one of these labels would wrongly attract a pod."""
    return frozenset(r.key for r in requirements if r.operator in ("NotIn", "DoesNotExist"))


def pool_allows_type(pool: NodePool, entry: InstanceType, known: Mapping[str, str]) -> bool:
    """`known` has the type's labels as far as live nodes show them."""
    labels = described_labels(entry) | dict(known)
    return all(
        requirement.matches(labels) if requirement.key in labels else _is_absent(requirement, entry)
        for requirement in pool.requirements
        if depends_on_type(requirement.key)
    )


def pool_allows_node(pool: NodePool, offer: Offer) -> bool:
    labels = offer.node.labels
    return all(each.matches(labels) for each in pool.requirements if each.key in labels)


def room_in_pool(pool: NodePool, capacities: Iterable[Mapping[str, int]]) -> dict[str, int]:
    """Return what the pool's limits leave, with cpu in millicores and the rest in whole units."""
    room = dict(_whole_limits(pool))
    for capacity in capacities:
        for name in room:
            room[name] -= 1 if name == "nodes" else capacity.get(name, 0)
    return room


def _whole_limits(pool: NodePool) -> Iterator[tuple[str, int]]:
    return ((name, n if name == "cpu" else n // 1000) for name, n in pool.limits.items())


def _is_absent(requirement: Requirement, entry: InstanceType) -> bool:
    """Of labels that we cannot derive, only a missing GPU's are known to be absent."""
    return "gpu" in requirement.key and not entry.gpus and requirement.matches({})
