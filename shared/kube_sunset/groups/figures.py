"""What the advice states of its backtests, and of the nodes that really ran."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from statistics import fmean, pstdev

import numpy as np

from kube_sunset.backtest.backtester import Backtester
from kube_sunset.backtest.run import Pace
from kube_sunset.groups.fixed import FixedSizes
from kube_sunset.groups.trial import Trial
from kube_sunset.model.configuration import Backtest, NodesAt, RealNodes
from kube_sunset.model.requests import CPU
from kube_sunset.pricing.bill import monthly
from kube_sunset.pricing.commitments import Instance, Usage, cash
from kube_sunset.pricing.past import by_hour, past_nodes
from kube_sunset.scheduler.arrays import Floats

_MOST_POINTS = 360


@dataclass(frozen=True)
class Figures:
    """A trial, with the fixed groups at other sizes. Without a history, its last moment counts."""

    trial: Trial
    fixed: FixedSizes = field(default_factory=FixedSizes)

    def bills(self, *, at_list_prices: bool = False) -> list[float]:
        """Dollars a month, by run."""
        backtester = self.trial.backtester
        terms = () if at_list_prices else backtester.prices.commitments
        usages = (
            _with(backtester.usage(run), self.fixed.by_group.values()) for run in self.trial.runs
        )
        return [
            monthly(cash(Usage(kinds, self._counted(counts)), terms)) for kinds, counts in usages
        ]

    @property
    def bill(self) -> float:
        return round(fmean(self.bills()), 2)

    @property
    def nodes(self) -> Floats:
        """By span."""
        nodes: Floats = np.mean([run.nodes.sum(axis=0) for run in self.trial.runs], axis=0)
        return self._counted(nodes + self.fixed.added_nodes)

    @property
    def cpus(self) -> Floats:
        cpus: Floats = np.mean([*map(self.trial.backtester.cpus, self.trial.runs)], axis=0)
        return self._counted(cpus + self.fixed.added_cpus)

    @property
    def totals(self) -> Backtest:
        runs, has_history = self.trial.runs, bool(self.trial.backtester.demand.history)
        return Backtest(
            monthly_bill=self.bill,
            monthly_bill_spread=round(pstdev(self.bills()), 2),
            node_hours=round(float(self.nodes.mean()) * (runs[0].hours if has_history else 1), 1),
            evictions=round(fmean(run.evictions for run in runs), 1),
            outages=round(self.trial.outages, 1),
            waiting_pod_hours=round(fmean(run.waiting_pod_hours for run in runs), 2),
            stranded_pod_hours=round(self.trial.stranded_pod_hours, 2),
        )

    def _counted(self, by_span: Floats) -> Floats:
        return by_span if self.trial.backtester.demand.history else by_span[..., -1:]


def _with(usage: Usage, changes: Iterable[Counter[Instance]]) -> Usage:
    more: Counter[Instance] = Counter()
    for change in changes:
        more.update(change)
    rows, none = dict(zip(*usage, strict=True)), np.zeros(usage.counts.shape[1])
    kinds = sorted({*rows, *more})
    counts = [rows.get(each, none) + more[each] for each in kinds]
    return Usage(kinds, np.reshape(counts, (len(kinds), len(none))).clip(min=0))


class Reality:
    """The nodes that ran during the steps of a pace."""

    def __init__(self, backtester: Backtester, pace: Pace) -> None:
        history = backtester.demand.history
        assert history
        self._backtester, self._pace, self._is_priced = backtester, pace, True
        nodes, cpus = np.zeros((2, len(history.observed)))
        running: dict[Instance, Floats] = {}
        # A node that has no price today is left out of every bill.
        for each in past_nodes(backtester.prices, history):
            life = slice(each.node.first_step, each.node.end_step)
            nodes[life] += 1
            cpus[life] += each.node.allocatable.get(CPU, 0) / 1000
            if each.instance:
                running.setdefault(each.instance, np.zeros(len(nodes)))[life] += 1
            elif each.node.name not in backtester.situation.cluster.node_by_name:
                self._is_priced = False
        table = np.array([nodes, cpus, *running.values()])[:, history.observed]
        table = by_hour(table[:, pace.first : pace.end], history.step)
        self.nodes, self.cpus, self._usage = table[0], table[1], Usage([*running], table[2:])

    def beside(self, today: Figures) -> RealNodes | None:
        """None if the history has no nodes."""
        if not self.nodes.any():
            return None
        bill = monthly(cash(self._usage, self._backtester.prices.commitments))
        # Commitments flatten a bill, and would hide a wrong model.
        listed = monthly(cash(self._usage, ())) if self._is_priced else 0
        if listed:
            ratio = fmean(today.bills(at_list_prices=True)) / listed
        elif self.cpus.any():
            ratio = float(today.cpus.mean() / self.cpus.mean())
        else:
            ratio = float(today.nodes.mean() / self.nodes.mean())
        return RealNodes(
            monthly_bill=bill if listed else None,
            node_hours=round(float(self.nodes.mean()) * today.trial.runs[0].hours, 1),
            gap_percent=round(100 * (ratio - 1), 1),
        )

    def series(self, today: Figures, advised: Figures) -> Iterator[NodesAt]:
        demand, pace, is_known = self._backtester.demand, self._pace, self.nodes.any()
        table = np.array(
            [self.nodes, self.cpus, today.nodes, today.cpus, advised.nodes, advised.cpus]
        )
        width = -(-table.shape[1] // _MOST_POINTS)
        steps = max(timedelta(hours=1) // demand.step, 1)
        for first in range(0, table.shape[1], width):
            means = table[:, first : first + width].mean(axis=1).round(2).tolist()
            yield NodesAt(
                at=demand.time_of(pace.first + first * steps),
                real_nodes=means[0] if is_known else None,
                real_cpus=means[1] if self.cpus.any() else None,
                backtest_nodes=means[2],
                backtest_cpus=means[3],
                advised_nodes=means[4],
                advised_cpus=means[5],
            )
