"""Drafts that leave room to spare: to lose a node or a zone, or for pods that are about to grow."""

import numpy as np

from kube_sunset.advisor.groundwork import Groundwork
from kube_sunset.model.work import Work
from kube_sunset.optimizer.pools import Pool
from kube_sunset.optimizer.problem import Draft, Problem
from kube_sunset.optimizer.proposal import Option, propose, ranked
from kube_sunset.optimizer.repair import roomiest_by_zone
from kube_sunset.scheduler.kernel.native import Ints
from kube_sunset.scheduler.trials import Script, follow, run_trials

# How much room survival takes is not known beforehand, so the search tries ever more.
_EXTRA_HEADROOM = (0.0, 0.06, 0.14, 0.25, 0.36, 0.52)
_RUNS = 12
_PODS_TO_FOLLOW = 20_000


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
    runs = int(np.clip(_PODS_TO_FOLLOW // (len(script) + 1), 2, _RUNS))
    outcome = run_trials(ground.simulation, script, runs, ground.situation.seed, keep=runs)
    return not outcome.failures and survives(ground, script, outcome.landed)


def surviving_options(ground: Groundwork, pool: Pool, effort: float, work: Work) -> list[Option]:
    headroom = ground.situation.policy.plan.headroom / 100
    found: list[Option] = []
    for extra in _EXTRA_HEADROOM:
        options = propose([pool], headroom + extra * (1 - headroom), effort / 6, work)[0]
        if not options:
            break
        plain = next((option for option in options if not len(option.draft.added)), options[0])
        for option in [options[0]] + [plain] * (plain is not options[0]):
            found.append(Option(_trimmed(ground, pool.problem, option.draft), option.limits))
        if found[-1].draft is plain.draft and any(o.draft is options[0].draft for o in found):
            break
    return ranked(pool, found)


def _trimmed(ground: Groundwork, problem: Problem, draft: Draft) -> Draft:
    """Keep as few more nodes as bisection can find."""
    if draft_survives(ground, problem, draft):
        return draft
    order = roomiest_by_zone(problem, draft.retired)
    too_few, enough = 0, len(order)
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if draft_survives(ground, problem, problem.keeping(draft, order[:middle])):
            enough = middle
        else:
            too_few = middle
    return problem.keeping(draft, order[:enough])
