"""A verdict for every node, with all its reasons."""

from collections.abc import Sequence

import numpy as np

from kube_sunset.capacity.assessment import Shortfall
from kube_sunset.explain.spare_room import workloads_of
from kube_sunset.model.node import Node
from kube_sunset.model.plan import NodeVerdict
from kube_sunset.model.reasons import Code, Reason, Verdict
from kube_sunset.model.units import amount_text, counted, listed
from kube_sunset.planner.pipeline import Outcome
from kube_sunset.planner.problem import Problem
from kube_sunset.planner.search.limits import Limits
from kube_sunset.planner.search.partition import split
from kube_sunset.planner.search.proposal import Proposal
from kube_sunset.planner.solution import Solution
from kube_sunset.planner.timers import OUT_OF_TIME
from kube_sunset.pricing.bill import monthly
from kube_sunset.scheduler.arrays import Ints
from kube_sunset.scheduler.packing import empty_node
from kube_sunset.scheduler.rejections import no_place
from kube_sunset.scheduler.simulation import Simulation

_GRAVEST_FIRST: tuple[Verdict, ...] = ("blocked", "keep", "waiting")
# Pods to explain in all. On a very large cluster, a node names only its first few.
_EXPLANATIONS = 3000
# A pod that this many nodes would take is not short of room, so no better one is looked for.
_CHOICES = 100
# The kernel's work for finding which scenario each node is kept for.
_SCENARIO_WORK = 2e8
_NAMED = 3


def write_verdicts(outcome: Outcome, *, cut_short: bool) -> tuple[NodeVerdict, ...]:
    """Nodes stay for reasons that waiting will not change, so they are of the eventual plan."""
    problem, solution = outcome.problem, outcome.eventual
    nodes, retired = problem.situation.cluster.nodes, set(solution.retired)
    known = {**outcome.reasons, **problem.blocked}
    for name, reasons in _stuck_pods(problem).items():
        known[name] = (*known[name], *reasons)
    limits, paid_for = _limits_reached(solution), _PaidFor(solution)
    with solution.carried_out():
        staying = _Staying(problem, problem.movable, len(nodes) - len(retired))

        def reasons_of(position: int, node: Node) -> Sequence[Reason]:
            if node.name in retired or node.name in known:
                return known.get(node.name, ())
            found = [*limits.get(position, ()), *staying.reasons(position), *paid_for(position)]
            if not found and not cut_short:
                found = [staying.kept_for_scenario(position) or _no_order(problem, node)]
            return found or [OUT_OF_TIME]

        return tuple(_verdict(problem, node, reasons_of(at, node)) for at, node in enumerate(nodes))


def _limits_reached(solution: Solution) -> dict[int, list[Reason]]:
    """For each candidate, the limits that retiring it too would break."""
    retired = solution.problem.simulation.nodes_named(solution.retired)
    unchanged = [
        Proposal.nothing(Limits(each.without_offers()))
        for each in split(solution.problem)
        if not np.isin(each.candidates, retired).any()
    ]
    return {
        node: reasons
        for each in (*solution.proposals, *unchanged)
        for node, reasons in each.limits.against_retiring(each.columns).items()
    }


class _PaidFor:
    """Tells of a node that would save no cash, or too little for its evictions."""

    def __init__(self, solution: Solution) -> None:
        self._problem = problem = solution.problem
        self._dropped = np.zeros(len(problem.cover.excess))
        for each in solution.proposals:
            self._dropped += each.partition.covered @ each.columns

    def __call__(self, node: int) -> list[Reason]:
        problem, cover = self._problem, self._problem.cover
        lost = cover.loss(self._dropped + cover.prices[:, node]) - cover.loss(self._dropped)
        saving = monthly(problem.node_prices[node] - lost)
        least = problem.situation.policy.plan.min_saving * problem.evictions_by_node[node]
        if not lost or saving > least:
            return []
        gain = f"only ${saving:,.2f} a month" if saving > 0 else "nothing"
        message = f"Your commitments pay for it anyway, so retiring it too would save {gain}."
        return [Reason(code=Code.PAID_FOR, message=message)]


def _stuck_pods(problem: Problem) -> dict[str, list[Reason]]:
    """For nodes that a rule blocks, the pods that would have no place even without that rule."""
    simulation, home = problem.simulation, problem.simulation.home
    blocked = simulation.nodes_named(
        problem.blocked.keys() & problem.situation.group_by_node.keys()
    )
    pods = problem.movable[np.isin(home[problem.movable], blocked)]
    stuck = pods[~simulation.have_other_places(pods)]
    nodes = np.unique(home[stuck]).tolist()
    staying = _Staying(problem, stuck, len(nodes))
    return {simulation.node_name(node): staying.reasons(node) for node in nodes}


