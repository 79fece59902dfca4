"""Nodes are lost, and all their pods arrive at once, in any order."""

from collections.abc import Iterator
from functools import partial
from itertools import permutations
from typing import ClassVar, Self

import numpy as np

from kube_sunset.capacity.scenario import Demand, Event, Scenario
from kube_sunset.drain.returning import returning_pods
from kube_sunset.model.drain import DrainReport
from kube_sunset.model.reasons import Code
from kube_sunset.model.situation import Situation
from kube_sunset.scheduler.arrays import NOWHERE, Ints, Mask, ints, positions
from kube_sunset.scheduler.guarantee import NodeLossProof
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.scheduler.trials import Op, Script, Scripts, operations, script_of

_MOST_PODS_TO_PERMUTE = 4
_SHUFFLES = 7
_LARGEST_TRIED_LAST = 3


class _Loss(Scenario):
    """`recreated` has the pods that a controller makes again."""

    def __init__(self, simulation: Simulation, recreated: Mask) -> None:
        super().__init__(simulation, recreated)
        shares = simulation.requests / simulation.allocatable.max(axis=1, initial=1)
        self._size = shares.sum(axis=1)

    def event(self, name: str, nodes: Ints, pods: Ints, doubtful: Mask | None = None) -> Event:
        return Event(name, pods, partial(self._scripts, nodes, pods, doubtful), nodes)

    def arrivals(self, pods: Ints) -> Script:
        return operations(Op.EVICT, pods)

    def _scripts(
        self, nodes: Ints, pods: Ints, doubtful: Mask | None, seed: int, thorough: bool
    ) -> Iterator[Scripts]:
        """Small pods first is the order that wastes the most room."""
        loss = script_of(operations(Op.LOSE, nodes), operations(Op.REMOVE, pods))
        small_first = pods[self._size[pods].argsort(kind="stable")]
        arrivals = self.arrivals(small_first)
        yield script_of(loss, arrivals)[None]
        if not thorough:
            return
        last = positions(np.ones_like(pods) if doubtful is None else doubtful[small_first])
        classes = self.simulation.class_of[small_first]
        orders = self._other_orders(small_first, last, seed)
        distinct = {sequence.tobytes(): at for at, sequence in enumerate(classes[orders])}
        distinct.pop(classes.tobytes(), None)
        orders = orders[[*distinct.values()]]
        yield np.concatenate([np.tile(loss, (len(orders), 1, 1)), arrivals[orders]], axis=1)

    def _other_orders(self, small_first: Ints, last: Ints, seed: int) -> Ints:
        """Return [order, turn]: a place in `small_first`. A pod is worst off when it comes last."""
        count = len(small_first)
        if count <= _MOST_PODS_TO_PERMUTE:
            orders = ints([*permutations(range(count))])
            return orders[np.isin(orders[:, -1], last)]
        # The largest are the hardest to place.
        held_back = last[-_LARGEST_TRIED_LAST:].repeat(_SHUFFLES)
        turns = np.random.default_rng(seed).random((len(held_back), count))
        turns[range(len(held_back)), held_back] = np.inf
        by_resource = self.simulation.requests[small_first, :2].T
        return ints(np.concatenate([by_resource, turns]).argsort(axis=1, kind="stable"))


class _Survival(_Loss):
    code = Code.SURVIVAL
    scope: ClassVar[str]

    @classmethod
    def of(cls, situation: Situation, drain: DrainReport, simulation: Simulation) -> Self | None:
        if situation.policy.plan.survive != cls.scope or not simulation.node_count:
            return None
        on_fargate = {node.name for node in situation.cluster.nodes if node.is_fargate}
        at_risk = ~simulation.dies_with_node & ~simulation.terminating
        at_risk &= np.array([pod.node_name not in on_fargate for pod in simulation.pods], np.bool_)
        at_risk[[simulation.pod_index[key] for key in drain.expendable]] = False
        owned = np.array([bool(pod.owner) for pod in simulation.pods], np.bool_)
        scenario = cls(simulation, at_risk & owned)
        scenario.purpose = f"to survive a lost {cls.scope}"
        scenario.unprotected = positions(at_risk & ~owned & (simulation.where != NOWHERE))
        return scenario

    def placed(self, pods: Mask) -> Mask:
        where = self.simulation.where
        placed: Mask = pods & self.dependants & (where != NOWHERE) & self.simulation.present[where]
        return placed


