"""Arithmetic on amounts that are already priced. It needs no numpy, which small functions lack."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from math import fsum

from kube_sunset.model.plan import Cost, Step
from kube_sunset.model.units import HOURS_PER_MONTH


def monthly(hourly: float) -> float:
    return round(hourly * HOURS_PER_MONTH, 2) + 0.0


def known_total(hourly: Iterable[float | None]) -> float:
    return fsum(filter(None, hourly))


def running_bill(cost: Cost, steps: Sequence[Step]) -> list[float]:
    """The hourly bill at the start, and after each step."""
    return list(accumulate((-step.hourly_saving for step in steps), initial=cost.paid_before))
