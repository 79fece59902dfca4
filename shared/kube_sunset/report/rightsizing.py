"""What people are told of right-sizing: the sentences, the CSV and the charts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kube_sunset.model.rightsizing import (
    ContainerAdvice,
    PricedChanges,
    ResourceAdvice,
    Rightsizing,
    RightsizingSaving,
    UsageSaving,
)
from kube_sunset.model.units import amount_text, counted
from kube_sunset.report.csv import csv_text
from kube_sunset.report.text import dollars

_CSV_COLUMNS = (
    *("namespace", "kind", "name", "container", "resource", "unit", "usage", "request"),
    *("new_request", "limit", "new_limit", "vpa_target", "hpa_target", "new_hpa_target"),
    *("shortlisted", "managed_by", "note_codes", "notes"),
)


def saving_sentences(saving: UsageSaving) -> list[str]:
    every, few = saving.everything, saving.shortlist
    found = [f"With all {counted(every.changes, 'change')}, {_effect(every)}."]
    if every.changes == 1:
        found = [f"With this change, {_effect(every)}."]
    if few:
        found.insert(
            0, f"With the {counted(few.changes, 'change')} of the shortlist, {_effect(few)}."
        )
    if saving.for_this_moment:
        found.append("Both plans are for the replicas of this moment, and other hours will differ.")
    elif saving.monthly_bill_now:
        found.append(
            f"The bill is {dollars(saving.monthly_bill_now)} a month now, "
            f"{dollars(saving.monthly_bill_planned)} after the plan for today's requests, and "
            f"{dollars(every.monthly_bill)} after the plan for the new ones."
        )
    return found


def _effect(priced: PricedChanges | RightsizingSaving) -> str:
    """A saving of 0 may only mean that the nodes have no known price, so it is not stated."""
    nodes = counted(abs(priced.nodes), "more node" if priced.nodes < 0 else "fewer node")
    text = f"the cheapest plan needs {nodes if priced.nodes else 'the same number of nodes'}"
    if not (amount := priced.monthly_saving):
        return text
    if amount * priced.nodes <= 0:
        text += f", but {'dearer' if amount < 0 else 'cheaper'} ones,"
    return f"{text} and costs {dollars(abs(amount))} a month {'more' if amount < 0 else 'less'}"


def vpa_sentence(saving: RightsizingSaving) -> str:
    return f"With every recommendation applied, {_effect(saving)}."


def sections(advice: Rightsizing) -> list[tuple[str, list[ContainerAdvice]]]:
    """The changes by heading. The shortlist has whole workloads, as it was priced."""
    changes = advice.changes
    # The cpu requests that one target counts are safe only together.
    paired = {(c.workload, c.scaling) for c in changes if c.scaling and c.resources[0].rises}

    def part(container: ContainerAdvice, low: bool) -> ContainerAdvice:
        cpu_rises = (container.workload, container.scaling) in paired
        kept = {
            each.resource
            for each in container.resources
            if low == (each.rises or (cpu_rises and each.resource == "cpu"))
        }
        return _only(container, kept)

    raises = [each for c in changes if (each := part(c, low=True)).requests]
    few = [each for each in changes if each.shortlisted]
    cuts = [each for c in changes if not c.shortlisted and (each := part(c, low=False)).requests]
    found = [
        ("Requests that are too low", raises),
        ("The shortlist, which gives most of the saving", few),
        ("Other requests that are too high" if few else "Requests that are too high", cuts),
    ]
    return [each for each in found if each[1]]


def _only(advice: ContainerAdvice, resources: set[str]) -> ContainerAdvice:
    update = {
        "requests": {name: n for name, n in advice.requests.items() if name in resources},
        "resources": tuple(each for each in advice.resources if each.resource in resources),
        "hpa_target_utilization": advice.hpa_target_utilization if "cpu" in resources else None,
    }
    return advice.model_copy(update=update)


def _amount(each: ResourceAdvice, amount: int | None) -> str:
    return "none" if amount is None else amount_text(each.resource, amount)


def change_text(each: ResourceAdvice) -> str:
    text = f"{_amount(each, each.request)} -> {_amount(each, each.advised)}"
    return f"{text} (limit {_amount(each, each.advised_limit)})" if each.advised_limit else text


def target_text(advice: ContainerAdvice) -> str:
    scaling = advice.scaling if advice.hpa_target_utilization else None
    return f"{scaling.target_before}% -> {scaling.target_after}%" if scaling else ""


def change_line(advice: ContainerAdvice) -> str:
    parts = [f"{each.resource} {change_text(each)}" for each in advice.resources if each.advised]
    if advice.scaling and (target := target_text(advice)):
        parts.append(f"together with {advice.scaling.kind} {advice.scaling.name} {target}")
    where = f" (set by {advice.managed_by})" if advice.managed_by else ""
    return f"{advice.title}, container {advice.container}: {', '.join(parts)}{where}"


def notes(advice: ContainerAdvice, everything: bool = False) -> list[str]:
    lines = []
    for each in advice.resources:
        told = [note.message for note in each.notes if everything or not note.is_routine]
        if told or each.vpa_target is not None:
            figures = {"request": each.request, "usage calls for": each.needed}
            figures |= {"its VPA recommends": each.vpa_target, "advised": each.advised}
            facts = (f"{name} {_amount(each, n)}" for name, n in figures.items() if n is not None)
            lines.append(" ".join([f"{each.resource}: {', '.join(facts) or 'no request'}.", *told]))
    return lines


def render_csv(advice: Rightsizing) -> str:
    """A row for each resource of each container."""

    def row(container: ContainerAdvice, each: ResourceAdvice) -> dict[str, object]:
        scaling = container.scaling if each.resource == "cpu" else None
        return {
            **container.model_dump(
                include={"namespace", "kind", "name", "container", "managed_by"}
            ),
            **each.model_dump(include={"resource", "usage", "request", "limit", "vpa_target"}),
            "unit": "millicores" if each.resource == "cpu" else "bytes",
            "new_request": each.advised,
            "new_limit": each.advised_limit,
            "hpa_target": scaling and scaling.target_before,
            "new_hpa_target": scaling and container.hpa_target_utilization,
            "shortlisted": "true" if container.shortlisted else "false",
            "note_codes": " ".join(dict.fromkeys(note.code for note in each.notes)),
            "notes": " ".join(note.message for note in each.notes),
        }

    return csv_text(_CSV_COLUMNS, (row(c, r) for c in advice.recommendations for r in c.resources))


@dataclass(frozen=True)
class UsageChart:
    """Coordinates are percent of the plot."""

    title: str
    area: str
    # Each is a style, a label and a height.
    requests: Sequence[tuple[str, str, float]]


def usage_charts(advice: ContainerAdvice) -> Iterator[UsageChart]:
    for each in advice.resources:
        if each.series:
            most = max(filter(None, each.series), default=0)
            top = 1.08 * max(1, most, each.request or 0, each.advised or 0)
            width = 100 / len(each.series)
            bars = (
                f"V{100 - 100 * (used or 0) / top:.1f}H{(at + 1) * width:.1f}"
                for at, used in enumerate(each.series)
            )
            levels = (("before", "Request now", each.request), ("after", "Advised", each.advised))
            yield UsageChart(
                f"{each.resource}, at most {_amount(each, most)}",
                f"M0 100{''.join(bars)}V100Z",
                [
                    (style, f"{label}: {_amount(each, level)}", round(100 - 100 * level / top, 1))
                    for style, label, level in levels
                    if level
                ],
            )
