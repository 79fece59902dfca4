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
# Too many for local search to mend what chance breaks, so the packing has to be cautious.
_MANY_EVICTIONS = 2000
# A fleet with more new nodes than this is not chosen again with more waste.
_FEW_ADDITIONS = 2
# A first draft this close to the relaxation, as a share of what is left to pay, needs no rival.
_GOOD_ENOUGH = 0.05
_FIRST_STEP = 0.015
_SLICES = 20
# Local search needs at least this many runs to get anywhere.
_FEWEST_SEARCH_TRIALS = 150
_SCREENING_TRIALS, _SHORTEST_STREAK = 16, 64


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

    def __init__(self, pool: Pool, headroom: float, budget: float, work: Work) -> None:
        self._pool, self._problem, self._budget, self._work = pool, pool.problem, budget, work
        self._seed = pool.problem.situation.seed
        self._world = pool.problem.simulation.world
        self.limits = Limits(pool, headroom)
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
        enough = self.most_saving - _GOOD_ENOUGH * (self._pool.bill - self.most_saving)
        for draft in self._constructions():
            if self._saving(draft) > self._saving(best):
                repaired = self._screen(draft)
                if self._allowed([repaired]) and self._saving(repaired) > self._saving(best):
                    best = repaired
            # More waste only helps drafts that failed.
            if self._saving(best) >= enough or (best is draft and not len(draft.added)):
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
        """Ask for a step more than the best saves, and for half as much after each failure."""
        found, walker = [best], self._walker(best)
        share = self._budget / _SLICES
        streak = int(np.clip(share / 2 / self._trial_work, _SHORTEST_STREAK, trials))
        step = _FIRST_STEP * (self._pool.bill - self._saving(best))
        end, failures = self._world.work + self._budget, 0
        while self._world.work < end and failures < _SLICES and self._work.may_continue():
            saving = self._saving(found[-1])
            if saving + EVICTION / 2 > self.most_saving:
                break
            result = walker.seek(saving + max(step, EVICTION / 2), streak, share)
            if result == Result.SOLVED:
                found.append(walker.draft())
                walker = self._walker(found[-1])
                continue
            failures += 1
            if result == Result.NO_FLEET or failures % 3 == 0:
                step = step / 3 if step > 0.001 * self._pool.bill else 0
                walker = self._walker(found[-1])
            # A short streak lets fragile drafts through, which an eviction less is not worth.
            if not step and streak == _SHORTEST_STREAK:
                break
        return found[::-1]

    def _harden(self, found: list[Draft], trials: int) -> list[Draft]:
        """Change the cheapest draft that can be made to hold in the full number of runs."""
        work = self._budget / 8 + trials * self._trial_work / 2
        for position, draft in enumerate(found[:3]):
            walker = self._walker(draft)
            if self._work.may_continue() and (
                walker.seek(self._saving(draft), trials, work) == Result.SOLVED
            ):
                return [walker.draft(), *found[position + 1 :]]
        return [repair(self._problem, found[0], trials, self._seed), *found[3:]]
