"""What a plan is sized for, and who scales each node group."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from kube_sunset.model.plan import DemandSummary, FinalGroup, Moment, Plan
from kube_sunset.model.units import counted, listed
from kube_sunset.report.lasting import SCALERS
from kube_sunset.report.text import dollars

_SOURCES = {
    "prometheus": "Prometheus history",
    "runs": "history from the stack's own runs",
    "generated": "generated history (not measured)",
    None: "history",
}
_NAMED = 3
GROUP_COLUMNS = ("Group", "Now", "After", "Types after", "Scaled by")


class GroupRow(NamedTuple):
    name: str
    now: str
    after: str
    types: str
    scaled_by: str


def when(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%a %Y-%m-%d %H:%M} UTC"


def cpu(millicores: float) -> str:
    return f"{_figure(millicores / 1000)} cpu"


def memory(size: float) -> str:
    return f"{_figure(size / 2**30)} GiB"


def history(demand: DemandSummary) -> str:
    source, days = _SOURCES[demand.history_source], demand.history_days
    if days is None:
        return f"the {source}"
    if days < 1:
        return f"{counted(max(1, round(days * 24)), 'hour')} of {source}"
    return f"{round(days, 1):g} day{'s' * (round(days, 1) != 1)} of {source}"


def sized_for(plan: Plan) -> Iterator[str]:
    """A plan for this moment alone says so beside its saving instead."""
    demand = plan.demand
    if demand is None or demand.basis == "now":
        return
    if demand.basis == "autoscaled":
        yield "No room is kept for a peak: an autoscaler can add room for every pod."
        return
    peak, after = demand.peak, demand.capacity_after
    is_short = (
        peak and after and (peak.cpu_m > after.cpu_m or peak.memory_bytes > after.memory_bytes)
    )
    text = "The fleet is too small for" if is_short else "Sized for"
    if demand.basis == "history":
        at = f" ({when(peak.at)})" if peak and peak.at else ""
        text += f" the peak{at} in {history(demand)}"
    else:
        text += " an estimated peak"
    if demand.margin_percent:
        text += f", plus a {demand.margin_percent:g}% margin"
    if peak and after:
        text += f": {_amounts(peak)} requested at the peak, of {_amounts(after)}"
        text += " after the plan" * bool(plan.steps)
    text += "."
    if demand.monthly_cost and not is_short:
        text += f" That room costs about {dollars(demand.monthly_cost)} a month."
    if demand.basis == "snapshot":
        text += f" {demand.confidence}"
        if "--prometheus" not in demand.confidence:
            text += " For a measured peak, give --prometheus URL or --history FILE."
    yield text


def who_scales(plan: Plan) -> Iterator[str]:
    names: dict[tuple[str, str], list[str]] = {}
    for group in plan.groups:
        if group.scaled_by:
            key = (SCALERS[group.scaled_by], group.scaled_by_evidence)
            names.setdefault(key, []).append(group.name)
    parts = [
        f"{scaler} scales {listed(groups, _NAMED)}{_in_brackets(evidence)}"
        for (scaler, evidence), groups in names.items()
    ]
    if rest := sum(map(len, list(names.values())[_NAMED:])):
        parts[_NAMED:] = [f"-o wide has {counted(rest, 'more group')}"]
    if text := "; ".join(parts):
        yield f"{text[0].upper()}{text[1:]}."


def new_groups(plan: Plan) -> list[FinalGroup]:
    return [group for group in plan.final_groups if group.name != group.like]


def instance_types(group: FinalGroup) -> str:
    return listed([f"{count} x {name}" for name, count in group.instance_types.items()], _NAMED)


def group_rows(plan: Plan) -> list[GroupRow]:
    """Return the groups as the plan leaves them, those to create first."""
    present = {group.name: group for group in plan.groups}
    sizes = Counter(node.node_group for node in plan.nodes)
    final = {group.name: group for group in (*new_groups(plan), *plan.final_groups)}
    rows = []
    for name in dict.fromkeys((*final, *(g.name for g in plan.groups if g.scaled_by))):
        after, today = final.get(name), present.get(name)
        is_new = after is not None and after.like != name
        scaler = "-"
        if today and today.scaled_by:
            scaler = SCALERS[today.scaled_by] + _in_brackets(today.scaled_by_evidence)
        rows.append(
            GroupRow(
                name=f"{name} (create, like {after.like})" if after and is_new else name,
                now=f"{sizes[name]:,}",
                after=f"{after.size if after else sizes[name]:,}",
                types=(instance_types(after) if after else "") or "-",
                scaled_by=scaler,
            )
        )
    return rows


def _in_brackets(phrase: str) -> str:
    return f" ({phrase})" if phrase else ""


def _amounts(moment: Moment) -> str:
    return f"{cpu(moment.cpu_m)} and {memory(moment.memory_bytes)}"


def _figure(amount: float) -> str:
    if 0 < amount < 0.1:
        return "<0.1"
    return f"{amount:,.0f}" if amount >= 10 else f"{round(amount, 1):g}"
