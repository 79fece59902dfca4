"""The page's charts of nodes over time. Coordinates are percent of the plot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from statistics import fmean

from kube_sunset.model.configuration import GroupAdvice
from kube_sunset.report.groups.wording import changes_anything

_ROUND_STEPS = (1, 2, 3, 4, 5, 6, 8, 10)
_Points = Sequence[tuple[datetime, float]]


@dataclass(frozen=True)
class Curve:
    style: str
    label: str
    path: str


@dataclass(frozen=True)
class Chart:
    title: str
    curves: list[Curve]
    # The amounts at the top, the middle and the bottom.
    levels: list[str]
    dates: list[str]


def charts(advice: GroupAdvice) -> list[Chart]:
    """Types differ in size, so a count of nodes alone would not show which fleet is smaller."""
    if len({each.at for each in advice.series}) < 2:
        return []
    return [_chart(advice, "Nodes", "nodes"), _chart(advice, "Their allocatable cpus", "cpus")]


def _chart(advice: GroupAdvice, title: str, unit: str) -> Chart:
    labels = {"real": "What really ran", "backtest": "Today's, backtested"}
    if changes_anything(advice):
        labels["advised"] = "Yours" if advice.is_users_own else "Advised"
    series = sorted(advice.series, key=lambda each: each.at)
    values = {
        style: [
            (each.at, value)
            for each in series
            if (value := getattr(each, f"{style}_{unit}")) is not None
        ]
        for style in labels
    }
    step = min(b.at - a.at for a, b in pairwise(series) if b.at > a.at)
    start, span = series[0].at, series[-1].at + step - series[0].at
    middle = _rounded_up(max(value for points in values.values() for _, value in points) / 2)
    curves = []
    for style, points in values.items():
        if amounts := [value for _, value in points]:
            label = f"{labels[style]}: mean {fmean(amounts):,.1f}, peak {max(amounts):,.0f}"
            path = _path(points, start, span, step, 2 * middle, filled=style == "real")
            curves.append(Curve(style, label, path))
    dates = [f"{(start + span * share).astimezone(UTC):%b %d %H:%M}" for share in (0, 0.5, 1)]
    return Chart(title, curves, [f"{middle * times:,}" for times in (2, 1, 0)], dates)


def _rounded_up(amount: float) -> int:
    if amount <= 1:
        return 1
    unit: int = 10 ** math.floor(math.log10(amount))
    steps = sorted((*_ROUND_STEPS, 1.5, 2.5)) if unit > 1 else _ROUND_STEPS
    return next(round(step * unit) for step in steps if step * unit >= amount)


def _path(
    points: _Points, start: datetime, span: timedelta, step: timedelta, top: int, *, filled: bool
) -> str:
    """Draw a level for each step, and nothing where the history has a gap."""
    path, end, closing = "", None, "V100Z" if filled else ""
    for at, value in points:
        left, right = (round(100 * ((each - start) / span), 2) for each in (at, at + step))
        level = round(100 - 100 * value / top, 2)
        if end is None or at - end > step / 2:
            path += f"{closing if path else ''}M{left} {100 if filled else level}"
        path += f"V{level}H{right}"
        end = at + step
    return path + closing
