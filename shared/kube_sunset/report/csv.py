"""The plan for a spreadsheet: a row for each node, those that the plan adds included."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from io import StringIO
from typing import Any

from kube_sunset.model.plan import Plan
from kube_sunset.pricing.amounts import monthly
from kube_sunset.report import lasting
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
    "scaled_by",
    "saving_holds",
    "protected_pods",
    "list_monthly_saving",
)


def render_csv(plan: Plan) -> str:
    numbered = list(enumerate(plan.steps, 1))
    step_of = {name: number for number, step in numbered for name in step.retire}
    evictions = Counter(eviction.node for step in plan.steps for eviction in step.evict)
    protected = defaultdict(list)
    for eviction in (each for step in plan.steps for each in step.evict if each.protected):
        protected[eviction.node].append(eviction.key)
    scalers = {group.name: group.scaled_by for group in plan.groups}
    undone, for_now = lasting.undone_groups(plan), lasting.is_for_now(plan.demand)

    def saving(group: str | None, hourly: float | None, sign: int) -> dict[str, object]:
        if group in undone:
            return {"monthly_saving": 0, "saving_holds": "until the autoscaler acts"}
        return {
            "monthly_saving": None if hourly is None else monthly(sign * hourly),
            "saving_holds": "this moment only" if for_now else "all month" if plan.demand else None,
        }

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
            "monthly_saving": 0,
            **(saving(node.node_group, node.hourly_price, 1) if node.name in step_of else {}),
            "scaled_by": scalers.get(node.node_group or ""),
            "evictions": evictions[node.name],
            "protected_pods": " ".join(protected[node.name]),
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
            "node_group": added.group,
            "zone": added.zone,
            "instance_type": added.instance_type,
            "hourly_price": added.hourly_price,
            **saving(added.node_group, added.hourly_price, -1),
            "scaled_by": scalers.get(added.node_group),
            "evictions": 0,
        }
        for number, step in numbered
        for added in step.add
    ]
    hypothetical = {"hypothetical": "true" if plan.hypothetical else "false"}
    if plan.cost.cash:
        _in_cash(rows, plan.cost.monthly_saving)
    return csv_text(_COLUMNS, (row | hypothetical for row in rows))


def _in_cash(rows: Sequence[dict[str, Any]], total: float) -> None:
    """Spread what commitments keep billing over the retired nodes, in proportion to their price."""
    amounts = [row["monthly_saving"] or 0 for row in rows]
    retired, lost = sum(each for each in amounts if each > 0), sum(amounts) - total
    for row, amount in zip(rows, amounts, strict=True):
        row["list_monthly_saving"] = row["monthly_saving"]
        if amount > 0:
            row["monthly_saving"] = round(amount * (1 - lost / retired), 2)


def csv_text(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    text = StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow({column: _cell(value) for column, value in row.items()})
    return text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
