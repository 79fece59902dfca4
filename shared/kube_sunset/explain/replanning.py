"""What a plan would save under other conditions, found by planning again while time allows."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from kube_sunset.model.policy import Policy
from kube_sunset.model.policy.presets import overlay
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.model.situation import Situation
from kube_sunset.planner import tuning
from kube_sunset.planner.pipeline import eventual_plan
from kube_sunset.planner.problem import prepare
from kube_sunset.planner.search.proposal import Earlier
from kube_sunset.planner.solution import Solution
from kube_sunset.pricing.bill import Bill, monthly

# Searches with other seeds differ by up to a quarter of the plan's distance from the lower bound.
# The bound is loose on a tiny cluster, so there is also a limit as a share of the bill.
_LUCK_OF_GAP, _MOST_LUCK = 1 / 3, 0.06


@dataclass(frozen=True)
class Change:
    situation: Situation
    # The nodes that it is meant to free, where it leaves the other partitions as they are.
    nodes: Collection[str] | None = None
    # It does nothing else, so a plan that keeps them all gained nothing by it.
    only_frees: bool = False


class Replanner:
    """Make it right after the first search, whose work says how many more can be afforded."""

    def __init__(
        self, base: Solution, budget: SearchBudget, lower_bound: float | None = None
    ) -> None:
        self._base, self._budget = base, budget
        self._left = monthly(Bill.today(base.problem.prices).hourly) - base.monthly_saving
        gap = monthly(max(base.bill.list_hourly - (lower_bound or 0), 0))
        uncommitted = self._left - monthly(sum(each.fee for each in base.bill.terms))
        # Dollars a month by which another search may beat this one by luck alone.
        self.noise = min(_LUCK_OF_GAP * gap, _MOST_LUCK * max(uncommitted, 0))
        settings, simulation = base.problem.situation.policy.plan, base.problem.simulation
        by_size = tuning.PODS_TO_REPLAN / (len(simulation.pods) + 1)
        times = min(by_size, tuning.WORK_TO_REPLAN / (simulation.work + 1))
        self.affordable = (
            int(times * max(settings.effort, 1) ** 2) if settings.priced_blockers else 0
        )

    def extra_savings(self, changes: Sequence[Change]) -> list[float | None]:
        """Return dollars a month beyond the plan's own saving, or None where there was no time.

        The searches share nothing, and the kernel lets them run side by side.
        """
        if not (self.affordable and self._budget.may_continue()):
            return [None] * len(changes)
        with ThreadPoolExecutor(tuning.REPLANS_AT_ONCE) as pool:
            savings = [*pool.map(self._extra_saving, changes)]
        # They count as one piece of work, so that a work limit repeats what a deadline gave.
        return [*savings] if self._budget.may_continue() else [None] * len(changes)

    def _extra_saving(self, change: Change) -> float:
        base = self._base
        earlier = None if change.nodes is None else Earlier(base.proposals, change.nodes)
        solution, _, _ = eventual_plan(
            prepare(change.situation), SearchBudget(self._budget.out_of_time), earlier
        )
        if change.only_frees and set(solution.retired).isdisjoint(change.nodes or ()):
            return 0.0
        saving = round(solution.monthly_saving - base.monthly_saving, 2)
        return saving if saving > tuning.NOISE * self._left else 0.0

    def saving_with(self, settings: Mapping[str, Any]) -> float | None:
        situation = self._base.problem.situation
        policy = Policy.model_validate(overlay(situation.policy.model_dump(), settings))
        return self.extra_savings([Change(replace(situation, policy=policy))])[0]

    def cost_of_no_outage(self) -> float | None:
        """With outages forbidden, what allowing them would save."""
        problem = self._base.problem
        if problem.situation.policy.drain.allow_outages:
            return None
        allowing = {"drain": {"allow_outages": True}}
        return self.saving_with(allowing) if problem.drain.only_replicas else 0.0
