"""What less than the whole plan would save: fewer evictions, or no new nodes."""

from collections.abc import Collection

import numpy as np

from kube_sunset.model.plan import CurvePoint
from kube_sunset.planner.search.fleet_model import FleetModel
from kube_sunset.planner.search.limits import Limits
from kube_sunset.planner.search.proposal import Proposal
from kube_sunset.planner.search.trimming import shortfall_of, trimmed
from kube_sunset.planner.solution import Solution
from kube_sunset.pricing.bill import Bill
from kube_sunset.scheduler.arrays import Ints

_SHARES = (0.0, 0.03, 0.1, 0.25, 0.5)
_MOST_EVICTIONS = 15_000
_MOST_TRIALS = 32
_WASTES, _QUICK_TRIALS = (0.005, 0.05), 4


def saving_curve(solution: Solution, *, cut_short: bool) -> tuple[CurvePoint, ...]:
    """All points but the last retire the best-paying nodes, add none, and were simulated."""
    if not solution.steps:
        return ()
    problem, bill, total = (
        solution.problem,
        Bill.today(solution.problem.prices),
        solution.monthly_saving,
    )
    retired = problem.simulation.nodes_named(solution.retired)
    evictions = problem.evictions_by_node[retired]
    retired = retired[np.argsort(evictions / problem.node_prices[retired], kind="stable")]
    so_far = np.cumsum(problem.evictions_by_node[retired])
    # Trying each point in every scenario would take a large cluster longer than its plan.
    too_dear = problem.capacity and len(problem.movable) > _MOST_EVICTIONS
    shares = () if cut_short or too_dear else _SHARES
    budgets = [share * so_far[-1] for share in shares if share * so_far[-1] <= _MOST_EVICTIONS]
    plain = [each.partition.without_offers() for each in solution.proposals]
    limits = [Limits(each, each.needs) for each in plain]
    points = [CurvePoint(evictions=0, monthly_saving=0)]
    for count in np.unique(np.searchsorted(so_far, budgets, side="right")):
        parts = [_part(each, retired[:count]) for each in limits]
        saving = bill.monthly_saving(bill.after(problem.names(n for p in parts for n in p.retired)))
        evicted = sum(len(part.evicted) for part in parts)
        if points[-1].monthly_saving < saving < total and evicted < so_far[-1]:
            points.append(CurvePoint(evictions=evicted, monthly_saving=saving))
    return (*points[1:], CurvePoint(evictions=int(so_far[-1]), monthly_saving=total))


def _part(limits: Limits, nodes: Ints) -> Proposal:
    """As many of these nodes as the limits' partition can do without."""
    nodes = limits.trim(nodes[np.isin(nodes, limits.partition.candidates)])
    proposal, seed = Proposal.hardest_first(limits, nodes), limits.partition.problem.situation.seed
    runs = int(np.clip(_MOST_EVICTIONS // (len(proposal.moves) + 1), 1, _MOST_TRIALS))
    proposal = trimmed(proposal, runs, seed)
    return Proposal.nothing(limits) if shortfall_of(proposal, seed) else proposal


def retiring_alone(solution: Solution, undone: Collection[str]) -> float:
    """About what a plan that adds no node would save a month. With no search, it errs low."""
    problem, retired = solution.problem, list[int]()
    is_large = len(problem.movable) > _MOST_EVICTIONS
    for proposal in solution.proposals:
        if not len(proposal.added):
            retired += proposal.retired.tolist()
            continue
        plain = proposal.partition.without_offers()
        if not (is_large or len((plain := plain.without_stuck_nodes()).candidates)):
            continue
        model = FleetModel(Limits(plain, plain.needs))
        fleets = [*filter(None, map(model.choose, _WASTES[is_large:]))]
        if not is_large:
            seed = problem.situation.seed
            fleets = [trimmed(each, _QUICK_TRIALS, seed, with_room=True) for each in fleets]
        retired += max(fleets, key=model.gain).retired.tolist() if fleets else []
    bill, groups = Bill.today(problem.prices), problem.situation.group_by_node
    lasting = (n for n in problem.names(retired) if n not in groups or groups[n].name not in undone)
    return bill.monthly_saving(bill.after(lasting))
