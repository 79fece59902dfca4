"""The request that one container's usage calls for, and what forbids a cut to it.

Cpu is in millicores and memory in bytes.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from kube_sunset.model.history import History, PastContainer, RequestPeriod, Usage
from kube_sunset.model.pod import Container
from kube_sunset.model.policy.software import image_name
from kube_sunset.model.requests import CPU, MEMORY
from kube_sunset.model.rightsizing import Note, NoteCode
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import amount_text
from kube_sunset.model.workloads import Runtime
from kube_sunset.scheduler.arrays import Floats

MIB = 2**20
_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_LEAST_CPU = 25
# With less than the first nothing is cut. With less than the second a weekday may be missing.
_LEAST_DAYS, _WEEK_DAYS = 3, 6.5
_THROTTLED_PERCENT, _MANY_RESTARTS = 10, 10
# A run with fewer samples than this is mostly unseen.
_SAMPLES_PER_RUN = 3
_JVM_IMAGE = re.compile(
    r"jdk|jre|java(?!script)|temurin|corretto|tomcat|jetty|wildfly|kafka|zookeeper|elasticsearch"
    r"|opensearch|logstash|cassandra|keycloak|jenkins|solr|spark|flink|trino"
)
_CACHING_IMAGE = re.compile(
    r"(postgres(ql)?|spilo.*|mysql|mariadb|mongo(db)?|redis|valkey|memcached|clickhouse-server)"
)


class Margins(NamedTuple):
    cpu_percentile: float
    cpu: float
    # Factors on the highest peak of memory, and on an ordinary day's.
    peak: float
    daily_peak: float
    # The highest utilisation target that an HPA is given.
    target: int


MARGINS = {
    "cautious": Margins(99, 1.15, 1.25, 1.35, 70),
    "default": Margins(93, 1.04, 1.07, 1.12, 80),
    "lean": Margins(85, 1.0, 1.02, 1.05, 90),
}


def percentile(values: Floats, percent: float) -> float:
    """A value that was seen. It takes a fifth of the time of numpy's."""
    rank = math.ceil((len(values) - 1) * percent / 100)
    return float(np.partition(values, rank)[rank])


def cpu_request(values: Floats, per_day: int, margins: Margins) -> float:
    """The last three days count apart, so that a new level is not averaged away."""
    level = max(percentile(values, margins.cpu_percentile), percentile(values[-3 * per_day :], 75))
    level *= margins.cpu
    # As in square-root staffing: a small load varies more, for its size, than a large one.
    return max(level + math.sqrt(level) + 10, _LEAST_CPU)


def memory_request(values: Floats, daily_peaks: Floats, margins: Margins) -> float:
    """The square-root term is in MiB, and is left out as far as the usage is flat."""
    peak = float(daily_peaks.max())
    level = max(peak * margins.peak, percentile(daily_peaks, 50) * margins.daily_peak) / MIB
    unrest = min(5 * (1 - percentile(values, 50) / max(peak, 1)), 1)
    return (level + 3 * math.sqrt(level) * unrest + 16) * MIB


def rounded(resource: str, amount: float) -> int:
    """Round up to a figure that reads well, by less than 1% unless it is small."""
    if resource == CPU:
        grain = 5 if amount < 1000 else 10
    else:
        grain = max(2 ** (int(amount).bit_length() - 8), MIB)
    return math.ceil(amount / grain) * grain


