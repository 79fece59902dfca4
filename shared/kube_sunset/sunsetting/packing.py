"""Supergiant's two checks, which propose nodes whose pods fit on the others.

They show that a packing exists. Whether the scheduler finds one is for the plan's final check.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kube_sunset.model.drain import DrainReport
from kube_sunset.model.frozen import EMPTY
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.scheduler.arrays import CPU, MEMORY, PODS, Mask, ints
from kube_sunset.scheduler.packing import empty_node
from kube_sunset.scheduler.simulation import Simulation

# Where each of a node's pods fits alone, only their rules about each other can refuse them,
# and those tend to fail on every node alike.
_MOST_WHOLE_NODE_ATTEMPTS = 64


@dataclass(frozen=True)
class Packing:
    retired: tuple[str, ...]
    # By pod key, the node that it ends on.
    moves: dict[str, str]


def check_all_pods_at_a_time(
    simulation: Simulation,
    drain: DrainReport,
    sources: Sequence[str],
    spare: Mapping[str, int] | None = None,
    *,
    group_of: Mapping[str, str] = EMPTY,
    accept: Callable[[], bool] | None = None,
    work: SearchBudget | None = None,
) -> Packing:
    """Retire each source whose pods all fit on one other node, the tightest that takes them.

    `spare` is how many nodes each group may lose. `accept` is asked after each retirement,
    while the simulation shows it. The simulation is left as it was.
    """
    return _WholeNode(simulation, drain, work).run(sources, spare or {}, group_of, accept)


def check_each_pod_one_by_one(
    simulation: Simulation,
    drain: DrainReport,
    sources: Sequence[str],
    spare: Mapping[str, int] | None = None,
    *,
    group_of: Mapping[str, str] = EMPTY,
    accept: Callable[[], bool] | None = None,
    work: SearchBudget | None = None,
) -> Packing:
    """Retire each source whose pods, largest first, each fit on some node, fullest first."""
    return _PodByPod(simulation, drain, work).run(sources, spare or {}, group_of, accept)


class _Check(ABC):
    def __init__(
        self, simulation: Simulation, drain: DrainReport, work: SearchBudget | None
    ) -> None:
        self.simulation = simulation
        self.work = work or SearchBudget()
        self.drain = drain
        self.pods = simulation.cluster.pods
        self.open = simulation.open
        # Nodes are in name order, so a stable sort breaks ties by name.
        self.by_wasted = np.argsort(-simulation.free[MEMORY], kind="stable")
        self.by_requested = np.argsort(
            -(simulation.allocatable - simulation.free)[MEMORY], kind="stable"
        )

    @abstractmethod
    def place(self, source: int, pods: list[int]) -> list[int] | None:
        """Move the pods to open nodes and return each one's node, or None on failure."""

    def run(
        self,
        sources: Sequence[str],
        spare: Mapping[str, int],
        group_of: Mapping[str, str],
        accept: Callable[[], bool] | None,
    ) -> Packing:
        simulation, start = self.simulation, self.simulation.mark()
        nodes = simulation.cluster.node_by_name
        wanted = {
            simulation.node_index[name]: name for name in sources if not nodes[name].is_fargate
        }
        retired: list[str] = []
        lost: Counter[str] = Counter()
        received: dict[int, list[int]] = {}
        for source in self.by_wasted.tolist():
            if (name := wanted.get(source)) is None:
                continue
            group = group_of.get(name, "")
            if group in spare and lost[group] >= spare[group]:
                continue
            if not self.work.may_continue():
                break
            pods = self._largest_first(name, received.get(source, []))
            if (destinations := self._retire(source, pods, accept)) is not None:
                retired.append(name)
                lost[group] += 1
                received.pop(source, None)
                for pod, node in zip(pods, destinations, strict=True):
                    received.setdefault(node, []).append(pod)
        moves = {
            self.pods[pod].key: simulation.node_name(node)
            for node, arrivals in received.items()
            for pod in arrivals
        }
        simulation.undo(start)
        return Packing(tuple(retired), dict(sorted(moves.items())))

    def _largest_first(self, source: str, received: list[int]) -> list[int]:
        def size(pod: int) -> tuple[int, int, str]:
            request = self.simulation.request(pod)
            return -int(request[MEMORY]), -int(request[CPU]), self.pods[pod].key

        own = [self.simulation.pod_index[pod.key] for pod in self.drain.leaving[source]]
        return sorted(own + received, key=size)

    def _retire(
        self, source: int, pods: list[int], accept: Callable[[], bool] | None
    ) -> list[int] | None:
        was_open, mark = self.open[source], self.simulation.mark()
        self.open[source] = False
        self.simulation.cordon(source)
        if self.open.any() and (destinations := self.place(source, pods)) is not None:
            self.simulation.delete(source)
            if accept is None or accept():
                return destinations
        self.simulation.undo(mark)
        self.open[source] = was_open
        return None


class _PodByPod(_Check):
    def place(self, source: int, pods: list[int]) -> list[int] | None:
        simulation, movers = self.simulation, np.array(pods, dtype=np.int32)
        if (
            next(empty_node(simulation, source, movers, ints(self.by_requested), 1), None)
            is not None
        ):
            return None
        return [*simulation.where[movers].tolist()]


class _WholeNode(_Check):
    def place(self, source: int, pods: list[int]) -> list[int] | None:
        if not pods:
            return []
        simulation = self.simulation
        possible = self._room_for(pods)
        if not possible.any():
            return None
        # A pod with required affinity may depend on one that moves with it, so it goes last.
        leaders = [pod for pod in pods if not self.pods[pod].spec.affinity]
        followers = [pod for pod in pods if self.pods[pod].spec.affinity]
        for pod in pods:
            simulation.lift(pod)
        for pod in leaders:
            possible &= simulation.feasible(pod)
        for pod in followers:
            possible &= simulation.static_mask(pod)
        tightest_first = self.by_wasted[::-1]
        for node in tightest_first[possible[tightest_first]][:_MOST_WHOLE_NODE_ATTEMPTS].tolist():
            if self._takes_all(node, leaders + followers):
                return [node] * len(pods)
        return None

    def _room_for(self, pods: list[int]) -> Mask:
        simulation = self.simulation
        load = simulation.requests[pods, : PODS + 1].sum(axis=0)
        possible = self.open.copy()
        for resource in np.flatnonzero(load):
            possible &= simulation.free[resource] >= load[resource]
        return possible

    def _takes_all(self, node: int, pods: list[int]) -> bool:
        mark = self.simulation.mark()
        for pod in pods:
            if not self.simulation.feasible(pod)[node]:
                self.simulation.undo(mark)
                return False
            self.simulation.place(pod, node)
        return True
