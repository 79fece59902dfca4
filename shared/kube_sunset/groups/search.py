"""Find the few edits that pay: try one at a time, beside those that were taken."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from kube_sunset.groups.edits import Edit, edited
from kube_sunset.groups.trial import Trial, Trials
from kube_sunset.model.configuration import Configuration
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.scheduler.arrays import NOWHERE

# Runs differ by chance. So much more than today's, as a share and in pod-hours, is not by chance.
_CHANCE, _FEW_POD_HOURS = 0.1, 0.05


def is_as_safe(trial: Trial, today: Trial) -> bool:
    allows_outages = trial.backtester.situation.policy.drain.allow_outages
    strands = trial.stranded_pod_hours > today.stranded_pod_hours * (1 + _CHANCE) + _FEW_POD_HOURS
    return not strands and (allows_outages or trial.outages <= today.outages * (1 + _CHANCE))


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
        for subject, edit in self._turns():
            if self._spent > work or not budget.may_continue():
                break
            others = {key: each for key, each in self._taken.items() if key != subject}
            self._try(others | ({subject: edit} if edit else {}))
        return sorted(self._taken.values(), key=lambda edit: edit.kind != "flags")

    def _turns(self) -> Iterator[tuple[str, Edit | None]]:
        """Every subject has a turn before any has its second."""
        for edits in zip_longest(*self._rivals):
            yield from ((edit.subject, edit) for edit in edits if edit)
        # The best flag depends on the types, and an edit may not pay beside those after it.
        for rivals in self._rivals:
            yield from ((edit.subject, edit) for edit in rivals if edit.kind == "flags")
        yield from ((subject, None) for subject in [*self._taken])

    def _try(self, edits: dict[str, Edit]) -> None:
        if (key := frozenset(edits.values())) in self._tried:
            return
        self._tried.add(key)
        configuration: Configuration = edited(self._today.configuration, edits.values())
        if self._trials.backtester.homeless_pod(configuration.groups) != NOWHERE:
            return
        trial = self._trials.of(configuration)
        self._spent += trial.work
        margin = least_saving(self._today) * (len(edits) - len(self._taken))
        if is_as_safe(trial, self._today) and trial.monthly_cost + margin < self._best.monthly_cost:
            self._best, self._taken = trial, edits
