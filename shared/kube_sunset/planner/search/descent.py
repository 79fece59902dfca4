"""Local search from a draft that holds, towards cheaper ones and then fewer evictions."""

import numpy as np

from kube_sunset.model.work import Work
from kube_sunset.planner.search.anneal import Result, Walker
from kube_sunset.planner.search.objective import Objective, eviction_price
from kube_sunset.planner.search.ordering import poured
from kube_sunset.planner.search.problem import EVICTION, Draft
from kube_sunset.planner.search.repair import repair

_TIGHT_WASTES = (0.001, 0.007)
_FIRST_STEP = 0.015
_SLICES = 20
_HARDENINGS = 4
# Slices without success after which a draft that is good enough is taken.
_PATIENCE = 8
_SHORTEST_STREAK = 100


class Descent:
    """`budget` and `trial_work`, which is what one run takes, are in the kernel's units of work."""

    def __init__(self, objective: Objective, budget: float, trial_work: float, work: Work) -> None:
        self._objective, self._pool, self._saving = objective, objective.pool, objective.saving
        self._budget, self._trial_work, self._work = budget, trial_work, work
        self._seed = self._pool.problem.situation.seed
        self._world = self._pool.problem.simulation.world
        # What local search cannot hope to beat.
        self._ceiling = objective.most_saving

    def descend(self, best: Draft, trials: int) -> list[Draft]:
        """Lower the bill, then the evictions. Return each draft on the way, the last first."""
        found, pool = [best], self._pool
        affordable = self._budget / _SLICES / self._trial_work
        streak = int(np.clip(affordable, _SHORTEST_STREAK, 2 * trials))
        if not len(pool.offers):
            found += self._tight_fleet(best, streak)
        # Cheap runs mean few pods, where each node is a large share and luck matters most.
        slices = _SLICES + _SLICES // 2 * (streak >= trials and not len(pool.offers))
        # With nothing left to pay, a step of 0 would be met by the same draft again and again.
        step = max(_FIRST_STEP * (pool.bill - self._saving(found[-1])), EVICTION)
        start = self._world.work
        self._improve(found, step, step / 20, streak, slices)
        # A short streak lets fragile drafts through, which a few evictions are not worth.
        if streak >= trials / 2:
            left = slices - int((self._world.work - start) / self._budget * _SLICES)
            step = eviction_price(pool) * max(1, len(found[-1].evicted) / 10)
            slices = int(np.clip(left, _SLICES // 4, _SLICES))
            self._improve(found, step, eviction_price(pool) / 2, streak, slices)
        return found[::-1]

    def harden(self, found: list[Draft], trials: int) -> list[Draft]:
        """Change the cheapest draft that can be made to hold in more runs than the check makes."""
        streak = int(np.clip(self._budget / 3 / self._trial_work, trials, 3 * trials))
        work = self._budget / 6 + streak * self._trial_work / 2
        for position, draft in enumerate(found[:_HARDENINGS]):
            walker = self._walker(draft)
            saving = self._saving(draft)
            if self._work.may_continue() and walker.seek(saving, streak, work) == Result.SOLVED:
                return [walker.draft(), *found[position + 1 :]]
        return [repair(self._pool.problem, found[0], trials, self._seed), *found[_HARDENINGS:]]

    def _tight_fleet(self, best: Draft, streak: int) -> list[Draft]:
        """A fleet with almost no room to spare may still work, in just the right order."""
        tried = [self._saving(best)]
        for waste in _TIGHT_WASTES:
            fleet = self._objective.fleets.choose(waste) if self._work.may_continue() else None
            draft = poured(self._pool, fleet) if fleet else best
            if fleet and waste == _TIGHT_WASTES[0]:
                self._ceiling = self._saving(draft) + EVICTION * len(draft.evicted)
            if (saving := self._saving(draft)) > tried[0] and saving not in tried:
                tried.append(saving)
                walker = self._walker(draft)
                if walker.seek(saving, streak, 2 * self._budget / _SLICES) == Result.SOLVED:
                    return [walker.draft()]
        return []

    def _improve(
        self, found: list[Draft], step: float, least_step: float, streak: int, slices: int
    ) -> None:
        """Ask for a step more than the last draft saves, and for less after a few failures."""
        walker, share = self._walker(found[-1]), self._budget / _SLICES
        end, failures = self._world.work + slices * share, 0
        while self._world.work < end and failures < slices and self._work.may_continue():
            saving = self._saving(found[-1])
            settled = failures >= _PATIENCE and saving >= self._objective.good_enough
            if settled or saving + least_step > self._ceiling:
                break
            result = walker.seek(saving + step, streak, share)
            if result == Result.SOLVED:
                found.append(walker.draft())
                walker = self._walker(found[-1])
                continue
            failures += 1
            if result == Result.NO_FLEET or failures % 3 == 0:
                step = max(step / 3, least_step)
                walker = self._walker(found[-1])

    def _walker(self, draft: Draft) -> Walker:
        self._seed += 1
        return Walker(self._pool, self._objective.limits, self._objective.costs, draft, self._seed)
