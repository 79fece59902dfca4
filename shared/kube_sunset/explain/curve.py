"""A few points on the curve of saving against evictions."""

from dataclasses import replace

import numpy as np

from kube_sunset.model.plan import CurvePoint
from kube_sunset.planner.decision import Decision
from kube_sunset.planner.groundwork import Groundwork
from kube_sunset.planner.search.fleet import Fleet
from kube_sunset.planner.search.limits import Limits
from kube_sunset.planner.search.ordering import poured
from kube_sunset.planner.search.problem import Draft
from kube_sunset.planner.search.repair import repair
from kube_sunset.planner.surviving import draft_survives
from kube_sunset.pricing.bill import Bill
from kube_sunset.scheduler.kernel.native import Ints

_SHARES = (0.0, 0.03, 0.1, 0.25, 0.5)
_MOST_EVICTIONS = 15_000
_MOST_TRIALS = 32


def saving_curve(
    ground: Groundwork, decision: Decision, monthly_saving: float, *, cut_short: bool
) -> tuple[CurvePoint, ...]:
    """All points but the last retire the best-paying nodes, add none, and were simulated."""
    if not decision.stages:
        return ()
    problem, bill = decision.problem, Bill.today(ground.prices)
    retired = np.array(decision.retired, dtype=np.int32)
    evictions = problem.evictions_by_node[retired]
    retired = retired[np.argsort(evictions / problem.node_prices[retired], kind="stable")]
    so_far = np.cumsum(problem.evictions_by_node[retired])
    shares = () if cut_short else _SHARES
    budgets = [share * so_far[-1] for share in shares if share * so_far[-1] <= _MOST_EVICTIONS]
    headroom = ground.situation.policy.plan.headroom / 100
    pools = [option.limits.pool for option in decision.options]
    plain = [Limits(replace(pool, offers=pool.offers[:0]), headroom) for pool in pools]

    points = [CurvePoint(evictions=0, monthly_saving=0)]
    for count in np.unique(np.searchsorted(so_far, budgets, side="right")):
        drafts = [_part(ground, limits, retired[:count]) for limits in plain]
        names = [ground.simulation.node_name(node) for draft in drafts for node in draft.retired]
        saving = bill.monthly_saving(bill.after(names))
        evicted = sum(len(draft.evicted) for draft in drafts)
        if points[-1].monthly_saving < saving < monthly_saving and evicted < so_far[-1]:
            points.append(CurvePoint(evictions=evicted, monthly_saving=saving))
    return (*points[1:], CurvePoint(evictions=int(so_far[-1]), monthly_saving=monthly_saving))


def _part(ground: Groundwork, limits: Limits, nodes: Ints) -> Draft:
    """As many of these nodes as the limits' pool can do without."""
    pool = limits.pool
    draft = poured(pool, Fleet(limits.trim(nodes[np.isin(nodes, pool.candidates)]), nodes[:0]))
    trials = int(np.clip(_MOST_EVICTIONS // (len(draft.moves) + 1), 1, _MOST_TRIALS))
    draft = repair(pool.problem, draft, trials, ground.situation.seed)
    if ground.reserved_for and not draft_survives(ground, pool.problem, draft):
        return Draft.nothing()
    return draft
