"""The search for one pool's cheapest draft: a fleet from HiGHS, an order, then local search."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kube_sunset.model.units import HOURS_PER_MONTH
from kube_sunset.model.work import Work
from kube_sunset.optimizer.anneal import Result, Walker
from kube_sunset.optimizer.bins import Packer
from kube_sunset.optimizer.demand import describe
from kube_sunset.optimizer.fleet import FleetModel
from kube_sunset.optimizer.limits import Limits
from kube_sunset.optimizer.ordering import leaving, poured
from kube_sunset.optimizer.pools import Pool
from kube_sunset.optimizer.problem import EVICTION, SWAP_PREMIUM, Draft
from kube_sunset.optimizer.repair import affordable_trials, repair, with_margin
from kube_sunset.scheduler.trials import run_trials

# The shares of each node that the fleet model writes off, in the order in which they are tried.
_WASTES = (0.015, 0.05, 0.12)
_TIGHT_WASTES = (0.001, 0.007)
# Too many for local search to mend what chance breaks, so the packing has to be cautious.
_MANY_EVICTIONS = 2000
# A fleet with more new nodes than this is not chosen again with more waste.
_FEW_ADDITIONS = 2
# A draft this close to the relaxation, as a share of what is left to pay, needs no rival.
_GOOD_ENOUGH = 0.05
_FIRST_STEP = 0.015
_SLICES = 20
_HARDENINGS = 4
# Slices without success after which a draft that is good enough is taken.
_PATIENCE = 8
# Local search needs at least this many runs to get anywhere.
_FEWEST_SEARCH_TRIALS = 150
_SCREENING_TRIALS, _SHORTEST_STREAK = 16, 100


def without_offers(pool: Pool) -> Pool:
    """Also drops the candidates that have a pod which no present node would take."""
    simulation = pool.problem.simulation
    stuck = simulation.home[pool.pods[~simulation.have_other_places(pool.pods)]]
    return replace(
        pool,
        candidates=pool.candidates[~np.isin(pool.candidates, stuck)],
        pods=pool.pods[~np.isin(simulation.home[pool.pods], stuck)],
        offers=pool.offers[:0],
    )


def net_saving(pool: Pool, draft: Draft) -> float:
    """What a draft saves once its evictions and swaps have been paid for."""
    premium = SWAP_PREMIUM * float(pool.problem.offer_prices[draft.added].sum())
    return pool.problem.saving(draft, eviction_price(pool)) - premium


def eviction_price(pool: Pool) -> float:
    """Only a swap has to pay for its evictions. A plain retirement is always worth them."""
    swapping = pool.problem.situation.policy.plan.min_saving / HOURS_PER_MONTH
    return max(swapping * (len(pool.offers) > 0), EVICTION)


class PoolSearch:
    """`budget` is in the kernel's units of work, so the same input always gives the same draft."""

    def __init__(self, limits: Limits, budget: float, work: Work) -> None:
        pool = limits.pool
        self._pool, self._problem, self._budget, self._work = pool, pool.problem, budget, work
        self._seed = pool.problem.situation.seed
        self._world = pool.problem.simulation.world
        self.limits = limits
        problem = pool.problem
        disruption = np.bincount(pool.homes, problem.disruption[pool.pods], len(pool.candidates))
        retiring = eviction_price(pool) * disruption - problem.node_prices[pool.candidates]
        # Switching to an equally good node would start its clock again.
        retiring -= (
            0.02 * np.isin(pool.candidates, problem.previous) * problem.node_prices[pool.candidates]
        )
        self._costs = np.concatenate(
            [retiring, (1 + SWAP_PREMIUM) * problem.offer_prices[pool.offers]]
        )
        self._model = FleetModel(pool, describe(pool), self.limits, self._costs)
        self.most_saving = self._model.most_saving()
        self._good_enough = self.most_saving - _GOOD_ENOUGH * (pool.bill - self.most_saving)
        # What local search cannot hope to beat.
        self._ceiling = self.most_saving
        self._trial_work = 1.0

    def run(self) -> list[Draft]:
        """Return drafts that held in every run, the cheapest first."""
        best = self._first_draft()
        trials = affordable_trials(self._trial_work)
        if self._budget < _FEWEST_SEARCH_TRIALS * self._trial_work:
            if trials > _SCREENING_TRIALS:
                best = repair(self._problem, best, trials // 2, self._seed)
            return self._allowed([with_margin(self._problem, best, trials, self._pool.bill)])
        found = self._descend(best, trials)
        return self._allowed(self._harden(found, trials))

    def _saving(self, draft: Draft) -> float:
        return -float(self._costs @ self.limits.columns(draft))

    def _allowed(self, drafts: list[Draft]) -> list[Draft]:
        return [draft for draft in drafts if self._saving(draft) > 0 and self.limits.allow(draft)]

    def _first_draft(self) -> Draft:
        best = Draft.nothing()
        for draft in self._constructions():
            if self._saving(draft) > self._saving(best):
                repaired = self._screen(draft)
                if self._allowed([repaired]) and self._saving(repaired) > self._saving(best):
                    best = repaired
            # More waste only helps drafts that failed.
            if self._saving(best) >= self._good_enough or (best is draft and not len(draft.added)):
                break
        return best

    def _constructions(self) -> Iterator[Draft]:
        pool, simulation = self._pool, self._problem.simulation
        for waste in _WASTES:
            fleet = self._model.choose(waste) if self._work.may_continue() else None
            if fleet is None or len(fleet.added) > self._world.room - self._world.node_count:
                continue
            if not len(fleet.added):
                yield poured(pool, fleet)
                continue
            order = leaving(pool, fleet.retired)
            large = len(order) > _MANY_EVICTIONS
            trials = 4 if large else _SCREENING_TRIALS
            for cautious in (large, not large):
                with simulation.tentatively():
                    packer = Packer(pool, fleet.retired, order)
                    draft = packer.choosing_types(self.limits, cautious=cautious, trials=trials)
                yield draft
                if not self._work.may_continue():
                    return
            with simulation.tentatively():
                draft = Packer(pool, fleet.retired, order).for_fleet(fleet)
            yield draft
            yield poured(pool, fleet)
            if len(fleet.added) > _FEW_ADDITIONS:
                return

    def _screen(self, draft: Draft) -> Draft:
        before = self._world.work
        first = run_trials(self._problem.simulation, self._problem.script(draft), 1, self._seed)
        self._trial_work = self._world.work - before + 1
        trials = min(_SCREENING_TRIALS, affordable_trials(self._trial_work) // 4)
        if trials == 1 and not first.failures:
            return draft
        return repair(self._problem, draft, trials, self._seed)

    def _walker(self, draft: Draft) -> Walker:
        self._seed += 1
        return Walker(self._pool, self.limits, self._costs, draft, self._seed)

    def _descend(self, best: Draft, trials: int) -> list[Draft]:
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

    def _tight_fleet(self, best: Draft, streak: int) -> list[Draft]:
        """A fleet with almost no room to spare may still work, in just the right order."""
        tried = [self._saving(best)]
        for waste in _TIGHT_WASTES:
            fleet = self._model.choose(waste) if self._work.may_continue() else None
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
            settled = failures >= _PATIENCE and saving >= self._good_enough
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

    def _harden(self, found: list[Draft], trials: int) -> list[Draft]:
        """Change the cheapest draft that can be made to hold in more runs than the check makes."""
        streak = int(np.clip(self._budget / 3 / self._trial_work, trials, 3 * trials))
        work = self._budget / 6 + streak * self._trial_work / 2
        for position, draft in enumerate(found[:_HARDENINGS]):
            walker = self._walker(draft)
            saving = self._saving(draft)
            if self._work.may_continue() and walker.seek(saving, streak, work) == Result.SOLVED:
                return [walker.draft(), *found[position + 1 :]]
        return [repair(self._problem, found[0], trials, self._seed), *found[_HARDENINGS:]]
