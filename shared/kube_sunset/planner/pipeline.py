"""The whole story of a plan: prepare, search, sequence, validate, and apply the timers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from kube_sunset.backtest.settling import Settled, settle
from kube_sunset.candidates.clock import apply_clock
from kube_sunset.candidates.simulation import find_unneeded
from kube_sunset.model.memory import Memory
from kube_sunset.model.reasons import Reason
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.model.situation import Situation
from kube_sunset.planner import timers, tuning
from kube_sunset.planner.cordons import with_fewest_cordons
from kube_sunset.planner.problem import Problem, prepare
from kube_sunset.planner.search.partition import split
from kube_sunset.planner.search.proposal import Earlier
from kube_sunset.planner.search.strategies import PACKINGS, search
from kube_sunset.planner.solution import Solution, validated
from kube_sunset.planner.steady import as_last_time, is_nearly_as_good, remembered


@dataclass(frozen=True)
class Outcome:
    problem: Problem
    # What would be done if nothing had to wait, and the part of it that may be done now.
    eventual: Solution
    now: Solution
    # The nodes that only time keeps, and those that Cluster Autoscaler would pass over.
    reasons: Mapping[str, tuple[Reason, ...]]
    memory: Memory


def plan(situation: Situation, budget: SearchBudget) -> Outcome:
    budget.progress("Applying the drain rules")
    problem = prepare(situation)
    budget.progress("Searching for the cheapest plan")
    eventual, unneeded, passed_over = eventual_plan(problem, budget)
    timing = apply_clock(situation, problem.drain, unneeded, at_once=not eventual.settling)
    now = eventual
    if timing.waiting:
        due = problem.among(timing.removable)
        now = solve(due, budget)
        now = as_last_time(due, now, budget) or now
    if timing.waiting and budget.cut_short:
        in_hand = validated(problem, timers.parts_that_may_go(eventual, timing))
        now = max(now, in_hand, key=lambda each: each.gain)
    now = with_fewest_cordons(now)
    waiting = timers.waiting_reasons(now, timing, cut_short=budget.cut_short)
    memory = timing.memory.model_copy(update={"last_plan": remembered(eventual)})
    return Outcome(problem, eventual, now, {**passed_over, **waiting}, memory)


def eventual_plan(
    problem: Problem, budget: SearchBudget, earlier: Earlier | None = None
) -> tuple[Solution, list[str], Mapping[str, tuple[Reason, ...]]]:
    """Return the plan with no timers, its nodes in the order that they go, and the passed over."""
    situation, selection = problem.situation, problem.selection
    if situation.policy.preset == "cluster-autoscaler":
        simulate = find_unneeded if situation.policy.scale_down.single_loop else settle
        found = simulate(situation, problem.drain, selection, problem.simulation)
        solution = solve(problem.among(n for n in found.nodes if n not in problem.blocked), budget)
        if isinstance(found, Settled):
            solution = replace(solution, settling=found.settling)
        retired = set(solution.retired)
        return solution, [name for name in found.nodes if name in retired], found.rejected
    solution = solve(problem, budget, earlier)
    on_the_clock = [n for n in problem.names(problem.candidates) if n in selection.previous]
    if same := as_last_time(problem, solution, budget):
        solution = same
    elif on_the_clock and not selection.previous.issuperset(solution.retired):
        steady = solve(problem.among(on_the_clock), budget)
        if is_nearly_as_good(steady, solution):
            solution = steady
    return solution, solution.retired, {}


def solve(problem: Problem, budget: SearchBudget, earlier: Earlier | None = None) -> Solution:
    """Search each partition. The two simple strategies are rivals, so `best` is never dearer."""
    partitions, strategy = split(problem), problem.situation.policy.plan.strategy
    best = validated(problem, search(partitions, strategy, budget, earlier))
    has_rivals = strategy == "best" and len(problem.movable) <= tuning.MOST_PODS_TO_PACK
    for rival in PACKINGS if has_rivals and partitions else ():
        if budget.may_continue():
            proposals = search(partitions, rival, budget)
            if sum(each[0].gain() for each in proposals) > best.gain:
                found = validated(problem, proposals, to_beat=best.gain)
                best = max(best, found, key=lambda each: each.gain)
    return best
