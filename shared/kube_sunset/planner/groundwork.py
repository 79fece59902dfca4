"""What both the search and the check work from: the rules' findings, and the simulation."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from kube_sunset.candidates.selection import select_candidates
from kube_sunset.drain.assess import assess_drain
from kube_sunset.eviction.order import is_protected
from kube_sunset.eviction.qos import qos_level
from kube_sunset.model.offers import Offers
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.model.situation import Situation
from kube_sunset.planner.arrivals import Arrivals
from kube_sunset.planner.offers import replacement_offers
from kube_sunset.planner.search.problem import Problem
from kube_sunset.pricing.prices import Prices
from kube_sunset.rightsizing.growth_room import GrowthRoom
from kube_sunset.rightsizing.successors import resized_successors
from kube_sunset.scheduler.kernel.native import Ints
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.sunsetting.survival import Survival

# One large node may give way to several small ones.
_SPARE_NODES = 64
# An outage counts as this many ordinary evictions, and a reclaimed pod as this share of one.
_OUTAGE, _RECLAIMED = 2.0, 0.5


class Groundwork:
    """`offers` are those that may be added; by default, all that the policy allows."""

    def __init__(self, situation: Situation, offers: Offers | None = None, adding: int = 0) -> None:
        cluster = situation.cluster
        self.situation = situation
        self.prices = Prices(situation)
        self.drain = assess_drain(situation)
        self.selection = select_candidates(situation, self.drain)
        searches = situation.policy.plan.strategy == "best"
        self.offers = offers or (
            replacement_offers(situation, self.drain) if searches else Offers()
        )
        self.simulation = Simulation(
            cluster,
            offers=self.offers.offers,
            spare_nodes=max(adding, len(cluster.nodes) + _SPARE_NODES) if self.offers.offers else 0,
            successors=resized_successors(cluster),
            avoid=cluster.node_by_name.keys() - {node.name for node in self.selection.destinations},
        )
        self.arrivals = Arrivals(self.simulation, situation.seed)
        with self.simulation.tentatively():
            self.arrivals.settle()
            self.survival = Survival(situation, self.simulation, self.drain)
            self.growth = GrowthRoom(situation, self.simulation)

    @property
    def reserved_for(self) -> str:
        """What the cluster must have room for after the plan, besides its pods; "" if nothing."""
        scope = self.situation.policy.plan.survive
        purposes = [f"to survive a lost {scope}"] * (scope != "none")
        purposes += ["for pods that a VPA is about to enlarge"] * (len(self.growth.pods) > 0)
        return " and ".join(purposes)

    @cached_property
    def movable(self) -> Ints:
        """The pods that must leave if their node goes."""
        leaving = {id(pod) for pods in self.drain.leaving.values() for pod in pods}
        flags = [id(pod) in leaving for pod in self.situation.cluster.pods]
        return np.flatnonzero(flags).astype(np.int32)

    @cached_property
    def held(self) -> dict[str, tuple[Reason, ...]]:
        """The reasons of every node that the search may not choose."""
        held = dict(self.selection.rejected)
        for name, reasons in self.arrivals.holds.items():
            held[name] = held.get(name, ()) + reasons
        scope = self.situation.policy.plan.survive
        message = f"Its group already lacks the room to survive a lost {scope}."
        for name in self.survival.frozen:
            held[name] = (*held.get(name, ()), Reason(code=Code.SURVIVAL, message=message))
        nodes = [node for node in self.situation.cluster.nodes if not node.is_fargate]
        takes_pods = np.flatnonzero(self.simulation.usable & self.simulation.schedulable)
        usable = [*map(self.simulation.node_name, takes_pods.tolist())] or [
            node.name for node in nodes
        ]
        if usable and not len(self.movable) and held.keys().isdisjoint(usable):
            cheapest = min(usable, key=lambda name: self.prices.by_node[name] or 0)
            held[cheapest] = (Reason(code=Code.LAST_NODE, message="It is the last node left."),)
        return held

    @cached_property
    def candidates(self) -> list[str]:
        return [node.name for node in self.selection.ordered if node.name not in self.held]

    def nodes_named(self, names: Sequence[str]) -> Ints:
        return np.array([self.simulation.node_index[name] for name in names], dtype=np.int32)

    def problem(self, candidates: Sequence[str]) -> Problem:
        simulation, settings = self.simulation, self.situation.policy.eviction
        examples = [each.pod for each in simulation.compiled.classes.all]
        reclaimed = np.array([qos_level(pod, settings) == "reclaimed_cores" for pod in examples])
        disruption = np.where(reclaimed, _RECLAIMED, 1.0)[simulation.class_of]
        disruption[[simulation.pod_index[key] for key in self.drain.only_replicas]] = _OUTAGE
        return Problem(
            self.situation,
            simulation,
            candidates=self.nodes_named(candidates),
            movable=self.movable,
            disruption=disruption,
            protected=np.array([is_protected(pod, settings) for pod in examples], dtype=np.bool_)[
                simulation.class_of
            ],
            spare=self.selection.spare,
            previous=self.nodes_named(
                [name for name in candidates if name in self.selection.previous]
            ),
        )
