"""The plan for a spreadsheet: a row for each node, those that the plan adds included."""

import csv
from collections import Counter
from io import StringIO

from kube_sunset.model.plan import Plan
from kube_sunset.pricing.bill import monthly
from kube_sunset.report.text import printable

_COLUMNS = (
    "node",
    "verdict",
    "step",
    "node_group",
    "zone",
    "instance_type",
    "instance_id",
    "hourly_price",
    "monthly_saving",
    "evictions",
    "reason_codes",
    "reasons",
    "hypothetical",
)


def render_csv(plan: Plan) -> str:
    numbered = list(enumerate(plan.steps, 1))
    step_of = {name: number for number, step in numbered for name in step.retire}
    evictions = Counter(eviction.node for step in plan.steps for eviction in step.evict)
    rows: list[dict[str, object]] = [
        {
            "node": node.name,
            "verdict": node.verdict,
            "step": step_of.get(node.name),
            "node_group": node.node_group,
            "zone": node.zone,
            "instance_type": node.instance_type,
            "instance_id": node.instance_id,
            "hourly_price": node.hourly_price,
            "monthly_saving": _per_month(node.hourly_price, 1) if node.name in step_of else 0,
            "evictions": evictions[node.name],
            "reason_codes": " ".join(dict.fromkeys(reason.code for reason in node.reasons)),
            "reasons": " ".join(reason.message for reason in node.reasons),
        }
        for node in plan.nodes
    ]
    rows += [
        {
            "node": added.name,
            "verdict": "add",
            "step": number,
            "node_group": added.new_group or added.node_group,
            "zone": added.zone,
            "instance_type": added.instance_type,
            "hourly_price": added.hourly_price,
            "monthly_saving": _per_month(added.hourly_price, -1),
            "evictions": 0,
        }
        for number, step in numbered
        for added in step.add
    ]
    text = StringIO()
    writer = csv.DictWriter(text, _COLUMNS, lineterminator="\n")
    writer.writeheader()
    for row in rows:
        row["hypothetical"] = "true" if plan.hypothetical else "false"
        writer.writerow({column: _cell(value) for column, value in row.items()})
    return text.getvalue()


def _per_month(hourly: float | None, sign: int) -> float | None:
    return None if hourly is None else monthly(sign * hourly)


def _cell(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
