"""Local search from a proposal that holds, towards cheaper ones and then fewer evictions."""

import numpy as np

from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.planner import tuning
from kube_sunset.planner.search.fleet_model import FleetModel
from kube_sunset.planner.search.proposal import Proposal, eviction_price
from kube_sunset.planner.search.trimming import shortfall_of, trimmed
from kube_sunset.scheduler.annealing import UNUSED, Annealer, Result
from kube_sunset.scheduler.trials import Op


class LocalSearch:
    """`work`, and what one run takes, are in the kernel's units."""

    def __init__(
        self, model: FleetModel, work: float, work_per_run: float, budget: SearchBudget
    ) -> None:
        self._model, self._partition, self._gain = model, model.partition, model.gain
        self._work, self._work_per_run, self._budget = work, work_per_run, budget
        self._seed = self._partition.problem.situation.seed
        self._simulation = self._partition.simulation
        # What local search cannot hope to beat.
        self._ceiling = model.most_gain

    def descend(self, best: Proposal, runs: int) -> list[Proposal]:
        """Lower the bill, then the evictions. Return each proposal on the way, the last first."""
        found, partition = [best], self._partition
        affordable = self._work / tuning.SLICES / self._work_per_run
        streak = int(np.clip(affordable, tuning.SHORTEST_STREAK, 2 * runs))
        if not len(partition.offers):
            found += self._tight_fleet(best, streak)
        # Cheap runs mean few pods, where each node is a large share and luck matters most.
        slices = tuning.SLICES + tuning.SLICES // 2 * (streak >= runs and not len(partition.offers))
        # With nothing left to pay, a step of 0 would be met by one proposal again and again.
        step = max(tuning.FIRST_STEP * (partition.bill - self._gain(found[-1])), tuning.EVICTION)
        start = self._simulation.work
        self._improve(found, step, step / 20, streak, slices)
        # A short streak lets fragile proposals through, which a few evictions are not worth.
        if streak >= runs / 2:
            left = slices - int((self._simulation.work - start) / self._work * tuning.SLICES)
            step = eviction_price(partition) * max(1, len(found[-1].evicted) / 10)
            slices = int(np.clip(left, tuning.SLICES // 4, tuning.SLICES))
            self._improve(found, step, eviction_price(partition) / 2, streak, slices)
        return found[::-1]

    def hardened(self, found: list[Proposal], runs: int) -> list[Proposal]:
        """Harden the cheapest proposal that can hold in more runs than validation makes."""
        streak = int(np.clip(self._work / 3 / self._work_per_run, runs, 3 * runs))
        work = self._work / 6 + streak * self._work_per_run / 2

        def after(position: int) -> list[Proposal]:
            """Only the first proposal of the search has had a full trial in the scenarios."""
            return found[position:][-1:] if self._partition.needs else found[position:]

        for position, proposal in enumerate(found[: tuning.HARDENINGS]):
            walker, gain = self._walker(proposal), self._gain(proposal)
            solved = (
                self._budget.may_continue() and walker.seek(gain, streak, work) == Result.SOLVED
            )
            if solved and (hard := self._with_room(walker)):
                return [hard, *after(position + 1)]
        return [trimmed(found[0], runs, self._seed, with_room=True), *after(tuning.HARDENINGS)]

    def _tight_fleet(self, best: Proposal, streak: int) -> list[Proposal]:
        """A fleet with almost no room to spare may still work, in just the right order."""
        tried = [self._gain(best)]
        for waste in tuning.TIGHT_WASTES:
            fleet = self._model.choose(waste) if self._budget.may_continue() else None
            proposal = fleet or best
            if fleet and waste == tuning.TIGHT_WASTES[0]:
                self._ceiling = self._gain(proposal) + tuning.EVICTION * len(proposal.evicted)
            if (gain := self._gain(proposal)) > tried[0] and gain not in tried:
                tried.append(gain)
                walker = self._walker(proposal)
                if walker.seek(gain, streak, 2 * self._work / tuning.SLICES) == Result.SOLVED and (
                    tight := self._with_room(walker)
                ):
                    return [tight]
        return []

    def _improve(
        self, found: list[Proposal], step: float, least_step: float, streak: int, slices: int
    ) -> None:
        """Ask for a step more than the last proposal saves, and for less after a few failures."""
        walker, share = self._walker(found[-1]), self._work / tuning.SLICES
        end, failures = self._simulation.work + slices * share, 0
        while self._simulation.work < end and failures < slices and self._budget.may_continue():
            gain = self._gain(found[-1])
            settled = failures >= tuning.PATIENCE and gain >= self._model.good_enough
            if settled or gain + least_step > self._ceiling:
                break
            result = walker.seek(gain + step, streak, share)
            if result == Result.SOLVED and (cheaper := self._with_room(walker, quick=True)):
                found.append(cheaper)
                walker = self._walker(found[-1])
                continue
            failures += tuning.SHORTFALL_SLICES if result == Result.SOLVED else 1
            if result != Result.OUT_OF_WORK or failures % 3 == 0:
                step = max(step / 3, least_step)
                walker = self._walker(found[-1])

    def _with_room(self, walker: "_Walker", *, quick: bool = False) -> Proposal | None:
        """The limits only approximate the scenarios, so each solution is tried in them."""
        proposal = walker.proposal()
        return None if shortfall_of(proposal, self._seed, quick=quick) else proposal

    def _walker(self, proposal: Proposal) -> "_Walker":
        self._seed += 1
        return _Walker(self._model, proposal, self._seed)


class _Walker:
    """A proposal as the annealer holds it. It need not be a solution between calls."""

    def __init__(self, model: FleetModel, proposal: Proposal, seed: int) -> None:
        self._limits, partition = model.limits, model.partition
        nodes = len(partition.candidates)
        by_price = np.argsort(model.costs[nodes:], kind="stable")
        self._offers = partition.offers[by_price]
        columns = np.concatenate([np.arange(nodes), nodes + by_price])
        slots = min(len(proposal.added) + tuning.SPARE_SLOTS, partition.simulation.spare_nodes)
        worth = partition.worth(partition.requests)
        typical = float(worth.mean()) if len(worth) else 0.0
        annealer = Annealer(
            partition.simulation,
            nodes=partition.candidates,
            empty=partition.problem.evictions_by_node[partition.candidates] == 0,
            offers=self._offers,
            slots=slots * (len(partition.offers) > 0),
            pods=partition.pods,
            homes=partition.homes,
            worth=worth + 0.1 * typical + 1e-9,
            costs=model.costs[columns],
            limits=np.ascontiguousarray(model.limits.matrix[:, columns]),
            bounds=model.limits.bounds,
            covered=np.ascontiguousarray(partition.covered[:, columns]),
            excess=partition.problem.cover.excess,
            temperature=tuning.TEMPERATURE * typical,
            seed=seed,
        )
        self.seek = annealer.seek
        self._retired, self._slots, self._order = annealer.retired, annealer.slots, annealer.order
        self._start_from(proposal)

    def proposal(self) -> Proposal:
        partition = self._limits.partition
        subject = np.concatenate([partition.pods, self._offers[self._slots]])
        active = np.concatenate([self._retired[partition.homes] > 0, self._slots != UNUSED])
        items = self._order[active[self._order]]
        moves = np.column_stack(
            [np.where(items < len(partition.pods), Op.EVICT, Op.ADD), subject[items]]
        )
        return Proposal(
            self._limits, partition.candidates[self._retired > 0], moves.astype(np.int32)
        )

    def _start_from(self, proposal: Proposal) -> None:
        partition, added = self._limits.partition, proposal.added
        self._retired[:] = np.isin(partition.candidates, proposal.retired)
        self._slots[:] = UNUSED
        self._slots[: len(added)] = np.argsort(self._offers)[
            np.searchsorted(partition.offers, added)
        ]
        is_add = proposal.moves[:, 0] == Op.ADD
        active = np.searchsorted(partition.pods, proposal.moves[:, 1])
        active[is_add] = len(partition.pods) + np.arange(len(added))
        # A pod that stays waits among the last evictions, where one of its size belongs.
        by_difficulty = partition.hardest_first
        rank = np.argsort(by_difficulty)
        resting = by_difficulty[~np.isin(by_difficulty, active)]
        tail = np.flatnonzero(is_add).max(initial=-1) + 1
        places = tail + np.searchsorted(np.sort(rank[active[tail:]]), rank[resting])
        unused = len(partition.pods) + np.arange(len(added), len(self._slots))
        self._order[:] = np.concatenate([np.insert(active, places, resting), unused])
