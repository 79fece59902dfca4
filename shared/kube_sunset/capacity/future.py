"""The pods that do not exist yet, and whether the plan or an autoscaler must find them room."""

import numpy as np

from kube_sunset.capacity.forecast import Forecast
from kube_sunset.capacity.kept import kept_peaks
from kube_sunset.capacity.workloads import find_workloads
from kube_sunset.model.groups import NodeGroup
from kube_sunset.model.pod import Pod
from kube_sunset.model.situation import Situation
from kube_sunset.scheduler.arrays import CPU, MEMORY, Floats, Ints, Mask, ints, positions
from kube_sunset.scheduler.simulation import Simulation


class Future:
    """The simulation is built with these pods, after the cluster's."""

    def __init__(self, situation: Situation) -> None:
        cluster, workloads = situation.cluster, find_workloads(situation)
        self.forecast = forecast = Forecast(situation, workloads)
        if situation.kept_room and forecast.is_estimate:
            forecast.peaks = kept_peaks(situation.kept_room, workloads)
        most = np.max([forecast.now, *(peak.replicas for peak in forecast.peaks)], axis=0)
        self.pods: list[Pod] = []
        # By workload, its replicas in the order in which they come, and those of its next revision.
        self.replicas: list[list[int]] = []
        self.next_revision: dict[int, list[int]] = {}
        for at, (workload, count) in enumerate(zip(workloads, most.tolist(), strict=True)):
            more = (
                workload.extra_pods(cluster, count - workload.replicas)
                if count > workload.replicas
                else []
            )
            self.replicas.append(workload.pods + self._add(len(cluster.pods), more))
            if workload.must_surge(1) and (successor := workload.next_revision()):
                self.next_revision[at] = self._add(len(cluster.pods), [successor] * count)

    @classmethod
    def of(cls, situation: Situation) -> "Future | None":
        """An autoscaler adds the room that its groups need, so only the others keep any."""
        policy = situation.policy
        is_fixed = any(group.scaled_by == "nobody" for group in situation.groups.values())
        return cls(situation) if policy.plan.demand == "peak" and is_fixed else None

    def provided_for(self, situation: Situation, simulation: Simulation) -> Mask:
        """The pods that an autoscaler finds room for, without outgrowing its groups' maximums."""
        elastic, groups = elastic_pods(situation, simulation), situation.groups.values()
        scaled = [group for group in groups if group.scaled_by != "nobody"]
        room = np.array([_most_room(situation, simulation, group) for group in scaled])
        if np.isinf(room).all():
            return elastic
        # Room in a fixed group is of no use to the pods that it would not take.
        shared = elastic & np.any(
            [_takes(simulation, group) for group in groups if group.scaled_by == "nobody"], axis=0
        )
        takes = np.column_stack([_takes(simulation, group) for group in scaled])
        forecast = self.forecast
        moments = [*map(self._running, (forecast.now, *(p.replicas for p in forecast.peaks)))]
        for usable in np.unique(takes[shared], axis=0):
            rivals, most = takes[:, usable].sum(axis=1) > 0, room[usable].sum(axis=0)
            asked = (simulation.requests[pods[rivals[pods]]].sum(axis=0) for pods in moments)
            if any((each > most).any() for each in asked):
                elastic &= ~(shared & (takes == usable).all(axis=1))
        return elastic

    def _running(self, replicas: Ints) -> Ints:
        counts = zip(self.replicas, replicas.tolist(), strict=True)
        return ints([pod for pods, count in counts for pod in pods[:count]])

    def _add(self, first: int, pods: list[Pod]) -> list[int]:
        self.pods += pods
        return [*range(first + len(self.pods) - len(pods), first + len(self.pods))]


def elastic_pods(situation: Situation, simulation: Simulation) -> Mask:
    """The pods that would fit a new node of some group that an autoscaler grows."""
    elastic = np.zeros(len(simulation.pods), np.bool_)
    for group in situation.groups.values():
        if group.scaled_by != "nobody":
            elastic |= _takes(simulation, group)
    return elastic


def _takes(simulation: Simulation, group: NodeGroup) -> Mask:
    """The pods that would fit an empty node of a group."""
    constraints, nodes = simulation.constraints, simulation.nodes_named(n.name for n in group.nodes)
    admitted = constraints.admits[:, np.unique(constraints.node_class[nodes])].sum(axis=1) > 0
    fits = simulation.requests <= simulation.host_room[nodes].max(axis=0)
    # A pool can launch a larger node, but perhaps none with a device that its nodes lack.
    fits[:, [CPU, MEMORY]] |= group.is_pool
    takes: Mask = admitted[constraints.reach] & fits.all(axis=1)
    return takes


def _most_room(situation: Situation, simulation: Simulation, group: NodeGroup) -> Floats:
    """By resource, what a group has at its maximum size, or a pool at its limits."""
    room = np.full(simulation.requests.shape[1], np.inf)
    if pool := group.node_pool(situation.cluster.node_pools):
        room[CPU] = pool.limits.get("cpu", np.inf)
        room[MEMORY] = pool.limits.get("memory", np.inf) / 1000
    if group.max_size is not None:
        nodes = simulation.nodes_named(node.name for node in group.nodes)
        each = simulation.host_room[nodes].max(axis=0).astype(np.float64)
        room = np.minimum(room, each * group.max_size)
    return room


def undone_groups(situation: Situation, simulation: Simulation) -> frozenset[str]:
    """Where an autoscaler takes a saving back: its own groups, and those that spill into them."""
    groups, constraints = situation.groups.values(), simulation.constraints
    scaled = {group.name for group in groups if group.scaled_by != "nobody"}
    if not scaled or situation.policy.plan.demand == "now":
        return frozenset()
    spilling = elastic_pods(situation, simulation) & ~simulation.dies_with_node
    shared = constraints.admits[np.unique(constraints.reach[spilling])].sum(axis=0) > 0
    nodes = simulation.cluster.nodes
    names = {nodes[at].name for at in positions(shared[constraints.node_class[: len(nodes)]])}
    return frozenset(scaled | {g.name for g in groups if any(n.name in names for n in g.nodes)})
