"""The search for one pool's cheapest draft: the best that can be built, then local search."""

from kube_sunset.model.work import Work
from kube_sunset.planner.search.constructions import first_drafts, further_drafts
from kube_sunset.planner.search.descent import Descent
from kube_sunset.planner.search.objective import Objective
from kube_sunset.planner.search.problem import Draft
from kube_sunset.planner.search.repair import (
    SCREENING_TRIALS,
    affordable_trials,
    repair,
    with_margin,
)
from kube_sunset.scheduler.trials import run_trials

# Local search needs at least this many runs to get anywhere.
_FEWEST_SEARCH_TRIALS = 150
# It changes a node or two at a time, which among more than these no effort makes worth a run.
_MOST_NODES_TO_SEARCH = 1000


class PoolSearch:
    """`budget` is in the kernel's units of work, so the same input always gives the same draft."""

    def __init__(self, objective: Objective, budget: float, work: Work) -> None:
        self._objective, self._budget, self._work = objective, budget, work
        self._problem = problem = objective.pool.problem
        self._seed, self._world = problem.situation.seed, problem.simulation.world
        self._best = Draft.nothing()
        self._trial_work = 1.0

    def run(self) -> list[Draft]:
        """Return drafts that held in every run, the cheapest first."""
        objective, start = self._objective, self._world.work
        for draft in first_drafts(objective, self._work):
            self._consider(draft)
            # More waste only helps drafts that failed.
            held_whole = self._best is draft and not len(draft.added)
            if held_whole or objective.saving(self._best) >= objective.good_enough:
                break
        too_dear = self._budget < _FEWEST_SEARCH_TRIALS * self._trial_work
        if too_dear or len(objective.pool.candidates) > _MOST_NODES_TO_SEARCH:
            drafts = [self._without_local_search(start + self._budget)]
        else:
            descent = Descent(objective, self._budget, self._trial_work, self._work)
            drafts = descent.harden(descent.descend(self._best, self._trials()), self._trials())
        return [draft for draft in drafts if objective.allows(draft)]

    def _without_local_search(self, end: float) -> Draft:
        rivals = further_drafts(self._objective, self._work)
        while self._world.work < end and (draft := next(rivals, None)):
            self._consider(draft)
        best, trials = self._best, self._trials()
        if trials > SCREENING_TRIALS:
            best = repair(self._problem, best, trials // 2, self._seed)
        return with_margin(self._problem, best, trials, self._objective.pool.bill)

    def _trials(self) -> int:
        return affordable_trials(self._trial_work)

    def _consider(self, draft: Draft) -> None:
        saving = self._objective.saving
        if saving(draft) > saving(self._best):
            repaired = self._screen(draft)
            if self._objective.allows(repaired) and saving(repaired) > saving(self._best):
                self._best = repaired

    def _screen(self, draft: Draft) -> Draft:
        before = self._world.work
        first = run_trials(self._problem.simulation, self._problem.script(draft), 1, self._seed)
        self._trial_work = self._world.work - before + 1
        trials = min(SCREENING_TRIALS, self._trials() // 4)
        if trials == 1 and not first.failures:
            return draft
        return repair(self._problem, draft, trials, self._seed)
