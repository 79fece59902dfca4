"""Requests under a utilisation target, and the replicas that an HPA's formula gives.

An HPA adds a replica when usage per pod passes request x target, here called its threshold. The
advice keeps the threshold, so each pod carries the load that the history saw, and its memory too.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from kube_sunset.model.autoscaling import HorizontalAutoscaler, ScalingMetric
from kube_sunset.model.requests import CPU
from kube_sunset.model.rightsizing import Replay
from kube_sunset.rightsizing.usage import Sizing, percentile, rounded
from kube_sunset.scheduler.arrays import Floats

# A threshold is lowered only to where this multiple of the peak still fits in `minReplicas`.
_ROOM_AT_MINIMUM = 1.25
_LONGEST_WINDOW = 12


@dataclass
class Target:
    """One cpu utilisation metric, with the containers that it counts."""

    scaler: HorizontalAutoscaler
    position: int
    metric: ScalingMetric
    sizings: list[Sizing]
    # Of all replicas, by step.
    used: Floats
    before: int
    after: int

    @property
    def requests(self) -> tuple[int, int]:
        return sum(s.request for s in self.sizings), sum(s.advised for s in self.sizings)

    def lowest_threshold(self) -> float:
        """The lowest that would have added no replica."""
        peak = max(float(np.nanmax(self.used)), 1)
        at_minimum = _ROOM_AT_MINIMUM * peak / self.scaler.min_active_replicas
        return min(self.requests[0] * self.before / 100, at_minimum)

    def make_room(self, replicas: Floats, highest: int) -> None:
        """Cut less, until the pods can take a rise for the step that new replicas need to come."""
        known = ~np.isnan(self.used[1:]) & (replicas[:-1] > 0)
        sudden = percentile(self.used[1:][known] / replicas[:-1][known], 99) if known.any() else 0
        least = max(sudden, 100 * self.lowest_threshold() / max(highest, self.before))
        cut = [each for each in self.sizings if each.advised < each.request]
        if cut and (lacking := least - self.requests[1]) > 0:
            share = lacking / sum(each.request - each.advised for each in cut)
            for each in cut:
                each.cut_no_lower(
                    rounded(CPU, each.advised + share * (each.request - each.advised)),
                    "rise-room",
                    "It keeps room for a rise in load, until its autoscaler has added replicas.",
                )

    def follow_requests(self) -> None:
        """Move the target as little as keeps the replicas."""
        old, new = self.requests
        lowest = math.ceil(100 * self.lowest_threshold() / new - 1e-9)
        self.after = max(min(max(self.before, lowest), round(self.before * old / new)), 1)


def counted_by(metric: ScalingMetric, sizings: Sequence[Sizing]) -> list[Sizing]:
    return [
        each
        for each in sizings
        if each.resource == metric.resource and metric.container in ("", each.container.name)
    ]


def wanted_replicas(
    scaler: HorizontalAutoscaler, targets: Sequence[Target], used: Mapping[str, Floats]
) -> tuple[Floats, Floats]:
    """Usage over the threshold by step, before and after. The highest cpu metric wins."""
    fixed = [
        sum(series for name, series in used.items() if metric.container in ("", name))
        / np.float64(metric.target_average_value)
        for metric in scaler.metrics
        if metric.resource == CPU
        and metric.target_average_value
        and metric.container in ("", *used)
    ]
    before = [100 * each.used / (each.requests[0] * each.before) for each in targets]
    after = [100 * each.used / (each.requests[1] * each.after) for each in targets]
    return np.fmax.reduce(before + fixed), np.fmax.reduce(after + fixed)


def replay(
    scalers: Sequence[HorizontalAutoscaler], wanted: Sequence[Floats], step: timedelta
) -> NDArray[np.float32]:
    """[autoscaler, step]: the controller's formula, tolerance and scale-down window.

    A step with no usage changes nothing. Rate policies are left out: most act within a step.
    """
    least, most, up, down, window = np.array(
        [
            (
                each.min_active_replicas,
                max(each.max_replicas, each.min_active_replicas),
                1 + each.tolerance,
                1 - each.scale_down_tolerance,
                min(math.ceil(each.scale_down_stabilization / step), _LONGEST_WINDOW),
            )
            for each in scalers
        ],
        np.float32,
    ).T
    load = np.array(wanted, np.float32).T.copy()
    proposals, replicas, current = np.ceil(load).clip(least, most), np.empty_like(load), least
    remembered = np.arange(window.max(), -1, -1)[:, None] <= window
    for at, (now, proposal) in enumerate(zip(load, proposals, strict=True)):
        np.copyto(proposal, current, where=~((now > up * current) | (now < down * current)))
        recent = proposals[max(at + 1 - len(remembered), 0) : at + 1]
        highest = (recent * remembered[-len(recent) :]).max(axis=0)
        replicas[at] = current = np.maximum(proposal, np.minimum(highest, current))
    return replicas.T


def described(
    scaler: HorizontalAutoscaler, replicas: NDArray[np.float32], used: Floats, request: int
) -> Replay:
    known = ~np.isnan(used)
    counts, busiest = replicas[known], int(np.nanargmax(used))
    return Replay(
        mean_replicas=round(float(counts.mean()), 1),
        peak_replicas=int(counts.max()),
        percent_at_min=round(100 * float((counts <= scaler.min_active_replicas).mean()), 1),
        percent_at_max=round(100 * float((counts >= scaler.max_replicas).mean()), 1),
        rise_room_percent=round(100 * (request * replicas[busiest] / max(used[busiest], 1) - 1)),
    )
