"""Sufficient tests that pods find room in any order, whatever nodes the scheduler picks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kube_sunset.model.node import HOSTNAME
from kube_sunset.scheduler.arrays import NO_DOMAIN, Amounts, Ints, Mask
from kube_sunset.scheduler.rules import Kind, Rule
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.scheduler.tables import PER_NODE, WHOLE_CLUSTER


def always_placed(
    simulation: Simulation,
    pods: Sequence[int] | Ints,
    nodes: Mask,
    earlier: Sequence[int] | Ints = (),
) -> bool:
    """Say whether each of `pods` is sure of a place on `nodes`.

    The pods of `earlier` may have taken room there first. All of them must be lifted, or on
    other nodes. Spread constraints, required affinity and rules that span several nodes are
    beyond this argument, and give False.
    """
    movers = np.concatenate([pods, earlier]).astype(np.int32)
    mover_classes = simulation.class_of[movers]
    requests = simulation.requests[movers]
    total, largest = requests.sum(axis=0), requests.max(axis=0, initial=0)
    _, examples = np.unique(mover_classes[: len(pods)], return_index=True)
    for pod in movers[examples].tolist():
        rivals = _rivals(simulation, pod, mover_classes)
        if rivals is None:
            return False
        request = simulation.request(pod)
        asked = request > 0
        room = simulation.free[:, simulation.feasible(pod) & nodes][asked] - request[asked, None]
        by_demand = _nodes_filled(room, (total - request)[asked])
        by_count = _nodes_crowded(room, largest[asked], len(movers) - 1)
        if min(by_demand, by_count) + rivals >= room.shape[1]:
            return False
    return True


def _rivals(simulation: Simulation, pod: int, mover_classes: Ints) -> int | None:
    """Count the moving pods that can each close a node to this pod, if they can do no worse."""
    compiled = simulation._compiled
    own = int(simulation.class_of[pod])
    per_node = (PER_NODE, compiled.tables.label_key(HOSTNAME))
    classes: set[int] = set()
    for rule in compiled.filters(own):
        if rule.kind != Kind.AVOID or rule.key not in per_node:
            return None
        classes.update(compiled.tables.groups.values[rule.group])
    return int(np.isin(mover_classes, [*classes]).sum()) - (own in classes) if classes else 0


def _nodes_filled(room: Amounts, demand: Amounts) -> int:
    """The most nodes that the others can close, if their demand could be split at will."""
    price = np.cumsum(np.sort(np.maximum(room, -1) + 1, axis=1), axis=1)
    return int((price <= demand[:, None]).sum())


def _nodes_crowded(room: Amounts, largest: Amounts, others: int) -> int:
    """The most nodes that the others can close, if each were as large as the largest."""
    pods_to_close = (np.maximum(room, -1) // largest[:, None] + 1).min(axis=0)
    return int((np.cumsum(np.sort(pods_to_close)) <= others).sum())


# The argument holds on any subset of the nodes, so it looks at the roomiest few.
_WITNESSES = 96
_MOST_DOMAINS = 8


@dataclass(frozen=True)
class _Cohort:
    """Pods that match the same nodes, and have the same key for a hard spread over many nodes."""

    pods: Ints
    spread_key: int
    # The distinct requests, and each pod's row among them.
    requests: Amounts
    request_of: Ints
    # For each pod, how many nodes its per-node rules can close.
    closed: Ints


class NodeLossProof:
    """Proves, for every node at once, that its pods find room elsewhere if it is lost.

    A pod is safe if more nodes have room for it than its neighbours can fill. That is the
    argument of `always_placed`, in a form that needs no pass over the cluster for each loss.
    """

    def __init__(self, simulation: Simulation, movers: Mask) -> None:
        """`movers` has the pods that are created again when their node is lost."""
        self._simulation = simulation
        self._movers = movers
        self._scale = simulation.allocatable[:2].max(axis=1, initial=1)[:, None]
        self._cohorts = _find_cohorts(simulation, movers)

    def proven(self) -> Mask:
        """Return the pods that are sure of a place."""
        simulation = self._simulation
        moving = np.flatnonzero(self._movers & (simulation.where >= 0))
        load = np.zeros((simulation.node_count, len(simulation.resources)), dtype=np.int64)
        np.add.at(load, simulation.where[moving], simulation.requests[moving])
        open_nodes = simulation.open
        proven = np.zeros_like(self._movers)
        for cohort in self._cohorts:
            matching = simulation.static_mask(cohort.pods[0]) & open_nodes
            domain = simulation._arrays["domain"][cohort.spread_key, : simulation.node_count]
            # A spread always admits an emptiest domain, which may be any of them.
            domains = np.unique(domain[simulation.present & (domain != NO_DOMAIN)])
            if 0 < len(domains) <= _MOST_DOMAINS:
                verdicts = [self._safe(cohort, matching & (domain == d), load) for d in domains]
                proven[cohort.pods] = np.all(verdicts, axis=0)
        return proven

    def _safe(self, cohort: _Cohort, nodes: Mask, load: Amounts) -> Mask:
        simulation = self._simulation
        witnesses = np.flatnonzero(nodes)
        if len(witnesses) > _WITNESSES:
            roominess = (simulation.free[:2, witnesses] / self._scale).min(axis=0)
            witnesses = witnesses[np.argsort(-roominess, kind="stable")[:_WITNESSES]]
        # [request, resource, node]: how much of one resource shuts the pod out of the node.
        asked = cohort.requests[:, :, None] > 0
        gaps = (simulation.free[:, witnesses] - cohort.requests[:, :, None] + 1).astype(np.float64)
        fits = np.logical_and.reduce((gaps > 0) | ~asked, axis=1)
        prices = np.sort(np.where(asked & fits[:, None, :], gaps, np.inf), axis=2).cumsum(axis=2)

        homes, own = simulation.where[cohort.pods], simulation.requests[cohort.pods]
        others = load[homes] - own
        filled = sum(
            (prices[cohort.request_of, resource] <= others[:, resource, None]).sum(axis=1)
            for resource in np.flatnonzero(asked.any(axis=(0, 2)))
        )
        neighbours = others[:, simulation.resources.index("pods")]
        fits_at_home = nodes[homes] & ((own <= simulation.free[:, homes].T) | (own == 0)).all(
            axis=1
        )
        shut = np.minimum(filled, neighbours) + cohort.closed + fits_at_home
        safe: Mask = shut < fits.sum(axis=1)[cohort.request_of]
        return safe


def _find_cohorts(simulation: Simulation, movers: Mask) -> list[_Cohort]:
    compiled, class_of = simulation._compiled, simulation.class_of
    counts = np.bincount(class_of, minlength=len(compiled.masks)).tolist()
    # A DaemonSet can have a pod on every node, those that are added too.
    class_sizes = [
        simulation.node_count + simulation.spare_nodes if each.pod.dies_with_node else count
        for each, count in zip(compiled.classes.all, counts, strict=True)
    ]
    per_node = [PER_NODE]
    if all(HOSTNAME in node.labels for node in compiled.cluster.nodes):
        per_node.append(compiled.tables.label_key(HOSTNAME))
    group_sizes = [
        sum(class_sizes[member] for member in group) for group in compiled.tables.groups.values
    ]
    closed = np.zeros(len(compiled.masks), dtype=np.int32)
    cohort_of = np.full(len(compiled.masks), -1)
    numbers: dict[tuple[int, int], int] = defaultdict(lambda: len(numbers))
    for position in np.unique(class_of[movers]).tolist():
        if argument := _argue(compiled.filters(position), per_node, group_sizes):
            spread_key, closed[position] = argument
            cohort_of[position] = numbers[compiled.masks[position], spread_key]

    cohorts, cohort_of_pod = [], np.where(movers, cohort_of[class_of], -1)
    for (_, spread_key), number in numbers.items():
        pods = np.flatnonzero(cohort_of_pod == number).astype(np.int32)
        requests, request_of = np.unique(simulation.requests[pods], axis=0, return_inverse=True)
        shut = closed[class_of[pods]] + len(simulation._arrays["nominees"])
        cohorts.append(
            _Cohort(pods, spread_key, requests, request_of.ravel().astype(np.int32), shut)
        )
    return cohorts


def _argue(
    filters: list[Rule], per_node: list[int], group_sizes: list[int]
) -> tuple[int, int] | None:
    """Return a class's spread key and closed nodes, or None if its rules are beyond this proof."""
    spread_key, closed = WHOLE_CLUSTER, 0
    for rule in filters:
        if rule.kind in (Kind.AVOID, Kind.SPREAD) and rule.key in per_node:
            closed += group_sizes[rule.group]
        elif rule.kind == Kind.SPREAD and rule.extra <= 1 and spread_key == WHOLE_CLUSTER:
            spread_key = rule.key
        else:
            return None
    return spread_key, closed
