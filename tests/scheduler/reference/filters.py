"""The filters. Each takes the world, a pod that is on no node, and a node."""

from collections import Counter

from kube_sunset.model.selectors import CORDON_TAINT, tolerated
from tests.scheduler.reference import matching, volumes
from tests.scheduler.reference.amounts import amount, resources_named, used


def node_unschedulable(world, pod, node):
    return not node.unschedulable or tolerated(CORDON_TAINT, pod.spec.tolerations)


def node_ports(world, pod, node):
    def ports(pod):
        running = [*pod.spec.containers, *(c for c in pod.spec.init_containers if c.sidecar)]
        return [port for container in running for port in container.host_ports]

    return not any(
        (wanted.port, wanted.protocol) == (taken.port, taken.protocol)
        and (wanted.ip == taken.ip or "0.0.0.0" in (wanted.ip, taken.ip))
        for wanted in ports(pod)
        for neighbour in world.on(node)
        for taken in ports(neighbour)
    )


def node_resources_fit(world, pod, node):
    return len(world.on(node)) < node.allocatable.get("pods", 0) and all(
        amount(pod, name) <= node.allocatable.get(name, 0) - used(world, node, name)
        for name in resources_named(pod)
        if amount(pod, name) > 0
    )


def pod_topology_spread(world, pod, node):
    hard = [constraint for constraint in pod.spec.spread if constraint.hard]
    if not matching.has_keys(node, hard):
        return False
    for constraint in hard:
        key, counts = constraint.topology_key, Counter()
        for other in world.nodes.values():
            if matching.has_keys(other, hard) and matching.spread_includes(constraint, pod, other):
                counts[other.labels[key]] += matching.spread_count(world, constraint, pod, other)
        least = min(counts.values()) if len(counts) >= constraint.min_domains else 0
        itself = matching.spread_matches(constraint, pod, pod)
        if counts[node.labels[key]] + itself - least > constraint.max_skew:
            return False
    return True


def inter_pod_affinity(world, pod, node):
    def repels(owner, other, home):
        return any(
            matching.same_domain(term.topology_key, node, home)
            and matching.term_matches(world, term, owner, other)
            for term in owner.spec.anti_affinity
        )

    residents = world.residents()
    if any(repels(pod, other, home) or repels(other, pod, home) for other, home in residents):
        return False

    terms = pod.spec.affinity

    def counts(other):
        return all(matching.term_matches(world, term, pod, other) for term in terms)

    if not matching.has_keys(node, terms):
        return False
    keys = [term.topology_key for term in terms]
    homes = [home for other, home in residents if counts(other)]
    # A peer on a node with none of the keys is in no domain, so this is still the first pod.
    if counts(pod) and not any(key in home.labels for key in keys for home in homes):
        return True
    return all(any(matching.same_domain(key, node, home) for home in homes) for key in keys)


FILTERS = {
    "NodeUnschedulable": node_unschedulable,
    "TaintToleration": lambda world, pod, node: matching.tolerates_node(pod, node),
    "NodeAffinity": lambda world, pod, node: matching.wants_node(pod, node),
    "NodePorts": node_ports,
    "NodeResourcesFit": node_resources_fit,
    "VolumeRestrictions": volumes.volume_restrictions,
    "NodeVolumeLimits": volumes.node_volume_limits,
    "VolumeBinding": volumes.volume_binding,
    "VolumeZone": volumes.volume_zone,
    "PodTopologySpread": pod_topology_spread,
    "InterPodAffinity": inter_pod_affinity,
}


def failures(world, pod, node):
    return list(_objectors(world, pod, node))


def _objectors(world, pod, node):
    """Yield the filters that reject a node, with or without the pods nominated to it."""
    crowded = world
    for other in world.pods.values():
        nominated = other.nominated_node == node.name and not other.node_name
        important = (other.spec.priority or 0) >= (pod.spec.priority or 0)
        if nominated and important and other.key != pod.key:
            crowded = crowded.place(other.key, node.name)
    worlds = [world] if crowded is world else [world, crowded]
    for name, passes in FILTERS.items():
        if not all(passes(each, pod, node) for each in worlds):
            yield name


def feasible(world, pod):
    return [node for node in world.nodes.values() if not any(_objectors(world, pod, node))]
