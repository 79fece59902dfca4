"""Whether the pods of any one node, or any one zone, would find room on the rest."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property

import numpy as np

from kube_sunset.model.drain import DrainReport
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import counted, listed
from kube_sunset.scheduler.kernel.native import Amounts, Ints, Mask
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.sunsetting.losses import Loss, LossTrials
from kube_sunset.sunsetting.node_loss_proof import NodeLossProof

_BOUNDLESS = 2**52
_NAMED = 10


class Survival:
    """Build it while the simulation shows the cluster before the plan, for which it holds.

    `exempt` has the pods that could not survive their loss with any amount of room. They veto
    nothing. `shortfalls` has the losses that the cluster lacks the room for already, and
    `frozen` the nodes of the groups concerned, which must then stay as they are.
    """

    def __init__(self, situation: Situation, simulation: Simulation, drain: DrainReport) -> None:
        self._simulation = simulation
        self._scope = situation.policy.plan.survive
        self.exempt: tuple[str, ...] = ()
        self.shortfalls: tuple[str, ...] = ()
        self.frozen: frozenset[str] = frozenset()
        if self._scope == "none" or not simulation.node_count:
            self._scope = "none"
            return
        cluster = simulation.cluster
        on_fargate = {node.name for node in cluster.nodes if node.is_fargate}
        at_risk = np.array(
            [
                not (pod.dies_with_node or pod.deleted or pod.node_name in on_fargate)
                and pod.key not in drain.expendable
                for pod in cluster.pods
            ],
            dtype=np.bool_,
        )
        self._movers = at_risk & np.array([bool(pod.owner) for pod in cluster.pods], np.bool_)
        self._required = self._movers.copy()
        self._trials = LossTrials(simulation, situation.seed)
        self._proof = NodeLossProof(simulation, self._movers) if self._scope == "node" else None
        self._zones = np.array([node.zone or "unknown" for node in simulation.compiled.nodes])
        self._last_failed = ""

        short = self._exempt_the_hopeless()
        exempt = at_risk & ~self._required & (simulation.where >= 0)
        self.exempt = tuple(sorted(cluster.pods[pod].key for pod in np.flatnonzero(exempt)))
        self.shortfalls = tuple(sorted(short))
        self._example = cluster.pods[short[self.shortfalls[0]][0]].key if short else ""
        self._freeze(situation, short)

    @property
    def warnings(self) -> tuple[str, ...]:
        warnings = []
        if self.exempt:
            warnings.append(
                f"{counted(len(self.exempt), 'pod')} could not survive a lost {self._scope} "
                "with any amount of room, so the plan keeps none for: "
                f"{listed(self.exempt, _NAMED)}."
            )
        if self.shortfalls:
            warnings.append(
                f"The cluster already lacks the room to lose {listed(self.shortfalls, _NAMED)}: in "
                f"some orders of arrival, a pod such as {self._example} finds no place. So the "
                f"plan leaves {counted(len(self.frozen), 'node')} of the groups concerned alone."
            )
        return tuple(warnings)

    def holds(self, *, quick: bool = False) -> bool:
        """Judge the simulation as it is now, and leave it so. `quick` tries only one order."""
        if self._scope == "none":
            return True
        simulation, frozen = self._simulation, self._frozen
        if len(frozen) and not (
            simulation.schedulable[frozen].all()
            and (simulation.free[:, frozen] >= self._frozen_room).all()
        ):
            return False
        for loss in self._doubtful_losses():
            required = self._required_if_short if loss.name in self._short else self._required
            with closing(self._trials.strandings(loss, quick=quick)) as strandings:
                if any(required[pods].any() for pods in strandings):
                    self._last_failed = loss.name
                    return False
        return True

    def _doubtful_losses(self) -> Iterator[Loss]:
        """Yield the losses that are not proven safe, the likeliest to fail first."""
        simulation, where = self._simulation, self._simulation.where
        placed = self._movers & (where >= 0) & simulation.present[where]
        unproven = placed & ~self._proof.proven() if self._proof else placed
        doubtful = unproven & self._required
        loss_of, names = self._partition()
        pods = np.flatnonzero(placed).astype(np.int32)
        pods = pods[loss_of[where[pods]].argsort(kind="stable")]
        starts = np.searchsorted(loss_of[where[pods]], np.arange(len(names) + 1))
        largest = np.zeros(len(names))
        np.maximum.at(largest, loss_of[where[doubtful]], 1 + simulation.requests[doubtful, 0])
        losses = np.flatnonzero(largest).tolist()
        losses.sort(key=lambda loss: (names[loss] != self._last_failed, -largest[loss]))
        for loss in losses:
            nodes = np.flatnonzero((loss_of == loss) & simulation.present).astype(np.int32)
            lost = pods[starts[loss] : starts[loss + 1]]
            yield Loss(names[loss], nodes, lost, unproven[lost])

    def _partition(self) -> tuple[Ints, list[str]]:
        """Return the loss that each node is part of, and the names of the losses."""
        simulation = self._simulation
        nodes = np.arange(simulation.node_count, dtype=np.int32)
        if self._scope == "node":
            return nodes, [f"node {simulation.node_name(node)}" for node in range(len(nodes))]
        count = len(simulation.cluster.nodes)
        nodes[count:] = count + simulation.arrays["offer_of"][count : len(nodes)]
        zones, loss_of = np.unique(self._zones[nodes], return_inverse=True)
        return loss_of.astype(np.int32), [f"zone {zone}" for zone in zones]

    def _exempt_the_hopeless(self) -> dict[str, Ints]:
        """Return, by loss, the other pods that are stranded: those that more room would save."""
        short, class_of = {}, self._simulation.class_of
        for loss in list(self._doubtful_losses()):
            if not len(stranded := self._stranded(loss)):
                continue
            with self._boundless_room():
                hopeless = {*class_of[self._stranded(loss)].tolist()}
            # Which replica is the one left over depends on the order, so all are exempt.
            hopeless |= self._too_large(loss, stranded[~np.isin(class_of[stranded], [*hopeless])])
            self._required[loss.pods[np.isin(class_of[loss.pods], [*hopeless])]] = False
            if len(stranded := stranded[self._required[stranded]]):
                short[loss.name] = stranded
        return short

    def _stranded(self, loss: Loss) -> Ints:
        return np.unique(np.concatenate([loss.pods[:0], *self._trials.strandings(loss)]))

    @contextmanager
    def _boundless_room(self) -> Iterator[None]:
        allocatable, free = self._simulation.allocatable, self._simulation.free
        extra = np.where(allocatable > 0, _BOUNDLESS, 0)
        allocatable += extra
        free += extra
        try:
            yield
        finally:
            allocatable -= extra
            free -= extra

    @cached_property
    def _empty_room(self) -> Amounts:
        simulation = self._simulation
        fixed = np.array([pod.dies_with_node for pod in simulation.cluster.pods], np.bool_)
        fixed &= simulation.where >= 0
        room = simulation.allocatable.T.copy()
        np.subtract.at(room, simulation.where[fixed], simulation.requests[fixed])
        return room.T

    def _too_large(self, loss: Loss, pods: Ints) -> set[int]:
        """Return the classes that no other node could take, even with only its DaemonSets."""
        simulation = self._simulation
        if not len(pods):
            return set()
        others = simulation.usable & simulation.schedulable
        others[loss.nodes] = False
        classes, examples = np.unique(simulation.class_of[pods], return_index=True)
        too_large = set()
        for position, pod in zip(classes.tolist(), pods[examples].tolist(), strict=True):
            request = simulation.request(pod)[:, None]
            fits = ((self._empty_room >= request) | (request == 0)).all(axis=0)
            if not (fits & others & simulation.static_mask(pod)).any():
                too_large.add(position)
        return too_large

    def _freeze(self, situation: Situation, short: dict[str, Ints]) -> None:
        """Fix the groups that the stranded pods could use, and excuse the pods confined to them."""
        simulation, nodes = self._simulation, self._simulation.cluster.nodes
        mask_of = np.array(simulation.compiled.masks, dtype=np.int32)[simulation.class_of]
        stranded = np.concatenate([mask_of[:0], *short.values()])
        wanted = np.zeros(simulation.node_count, dtype=np.bool_)
        for pod in stranded[np.unique(mask_of[stranded], return_index=True)[1]]:
            wanted |= simulation.static_mask(pod)
        groups = [situation.group_by_node.get(node.name) for node in nodes]
        names = {
            group.name for group, is_in in zip(groups, wanted, strict=False) if group and is_in
        }
        wanted[: len(nodes)] |= np.array([bool(g and g.name in names) for g in groups], np.bool_)

        self._frozen = np.flatnonzero(wanted & simulation.usable & simulation.schedulable)
        self._frozen_room = simulation.free[:, self._frozen]
        self.frozen = frozenset(map(simulation.node_name, self._frozen.tolist()))
        self._short = frozenset(short)
        masks, examples = np.unique(mask_of, return_index=True)
        confined = [not (simulation.static_mask(pod) & ~wanted).any() for pod in examples]
        self._required_if_short: Mask = self._required & ~np.isin(
            mask_of, masks[np.array(confined, np.bool_)]
        )