class NodeLoss(_Survival):
    scope = "node"

    def __init__(self, simulation: Simulation, recreated: Mask) -> None:
        super().__init__(simulation, recreated)
        self._proof = NodeLossProof(simulation, recreated)

    def events(self, pods: Mask) -> Iterator[Event]:
        """Only the losses that are not proven safe, those with the largest pods first."""
        simulation, where = self.simulation, self.simulation.where
        placed = self.placed(pods)
        doubtful = placed & ~self._proof.proven()
        by_node = positions(placed)
        by_node = by_node[where[by_node].argsort(kind="stable")]
        starts = np.searchsorted(where[by_node], np.arange(simulation.node_count + 1))
        largest = np.zeros(simulation.node_count)
        np.maximum.at(largest, where[doubtful], 1 + simulation.requests[doubtful, 0])
        for node in np.argsort(-largest, kind="stable")[: np.count_nonzero(largest)].tolist():
            name = f"the loss of node {simulation.node_name(node)}"
            yield self.event(name, ints([node]), by_node[starts[node] : starts[node + 1]], doubtful)

    def demands(self, excused: Mask) -> Iterator[Demand]:
        yield Demand("the loss of a node", self.running_now() & ~excused[0], loses_node=True)


class ZoneLoss(_Survival):
    """A lost zone stays a domain with no replica, so a hard spread lets few of its pods recover.

    No room would help those. But a plan may not make more of them by giving up a zone.
    """

    scope = "zone"

    def __init__(self, simulation: Simulation, recreated: Mask) -> None:
        super().__init__(simulation, recreated)
        self._zones_today = self._zones_by_reach()
        self._limited = simulation.constraints.spreads_over_zones

    def arrivals(self, pods: Ints) -> Script:
        script = operations(Op.EVICT, pods)
        script[self._limited[pods], 0] = Op.RECOVER
        return script

    def events(self, pods: Mask) -> Iterator[Event]:
        simulation, constraints = self.simulation, self.simulation.constraints
        has_them_all = self._zones_by_reach() >= self._zones_today
        self._limited = constraints.spreads_over_zones & has_them_all[constraints.reach]
        zones, placed = simulation.constraints.zone[simulation.hosts], self.placed(pods)
        for zone in np.unique(zones[simulation.where[placed]]).tolist():
            nodes = positions((zones == zone) & simulation.present)
            lost = positions(placed & (zones[simulation.where] == zone))
            event = self.event(self._name(nodes[0]), nodes, lost)
            yield Event(event.name, event.pods, event.orders, nodes, zone)

    def demands(self, excused: Mask) -> Iterator[Demand]:
        simulation = self.simulation
        zones, gone = simulation.constraints.zone, excused[0] | ~self.dependants | self._limited
        for zone, node in zip(
            *np.unique(zones[: simulation.node_count], return_index=True), strict=True
        ):
            running = self.running_now() & ~(gone & (zones[simulation.where] == zone))
            yield Demand(self._name(node), running, lost_zone=int(zone))

    def _zones_by_reach(self) -> Ints:
        """How many zones have an open node for the pods of each reach."""
        constraints, hosts = (
            self.simulation.constraints,
            self.simulation.hosts[self.simulation.open],
        )
        counts = np.zeros(len(constraints.admits), np.int32)
        for zone in np.unique(constraints.zone[hosts]):
            classes = np.unique(constraints.node_class[hosts[constraints.zone[hosts] == zone]])
            counts += constraints.admits[:, classes].any(axis=1)
        return counts

    def _name(self, node: int) -> str:
        return f"the loss of zone {self.simulation.node(node).zone or 'unknown'}"


class DeadNodes(_Loss):
    """Nodes that are lost already, and whose pods have not come back yet."""

    code = Code.RETURNING
    purpose = "for the pods of a node that is not Ready, which come back once it is deleted"

    @classmethod
    def of(cls, simulation: Simulation) -> Self | None:
        if not (pods := [simulation.pod_index[p.key] for p in returning_pods(simulation.cluster)]):
            return None
        return cls(simulation, np.isin(np.arange(len(simulation.pods)), pods))

    def events(self, pods: Mask) -> Iterator[Event]:
        simulation = self.simulation
        if len(returning := positions(pods & self.dependants & ~simulation.moved)):
            dead = np.unique(simulation.home[returning])
            yield self.event(
                "the return of a dead node's pods", dead[simulation.present[dead]], returning
            )

    def demands(self, excused: Mask) -> Iterator[Demand]:
        running = (self.running_now() | self.dependants) & ~excused[0]
        yield Demand("the return of a dead node's pods", running)
