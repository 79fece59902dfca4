"""A few points on the curve of saving against evictions."""

import numpy as np

from kube_sunset.advisor.decision import Decision
from kube_sunset.advisor.groundwork import Groundwork
from kube_sunset.advisor.surviving import draft_survives
from kube_sunset.model.plan import CurvePoint
from kube_sunset.model.units import HOURS_PER_MONTH
from kube_sunset.optimizer.fleet import Fleet
from kube_sunset.optimizer.ordering import poured
from kube_sunset.scheduler.kernel.native import Ints

_SHARES = (0.0, 0.1, 0.25, 0.5, 0.75)
_MOST_EVICTIONS = 15_000


def saving_curve(
    ground: Groundwork, decision: Decision, monthly_saving: float
) -> tuple[CurvePoint, ...]:
    """All points but the last retire the best-paying nodes, add none, and were simulated."""
    if not decision.stages:
        return ()
    problem = decision.problem
    retired = np.array(decision.retired, dtype=np.int32)
    evictions = problem.evictions_by_node[retired]
    retired = retired[np.argsort(evictions / problem.node_prices[retired], kind="stable")]
    so_far = np.cumsum(problem.evictions_by_node[retired])
    prices = ground.situation.price_by_node
    points = []
    for count in np.unique(np.searchsorted(so_far, np.multiply(_SHARES, so_far[-1]), side="right")):
        if not 0 < count < len(retired) or so_far[count - 1] > _MOST_EVICTIONS:
            continue
        hourly = sum(prices[ground.simulation.node_name(node)] or 0 for node in retired[:count])
        saving = round(hourly * HOURS_PER_MONTH, 2)
        if saving < monthly_saving and _can_retire(ground, decision, retired[:count]):
            points.append(CurvePoint(evictions=int(so_far[count - 1]), monthly_saving=saving))
    return (*points, CurvePoint(evictions=int(so_far[-1]), monthly_saving=monthly_saving))


def _can_retire(ground: Groundwork, decision: Decision, nodes: Ints) -> bool:
    for option in decision.options:
        pool = option.limits.pool
        draft = poured(pool, Fleet(nodes[np.isin(nodes, pool.candidates)], nodes[:0]))
        if not (option.limits.allow(draft) and draft_survives(ground, decision.problem, draft)):
            return False
    return True
