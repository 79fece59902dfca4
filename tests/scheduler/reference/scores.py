"""The scores. Each takes the world, a pod and its feasible nodes, and gives 0 to 100 for each."""

import math

from msgspec.structs import replace

from kube_sunset.model.node import HOSTNAME, ZONE
from kube_sunset.model.pod import SpreadConstraint
from kube_sunset.model.selectors import Selector, tolerated
from tests.scheduler.reference import filters, matching
from tests.scheduler.reference.amounts import amount, used

MIB = 2**20
CPU_AND_MEMORY = ("cpu", "memory")


def _is_1_36(world):
    return (world.cluster.minor_version or 0) >= 36


def _share_of_highest(values):
    return [100 * value // max(values) if max(values) else 0 for value in values]


def taint_toleration(world, pod, nodes):
    def untolerated(node):
        soft = [taint for taint in node.taints if taint.effect == "PreferNoSchedule"]
        return sum(not tolerated(taint, pod.spec.tolerations) for taint in soft)

    return [100 - share for share in _share_of_highest([untolerated(node) for node in nodes])]


def node_affinity(world, pod, nodes):
    def preference(node):
        terms = pod.spec.preferred_nodes
        return sum(weight for weight, term in terms if term.matches(node.name, node.labels))

    return _share_of_highest([preference(node) for node in nodes])


def _default_spread(world, pod):
    requirements = []
    for service in world.cluster.services:
        if service.namespace == pod.namespace and service.selector.items() <= pod.labels.items():
            requirements += Selector.of(service.selector).requirements
    controller = world.cluster.controller(pod.namespace, pod.owner)
    if controller and controller.kind in ("ReplicaSet", "StatefulSet", "ReplicationController"):
        requirements += controller.selector.requirements
    if not requirements:
        return []
    selector = Selector(tuple(requirements))
    return [SpreadConstraint(selector, HOSTNAME, 3), SpreadConstraint(selector, ZONE, 5)]


def pod_topology_spread(world, pod, nodes):
    own = [constraint for constraint in pod.spec.spread if not constraint.hard]
    soft = own if pod.spec.spread else _default_spread(world, pod)
    scored = [node for node in nodes if matching.has_keys(node, own)]
    if not soft or not scored:
        return [0] * len(nodes)

    def crowding(constraint, node):
        key = constraint.topology_key
        if key == HOSTNAME:
            domains, members = len(scored), [node]
        else:
            domains = len({each.labels.get(key, "") for each in scored})
            members = [
                each
                for each in world.nodes.values()
                if matching.same_domain(key, node, each)
                and matching.has_keys(each, own)
                and matching.spread_includes(constraint, pod, each)
            ]
        count = sum(matching.spread_count(world, constraint, pod, each) for each in members)
        return count * math.log(domains + 2) + (constraint.max_skew - 1)

    raw = {
        node.name: int(sum(crowding(c, node) for c in soft if c.topology_key in node.labels) + 0.5)
        for node in scored
    }
    low, high = min(raw.values()), max(raw.values())
    scores = {name: 100 * (high + low - s) // high if high else 100 for name, s in raw.items()}
    return [scores.get(node.name, 0) for node in nodes]


def inter_pod_affinity(world, pod, nodes):
    def preferences(owner):
        liked = [(term.weight, term) for term in owner.spec.preferred_affinity]
        return liked + [(-term.weight, term) for term in owner.spec.preferred_anti_affinity]

    def pull(node):
        total = 0
        for other, home in world.residents():
            theirs = preferences(other) + [(1, term) for term in other.spec.affinity]
            for terms, owner, subject in ((preferences(pod), pod, other), (theirs, other, pod)):
                total += sum(
                    weight
                    for weight, term in terms
                    if matching.same_domain(term.topology_key, node, home)
                    and matching.term_matches(world, term, owner, subject)
                )
        return total

    raw = [pull(node) for node in nodes]
    low, high = min(raw), max(raw)
    # Upstream divides first, in floating point, so 29 of 100 gives 28.
    return [int(100 * ((s - low) / (high - low))) if high > low else 0 for s in raw]


def least_allocated(world, pod, nodes):
    if not _is_1_36(world):  # as 1.34.3 was seen to do
        pod = replace(pod, spec=replace(pod.spec, pod_milli_requests={}))

    def free_share(node, resource):
        wanted = used(world, node, resource, scoring=True) + amount(pod, resource, scoring=True)
        return max(0, 100 * (node.allocatable[resource] - wanted) // node.allocatable[resource])

    return [sum(free_share(node, resource) for resource in CPU_AND_MEMORY) // 2 for node in nodes]


def balanced_allocation(world, pod, nodes):
    def balance(node, newcomers):
        cpu, memory = (
            min(1, (used(world, node, r) + newcomers * amount(pod, r)) / node.allocatable[r])
            for r in CPU_AND_MEMORY
        )
        return int((1 - abs(cpu - memory) / 2) * 100)

    if not any(amount(pod, resource) for resource in CPU_AND_MEMORY):
        return [0] * len(nodes)
    if _is_1_36(world):
        return [50 + (50 + balance(node, 1) - balance(node, 0)) // 2 for node in nodes]
    return [balance(node, 1) for node in nodes]


def image_locality(world, pod, nodes):
    images = [container.image for container in pod.spec.init_containers + pod.spec.containers]
    images += pod.spec.image_volumes if _is_1_36(world) else ()
    images = [name if ":" in name.rpartition("/")[2] else f"{name}:latest" for name in images]
    low, high = 23 * MIB, 1000 * MIB * len(images)

    def share(image):
        return sum(image in node.images for node in world.nodes.values()) / len(world.nodes)

    def present(node):
        return sum(int(node.images.get(image, 0) * share(image)) for image in images)

    return [100 * (min(max(present(node), low), high) - low) // (high - low) for node in nodes]


SCORES = {
    "TaintToleration": (3, taint_toleration),
    "NodeAffinity": (2, node_affinity),
    "PodTopologySpread": (2, pod_topology_spread),
    "InterPodAffinity": (2, inter_pod_affinity),
    "NodeResourcesFit": (1, least_allocated),
    "NodeResourcesBalancedAllocation": (1, balanced_allocation),
    "ImageLocality": (1, image_locality),
}


def scores_by_plugin(world, pod):
    """Return the weighted score of each plugin, for each feasible node by name."""
    nodes = filters.feasible(world, pod)
    table = {node.name: {} for node in nodes}
    for plugin, (weight, score) in SCORES.items() if nodes else ():
        for node, points in zip(nodes, score(world, pod, nodes), strict=True):
            table[node.name][plugin] = weight * points
    return table


def scores(world, pod):
    return {name: sum(row.values()) for name, row in scores_by_plugin(world, pod).items()}
