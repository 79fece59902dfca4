"""How many replicas each workload will have at the moments that a fleet must be sized for.

Peaks do not coincide, so those are moments that happened, and not the sum of every peak. With too
little history, they are estimated from the snapshot.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import product

import numpy as np
from cronsim import CronSim, CronSimError
from numpy.typing import NDArray

from kube_sunset.capacity.scenario import MOST_PODS_FOR_EVERY_ORDER
from kube_sunset.capacity.workloads import Workload
from kube_sunset.model.history import MOST_REPLICAS
from kube_sunset.model.requests import CPU, MEMORY, PODS
from kube_sunset.model.situation import Situation
from kube_sunset.scheduler.arrays import Floats, Ints, Mask, ints

# With less than this, the snapshot's estimate counts too.
_LEAST_DAYS = 3
# With less than this, the busiest day of the week may be missing, so the margin is larger.
_WEEK_DAYS, _SHORT_FACTOR = 6.5, 3
# A moment that reaches this share of a peak stands for it.
_NEAR_PEAK = 0.99
_MOST_MOMENTS, _MOST_MOMENTS_IF_LARGE = 8, 2
# With no history, an autoscaled workload is taken to reach the most of twice its replicas, this
# many more, and the geometric mean of its replicas and its maximum.
_FEWEST_MORE = 3
# A maximum is often only a guard, so the mean counts up to this many times the replicas.
_MOST_TIMES = 5
_EVERY_HOUR = frozenset(range(24))
_ROWS_AT_ONCE = 2000


@dataclass(frozen=True)
class Peak:
    # None for an estimate.
    at: datetime | None
    # By workload, without the margin and with it.
    seen: Ints
    replicas: Ints


class Forecast:
    def __init__(self, situation: Situation, workloads: Sequence[Workload]) -> None:
        self.workloads, self.history = workloads, situation.history
        days = self.history.days if self.history else 0
        self.is_estimate = days < _LEAST_DAYS
        self.lacks_days = _LEAST_DAYS <= days < _WEEK_DAYS
        self.margin = situation.policy.plan.peak_margin * (_SHORT_FACTOR if self.lacks_days else 1)
        self.now = ints([each.replicas for each in workloads])
        self._due = ints([each.due for each in workloads])
        self._least, self._most = (
            ints(column) for column in np.reshape([_range(w) for w in workloads], (-1, 2)).T
        )
        self._estimate = _estimate(workloads, self._most)
        # The workloads that the history knows, and whose replicas may differ from today's.
        self.varying = ints([at for at, each in enumerate(workloads) if self._varies(each)])
        self.is_guessed = np.array([*map(self._is_guessed, workloads)], np.bool_)
        is_large = len(situation.cluster.pods) > MOST_PODS_FOR_EVERY_ORDER
        found = [*self._past_peaks(_MOST_MOMENTS_IF_LARGE if is_large else _MOST_MOMENTS)]
        if self.is_estimate or not found:
            found.append((None, self._at_estimate(self._due, self.is_guessed | self.is_estimate)))
        peaks = (Peak(at, seen, self._with_margin(seen)) for at, seen in found)
        self.peaks = [peak for peak in peaks if (peak.replicas > self.now).any()]

    def requested_over_time(self, amounts: Floats) -> Floats:
        """[step, column], given [workload, column] of what one replica counts for."""
        assert self.history
        steady = np.setdiff1d(np.arange(len(self.workloads)), self.varying)
        total = np.tile(self._due[steady] @ amounts[steady], (len(self.history.observed), 1))
        for first in range(0, len(self.varying), _ROWS_AT_ONCE):
            some = self.varying[first : first + _ROWS_AT_ONCE]
            total += self._past(some).T.astype(np.float32) @ amounts[some].astype(np.float32)
        masked: Floats = total * self.history.observed[:, None]
        return masked

    def _varies(self, workload: Workload) -> bool:
        if self.history is None or workload.row is None:
            return False
        return (
            bool(workload.autoscaler)
            or self.history.replicas[workload.row].max(initial=0) > workload.replicas
        )

    def _past(self, workloads: Ints, steps: slice = slice(None)) -> NDArray[np.uint16]:
        """Past replicas, within what today's settings allow."""
        assert self.history
        rows = ints([self.workloads[each].row for each in workloads.tolist()])
        least, most = (
            limit[workloads, None].astype(np.uint16) for limit in (self._least, self._most)
        )
        past: NDArray[np.uint16] = self.history.replicas[rows, steps].clip(least, most)
        return past

    def _past_peaks(self, most: int) -> Iterator[tuple[datetime | None, Ints]]:
        """The busiest moments for each resource: of all pods, and of those that share nodes."""
        history = self.history
        if history is None or not len(self.varying) or not history.observed.any():
            return
        amounts = self._measures()
        series = self.requested_over_time(amounts)
        peaks = series.max(axis=0)
        steps: list[int] = []
        covered = peaks <= 0
        while not covered.all() and len(steps) < most:
            steps.append(int(series[:, covered.argmin()].argmax()))
            covered |= series[steps[-1]] >= _NEAR_PEAK * peaks
        # Replicas that need a node each, and pods whose busiest moment was left out, count at
        # their own peak in every moment.
        apart = np.array([each.needs_own_node for each in self.workloads])
        own = self.varying[(apart | _only_in(amounts, ~covered))[self.varying]]
        own_peaks = (self._past(own) * history.observed).max(axis=1, initial=0)
        for step in steps:
            seen = self._due.copy()
            seen[self.varying] = self._past(self.varying, slice(step, step + 1))[:, 0]
            seen[own] = own_peaks
            yield history.time_of(step), self._at_estimate(seen, self.is_guessed)

    def _measures(self) -> Floats:
        """[workload, measure]: the cpu and memory of all pods, then each placement's resources."""
        columns: dict[object, dict[int, int]] = {(None, CPU): {}, (None, MEMORY): {}}
        by_load = sorted(
            self.varying.tolist(),
            key=lambda at: -self.workloads[at].requests.get(CPU, 0) * int(self._most[at]),
        )
        for at in by_load:
            workload = self.workloads[at]
            for name, amount in {**workload.requests, PODS: 1}.items():
                for placement in (None, workload.placement):
                    columns.setdefault((placement, name), {})[at] = amount
        # A large pod may need a large node, however quiet the hour at which it runs.
        columns |= {at: {at: 1} for at in self._largest_absent()}
        amounts = np.zeros((len(self.workloads), len(columns)))
        for column, entries in zip(amounts.T, columns.values(), strict=True):
            column[[*entries]] = [*entries.values()]
        return amounts

    def _largest_absent(self) -> list[int]:
        """Those with no pod now whose pod is the largest of its placement in some resource."""
        largest: dict[object, tuple[int, bool, int]] = {}
        for at in np.union1d(self.varying, np.flatnonzero(self.now)).tolist():
            workload = self.workloads[at]
            placement = workload.placement
            for name, amount in workload.requests.items():
                entry = amount, bool(workload.pods), at
                largest[placement, name] = max(largest.get((placement, name), entry), entry)
        return sorted({at for _, runs, at in largest.values() if not runs})

    def _is_guessed(self, workload: Workload) -> bool:
        """One that the history has not seen run may run once a month, and a new one may grow."""
        history = self.history
        if history is None or workload.row is None:
            return True
        ran = (history.replicas[workload.row] > 0) & history.observed
        if not (ran.any() and workload.autoscaler):
            return not ran.any()
        known_for = int(history.observed[ran.argmax() :].sum()) * history.step
        return known_for < timedelta(days=_LEAST_DAYS)

    def _at_estimate(self, seen: Ints, guessed: Mask) -> Ints:
        return ints(np.where(guessed, np.maximum(seen, self._estimate), seen))

    def _with_margin(self, seen: Ints) -> Ints:
        """Round so that the total grows by the margin. Rounding each up would add far more."""
        grows = np.array([bool(each.autoscaler) for each in self.workloads], np.bool_)
        grows[self.varying] = True
        grows &= np.array(
            [each.kind not in ("Job", "CronJob") for each in self.workloads], np.bool_
        )
        wanted = np.where(grows, np.minimum(seen * (1 + self.margin / 100), self._most), seen)
        replicas = np.floor(wanted + 1e-9)
        parts = wanted - replicas
        rounded = np.argsort(-parts, kind="stable")[: np.count_nonzero(parts > 0)].tolist()
        owed: dict[object, float] = defaultdict(float)
        for at in rounded:
            owed[self.workloads[at].placement] += parts[at] * self._size(at)
        for at in rounded:
            if owed[self.workloads[at].placement] > 0:
                owed[self.workloads[at].placement] -= self._size(at)
                replicas[at] += 1
        return ints(replicas)

    def _size(self, workload: int) -> int:
        return self.workloads[workload].requests.get(CPU, 0) + 1


