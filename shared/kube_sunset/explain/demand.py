"""What a plan is sized for: the peak beside the fleet, and how sure that peak is."""

import math
from datetime import datetime, timedelta

import numpy as np

from kube_sunset.capacity.forecast import Forecast
from kube_sunset.explain.spare_room import estimated_cost
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.history import History
from kube_sunset.model.plan import DemandSummary, Moment
from kube_sunset.model.reasons import Code
from kube_sunset.model.units import listed
from kube_sunset.planner.solution import Solution
from kube_sunset.scheduler.arrays import Floats, ints, positions

_MOST_POINTS = 400
_NAMED = 3


def demand_summary(now: Solution, eventual: Solution) -> DemandSummary:
    problem = now.problem
    situation, simulation, future = problem.situation, problem.simulation, problem.future
    if situation.policy.plan.demand == "now":
        return DemandSummary(basis="now", confidence="No room is kept for a peak or a rollout.")
    elastic = future.provided_for(situation, simulation) if future else np.bool_(True)
    counted = ~elastic & ~simulation.dies_with_node
    if future is None or (elastic.any() and not counted.any()):
        confidence = "It is assumed that the autoscaler can get the nodes that it asks for."
        source = situation.history and situation.history.source
        return DemandSummary(basis="autoscaled", confidence=confidence, history_source=source)
    forecast, history = future.forecast, situation.history
    # A workload's last replica is like its next one.
    last = ints([each[-1] if each else -1 for each in future.replicas])
    amounts = np.zeros((len(last), 2))
    amounts[last >= 0] = (simulation.requests[:, :2] * counted[:, None])[last[last >= 0]]
    present = (
        counted & ~simulation.terminating & (np.arange(len(counted)) < len(situation.cluster.pods))
    )
    today = simulation.requests[present, :2].sum(axis=0).astype(np.float64)
    rest = today - forecast.now @ amounts
    peaks = [_moment(each.seen @ amounts + rest, each.at) for each in forecast.peaks]
    return DemandSummary(
        basis="snapshot" if forecast.is_estimate else "history",
        confidence=_confidence(forecast, situation.cluster),
        history_source=history.source if history else None,
        history_days=round(history.days, 2) if history else None,
        margin_percent=forecast.margin if forecast.peaks else 0,
        now=_moment(today, situation.now),
        peak=max([*peaks, _moment(today, situation.now)], key=lambda each: each.cpu_m),
        capacity_before=_capacity(Solution(problem)),
        capacity_after=_capacity(now),
        series=_series(history, forecast.requested_over_time(amounts) + rest) if history else (),
        monthly_cost=estimated_cost(eventual, Code.PEAK, Code.ROLLOUT),
    )


def _moment(amounts: Floats, at: datetime | None = None) -> Moment:
    return Moment(at=at, cpu_m=round(amounts[0]), memory_bytes=round(amounts[1]))


def _capacity(solution: Solution) -> Moment:
    """What the groups that nobody scales have for workloads, once the steps are done."""
    simulation = solution.problem.simulation
    fixed = {
        g.name: g for g in solution.problem.situation.groups.values() if g.scaled_by == "nobody"
    }
    names = {node.name for group in fixed.values() for node in group.nodes} - {*solution.retired}
    nodes = simulation.nodes_named(names)
    added = [n for step in solution.steps for n in step.add if simulation.offers[n].group in fixed]
    room = simulation.host_room[nodes[simulation.open[nodes]], :2].sum(axis=0)
    return _moment((room + simulation.offer_room[added, :2].sum(axis=0)).astype(np.float64))


def _series(history: History, requested: Floats) -> tuple[Moment, ...]:
    steps, an_hour = len(history.observed), max(timedelta(hours=1) // history.step, 1)
    span = an_hour * max(math.ceil(steps / an_hour / _MOST_POINTS), 1)
    return tuple(
        _moment(requested[first : first + span][seen].max(axis=0), history.time_of(first))
        for first in range(0, steps, span)
        if (seen := history.observed[first : first + span]).any()
    )


def _confidence(forecast: Forecast, cluster: Cluster) -> str:
    if not forecast.is_estimate:
        said = (
            "The history is shorter than a week and may lack the busiest day, so the margin is "
            "raised."
            if forecast.lacks_days
            else "The plan assumes that no peak will exceed the history's by more than the margin. "
            "For growth, a sale or a month's end, raise plan.peak_margin."
        )
        guessed = (forecast.workloads[at] for at in positions(forecast.is_guessed).tolist())
        if names := [f"{each.namespace}/{each.name}" for each in guessed if each.autoscaler]:
            said += (
                f" The peak of {listed(names, _NAMED)} is a guess, since the history has less "
                "than three days of it."
            )
        return said
    known = "the history is under three days long" if forecast.history else "there is no history"
    unread = [kind for kind in ("HorizontalPodAutoscaler", "CronJob") if not cluster.has_read(kind)]
    if not any(each.autoscaler or each.kind == "CronJob" for each in forecast.workloads):
        lacks = f"the snapshot has no {' or '.join(unread)} objects" if unread else "nothing scales"
        return f"That is a guess: {known} and {lacks}, so no workload is expected to grow."
    return (
        f"That is a guess: {known}, so each workload with an HPA is taken to at least double, "
        "within its maximum, while the CronJobs of the busiest hour run."
    )
