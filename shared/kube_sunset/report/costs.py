"""The divided bill as a table, a spreadsheet and a part of the page."""

from collections.abc import Iterator
from typing import NamedTuple

from kube_sunset.model.costs import CostRow, Costs
from kube_sunset.model.units import counted
from kube_sunset.report.csv import csv_text
from kube_sunset.report.demand import cpu, memory
from kube_sunset.report.outline import Block, Bullets, Heading, Limit, Line, Table
from kube_sunset.report.text import dollars
from kube_sunset.report.wording import partly_known

_ROWS = 40
_IDLE = "(idle)"


class Cell(NamedTuple):
    text: str
    # What the page sorts by.
    value: float


def subject(costs: Costs) -> str:
    return costs.by.replace("node-group", "node group", 1).replace("label:", "label ", 1)


def headline(costs: Costs) -> str:
    if not costs.total_monthly:
        return "The bill is unknown: no node has a known price."
    part = " of the priced nodes" * bool(costs.unpriced_nodes)
    idle = costs.idle_monthly + sum(row.idle_monthly for row in costs.rows)
    return (
        f"The bill{part} is {dollars(costs.total_monthly)} a month, of which {dollars(idle)} "
        f"({idle / costs.total_monthly:.0%}) is idle."
    )


def notes(costs: Costs) -> list[str]:
    found = []
    if costs.total_monthly:
        found.append(f"These are the nodes and pods of this moment for a month, at {costs.basis}.")
        charged = (
            "the larger of its request and its mean usage" if costs.history_days else "its request"
        )
        found.append(
            f"A container is charged for {charged}. What is left of a node's price is idle."
        )
    if costs.total_monthly and abs(costs.total_monthly - costs.list_monthly) >= 0.01:
        found.append(
            f"The bill is cash. At list prices these nodes cost {dollars(costs.list_monthly)}, and "
            "a commitment is charged to the nodes that it can cover, whether it is used or not."
        )
    shared = [
        name
        for name, mode in (("Idle room", costs.idle), ("DaemonSet cost", costs.daemonsets))
        if mode == "share" and costs.total_monthly
    ]
    found += [
        f"{name} is shared out within each node group, in proportion to cost." for name in shared
    ]
    if costs.unpriced_nodes and costs.total_monthly:
        found.append(
            f"The figures leave out {counted(costs.unpriced_nodes, 'node')} with no known price."
        )
    if costs.history_days is None:
        return [
            *found,
            "For usage beside requests, run `kube-sunset costs` with --prometheus, or with a "
            "--history that was saved with usage.",
        ]
    partly = any(0 < row.measured_pods < row.pods for row in costs.rows)
    return [
        *found,
        f"Usage is the mean over {costs.history_days:g} days, for today's replicas."
        + " A + marks a row with pods that the history lacks." * partly,
    ]


def rows(costs: Costs) -> list[CostRow]:
    """Return the rows with what is idle as the last, so that they add up to the bill."""
    idle = CostRow(name=_IDLE, monthly=costs.idle_monthly)
    return [*costs.rows, *[idle] * bool(costs.idle_monthly)]


def _is_unknown(row: CostRow) -> bool:
    return bool(row.unpriced_pods and not row.monthly)


def cells(costs: Costs, row: CostRow) -> dict[str, Cell]:
    """Return a row's figures by column. A column that would say nothing is left out."""
    found = {}
    if total := costs.total_monthly:
        found["A month"] = Cell(partly_known(row.monthly, row.unpriced_pods), row.monthly)
        found["Share"] = Cell(
            "-" if _is_unknown(row) else f"{row.monthly / total:.1%}", row.monthly
        )
        parts = {"Of it DaemonSets": row.daemonset_monthly} if costs.daemonsets != "apart" else {}
        parts |= {"Of it idle": row.idle_monthly} if costs.idle == "share" else {}
        found |= {name: Cell(dollars(each) if each else "-", each) for name, each in parts.items()}
    found["Pods"] = Cell(f"{row.pods:,}" if row.pods else "-", row.pods)
    more = "+" * (row.measured_pods < row.pods)
    for name, text, asked, used in (
        ("Cpu", cpu, row.cpu_requested_m, row.cpu_used_m),
        ("Memory", memory, row.memory_requested_bytes, row.memory_used_bytes),
    ):
        found[f"{name} requested"] = Cell(text(asked) if row.pods else "-", asked)
        if costs.history_days is not None:
            found[f"{name} used"] = Cell("-" if used is None else text(used) + more, used or 0)
    return found


def columns(costs: Costs) -> list[str]:
    return [*cells(costs, CostRow(name="", monthly=0))]


def costs_outline(costs: Costs, limit: Limit) -> Iterator[Block]:
    yield Line(headline(costs), strong=True)
    yield Heading(f"By {subject(costs)}")
    shown = [*limit.first(costs.rows, _ROWS)]
    if rest := costs.rows[len(shown) :]:
        sums = {
            field: sum(getattr(row, field) or 0 for row in rest)
            for field in CostRow.model_fields.keys() - {"name"}
        }
        unknown = {} if sums["measured_pods"] else {"cpu_used_m": None, "memory_used_bytes": None}
        shown.append(CostRow.model_validate({"name": f"({len(rest):,} more)"} | sums | unknown))
    shown += rows(costs)[len(costs.rows) :]
    yield Table(
        ("Name", *columns(costs)),
        [(row.name, *(cell.text for cell in cells(costs, row).values())) for row in shown],
        numeric=columns(costs),
    )
    if rest:
        yield Line("-o wide lists every row.")
    yield Heading("How it is worked out")
    yield Bullets(notes(costs))


def render_csv(costs: Costs) -> str:
    blank = dict.fromkeys(field for field in CostRow.model_fields if "monthly" in field)
    records = (row.model_dump() | (blank if _is_unknown(row) else {}) for row in rows(costs))
    return csv_text([*CostRow.model_fields], records)