def _only_in(amounts: Floats, measures: Mask) -> Mask:
    counted: Mask = amounts[:, measures].sum(axis=1) > 0
    return counted


def _range(workload: Workload) -> tuple[int, int]:
    """With no autoscaler, nothing is known to lower the replicas of today."""
    most = MOST_REPLICAS
    if scaler := workload.autoscaler:
        return min(scaler.min_replicas, most), min(max(scaler.max_replicas, workload.due), most)
    stopped = workload.controller is not None and workload.controller.suspended
    return min(workload.due, most), min(workload.due, most) if stopped else most


def _estimate(workloads: Sequence[Workload], most: Ints) -> Ints:
    """The replicas that the snapshot alone suggests for a busy hour."""
    estimate = ints([each.due for each in workloads])
    # By placement, or None for all, and by resource: the CronJobs that start in each hour.
    starts: dict[tuple[object, str], dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for at, each in enumerate(workloads):
        now, controller = each.due, each.controller
        if each.autoscaler:
            mean = min(math.ceil(math.sqrt(now * int(most[at]))), _MOST_TIMES * now)
            estimate[at] = min(
                max(2 * now, now + _FEWEST_MORE, mean, each.autoscaler.min_replicas), most[at]
            )
        elif controller and controller.kind == "CronJob" and not controller.suspended:
            for hour in _hours(controller.schedule, controller.time_zone):
                for key in product((None, each.placement), {CPU: 0, **each.requests}):
                    starts[key][hour].append(at)

    def pods(at: int) -> int:
        controller = workloads[at].controller
        return max(int(estimate[at]), controller.parallelism or 1 if controller else 1)

    # How long a Job runs is unknown, so those that start in one hour are taken to run together.
    for (_, resource), by_hour in starts.items():
        size = {
            at: workloads[at].requests.get(resource, 0) for jobs in by_hour.values() for at in jobs
        }
        loads = {h: sum(pods(at) * size[at] for at in jobs) for h, jobs in by_hour.items()}
        for at in by_hour[max(loads, key=loads.__getitem__)]:
            estimate[at] = pods(at)
        # The largest pod may need a large node, at whatever hour it runs.
        largest = max(size, key=lambda at: (size[at], estimate[at]))
        estimate[largest] = max(estimate[largest], 1)
    return estimate


def _hours(schedule: str, time_zone: str) -> frozenset[int]:
    """The hours of the day, in UTC, at which a CronJob may start."""
    if time_zone not in ("", "UTC", "Etc/UTC"):
        return _EVERY_HOUR
    if schedule.strip() in ("@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually"):
        return frozenset({0})
    try:
        return frozenset(CronSim(schedule, datetime(2000, 1, 1, tzinfo=UTC)).hours)
    except (CronSimError, ValueError):
        return _EVERY_HOUR
