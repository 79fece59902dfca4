"""Turn proposals into stages that pass the final check, giving up as little as it takes."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field

import numpy as np

from kube_sunset.model.work import Work
from kube_sunset.planner.check import CheckResult, check
from kube_sunset.planner.groundwork import Groundwork
from kube_sunset.planner.search.fleet import Fleet
from kube_sunset.planner.search.ordering import poured
from kube_sunset.planner.search.pools import Pool
from kube_sunset.planner.search.problem import Draft, Problem
from kube_sunset.planner.search.proposal import Option, pools_of, ranked
from kube_sunset.planner.search.repair import affordable_trials, nodes_to_keep, repair
from kube_sunset.planner.sequencing import arrangements
from kube_sunset.planner.stages import Stage, script_for
from kube_sunset.planner.strategies import PACKINGS, packed, searched
from kube_sunset.scheduler.kernel.native import Ints
from kube_sunset.scheduler.trials import Op, operations, run_trials, script_of

# Above this many pods the packing checks take longer than the search, and are not its rivals.
_MOST_PODS_TO_PACK = 20_000
# A draft with more evictions than this is not tried in every plainer order.
_MOST_TO_REARRANGE = 4000
_SCREENING_TRIALS = 100


@dataclass(frozen=True)
class Decision:
    problem: Problem
    # One for each pool that changes.
    options: Sequence[Option] = ()
    stages: Sequence[Stage] = ()
    result: CheckResult = field(default_factory=CheckResult)

    @property
    def retired(self) -> list[int]:
        return [node for stage in self.stages for node in stage.retire]

    @property
    def saving(self) -> float:
        return sum(self.problem.saving(option.draft) for option in self.options)


def decide(ground: Groundwork, candidates: Sequence[str], work: Work) -> Decision:
    problem = ground.problem(candidates)
    pools = pools_of(problem) if candidates else []
    strategy = ground.situation.policy.plan.strategy
    if strategy in PACKINGS:
        return _checked(ground, problem, pools, packed(ground, pools, strategy, work))
    best = _checked(ground, problem, pools, searched(ground, pools, work))
    for rival in PACKINGS if len(problem.movable) <= _MOST_PODS_TO_PACK else ():
        if pools and work.may_continue():
            proposed = packed(ground, pools, rival, work)
            if sum(problem.saving(options[0].draft) for options in proposed) > best.saving:
                other = _checked(ground, problem, pools, proposed)
                best = other if other.saving > best.saving else best
    return best


def narrowed(ground: Groundwork, decision: Decision, nodes: Sequence[str]) -> Decision:
    """Return the part of a decision that retires only these nodes, with no new search."""
    problem, allowed = decision.problem, ground.nodes_named(nodes)
    proposed = []
    for option in decision.options:
        part = problem.keeping(option.draft, np.setdiff1d(option.draft.retired, allowed))
        # The part may need only some of the new nodes, or none.
        plain = poured(option.limits.pool, Fleet(part.retired, part.added[:0]))
        drafts = (part, part.without_idle_additions(), plain)
        proposed.append([Option(draft, option.limits) for draft in drafts])
    return _checked(ground, problem, [each.limits.pool for each in decision.options], proposed)


_Attempt = tuple[Option, list[Stage]]


def _checked(
    ground: Groundwork, problem: Problem, pools: list[Pool], proposed: list[list[Option]]
) -> Decision:
    sources = [_attempts(pool, options) for pool, options in zip(pools, proposed, strict=True)]
    attempts = [next(source) for source in sources]
    while any(attempts):
        chosen = sorted(filter(None, attempts), key=lambda each: -_pay(problem, each[0].draft))
        stages = _joined(problem, chosen)
        result = check(ground, stages)
        if not result.faults:
            return Decision(problem, [option for option, _ in chosen], stages, result)
        for position, pool in enumerate(pools):
            stranded = np.intersect1d(result.stranded, pool.pods)
            if attempts[position] and (len(stranded) or not len(result.stranded)):
                attempts[position] = sources[position].send(stranded)
    return Decision(problem)


def _pay(problem: Problem, draft: Draft) -> float:
    return problem.saving(draft) / (len(draft.evicted) + 1)


def _joined(problem: Problem, chosen: list[_Attempt]) -> list[Stage]:
    retired = np.concatenate([option.draft.retired for option, _ in chosen])
    empty = sorted(retired[problem.evictions_by_node[retired] == 0].tolist())
    first = [Stage(cordon=empty, retire=empty)] if empty else []
    return first + [stage for _, stages in chosen for stage in stages]


def _attempts(pool: Pool, options: list[Option]) -> Generator[_Attempt | None, Ints, None]:
    """Yield ever more cautious attempts, then None. Each is answered with the pods it stranded."""
    problem = pool.problem
    seed, setbacks = problem.situation.seed, 0
    while options := ranked(pool, [each for each in options if each.limits.allow(each.draft)]):
        option, *options = options
        draft, stranded = option.draft, None
        thorough = len(draft.evicted) <= _MOST_TO_REARRANGE
        tried: list[list[Stage]] = []
        for stages in arrangements(problem, draft, thorough=thorough):
            seed += _SCREENING_TRIALS
            if stages not in tried and (not thorough or _promising(problem, draft, stages, seed)):
                stranded = yield option, stages
            tried.append(stages)
        setbacks += 1
        options.append(Option(_trimmed(problem, draft, stranded, setbacks, seed), option.limits))
    yield None


def _promising(problem: Problem, draft: Draft, stages: list[Stage], seed: int) -> bool:
    empty = draft.retired[problem.evictions_by_node[draft.retired] == 0]
    script = script_of(operations(Op.DELETE, empty), script_for(stages))
    return not run_trials(problem.simulation, script, _SCREENING_TRIALS, seed).failures


def _trimmed(
    problem: Problem, draft: Draft, stranded: Ints | None, setbacks: int, seed: int
) -> Draft:
    """Return a draft that retires fewer nodes, by more after each setback."""
    trials = affordable_trials(3000 * len(draft.moves)) // 4
    at_least = 2 ** max(setbacks - 4, 0)
    if stranded is None:
        repaired = repair(problem, draft, trials, seed)
        if len(repaired.retired) < len(draft.retired):
            return repaired
    if stranded is None or not len(stranded):
        return problem.keeping(draft, draft.retired[-at_least:])
    return repair(
        problem, problem.keeping(draft, nodes_to_keep(problem, stranded, at_least)), trials, seed
    )
