"""The pods that do not exist yet, and whether the plan or an autoscaler must find them room."""

import numpy as np

from kube_sunset.capacity.forecast import Forecast
from kube_sunset.capacity.workloads import find_workloads
from kube_sunset.model.pod import Pod
from kube_sunset.model.situation import Situation
from kube_sunset.scheduler.arrays import Mask, positions
from kube_sunset.scheduler.simulation import Simulation


class Future:
    """The simulation is built with these pods, after the cluster's."""

    def __init__(self, situation: Situation) -> None:
        cluster, workloads = situation.cluster, find_workloads(situation)
        self.forecast = forecast = Forecast(situation, workloads)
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

    def _add(self, first: int, pods: list[Pod]) -> list[int]:
        self.pods += pods
        return [*range(first + len(self.pods) - len(pods), first + len(self.pods))]


def elastic_pods(situation: Situation, simulation: Simulation) -> Mask:
    """The pods that would fit a new node of some group that an autoscaler grows."""
    constraints, elastic = simulation.constraints, np.zeros(len(simulation.pods), np.bool_)
    for group in situation.groups.values():
        if group.scaled_by != "nobody":
            nodes = simulation.nodes_named(node.name for node in group.nodes)
            admitted = (
                constraints.admits[:, np.unique(constraints.node_class[nodes])].sum(axis=1) > 0
            )
            fits = (simulation.requests <= simulation.host_room[nodes].max(axis=0)).all(axis=1)
            elastic |= admitted[constraints.reach] & (
                fits | (group.owner in ("karpenter", "auto-mode"))
            )
    return elastic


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
