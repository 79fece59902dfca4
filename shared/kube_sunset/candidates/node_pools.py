"""What a Karpenter NodePool has against retiring its nodes.

Deleting a node by hand bypasses the disruption budgets, but they state the operator's wish.
The rules are those of Karpenter's `nodepool.go` and `BuildDisruptionBudgetMapping`.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta

from cronsim import CronSim, CronSimError

from kube_sunset.model.autoscaling import DisruptionBudget, NodePool
from kube_sunset.model.drain import DrainReport
from kube_sunset.model.duration import duration_text, time_text
from kube_sunset.model.node import Node
from kube_sunset.model.reasons import Code, ObjectRef, Reason
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import counted

_DESCRIPTORS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
# Windows that follow each other this often without a gap are taken never to end.
_MOST_WINDOWS = 7 * 24 * 60
_HORIZON = timedelta(days=366)


def pool_holds(
    situation: Situation, drain: DrainReport, departing: Collection[str]
) -> dict[str, Reason]:
    """Return, by node name, why its NodePool keeps it."""
    holds = {}
    for group in situation.groups.values():
        if pool := group.node_pool(situation.cluster.node_pools):
            # As in Karpenter, unready nodes use up a budget. Removing them adds nothing to that.
            down = {
                n.name for n in group.nodes if n.name in departing or "Ready" not in n.conditions
            }
            by_case: dict[tuple[str, int], Reason | None] = {}
            for node in group.nodes:
                case = _disruption_reason(node, drain), 0 if node.name in down else len(down)
                if case not in by_case:
                    by_case[case] = _hold(pool, len(group.nodes), *case, situation.now)
                if reason := by_case[case]:
                    holds[node.name] = reason
    return holds


def pace_assumptions(situation: Situation, candidates: Collection[str]) -> Iterator[str]:
    """Name the pools whose budgets would make Karpenter go more slowly than a plan may."""
    for group in situation.groups.values():
        pool = group.node_pool(situation.cluster.node_pools)
        if pool and (count := sum(node.name in candidates for node in group.nodes)):
            most = nodes_allowed(pool, len(group.nodes), "Underutilized", situation.now)
            if 0 < most < count:
                yield (
                    f"NodePool {pool.name} lets Karpenter disrupt {counted(most, 'node')} at a "
                    "time. Its budget does not slow a deletion by hand, so a step may take more."
                )


def nodes_allowed(pool: NodePool, size: int, why: str, moment: datetime) -> int:
    """How many of its nodes Karpenter may disrupt at once, for one of its reasons."""
    if not all(_is_valid(budget, moment) for budget in pool.budgets):
        return 0
    active = (budget for budget in _for_reason(pool, why) if _applies_until(budget, moment))
    return min((budget.allows(size) for budget in active), default=size)


def _disruption_reason(node: Node, drain: DrainReport) -> str:
    return "Underutilized" if drain.leaving[node.name] or drain.blocks[node.name] else "Empty"


def _for_reason(pool: NodePool, why: str) -> list[DisruptionBudget]:
    return [each for each in pool.budgets if each.reasons is None or why in each.reasons]


def _hold(pool: NodePool, size: int, why: str, down: int, now: datetime) -> Reason | None:
    def reason(code: Code, text: str, until: datetime | None = None) -> Reason:
        ref = ObjectRef(kind="NodePool", name=pool.name)
        return Reason(code=code, message=f"NodePool {pool.name} {text}", object=ref, until=until)

    if pool.replicas is not None:
        return reason(
            Code.STATIC_POOL,
            f"is static: Karpenter keeps it at {counted(pool.replicas, 'node')}, and replaces one "
            "that is deleted. Lower its spec.replicas to shrink it.",
        )
    for budget in pool.budgets:
        if not _is_valid(budget, now):
            return reason(
                Code.POOL_BUDGET,
                f"has a budget with the schedule {budget.schedule!r}, which is invalid or lacks "
                "a duration, so Karpenter disrupts no node. Correct spec.disruption.budgets.",
            )
    budgets = _for_reason(pool, why)
    closed = [budget for budget in budgets if not budget.allows(size)]
    opens = _first_gap(closed, now)
    if opens is None:
        return reason(
            Code.POOL_BUDGET,
            f"has a budget of 0 for {why.lower()} nodes, at all times. "
            "Raise it in spec.disruption.budgets to let the node go.",
        )
    if opens > now:
        active = next(budget for budget in closed if _applies_until(budget, now))
        return reason(
            Code.POOL_SCHEDULE,
            f"has a budget of 0 for {why.lower()} nodes until {time_text(opens)} (schedule "
            f"{active.schedule!r} in UTC, for {duration_text(active.duration or timedelta())}).",
            opens,
        )
    allowed = [budget.allows(size) for budget in budgets if _applies_until(budget, now)]
    if allowed and min(allowed) <= down:
        return reason(
            Code.POOL_SCHEDULE,
            f"has a budget of {counted(min(allowed), 'node')} at a time, which is used up by "
            f"{counted(down, 'node')} not ready or being deleted.",
        )
    return None


def _first_gap(budgets: Sequence[DisruptionBudget], now: datetime) -> datetime | None:
    """Return the first moment from now at which none of the budgets applies."""
    moment = now
    for _ in range(_MOST_WINDOWS):
        ends = [end for budget in budgets if (end := _applies_until(budget, moment))]
        if not ends:
            return moment
        moment = max(ends)
        if moment - now > _HORIZON:
            break
    return None


def _applies_until(budget: DisruptionBudget, moment: datetime) -> datetime | None:
    """Return the end of the budget's latest window, if that window is open at the moment."""
    if budget.schedule is None or budget.duration is None:
        return datetime.max.replace(tzinfo=UTC)
    just_after = moment.astimezone(UTC).replace(microsecond=0) + timedelta(seconds=1)
    hit = next(CronSim(_debian_cron(budget.schedule), just_after, reverse=True), None)
    return hit + budget.duration if hit and moment - hit < budget.duration else None


def _is_valid(budget: DisruptionBudget, now: datetime) -> bool:
    try:
        _applies_until(budget, now)
    except (CronSimError, ValueError, OverflowError):
        return False
    return (budget.schedule is None) == (budget.duration is None)


def _debian_cron(schedule: str) -> str:
    """Translate from the dialect of robfig/cron, which Karpenter uses."""
    fields = _DESCRIPTORS.get(schedule.strip(), schedule).replace("?", "*").upper().split()
    minute, hour, day, month, weekday = fields
    if "L" in day or re.search(r"[L#]|(?<!/)7", weekday):
        raise ValueError(schedule)
    # There a day with a step restricts, so that either the day or the weekday may match.
    day, weekday = day.replace("*/", "1-31/"), weekday.replace("*/", "0-6/")
    return f"{minute} {hour} {day} {month} {weekday}"
