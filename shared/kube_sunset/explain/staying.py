"""Why a node that no rule holds is still there after the plan."""

from collections.abc import Iterator

import numpy as np

from kube_sunset.model.reasons import Code, ObjectRef, Reason
from kube_sunset.model.units import amount_text, counted
from kube_sunset.scheduler.kernel.native import Ints
from kube_sunset.scheduler.simulation import Simulation

# Pods to explain in all. On a very large cluster, a node names only its first few.
_EXPLANATIONS = 3000
# A pod that this many nodes would take is not short of room, so no better one is looked for.
_CHOICES = 100


class RoomFinder:
    """Tries to empty nodes in a simulation that shows the cluster after the plan."""

    def __init__(self, simulation: Simulation, movable: Ints, nodes_to_explain: int) -> None:
        self._simulation = simulation
        self._per_node = max(1, _EXPLANATIONS // max(nodes_to_explain, 1))
        size = (
            simulation.requests[movable, :2] / simulation.allocatable[:2].max(axis=1).clip(min=1)
        ).sum(axis=1)
        where = simulation.where[movable]
        is_guest = where != simulation.home[movable]
        self._pods = movable[np.lexsort((-size, is_guest, where))]
        self._starts = np.searchsorted(
            simulation.where[self._pods], np.arange(simulation.node_count + 1)
        )
        self._after_plan = bool(is_guest.any() or not simulation.present.all())

    def reasons(self, node: int) -> list[Reason]:
        """Return what finds no place: the node's own pods, or else those that the plan sends it."""
        simulation = self._simulation
        pods = self._pods[self._starts[node] : self._starts[node + 1]]
        own = simulation.home[pods] == node
        with simulation.tentatively():
            simulation.cordon(node)
            hosts = np.flatnonzero(simulation.usable & simulation.schedulable).astype(np.int32)
            reasons = []
            for pod in self._unplaced(pods[own], hosts):
                reasons.append(self.no_place(pod))
                if len(reasons) == self._per_node:
                    break
            if not reasons and next(self._unplaced(pods[~own], hosts), None) is not None:
                reasons.append(self._room_needed(pods[~own]))
        return reasons

    def no_place(self, pod: int) -> Reason:
        """The pod must be lifted, and its node cordoned."""
        simulation = self._simulation
        record, rejections = simulation.cluster.pods[pod], simulation.explain(pod)
        why = str(rejections)
        if rejections.feasible:
            why = "it fits only on nodes that are not ready or are going away."
            if (simulation.feasible(pod) & simulation.usable & simulation.schedulable).any():
                why = "it fits only near pods that its affinity requires and that are terminating."
        when = " once the plan is done" if self._after_plan else ""
        return Reason(
            code=Code.NO_PLACE,
            message=f"Pod {record.key} has no other place{when}: {why}",
            object=ObjectRef(kind="Pod", namespace=record.namespace, name=record.name),
            pod=record.key,
        )

    def _unplaced(self, pods: Ints, hosts: Ints) -> Iterator[int]:
        """Put each pod where it fits best, and yield one of each class that fits nowhere."""
        simulation = self._simulation
        failed = set()
        while (moved := simulation.pack(pods, hosts, _CHOICES)) < len(pods):
            pod, pods = int(pods[moved]), pods[moved + 1 :]
            if (position := simulation.class_of[pod]) not in failed:
                failed.add(position)
                yield pod

    def _room_needed(self, guests: Ints) -> Reason:
        cpu, memory = self._simulation.requests[guests, :2].sum(axis=0).tolist()
        message = (
            f"The plan moves about {counted(len(guests), 'pod')} here, with "
            f"{amount_text('cpu', cpu)} cpu and {amount_text('memory', memory)} memory, "
            "and the other nodes lack the room for them."
        )
        return Reason(code=Code.ROOM_NEEDED, message=message)
