"""One partition's cheapest proposals: the best that can be built, and then local search."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Self

from kube_sunset.capacity.assessment import Shortfall
from kube_sunset.capacity.needs import Need
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.planner import tuning
from kube_sunset.planner.search.construction import first_proposals, further_proposals, is_loose
from kube_sunset.planner.search.fleet_model import FleetModel
from kube_sunset.planner.search.limits import Limits
from kube_sunset.planner.search.local_search import LocalSearch
from kube_sunset.planner.search.partition import Partition
from kube_sunset.planner.search.proposal import Proposal, ranked
from kube_sunset.planner.search.shortlist import shortlist
from kube_sunset.planner.search.trimming import (
    affordable_runs,
    given_way,
    shortfall_of,
    step_up,
    trimmed,
    with_margin,
)
from kube_sunset.scheduler.trials import run_trials


def cheapest(partition: Partition, work: float, budget: SearchBudget) -> list[Proposal]:
    """Return proposals that held in every run and every scenario, the best first."""
    found: list[Proposal] = []
    for limits in _variants(partition):
        if not budget.may_continue():
            break
        if found and len(partition.pods) > tuning.MOST_PODS_TO_PACK:
            # There is no time to learn again what the scenarios waste.
            limits = limits.needing(found[0].limits.needs[: len(partition.needs)])
        model = FleetModel(limits)
        if model.most_gain > max((each.net_gain(partition) for each in found), default=0):
            found += _with_few_groups(model, work, budget)
    return ranked(partition, found)


def _with_few_groups(model: FleetModel, work: float, budget: SearchBudget) -> list[Proposal]:
    """Where the limit on new groups may not bind, search without it first."""
    partition = model.partition
    offers, new_groups = partition.simulation.offers, partition.problem.new_groups
    groups = {offers[each].group for each in partition.offers if offers[each].new_group}
    found: list[Proposal] = []
    most, is_small = new_groups.most, len(partition.pods) <= tuning.MANY_EVICTIONS
    limits = {most, min(most, 1)} if is_small else {most}
    if all(map(new_groups.may_be_zonal, groups)):
        found = _Search(model, work, budget).built().finish()
        if not found or max(found, key=Proposal.gain).has_few_groups:
            # Under scenarios, one even group often beats a free mix, so it stays a rival.
            if not (groups and partition.needs and is_small):
                return found
            limits = {1}
    choices = [
        each for n in sorted(limits) for each in shortlist(model, n)[: None if is_small else 1]
    ]
    searches = [_Search(FleetModel(each), work, budget).built() for each in choices]
    return [*found, *max(searches, key=lambda each: each.gain).finish()]


def _variants(partition: Partition) -> Iterator[Limits]:
    """Swaps that take turns under a group's maximum, swaps that need not, and plain retirement."""
    groups, offers = partition.problem.situation.groups, partition.simulation.offers
    if any(groups[offers[offer].group].max_size is not None for offer in partition.offers):
        yield Limits(partition, partition.needs, in_turns=True)
    if len(partition.offers):
        yield Limits(partition, partition.needs)
    if len((plain := partition.without_offers().without_stuck_nodes()).candidates):
        yield Limits(plain, plain.needs)


