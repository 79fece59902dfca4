"""Drafts that leave room to spare: to lose a node or a zone, or for pods that are about to grow."""

from dataclasses import replace

import numpy as np

from kube_sunset.model.work import Work
from kube_sunset.planner.groundwork import Groundwork
from kube_sunset.planner.search.pools import Pool
from kube_sunset.planner.search.problem import Draft, Problem
from kube_sunset.planner.search.proposal import Option, propose, ranked
from kube_sunset.planner.search.repair import roomiest_by_zone
from kube_sunset.scheduler.kernel.native import Ints
from kube_sunset.scheduler.trials import Script, follow, run_trials

# How much room survival takes is not known beforehand, so the search tries ever more.
_EXTRA_HEADROOM = (0.0, 0.06, 0.14, 0.25, 0.36, 0.52)
_RUNS = 12
_PODS_TO_FOLLOW = 20_000
# The share of the retired nodes within which bisection stops.
_CLOSE_ENOUGH = 0.005
# The kernel's work that a bisection may still take after the deadline, since a draft is of no use
# until one trim of it has held.
_OVERTIME = 4e9


def survives(ground: Groundwork, script: Script, landings: Ints) -> bool:
    if not ground.reserved_for:
        return True
    for landed in landings:
        with ground.simulation.tentatively():
            follow(ground.simulation, script, landed)
            ground.arrivals.settle()
            if not (ground.growth.holds() and ground.survival.holds()):
                return False
    return True


def draft_survives(ground: Groundwork, problem: Problem, draft: Draft) -> bool:
    script = problem.script(draft)
    # Each run is followed by losses, whose cost grows with the whole cluster.
    followed = max(len(script), len(ground.movable) // _RUNS) + 1
    runs = int(np.clip(_PODS_TO_FOLLOW // followed, 2, _RUNS))
    outcome = run_trials(ground.simulation, script, runs, ground.situation.seed, keep=runs)
    return not outcome.failures and survives(ground, script, outcome.landed)


def surviving_options(ground: Groundwork, pool: Pool, effort: float, work: Work) -> list[Option]:
    """Plain retirements get a search of their own, since trimming may cost a swap its lead."""
    problem, headroom = pool.problem, ground.situation.policy.plan.headroom / 100
    found: list[Option] = []
    for variant in [replace(pool, offers=pool.offers[:0])] + [pool] * (len(pool.offers) > 0):
        for extra in _EXTRA_HEADROOM:
            options = propose([variant], headroom + extra * (1 - headroom), effort / 6, work)[0]
            to_beat = max((problem.saving(option.draft) for option in found), default=0)
            if not options or problem.saving(options[0].draft) <= to_beat:
                break
            trimmed = _trimmed(ground, problem, options[0].draft, to_beat, work)
            found.append(Option(trimmed, options[0].limits))
            if trimmed is options[0].draft:
                break
    return ranked(pool, found)


def _trimmed(
    ground: Groundwork, problem: Problem, draft: Draft, to_beat: float, work: Work
) -> Draft:
    """Keep as few more nodes as bisection can find, or all if the rest would not beat a rival."""
    if draft_survives(ground, problem, draft):
        return draft
    order = roomiest_by_zone(problem, draft.retired)
    given_up = np.cumsum(problem.node_prices[order])
    most = int(np.searchsorted(given_up, problem.saving(draft, eviction_price=0) - to_beat))
    too_few, enough = 0, len(order)
    # If even the largest trim that beats the rival fails, one probe settles it.
    middle = min(most, enough - 1 if to_beat else enough // 2)
    world = ground.simulation.world
    in_time_at = world.work
    while too_few < middle <= most:
        if work.may_continue():
            in_time_at = world.work
        elif world.work - in_time_at > _OVERTIME:
            break
        if draft_survives(ground, problem, problem.keeping(draft, order[:middle])):
            enough = middle
        else:
            too_few = middle
        if enough - too_few <= _CLOSE_ENOUGH * len(order):
            break
        middle = (too_few + enough) // 2
    return problem.keeping(draft, order[:enough])