def whole(resource: str, milli: int) -> int:
    return milli if resource == CPU else -(-milli // 1000)


@dataclass
class Sizing:
    """One resource of one container, while its advice is worked out. 0 stands for none."""

    container: Container
    resource: str
    request: int
    limit: int
    usage: int | None = None
    needed: int | None = None
    vpa_target: int | None = None
    was_killed: bool = False
    advised: int = 0
    advised_limit: int = 0
    notes: list[Note] = field(default_factory=list)

    @property
    def changes(self) -> bool:
        return self.advised != self.request

    def text(self, amount: float) -> str:
        return amount_text(self.resource, round(amount))

    def note(self, code: NoteCode, message: str) -> None:
        self.notes.append(Note(code=code, message=message))

    def cut_no_lower(self, least: float, code: NoteCode, message: str) -> None:
        if self.advised < min(least, self.request):
            self.advised = min(rounded(self.resource, least), self.request)
            self.note(code, message)

    def forbid_cut(self, code: NoteCode, message: str) -> None:
        self.cut_no_lower(self.request, code, message)

    def withhold(self, code: NoteCode, message: str) -> None:
        if self.changes:
            self.advised, self.advised_limit = self.request, self.limit
            self.note(code, message)


@dataclass(frozen=True)
class Evidence:
    """What is known of one container."""

    situation: Situation
    history: History
    past: PastContainer
    usage: Usage
    container: Container
    runtime: Runtime | None
    # Its request is also all that it can get.
    guaranteed: bool
    # A pod's status says that it was last killed for memory.
    killed_now: bool

    def sizing(self, resource: str) -> Sizing:
        request, limit = (
            whole(resource, amounts.get(resource, 0))
            for amounts in (self.container.milli_requests, self.container.milli_limits)
        )
        sizing = Sizing(self.container, resource, request, limit)
        sizing.advised, sizing.advised_limit = request, limit
        series = self.usage.cpu_max if resource == CPU else self.usage.memory_max
        steps = np.flatnonzero(~np.isnan(series))
        if len(steps) * self.history.step < _HOUR:
            sizing.note("short-history", "The history has less than an hour of its usage.")
            return sizing
        values, margins = series[steps], MARGINS[self.situation.policy.rightsizing.sizing]
        seen = percentile(values, MARGINS["default"].cpu_percentile if resource == CPU else 100)
        sizing.usage = round(seen)
        sizing.needed = sizing.advised = rounded(resource, self._needed(resource, steps, margins))
        if resource == MEMORY:
            self._guard_memory(sizing, self._daily_peaks(series))
        else:
            self._guard_cpu(sizing, steps)
        if sizing.advised < request:
            self._guard_cut(sizing, steps)
        return sizing

    @property
    def _per_day(self) -> int:
        return _DAY // self.history.step

    def _daily_peaks(self, series: Floats) -> Floats:
        """Days are counted back from the end."""
        starts = np.arange(0, len(series), self._per_day)
        peaks: Floats = np.fmax.reduceat(series[::-1], starts)[::-1]
        return peaks[~np.isnan(peaks)]

    def _needed(self, resource: str, steps: np.ndarray, margins: Margins) -> float:
        """What its latest image has used counts apart from what the earlier ones did."""
        series = self.usage.cpu_max if resource == CPU else self.usage.memory_max
        if resource == MEMORY:
            return memory_request(series[steps], self._daily_peaks(series), margins)
        since = steps[steps >= self._image_change]
        spans = [steps, since] if _HOUR / self.history.step <= len(since) < len(steps) else [steps]
        return max(cpu_request(series[each], self._per_day, margins) for each in spans)

    @property
    def _image_change(self) -> int:
        """The step at which its image last changed, or 0."""
        steps = [step for step, _ in self.past.images]
        return max(steps) if len(set(steps)) > 1 else 0

    def _guard_cpu(self, sizing: Sizing, steps: np.ndarray) -> None:
        usage = self.usage
        throttled = percentile(np.nan_to_num(usage.throttled_percent[steps]), 95)
        # A Guaranteed pod's limit would fall with a cut, so any throttling counts there.
        if throttled >= (1 if self.guaranteed else _THROTTLED_PERCENT):
            sizing.advised = max(sizing.advised, sizing.request)
            sizing.note(
                "throttled",
                f"At busy times its limit throttles {min(throttled, 100):.0f}% of its periods, so "
                "it wants more than it uses. Raise or remove the limit first.",
            )
        starting = (usage.pod_starts > 0) | (usage.restarts > 0)
        starting[1:] |= starting[:-1]
        at_start = usage.cpu_max[steps][starting[steps]]
        if len(at_start) and (spike := percentile(at_start, 90)) > 1.25 * sizing.advised:
            sizing.cut_no_lower(spike, "start-up", f"It uses {sizing.text(spike)} as it starts.")
        if self._runtime == "JVM":
            message = "A JVM needs cpu to start, so at most half is cut at a time."
            sizing.cut_no_lower(sizing.request / 2, "start-up", message)

    @property
    def _runtime(self) -> Runtime | None:
        name = image_name(self.container.image)
        if self.runtime or not name:
            return self.runtime
        if "exporter" not in name and _JVM_IMAGE.search(name):
            return "JVM"
        return "program" if _CACHING_IMAGE.fullmatch(name) else None

    def _guard_memory(self, sizing: Sizing, daily_peaks: Floats) -> None:
        kills = np.flatnonzero(self.usage.memory_kills > 0)
        if len(kills) or self.killed_now:
            if not self.killed_now and (then := self._since_raised(sizing, int(kills[-1]))):
                message = f"It was killed for memory when it had only {sizing.text(then)}."
                sizing.forbid_cut("memory-kill", message)
            else:
                # VPA's rule. Samples miss the last moments, when it had reached its limit.
                reached = max(sizing.limit or sizing.request, sizing.usage or 0)
                least = rounded(MEMORY, max(reached * 1.2, reached + 100 * MIB))
                sizing.advised, sizing.was_killed = max(sizing.advised, least), True
                sizing.note("memory-kill", "It was killed for memory, and needs more than it had.")
        if runtime := self._runtime:
            what = "program's memory" if runtime == "program" else f"{runtime} heap"
            sizing.forbid_cut(
                "heap", f"This {what} follows its own setting: lower that first, then the request."
            )
        if len(daily_peaks) >= 5 and (np.diff(daily_peaks) > 0).all():
            growth = daily_peaks[-1] - daily_peaks[0]
            message = "Its peak has risen every day, so there is room for as much growth again."
            sizing.cut_no_lower(sizing.advised + growth, "growing", message)

    def _since_raised(self, sizing: Sizing, kill: int) -> int:
        """Return what it had at a kill, if it has more now. A size is the largest of its hour."""
        before = kill - _HOUR // self.history.step
        if limit := _amount_at(self.past.limits, MEMORY, before):
            return limit if limit < (sizing.limit or math.inf) else 0
        request = _amount_at(self.past.requests, MEMORY, before)
        return request if request < sizing.request else 0

    def _guard_cut(self, sizing: Sizing, steps: np.ndarray) -> None:
        days = self._days(steps)
        for code, message in self._doubts(sizing, steps, days):
            sizing.forbid_cut(code, message)
        if days >= _WEEK_DAYS and not self.guaranteed:
            return
        cautious = self._needed(sizing.resource, steps, MARGINS["cautious"])
        if self.guaranteed:
            series = self.usage.cpu_max if sizing.resource == CPU else self.usage.memory_max
            sizing.cut_no_lower(
                max(cautious, 1.25 * series[steps].max(), sizing.request / 2),
                "guaranteed",
                "The pod is Guaranteed, so its limit falls too. That stays well above the peak, "
                "and at most half is cut at a time.",
            )
        if days < _WEEK_DAYS:
            message = (
                f"With {days:.1f} days of usage and not a week, the margin is the cautious one."
            )
            sizing.cut_no_lower(cautious, "short-history", message)

    def _days(self, steps: np.ndarray) -> float:
        """The days on which it was measured, less the share of its running time that was not."""
        history, span = self.history, slice(steps[0], steps[-1] + 1)
        idle = history.observed[span] & (history.replicas[self.past.workload, span] == 0)
        idle[steps - steps[0]] = False
        dates = len(np.unique(steps // self._per_day))
        return float(min(len(idle) / self._per_day, dates) * len(steps) / (~idle).sum())

    def _doubts(
        self, sizing: Sizing, steps: np.ndarray, days: float
    ) -> Iterator[tuple[NoteCode, str]]:
        history, past, now = self.history, self.past, self.situation.now
        if days < _LEAST_DAYS:
            yield (
                "short-history",
                f"It has {days:.1f} days of usage, and a cut needs {_LEAST_DAYS}.",
            )
        if len(steps) < _SAMPLES_PER_RUN * (np.count_nonzero(np.diff(steps) > 1) + 1):
            yield "short-history", "It runs too briefly for samples to show its peak."
        if (age := now - history.time_of(int(steps[-1]))) > _LEAST_DAYS * _DAY:
            yield "short-history", f"Its latest usage is {age.days} days old."
        if (restarts := np.nansum(self.usage.restarts[-self._per_day :])) >= _MANY_RESTARTS:
            yield (
                "restarts",
                f"It restarted {restarts:.0f} times in a day, so its usage may be low.",
            )
        never_started = np.fmax.reduce(self.usage.pod_starts) == 0
        if self.guaranteed and sizing.resource == MEMORY and never_started:
            yield (
                "start-up",
                "Its limit would fall too, and the history has seen no pod of it start.",
            )
        last = len(history.observed) - 1
        if self._image_change and last - self._image_change < self._per_day:
            yield "recent-change", "Its image changed in the last day."
        tags = {image_tag(image) for _, image in past.images}
        if tags and now - history.end > _HOUR and image_tag(self.container.image) not in tags:
            yield "recent-change", "Its image has changed since the history was saved."
        if past.requests:
            first = last - _LEAST_DAYS * self._per_day
            recent = [each.first_step for each in past.requests if each.first_step > first]
            amounts = (_amount_at(past.requests, sizing.resource, at) for at in (first, *recent))
            if any(abs(amount - sizing.request) > sizing.request / 100 for amount in amounts):
                yield "recent-change", f"Its request changed in the last {_LEAST_DAYS} days."


def _amount_at(periods: tuple[RequestPeriod, ...], resource: str, step: int) -> int:
    earlier = [each for each in periods if each.first_step <= step] or periods[:1]
    return earlier[-1].requests.get(resource, 0) if earlier else 0


def image_tag(image: str) -> str:
    """Runtimes and webhooks rewrite the registry, and may add a digest."""
    return image.partition("@")[0].rpartition("/")[2].removesuffix(":latest")