class _Search:
    def __init__(self, model: FleetModel, work: float, budget: SearchBudget) -> None:
        self._model, self._work, self._budget = model, work, budget
        problem = model.partition.problem
        self._seed, self._simulation = problem.situation.seed, problem.simulation
        self._end, self._spent = 0.0, 0
        self._rivals: list[Proposal] = []
        self._best = Proposal.nothing(model.limits)
        self._work_per_run = 1.0

    def built(self) -> Self:
        start = self._simulation.work
        self._build()
        self._rivals = self._make_room()
        self._spent = self._simulation.work - start
        return self

    @property
    def gain(self) -> float:
        return self._model.gain(self._best)

    def finish(self) -> list[Proposal]:
        model, runs, rivals = self._model, self._runs, self._rivals
        self._end = self._simulation.work + self._work - self._spent
        if self._is_large:
            found = [self._without_local_search()]
        else:
            work = self._work * (tuning.LOOSE_WORK if is_loose(self._best) else 1)
            search = LocalSearch(model, work, self._work_per_run, self._budget)
            found = search.hardened(search.descend(self._best, runs), runs)
        return [each for each in (*found, *rivals) if each.is_allowed and each.gain() > 0]

    @property
    def _runs(self) -> int:
        return affordable_runs(self._work_per_run)

    def _build(self) -> None:
        model = self._model
        for proposal in first_proposals(model, self._budget):
            self._consider(proposal)
            # More waste only helps proposals that failed.
            held_whole = self._best is proposal and (not len(proposal.added) or is_loose(proposal))
            if held_whole or model.gain(self._best) >= model.good_enough:
                break

    def _make_room(self) -> list[Proposal]:
        """Where a scenario strands pods, add what was lacking to the demand and build again.

        Return the proposals that fell short, with nodes kept until they hold.
        """
        mended: list[Proposal] = []
        for times in count():
            short = self._best
            if (shortfall := shortfall_of(short, self._seed)) is None:
                return mended
            is_slight = shortfall.missing < tuning.SLIGHT_SHORTFALL * shortfall.had.at_least
            goes_on = (
                times < tuning.SHORTFALL_ROUNDS
                and not (self._is_large and is_slight)
                and len(shortfall.pods) > 0
                and self._budget.may_continue()
            )
            if goes_on:
                model = FleetModel(self._model.limits.needing(self._needs_after(shortfall, times)))
                self._model, self._best = model, Proposal.nothing(model.limits)
                self._build()
            goes_on = goes_on and len(self._best.retired) > 0
            if not (goes_on and self._is_large):
                mended.append(
                    trimmed(
                        given_way(short, shortfall, 1, tuning.LARGE_HEAD_START * self._is_large),
                        self._screening_runs,
                        self._seed,
                        with_room=True,
                    )
                )
            gain = self._model.gain
            if not goes_on or (mended and max(map(gain, mended)) >= gain(self._best)):
                break
        # Local search may improve on the best, under the new limits if it is within them.
        own = max(mended, key=self._model.gain)
        self._best = replace(own, limits=self._model.limits)
        if not self._best.is_allowed:
            self._model = FleetModel(own.limits)
            self._best = own if own.is_allowed else Proposal.nothing(own.limits)
        return mended

    def _needs_after(self, shortfall: Shortfall, times: int) -> list[Need]:
        """The scenario wastes more room than was allowed for, and this very fleet will not do."""
        had, more = (
            shortfall.had,
            step_up(shortfall, times + tuning.LARGE_HEAD_START * self._is_large),
        )
        share = (
            0 if had.resource is None else min(more / max(had.at_least, 1), tuning.MOST_SHORTFALL)
        )

        def is_short(need: Need) -> bool:
            # A large partition has no time to find the lacking resources one by one.
            alike = need.resource == had.resource or (self._is_large and need.resource is not None)
            return alike and need.scenario is had.scenario and bool(need.weights @ had.weights)

        needs = [
            each.raised(share) if is_short(each) else each for each in self._model.limits.needs
        ]
        return [*needs, replace(had, at_least=had.at_least + more, proven=True)]

    @property
    def _is_large(self) -> bool:
        """Too large for local search."""
        too_dear = self._work < tuning.FEWEST_SEARCH_RUNS * self._work_per_run
        return too_dear or len(self._model.partition.candidates) > tuning.MOST_NODES_TO_SEARCH

    def _without_local_search(self) -> Proposal:
        rivals, held = further_proposals(self._model, self._budget), self._best
        while self._simulation.work < self._end and (proposal := next(rivals, None)):
            self._consider(proposal)
            if self._best is not held and shortfall_of(self._best, self._seed):
                self._best = held
            held = self._best
        best, runs = self._best, self._runs
        if runs > tuning.SCREENING_RUNS:
            best = trimmed(best, runs // 2, self._seed)
        return with_margin(best, runs)

    def _consider(self, proposal: Proposal) -> None:
        gain = self._model.gain
        if gain(proposal) > gain(self._best):
            screened = self._screened(proposal)
            if screened.is_allowed and gain(screened) > gain(self._best):
                self._best = screened

    @property
    def _screening_runs(self) -> int:
        return min(tuning.SCREENING_RUNS, self._runs // 4)

    def _screened(self, proposal: Proposal) -> Proposal:
        before = self._simulation.work
        first = run_trials(self._simulation, proposal.script, 1, self._seed)
        self._work_per_run = self._simulation.work - before + 1
        if self._screening_runs == 1 and not first.failures:
            return proposal
        return trimmed(proposal, self._screening_runs, self._seed)
