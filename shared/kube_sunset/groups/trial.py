"""Backtests of one configuration with several seeds, at a pace that the work allows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from statistics import fmean

from kube_sunset.backtest.backtester import Backtester
from kube_sunset.backtest.run import Pace, Run
from kube_sunset.model.configuration import Configuration
from kube_sunset.model.units import HOURS_PER_MONTH

# Minutes in a stride and days in all, from the finest. Real autoscalers were matched at the first.
_PACES = ((30, None), (60, None), (60, 7), (120, 7), (120, 3), (240, 3), (240, 1))
_PROBE = 60, 1
# How the work falls with the stride, and how much more a busier autoscaler takes than today's.
_STRIDE_EXPONENT, _BUSIER = 0.5, 1.5
# An outage counts as this many more evictions.
_OUTAGE_EVICTIONS = 1


@dataclass(frozen=True)
class Trial:
    backtester: Backtester
    configuration: Configuration
    runs: Sequence[Run]

    @property
    def work(self) -> int:
        return sum(run.work for run in self.runs)

    @cached_property
    def monthly_bill(self) -> float:
        return fmean(map(self.backtester.hourly_bill, self.runs)) * HOURS_PER_MONTH

    @property
    def stranded_pod_hours(self) -> float:
        return fmean(run.stranded_pod_hours for run in self.runs)

    @property
    def outages(self) -> float:
        return fmean(run.outages for run in self.runs)

    @cached_property
    def monthly_cost(self) -> float:
        """The bill, and a price for each eviction and each wait."""
        settings = self.backtester.situation.policy.backtest
        trouble = fmean(
            settings.eviction_cost * (run.evictions + _OUTAGE_EVICTIONS * run.outages)
            + settings.waiting_cost * run.waiting_pod_hours
            for run in self.runs
        )
        return self.monthly_bill + trouble / self.runs[0].hours * HOURS_PER_MONTH


@dataclass(frozen=True)
class Trials:
    """Every configuration meets the same seeds."""

    backtester: Backtester
    pace: Pace
    seeds: range

    def of(self, configuration: Configuration) -> Trial:
        runs = [self.backtester.run(configuration, self.pace, seed) for seed in self.seeds]
        return Trial(self.backtester, configuration, runs)


class Pacer:
    """Two short runs of a configuration tell it what longer ones would take."""

    def __init__(self, backtester: Backtester, configuration: Configuration) -> None:
        self._backtester, self._demand = backtester, backtester.demand
        self._next_seed = backtester.situation.seed * 1000
        probe = self._pace(*_PROBE)
        self._fixed = backtester.run(configuration, Pace(probe.first, probe.first + 1), 0).work
        self._daily = max(backtester.run(configuration, probe, 0).work - self._fixed, 1)
        self._probe = probe

    def trials(self, work: float, most_seeds: int) -> Trials:
        """The finest that take this much work for one configuration. Its seeds are fresh."""
        paces = [*self._paces()]
        pace = next((each for each in paces if self._work(each) <= work), paces[-1])
        count = int(min(max(work // self._work(pace), 1), most_seeds))
        self._next_seed += count
        return Trials(self._backtester, pace, range(self._next_seed - count, self._next_seed))

    def _paces(self) -> Iterator[Pace]:
        return (self._pace(minutes, days) for minutes, days in _PACES)

    def _pace(self, minutes: int, days: int | None) -> Pace:
        """A week is the last one, and a shorter time lies around the peak."""
        demand = self._demand
        if not demand.history:
            return Pace(0, demand.steps)
        length = demand.steps if days is None else timedelta(days=days) // demand.step
        first = int(demand.cpu.argmax()) - length // 2 if days and days < 7 else demand.steps
        first = max(min(first, demand.steps - length), 0)
        stride = max(timedelta(minutes=minutes) // demand.step, 1)
        return Pace(first, min(first + max(length, 1), demand.steps), stride)

    def _work(self, pace: Pace) -> float:
        probe = self._probe
        length = (pace.end - pace.first) / (probe.end - probe.first)
        fineness: float = (probe.stride / pace.stride) ** _STRIDE_EXPONENT
        return _BUSIER * (self._fixed + self._daily * length * fineness)
