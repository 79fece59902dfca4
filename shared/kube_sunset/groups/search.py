"""Find the few edits that pay: try one at a time, beside those that were taken."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from kube_sunset.groups.edits import Edit, edited
from kube_sunset.groups.trial import Trial, Trials
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.scheduler.arrays import NOWHERE

# Runs differ by chance. So large a share of further outages, or so many pod-hours, is beyond it.
_CHANCE, _FEW_POD_HOURS = 0.1, 0.05
# A type that replaces a likelier one counts as this much of a change, lest noise should choose.
_ANOTHER_TYPE = 0.3


def strands_more(trial: Trial, today: Trial) -> bool:
    """Than today's worst run. A share of today's would let pods that never run excuse others."""
    worst = max(run.stranded_pod_hours for run in today.runs)
    return trial.stranded_pod_hours > worst + _FEW_POD_HOURS


def is_as_safe(trial: Trial, today: Trial) -> bool:
    allows_outages = trial.backtester.situation.policy.drain.allow_outages
    has_no_more = trial.outages <= today.outages * (1 + _CHANCE)
    return not strands_more(trial, today) and (allows_outages or has_no_more)


def least_saving(today: Trial) -> float:
    """Dollars a month that are worth one more change."""
    return today.monthly_bill * today.backtester.situation.policy.backtest.least_saving / 100


class Search:
    """`rivals` has the edits for each subject, the likeliest first."""

    def __init__(self, trials: Trials, today: Trial, rivals: Sequence[Sequence[Edit]]) -> None:
        self._trials, self._today, self._best = trials, today, today
        self._rivals = [each for each in rivals if each]
        self._taken: dict[str, Edit] = {}
        self._tried: set[frozenset[Edit]] = {frozenset()}
        self._spent = 0

    def run(self, work: float, budget: SearchBudget) -> list[Edit]:
        """Return the edits that were taken, the flags first."""
        for changes in self._turns():
            if self._spent > work or not budget.may_continue():
                break
            self._try({**self._taken, **changes})
        for subject in [*self._taken]:
            if budget.may_continue():
                self._try({key: edit for key, edit in self._taken.items() if key != subject})
        return sorted(self._taken.values(), key=lambda edit: edit.kind != "flags")

    def _turns(self) -> Iterator[Mapping[str, Edit]]:
        """Every subject has a turn before any has its second."""
        # Where groups share pods, a cheaper type may pay only once the others have one too.
        yield {first.subject: first for first, *_ in self._rivals}
        for edits in zip_longest(*self._rivals):
            yield from ({edit.subject: edit} for edit in edits if edit)
        # The best flag depends on the types, and an edit may not pay beside the others.
        for rivals in self._rivals:
            yield from ({edit.subject: edit} for edit in rivals if edit.kind == "flags")

    def _try(self, edits: dict[str, Edit]) -> None:
        if (key := frozenset(edits.values())) in self._tried:
            return
        self._tried.add(key)
        removed = {name for edit in edits.values() if edit.heirs for name in edit.groups}
        if any(removed.intersection(edit.heirs) for edit in edits.values()):
            return
        configuration = edited(self._today.configuration, edits.values())
        if self._trials.backtester.homeless_pod(configuration.groups) != NOWHERE:
            return
        trial = self._trials.of(configuration)
        self._spent += trial.work
        swaps_type = any(each.specs and each not in self._taken.values() for each in edits.values())
        changes = len(edits) - len(self._taken) or _ANOTHER_TYPE * swaps_type
        margin = least_saving(self._today) * changes
        if is_as_safe(trial, self._today) and trial.monthly_cost + margin < self._best.monthly_cost:
            self._best, self._taken = trial, edits
