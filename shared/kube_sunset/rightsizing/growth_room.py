"""Keeps room for the pods that VPA is about to enlarge, though no plan evicts them."""

import numpy as np

from kube_sunset.model.requests import CPU, MEMORY, held
from kube_sunset.model.situation import Situation
from kube_sunset.rightsizing.modes import UPDATING_MODES
from kube_sunset.rightsizing.ranking import due_pods
from kube_sunset.scheduler.kernel.native import Mask
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.scheduler.trials import Op, operations, run_trials

_RUNS = 2


class GrowthRoom:
    """Build it before the plan, on a simulation that has the resized successors.

    `pods` has the keys of those that are due to grow and have the room today.
    """

    def __init__(self, situation: Situation, simulation: Simulation) -> None:
        self._simulation = simulation
        self._seed = situation.seed
        positions, growths, in_place = [], [], []
        for due in due_pods(situation):
            if due.priority.scale_up and due.autoscaler.mode in UPDATING_MODES:
                position, now = simulation.pod_index[due.pod.key], held(due.pod)
                growth = simulation.request(position)[:2] - [now.get(CPU, 0), now.get(MEMORY, 0)]
                home = situation.cluster.node_by_name.get(due.pod.node_name)
                if (growth > 0).any() and home and not home.is_fargate:
                    positions.append(position)
                    growths.append(np.maximum(growth, 0))
                    in_place.append(due.pod.dies_with_node or due.autoscaler.mode == "InPlace")
        self._pods = np.array(positions, dtype=np.int32)
        self._growth = np.array(growths, dtype=np.int64).reshape(-1, 2)
        self._in_place = np.array(in_place, dtype=np.bool_)
        self._required = ~self._without_room()
        self.pods = tuple(simulation.cluster.pods[pod].key for pod in self._pods[self._required])

    def holds(self) -> bool:
        """Judge the simulation as it is now, and leave it so."""
        return not self.pods or not (self._without_room() & self._required).any()

    def _without_room(self) -> Mask:
        """A pod that the plan has moved has its new size already."""
        simulation, homes = self._simulation, self._simulation.home[self._pods]
        stays = (simulation.where[self._pods] == homes) & simulation.present[homes]
        resized, evicted = stays & self._in_place, stays & ~self._in_place

        wanted = np.zeros((simulation.node_count, 2), dtype=np.int64)
        np.add.at(wanted, homes[resized], self._growth[resized])
        cramped = np.logical_or.reduce(wanted > np.maximum(simulation.free[:2].T, 0), axis=1)
        lacking: Mask = resized & cramped[homes]
        if evicted.any():
            script = operations(Op.EVICT, self._pods[evicted])
            with simulation.tentatively():
                for pod in self._pods[resized & ~lacking].tolist():
                    simulation.place(pod, simulation.node_of(pod))
                outcome = run_trials(simulation, script, _RUNS, self._seed, patience=_RUNS, keep=0)
            lacking[evicted] = outcome.strandings > 0
        return lacking
