"""Play the demand to a fleet and its autoscalers, and measure what comes of it."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from kube_sunset.backtest.autoscaler import Autoscaler
from kube_sunset.backtest.demand import Demand
from kube_sunset.backtest.fleet import Fleet
from kube_sunset.backtest.run import GroupRun, Pace, Run, nodes_by_span
from kube_sunset.backtest.timeline import Timeline
from kube_sunset.scheduler.arrays import Ints, ints, positions

_HOUR = timedelta(hours=1)
# A fleet first grows to the peak and lives a day, so that it has the fragments of a real cluster.
WARM_UP, _WARM_UP_STRIDES = timedelta(days=1), 12
# Grown in one go, it would have nearly all its nodes in one zone.
_GROWTH_STAGES = 20
# What the autoscalers may spend to settle at one moment.
_WORK_TO_SETTLE = 3e9


class Playback:
    """`names` has the group of each of the fleet's owners."""

    def __init__(
        self, demand: Demand, fleet: Fleet, autoscalers: Sequence[Autoscaler], names: Sequence[str]
    ) -> None:
        self._demand, self._fleet, self._replay = demand, fleet, fleet.replay
        self._timeline, self._names = Timeline(fleet.replay, autoscalers), sorted({*names})
        self._group_of_owner = ints([self._names.index(name) for name in names])
        self._sizes: list[Ints] = []
        self._requested = np.zeros((len(self._names), len(fleet.simulation.resources)))

    def run(self, pace: Pace, node_start_time: timedelta, seed: int) -> Run:
        demand, replay, timeline = self._demand, self._replay, self._timeline
        self._grow(seed)
        if demand.history:
            self._live_a_day(pace.first)
        start, evictions, outages = replay.now, int(replay.evictions.sum()), replay.outages
        timeline.waits = timeline.stranded_seconds = 0
        self._live(pace)
        span = demand.step * max(_HOUR // demand.step, 1)
        edges = np.unique([*range(start, replay.now, int(span.total_seconds())), replay.now])
        if demand.history:
            hosts, nodes = nodes_by_span(self._fleet.lives(), edges)
        else:  # only where each moment ends up counts
            hosts, nodes = nodes_by_span(self._fleet.lives(), np.sort([*edges[1:] - 1, *edges[1:]]))
            nodes = nodes[:, ::2]
        return Run(
            hosts,
            nodes,
            span,
            int(replay.evictions.sum()) - evictions,
            replay.outages - outages,
            timeline.waits * node_start_time / _HOUR,
            timeline.stranded_seconds / 3600,
            self._groups(),
            timeline.work,
        )

    def _grow(self, seed: int) -> None:
        peak, running = self._demand.busiest(0, self._demand.steps), self._replay.running
        luck = np.random.default_rng(seed % 2**32).random(len(peak))
        for stage in range(1, _GROWTH_STAGES + 1):
            replicas = np.minimum(peak * stage / _GROWTH_STAGES + luck, peak)
            self._timeline.live(ints(np.maximum(replicas, running)), stage, most_work=0)

    def _live_a_day(self, first: int) -> None:
        """The day before the first step or, if there is none, the day after it."""
        demand, seconds = self._demand, int(WARM_UP.total_seconds())
        a_day = min(max(WARM_UP // demand.step, 1), demand.steps)
        first -= a_day * (first >= a_day)
        for turn in range(_WARM_UP_STRIDES):
            step = min(first + turn * a_day // _WARM_UP_STRIDES, demand.steps - 1)
            self._timeline.live(demand.replicas_at(step), seconds * (turn + 1) // _WARM_UP_STRIDES)

    def _live(self, pace: Pace) -> None:
        demand, timeline, start = self._demand, self._timeline, self._replay.now
        seconds, every = (
            int(demand.step.total_seconds()),
            max(_HOUR // demand.step // pace.stride, 1),
        )
        for turn, first in enumerate(pace.steps):
            end = min(first + pace.stride, pace.end)
            most_work = np.inf if demand.history else timeline.work + _WORK_TO_SETTLE
            timeline.live(
                demand.busiest(first, end), start + (end - pace.first) * seconds, most_work
            )
            if not turn % every or end == pace.end:
                self._sample()

    def _sample(self) -> None:
        fleet, simulation = self._fleet, self._fleet.simulation
        nodes = positions(fleet.owner >= 0)
        groups = self._group_of_owner[fleet.owner[nodes]]
        asked = simulation.host_room[fleet.host[nodes]] - simulation.free[:, nodes].T
        np.add.at(self._requested, groups, asked)
        self._sizes.append(ints(np.bincount(groups, minlength=len(self._names))))

    def _groups(self) -> dict[str, GroupRun]:
        by_group = zip(self._names, self._requested, np.array(self._sizes).T.tolist(), strict=True)
        return {
            name: GroupRun(requested / len(sizes), min(sizes), max(sizes), sizes[-1])
            for name, requested, sizes in by_group
        }
