"""The planning problem: all that the search, the validation and the explanations work from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kube_sunset.candidates.selection import Selection, select_candidates
from kube_sunset.capacity.assessment import Capacity
from kube_sunset.capacity.future import Future
from kube_sunset.capacity.scenarios import list_scenarios
from kube_sunset.drain.assess import assess_drain
from kube_sunset.eviction.order import is_protected
from kube_sunset.eviction.ranking import qos_level
from kube_sunset.model.drain import DrainReport
from kube_sunset.model.offers import Offers
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.model.situation import Situation
from kube_sunset.planner import tuning
from kube_sunset.planner.new_groups import NewGroups
from kube_sunset.planner.offers import replacement_offers
from kube_sunset.planner.pending import PendingPods
from kube_sunset.pricing.bill import Bill
from kube_sunset.pricing.cover import Cover, cover_of
from kube_sunset.pricing.prices import Prices
from kube_sunset.rightsizing.targets import resized_successors
from kube_sunset.scheduler.arrays import Floats, Ints, Mask, ints, positions
from kube_sunset.scheduler.simulation import Simulation


@dataclass(frozen=True)
class Problem:
    """Nothing in it changes. Whoever uses the simulation puts it back as it was."""

    situation: Situation
    prices: Prices
    drain: DrainReport
    selection: Selection
    offers: Offers
    simulation: Simulation
    pending: PendingPods
    capacity: Capacity
    # None unless the plan is sized for the peak.
    future: Future | None
    # The reasons of every node that the search may not choose.
    blocked: Mapping[str, tuple[Reason, ...]]
    # The nodes that may be retired, the preferred ones first.
    candidates: Ints
    # The pods that leave if their node is retired.
    movable: Ints
    evictions_by_node: Ints
    # By pod: what evicting it costs beside others, 1 for most; and whether it should move last.
    disruption: Floats
    protected: Mask
    # What the search counts for each, in dollars an hour. `pricing` gives the figures to state.
    node_prices: Floats
    offer_prices: Floats
    # By node and then offer, what is paid for already.
    cover: Cover

    @cached_property
    def new_groups(self) -> NewGroups:
        return NewGroups(self.situation, self.simulation)

    def among(self, names: Iterable[str]) -> "Problem":
        """The same problem with only these candidates, in this order."""
        return replace(self, candidates=self.simulation.nodes_named(names))

    def names(self, nodes: Iterable[int]) -> list[str]:
        return [self.simulation.node_name(node) for node in nodes]


def prepare(situation: Situation, offers: Offers | None = None, adding: int = 0) -> Problem:
    """`offers` are those that may be added; by default, all that the settings allow."""
    cluster, prices = situation.cluster, Prices(situation)
    drain = assess_drain(situation)
    selection = select_candidates(situation, drain)
    if offers is None:
        searches = situation.policy.plan.strategy == "best"
        offers = replacement_offers(situation, drain) if searches else Offers()
    future = Future.of(situation)
    simulation = Simulation(
        cluster,
        offers=offers.offers,
        spare_nodes=max(adding, len(cluster.nodes) + tuning.SPARE_NODES) if offers.offers else 0,
        successors=resized_successors(cluster),
        future=future.pods if future else (),
        avoid=cluster.node_by_name.keys() - {node.name for node in selection.destinations},
    )
    pending = PendingPods(situation, simulation)
    with simulation.tentatively():
        pending.place()
        capacity = Capacity(
            situation, simulation, list_scenarios(situation, drain, simulation, future)
        )
    leaving = {id(pod) for pods in drain.leaving.values() for pod in pods}
    movable = positions([id(pod) in leaving for pod in cluster.pods])
    blocked: dict[str, tuple[Reason, ...]] = {}
    for source in (selection.rejected, pending.blocks, capacity.frozen):
        for name, reasons in source.items():
            blocked[name] = blocked.get(name, ()) + reasons
    if not len(movable):
        blocked |= _last_node(prices, simulation, blocked)
    settings, examples = situation.policy.eviction, simulation.constraints.examples
    reclaimed = [qos_level(pod, settings) == "reclaimed_cores" for pod in examples]
    disruption = np.where(reclaimed, tuning.RECLAIMED_EVICTIONS, 1.0)[simulation.class_of]
    disruption[[simulation.pod_index[key] for key in drain.only_replicas]] = tuning.OUTAGE_EVICTIONS
    protected = np.array([is_protected(pod, settings) for pod in examples], dtype=np.bool_)
    node_prices = [prices.of_node(node) or tuning.UNPRICED_NODE for node in cluster.nodes]
    return Problem(
        situation,
        prices,
        drain,
        selection,
        offers,
        simulation,
        pending,
        capacity,
        future,
        blocked,
        simulation.nodes_named(n.name for n in selection.ordered if n.name not in blocked),
        movable,
        ints(np.bincount(simulation.home[movable], minlength=len(cluster.nodes))),
        disruption,
        protected[simulation.class_of],
        np.array([*map(prices.for_choosing, cluster.nodes, node_prices)]),
        np.array([prices.for_choosing(each.node, each.hourly_price) for each in offers.offers]),
        cover_of(Bill.today(prices), offers.offers),
    )


def _last_node(
    prices: Prices, simulation: Simulation, blocked: Mapping[str, object]
) -> dict[str, tuple[Reason, ...]]:
    """With no pod to move, nothing else would keep the plan from retiring every node."""
    usable = [*map(simulation.node_name, positions(simulation.open).tolist())] or [
        node.name for node in simulation.cluster.nodes if not node.is_fargate
    ]
    if not usable or not blocked.keys().isdisjoint(usable):
        return {}
    cheapest = min(usable, key=lambda name: prices.by_node[name] or 0)
    return {cheapest: (Reason(code=Code.LAST_NODE, message="It is the last node left."),)}
