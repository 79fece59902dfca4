"""Proves, for every node at once, that its pods find room elsewhere if it is lost.

A pod is safe if more nodes have room for it than its neighbours can fill, whatever the order
and wherever they land. This is `scheduler.guarantee`'s argument, in a form that needs no pass
over the cluster for each loss.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from kube_sunset.model.node import HOSTNAME
from kube_sunset.scheduler.kernel.native import NO_DOMAIN, Amounts, Ints, Mask
from kube_sunset.scheduler.rules import Kind, Rule
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.scheduler.tables import PER_NODE, WHOLE_CLUSTER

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
        open_nodes = simulation.usable & simulation.schedulable
        proven = np.zeros_like(self._movers)
        for cohort in self._cohorts:
            matching = simulation.static_mask(cohort.pods[0]) & open_nodes
            domain = simulation.arrays["domain"][cohort.spread_key, : simulation.node_count]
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
    compiled, class_of = simulation.compiled, simulation.class_of
    counts = np.bincount(class_of, minlength=len(compiled.masks)).tolist()
    # A DaemonSet can have a pod on every node, those that are added too.
    class_sizes = [
        simulation.world.room if each.pod.dies_with_node else count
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
        shut = closed[class_of[pods]] + len(simulation.arrays["nominees"])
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