class _Staying:
    """Tries to empty nodes of these pods, in the cluster that the simulation shows."""

    def __init__(self, problem: Problem, movable: Ints, nodes_to_explain: int) -> None:
        self._capacity = problem.capacity
        self._simulation = simulation = problem.simulation
        self._per_node = max(1, _EXPLANATIONS // max(nodes_to_explain, 1))
        largest = simulation.allocatable[:2].max(axis=1, initial=1)
        size = (simulation.requests[movable, :2] / largest).sum(axis=1)
        where = simulation.where[movable]
        is_guest = where != simulation.home[movable]
        self._pods = movable[np.lexsort((-size, is_guest, where))]
        self._starts = np.searchsorted(
            simulation.where[self._pods], np.arange(simulation.node_count + 1)
        )
        self._when = (
            " once the plan is done" if is_guest.any() or not simulation.present.all() else ""
        )
        self._scenario_work = _SCENARIO_WORK

    def reasons(self, node: int) -> list[Reason]:
        """Return what finds no place: the node's own pods, or else those that the plan sends it."""
        simulation, pods = self._simulation, self._pods_on(node)
        own = simulation.home[pods] == node
        by_class: dict[int, Reason] = {}
        with simulation.tentatively():
            for pod in empty_node(simulation, node, pods[own], choices=_CHOICES):
                if (alike := int(simulation.class_of[pod])) not in by_class:
                    by_class[alike] = no_place(simulation, pod, self._when)
                if len(by_class) == self._per_node:
                    break
            guests = empty_node(simulation, node, pods[~own], choices=_CHOICES)
            if not by_class and next(guests, None) is not None:
                return [self._room_needed(pods[~own])]
        return [*by_class.values()]

    def kept_for_scenario(self, node: int) -> Reason | None:
        """Take a node away whose pods fit elsewhere, and see what then finds no place."""
        simulation, before = self._simulation, self._simulation.work
        if not self._capacity:
            return None
        if self._scenario_work > 0:
            with simulation.tentatively():
                list(empty_node(simulation, node, self._pods_on(node), choices=_CHOICES))
                simulation.delete(node)
                shortfall = self._capacity.shortfall()
            self._scenario_work -= simulation.work - before + 10 * len(simulation.pods)
            if shortfall and len(shortfall.pods):
                return _kept_for(simulation, shortfall)
        scenario = self._capacity.scenarios[-1]
        return Reason(code=scenario.code, message=f"Its room is kept {self._capacity.purpose}.")

    def _pods_on(self, node: int) -> Ints:
        return self._pods[self._starts[node] : self._starts[node + 1]]

    def _room_needed(self, guests: Ints) -> Reason:
        cpu, memory = self._simulation.requests[guests, :2].sum(axis=0).tolist()
        message = (
            f"The plan moves about {counted(len(guests), 'pod')} here, with "
            f"{amount_text('cpu', cpu)} cpu and {amount_text('memory', memory)} memory, "
            "and the other nodes lack the room for them."
        )
        return Reason(code=Code.ROOM_NEEDED, message=message)


def _kept_for(simulation: Simulation, shortfall: Shortfall) -> Reason:
    scenario, workloads = shortfall.had.scenario, workloads_of(simulation, shortfall.pods)
    return Reason(
        code=scenario.code,
        message=f"Its room is kept {scenario.purpose}. Without it, {shortfall.had.name} could "
        f"leave pods of {listed([*map(str, workloads)], _NAMED)} with no place.",
        object=workloads[0],
    )


def _no_order(problem: Problem, node: Node) -> Reason:
    """The reason of a node whose pods would fit elsewhere if someone placed them by hand."""
    is_best = problem.situation.policy.plan.strategy == "best"
    remedy = "A higher --effort" if is_best else "--strategy best"
    message = (
        "Its pods would fit elsewhere, but no order was found in which the scheduler is sure "
        "to place them."
        if problem.drain.leaving[node.name]
        else "It has no pod to evict, but without it no order was found in which the scheduler "
        "is sure to place the pods that move or are Pending."
    )
    return Reason(code=Code.NOT_CHECKED, message=f"{message} {remedy} may find one.")


def _verdict(problem: Problem, node: Node, reasons: Sequence[Reason]) -> NodeVerdict:
    situation = problem.situation
    verdicts = {reason.code.verdict for reason in reasons}
    verdict: Verdict = next((each for each in _GRAVEST_FIRST if each in verdicts), "retire")
    times = [reason.until for reason in reasons if reason.until]
    group = situation.group_by_node.get(node.name)
    instance = situation.cloud.instances.get(node.instance_id or "")
    price = problem.prices.by_node[node.name]
    return NodeVerdict(
        name=node.name,
        verdict=verdict,
        hourly_price=price and round(price, 6),
        reasons=tuple(reasons),
        due=max(times, default=None) if verdict == "waiting" else None,
        node_group=group.name if group else None,
        zone=node.zone or None,
        instance_type=situation.instance_type(node),
        instance_id=node.instance_id,
        auto_scaling_group=instance.auto_scaling_group if instance else None,
        uid=node.uid,
    )
