"""Find the placement rules that hold a node, by draining it in the simulation.

A rule holds a node if every other pod on it finds a place, and the rule's own pod would too.
"""

from collections.abc import Collection
from functools import cached_property
from itertools import chain, combinations

import numpy as np

from kube_sunset.explain.blockers.remedies.requests import OversizedCpu, OversizedMemory
from kube_sunset.explain.blockers.remedies.spreading import AntiAffinity, HardSpread, spreads_hard
from kube_sunset.explain.blockers.remedies.volumes import VolumeZone, claim_subject, tied_volume
from kube_sunset.explain.blockers.remedy import Remedy
from kube_sunset.explain.blockers.subjects import Inventory
from kube_sunset.model.frozen import EMPTY
from kube_sunset.model.pod import Pod, PodAffinityTerm
from kube_sunset.model.requests import requested
from kube_sunset.scheduler.arrays import Mask, ints
from kube_sunset.scheduler.packing import empty_node
from kube_sunset.scheduler.rejections import plugin_refusals
from kube_sunset.scheduler.simulation import Simulation

# Pods tried in one run, which bounds the time that a huge cluster takes.
_MOST_TRIALS = 400
# A request is oversized if it takes this share of its node, and would fit at a tenth or more.
_OVERSIZED_SHARE = 0.5
_LEAST_PERCENT = 10
# The filters that one kind of fix lifts.
_SPREAD, _AFFINITY = ("PodTopologySpread",), ("InterPodAffinity",)
_RULES = (_SPREAD, _AFFINITY, ("VolumeBinding", "VolumeZone"))


class DrainTrials:
    """Changes the simulation. The caller undoes whatever it does not want to keep."""

    def __init__(self, inventory: Inventory, after: Simulation) -> None:
        self._inventory = inventory
        self._cluster = inventory.situation.cluster
        self._simulation = after
        self._trials_left = _MOST_TRIALS

    def causes(self, node_name: str) -> frozenset[Remedy]:
        """Return the rules that hold a node, or none if its room is simply needed."""
        with self._simulation.tentatively():
            return self._drain(node_name)[0]

    def retire_despite_causes(self, node_name: str) -> frozenset[Remedy]:
        """Like `causes`, but the moves stand, so that two nodes cannot claim the same room."""
        simulation, mark = self._simulation, self._simulation.mark()
        remedies, all_placed = self._drain(node_name)
        if remedies and all_placed:
            simulation.delete(simulation.node_index[node_name])
        else:
            simulation.undo(mark)
        return remedies

    def _drain(self, node_name: str) -> tuple[frozenset[Remedy], bool]:
        """Return the causes, and whether each pod was given a node."""
        if self._trials_left <= 0:
            return frozenset(), False
        simulation, node = self._simulation, self._simulation.node_index[node_name]
        residents = np.flatnonzero(simulation.where == node).tolist()
        leaving = [position for position in residents if not simulation.dies_with_node[position]]
        leaving.sort(key=lambda position: (-simulation.request(position)).tolist())
        self._trials_left -= len(leaving) or 1
        remedies: set[Remedy] = set()
        all_placed = True
        for position in empty_node(simulation, node, ints(leaving)):
            found, hosts = self._causes_of(position, node)
            if not found:
                return frozenset(), False
            remedies.update(found)
            if hosts.any():
                simulation.place(
                    position, int(np.where(hosts, simulation.free[0], np.inf).argmin())
                )
            else:
                all_placed = False
        return frozenset(remedies), all_placed

    def _causes_of(self, position: int, node: int) -> tuple[list[Remedy], Mask]:
        """Return the fewest fixes that give a pod a place, and the nodes that then take it."""
        simulation, pod = self._simulation, self._cluster.pods[position]
        request = simulation.request(position)[:, np.newaxis]
        has_room = (request == 0) | (request <= simulation.free)
        refusals = plugin_refusals(simulation, position)

        def passing(ignored: Collection[str]) -> Mask:
            refused = [mask for plugin, mask in refusals.items() if plugin not in ignored]
            allowed: Mask = simulation.open & ~np.any(refused, axis=0)
            return allowed

        roomy = has_room.all(axis=0)
        rules = [rule for rule in _RULES if any((refusals[each] & roomy).any() for each in rule)]
        for count in range(1, len(rules) + 1):
            for lifted in combinations(rules, count):
                hosts = roomy & passing([*chain.from_iterable(lifted)])
                if hosts.any() and all(fixes := [self._fixes(pod, rule) for rule in lifted]):
                    return [*chain.from_iterable(fixes)], hosts
        return self._cuts(pod, node, passing(()), has_room), np.zeros_like(roomy)

    def _fixes(self, pod: Pod, rule: tuple[str, ...]) -> list[Remedy]:
        workload = self._inventory.workload_of(pod)
        if rule == _SPREAD:
            return [HardSpread(workload)] if spreads_hard(pod.spec) else []
        if rule == _AFFINITY:
            keeping_apart = [pod] if pod.spec.anti_affinity else self._repelling(pod)
            return [AntiAffinity(self._inventory.workload_of(each)) for each in keeping_apart]
        claims = (claim_subject(pod.namespace, name) for name in pod.claims)
        return [VolumeZone(each, workload) for each in claims if tied_volume(self._cluster, each)]

    def _cuts(self, pod: Pod, node: int, allowed: Mask, has_room: Mask) -> list[Remedy]:
        """Return the smallest cut of one oversized request with which the pod fits somewhere."""
        simulation, cuts = self._simulation, []
        for kind in (OversizedCpu, OversizedMemory):
            row, asked = (
                simulation.resources.index(kind.prefix),
                requested(pod.spec).get(kind.prefix),
            )
            hosts = allowed & np.delete(has_room, row, axis=0).all(axis=0)
            if (
                asked
                and asked >= _OVERSIZED_SHARE * simulation.allocatable[row, node]
                and hosts.any()
            ):
                free = int(simulation.free[row, hosts].max())
                cut = kind(self._inventory.workload_of(pod), 20 * free // asked * 5)
                if _LEAST_PERCENT <= cut.percent < 100 and cut.brings_within(pod.spec, free):
                    cuts.append(cut)
        return [max(cuts, key=lambda cut: cut.percent)] if cuts else []

    def _repelling(self, pod: Pod) -> list[Pod]:
        """Return one pod of each workload whose anti-affinity matches this pod."""
        cluster = self._cluster

        def matches(term: PodAffinityTerm, own_namespace: str) -> bool:
            if term.selector is None or not term.selector.matches(pod.labels):
                return False
            if term.namespace_selector is None:
                return pod.namespace in (term.namespaces or (own_namespace,))
            labels = cluster.namespace_labels.get(pod.namespace, EMPTY)
            return pod.namespace in term.namespaces or term.namespace_selector.matches(labels)

        self._trials_left -= len(self._anti_affine) // 100
        return [
            other
            for other in self._anti_affine
            if any(matches(term, other.namespace) for term in other.spec.anti_affinity)
        ]

    @cached_property
    def _anti_affine(self) -> list[Pod]:
        workloads = self._inventory.workloads.values()
        return [pods[0] for pods in workloads if pods[0].spec.anti_affinity]
