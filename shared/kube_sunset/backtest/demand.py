"""The pods that a backtest has to run, step by step."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from kube_sunset.capacity.forecast import Forecast
from kube_sunset.capacity.workloads import Workload, deleted_workloads, find_workloads
from kube_sunset.model.drain import DrainReport
from kube_sunset.model.frozen import EMPTY, FrozenMap, Resources
from kube_sunset.model.history import History, RequestPeriod
from kube_sunset.model.pod import Pod
from kube_sunset.model.requests import CPU, MEMORY
from kube_sunset.model.situation import Situation
from kube_sunset.model.workloads import Budget
from kube_sunset.scheduler.arrays import Ints, ints, positions
from kube_sunset.scheduler.replay import NO_BUDGET, Workloads

Counts = NDArray[np.uint16]

# With less history than this there is no day to replay.
SHORTEST_HISTORY = timedelta(hours=12)
# Without one, each moment lasts long enough for any autoscaler to settle.
_MOMENT = timedelta(hours=24)
# A workload's earlier requests that lasted longest are replayed. Others count as the nearest.
_MOST_EARLIER_REQUESTS = 2


class Demand:
    """The simulation is built with `pods`, after the cluster's.

    With no history, the steps are an estimated peak and then this moment.
    """

    def __init__(self, situation: Situation) -> None:
        self._cluster, self._now, history = situation.cluster, situation.now, situation.history
        is_long = history and history.days >= SHORTEST_HISTORY / timedelta(days=1)
        self.history = history if is_long else None
        self.step = self.history.step if self.history else _MOMENT
        self.workloads: list[Workload] = []
        self.pods: list[Pod] = []
        # By workload, every pod that it may have. Even one that never ran has one.
        self.members: list[list[int]] = []
        workloads = find_workloads(situation)
        if self.history:
            workloads += deleted_workloads(situation, workloads)
            rows = (row for each in workloads for row in _past(each, self.history))
        else:
            peaks = Forecast(situation, workloads).peaks[-1:]
            counts = [*(peak.replicas for peak in peaks), [each.due for each in workloads]]
            rows = (each for each in zip(workloads, np.array(counts, np.uint16).T, strict=True))
        steady, varying, table = list[int](), [], []
        for workload, row in rows:
            if row.min() < row.max():
                varying.append(len(steady))
                table.append(row)
            steady.append(row[0])
            self._add(workload, max(int(row.max()), 1))
        self.steps = int(self.history.observed.sum()) if self.history else len(counts)
        self._steady, self._varying = ints(steady), ints(varying)
        self._table = np.array(table, np.uint16).reshape(-1, self.steps).T.copy()

    def replicas_at(self, step: int) -> Ints:
        """Steps that the history has no data for are left out of the count."""
        replicas = self._steady.copy()
        replicas[self._varying] = self._table[step]
        return replicas

    def time_of(self, step: int) -> datetime:
        history = self.history
        return history.time_of(positions(history.observed)[step]) if history else self._now

    def busiest(self, first: int, end: int) -> Ints:
        """The replicas at whichever of these steps has the most cpu requested."""
        return self.replicas_at(first + int(self.cpu[first:end].argmax()))

    @cached_property
    def cpu(self) -> NDArray[np.float32]:
        """By step."""
        cpu = np.array([each.requests.get(CPU, 0) for each in self.workloads], np.float32)
        steady = np.delete(cpu * self._steady, self._varying).sum()
        return np.array([row @ cpu[self._varying] + steady for row in self._table], np.float32)

    def _add(self, workload: Workload, most: int) -> None:
        pods, first = self._cluster.pods, len(self._cluster.pods) + len(self.pods)
        own = sorted(workload.pods, key=lambda pod: (len(pods[pod].name), pods[pod].name))
        more = workload.extra_pods(self._cluster, most - len(own)) if most > len(own) else []
        self.workloads.append(workload)
        self.members.append([*own, *range(first, first + len(more))])
        self.pods += more


def for_replay(
    workloads: Sequence[Workload], members: Sequence[Sequence[int]], drain: DrainReport, pods: int
) -> Workloads:
    """`pods` is how many the simulation has."""
    budgets: dict[Budget, int] = {}
    budget_of = np.full(pods, NO_BUDGET, np.int32)
    for workload, own in zip(workloads, members, strict=True):
        for budget in drain.budgets.get(workload.model.key, ())[:1]:
            budget_of[[*own]] = budgets.setdefault(budget, len(budgets))
    in_order = [each.kind == "StatefulSet" for each in workloads]
    return Workloads(members, in_order, budget_of, [*map(_terms, budgets)])


def _terms(budget: Budget) -> tuple[int, bool, bool]:
    is_minimum = budget.max_unavailable is None
    stated = str((budget.min_available if is_minimum else budget.max_unavailable) or 0)
    amount = stated.removesuffix("%")
    if not amount.isdecimal():
        return 0, False, False
    return min(int(amount), 10**6), amount != stated, is_minimum


def _past(workload: Workload, history: History) -> Iterator[tuple[Workload, Counts]]:
    """Yield it with today's requests, and again with each of its earlier ones."""
    if workload.row is None:
        yield workload, np.array([workload.due], np.uint16)
        return
    replicas, periods = history.replicas[workload.row], history.workloads[workload.row].periods
    sizes, of_step = _sizes(periods, len(replicas))
    for position, requests in enumerate(sizes or [EMPTY]):
        row = (replicas * (of_step == position))[history.observed]
        if not position:
            yield workload, row
        elif row.any():
            yield replace(workload, model=_asking(workload.model, requests), pods=[]), row


def _sizes(periods: Sequence[RequestPeriod], steps: int) -> tuple[list[Resources], Ints]:
    """Return the requests to replay, the latest first, and which of them each step has."""
    if len(periods) < 2:
        return [], ints([0])
    lengths = np.diff([0, *(each.first_step for each in periods[1:]), steps]).clip(min=0)
    lasted: Counter[Resources] = Counter()
    for period, length in zip(periods, lengths.tolist(), strict=True):
        lasted[period.requests] += length
    del lasted[periods[-1].requests]
    sizes = [periods[-1].requests, *dict(lasted.most_common(_MOST_EARLIER_REQUESTS))]
    own, kept = (
        np.log1p([[each.get(CPU, 0), each.get(MEMORY, 0)] for each in listed])
        for listed in ([period.requests for period in periods], sizes)
    )
    nearest = np.abs(own[:, None] - kept).sum(axis=2).argmin(axis=1)
    return sizes, ints(np.repeat(nearest, lengths)[:steps])


def _asking(pod: Pod, requests: Resources) -> Pod:
    """The history knows a pod's total, so its first container asks for all of it."""
    milli = FrozenMap({name: n * (1 if name == CPU else 1000) for name, n in requests.items()})
    containers = tuple(
        structs.replace(each, milli_requests=EMPTY if turn else milli)
        for turn, each in enumerate(pod.spec.containers)
    )
    spec = structs.replace(
        pod.spec,
        containers=containers,
        init_containers=(),
        pod_milli_requests=EMPTY,
        milli_overhead=EMPTY,
    )
    return structs.replace(pod, spec=spec)
