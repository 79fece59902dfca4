"""The page's charts of requests over the history. Coordinates are percent of the plot."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from operator import attrgetter

from kube_sunset.model.plan import DemandSummary, Moment
from kube_sunset.model.units import counted
from kube_sunset.report.demand import cpu, history, memory, when

_HOUR = timedelta(hours=1)
_HEADROOM = 1.08


@dataclass(frozen=True)
class Chart:
    title: str
    description: str
    area: str
    # Each is a style, a label and a height.
    capacities: list[tuple[str, str, float]]
    peak: tuple[float, float]
    peak_label: str
    # Each is a start and a width.
    gaps: list[tuple[float, float]]
    dates: list[str]


def charts(demand: DemandSummary | None, *, with_after: bool = True) -> list[Chart]:
    if demand is None or not any(moment.at for moment in demand.series):
        return []
    if not with_after:
        demand = demand.model_copy(update={"capacity_after": None})
    return [
        _chart(demand, "Requested cpu", attrgetter("cpu_m"), cpu),
        _chart(demand, "Requested memory", attrgetter("memory_bytes"), memory),
    ]


def _chart(
    demand: DemandSummary, title: str, amount: Callable[[Moment], int], text: Callable[[float], str]
) -> Chart:
    values = dict(sorted((moment.at, amount(moment)) for moment in demand.series if moment.at))
    times = list(values)
    span = max(_HOUR, min((b - a for a, b in pairwise(times)), default=_HOUR))
    start, end = times[0], times[-1] + span
    gaps = {a: b for a, b in pairwise(times) if b - a > 1.5 * span}
    changes = demand.capacity_after is not None
    capacities = [
        (style, f"Capacity {style if changes else 'now'}: {text(amount(moment))}", amount(moment))
        for style, moment in (("before", demand.capacity_before), ("after", demand.capacity_after))
        if moment
    ]
    # The series has the start of each span, and the plan has the very time of the peak.
    peak_at = max(values, key=values.__getitem__)
    most, peak = values[peak_at], demand.peak
    if peak and peak.at and start <= peak.at <= end and amount(peak) >= most:
        peak_at, most = peak.at, amount(peak)
    top = _HEADROOM * max(1, most, *(level for *_, level in capacities))

    def x(at: datetime) -> float:
        return round(100 * ((at - start) / (end - start)), 2)

    def y(level: int) -> float:
        return round(100 - 100 * level / top, 2)

    area = "M0 100"
    for at, following in pairwise([*times, end]):
        area += f"V{y(values[at])}"
        area += f"H{x(at + span)}V100ZM{x(following)} 100" if at in gaps else f"H{x(following)}"
    peak_label = f"Peak: {text(most)}, {when(peak_at)}"
    facts = [f"{title} over {history(demand)}", f"Least: {text(min(values.values()))}", peak_label]
    facts += [label for _, label, _ in capacities]
    facts += [f"The history has {counted(len(gaps), 'gap')} with no data"] if gaps else []
    return Chart(
        title=title,
        description=". ".join(facts) + ".",
        area=f"{area}V100Z",
        capacities=[(style, label, y(level)) for style, label, level in capacities],
        peak=(x(peak_at), y(most)),
        peak_label=peak_label,
        gaps=[(x(a + span), round(x(b) - x(a + span), 2)) for a, b in gaps.items()],
        dates=[
            f"{at.astimezone(UTC):%b %d %H:%M}" for at in (start, start + (end - start) / 2, end)
        ],
    )
