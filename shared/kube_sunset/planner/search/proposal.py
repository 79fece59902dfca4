"""The cheapest drafts for a whole cluster, pool by pool."""

from collections.abc import Iterator
from dataclasses import dataclass

from kube_sunset.model.work import Work
from kube_sunset.planner.search.limits import Limits
from kube_sunset.planner.search.objective import Objective, net_saving
from kube_sunset.planner.search.pools import Pool, split, without_offers
from kube_sunset.planner.search.problem import Draft, Problem
from kube_sunset.planner.search.search import PoolSearch

# The local search's work at an effort of 1: about a second.
_BUDGET = 4e8


@dataclass(frozen=True)
class Option:
    draft: Draft
    # The limits that it was found under, and must keep if it is trimmed.
    limits: Limits


def pools_of(problem: Problem) -> list[Pool]:
    return split(problem, together=problem.situation.policy.plan.max_evictions is not None)


def propose(pools: list[Pool], headroom: float, effort: float, work: Work) -> list[list[Option]]:
    """Return each pool's options, the best first. A pool may have none."""
    total = sum(pool.bill for pool in pools)
    return [_options(pool, headroom, _BUDGET * effort * pool.bill / total, work) for pool in pools]


def ranked(pool: Pool, options: list[Option]) -> list[Option]:
    """Rank by saving. A swap must beat the best plain retirement by the price of its evictions."""
    problem = pool.problem
    plain = (option.draft for option in options if not len(option.draft.added))
    best_plain = max(plain, key=problem.saving, default=Draft.nothing())

    def pays(draft: Draft) -> bool:
        worth_it = net_saving(pool, draft) > net_saving(pool, best_plain)
        return problem.saving(draft) > 0 and (worth_it or not len(draft.added))

    paying = (option for option in options if pays(option.draft))
    return sorted(paying, key=lambda option: -problem.saving(option.draft))


def _variants(pool: Pool, headroom: float) -> Iterator[Limits]:
    """Swaps that take turns under a group's maximum, swaps that need not, and plain retirement."""
    groups, offers = pool.problem.situation.groups, pool.problem.simulation.offers
    if any(groups[offers[offer].group].max_size is not None for offer in pool.offers):
        yield Limits(pool, headroom, in_turns=True)
    if len(pool.offers):
        yield Limits(pool, headroom)
    if len((plain := without_offers(pool)).candidates):
        yield Limits(plain, headroom)


def _options(pool: Pool, headroom: float, budget: float, work: Work) -> list[Option]:
    options: list[Option] = []
    for limits in _variants(pool, headroom):
        if not work.may_continue():
            break
        objective = Objective(limits)
        to_beat = max((net_saving(pool, o.draft) for o in options), default=0)
        if objective.most_saving > to_beat:
            options += [
                Option(draft, limits) for draft in PoolSearch(objective, budget, work).run()
            ]
    return ranked(pool, options)
