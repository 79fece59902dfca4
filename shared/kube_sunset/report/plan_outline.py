"""What the table and Markdown say about a plan: the saving, the steps, why the rest stay."""

import shlex
from collections.abc import Iterator, Sequence

from kube_sunset.model.plan import Blocker, NodeVerdict, Plan, Step
from kube_sunset.model.reasons import Reason
from kube_sunset.model.units import counted, listed
from kube_sunset.report import cash, demand, lasting, overview, summary, wording
from kube_sunset.report.outline import Block, Bullets, Entry, Heading, Limit, Line, Table, Unbroken
from kube_sunset.report.text import dollars
from kube_sunset.report.wording import monthly_dollars, step_rows

_STEPS = 40
_NAMED_NODES = 30
_NOTES = 8
_GROUPS = 12
_COMMITMENTS = 8
_BLOCKERS = 3
_ASSUMPTIONS = 8
# A blocked node's reasons are each something to fix. Those of a needed node are much alike.
_REASONS = {"blocked": 10, "waiting": 10, "keep": 2}
# Up to this many nodes that stay are all listed. Of more, only the first few are.
_ALL_NODES = 100
_FIRST_NODES = 8


def plan_outline(plan: Plan, limit: Limit, *, with_warnings: bool = False) -> Iterator[Block]:
    """`with_warnings` is for an output that is read away from the terminal and its stderr."""
    yield Line(summary.headline(plan), strong=True)
    yield from map(Line, (*summary.caveats(plan), summary.bill_line(plan)))
    yield from _levers(plan)
    # Steps that an autoscaler would undo are not what its reader should be led to.
    lists_steps = limit.wide or not lasting.nothing_lasts(plan.cost, plan.demand)
    yield Heading(summary.plan_heading(plan))
    yield from map(Line, (summary.actions(plan), *summary.details(plan)))
    if not lists_steps:
        yield Line("Nothing has been changed. -o wide lists the steps.")
    elif plan.steps and not plan.hypothetical:
        yield Line("Nothing has been changed. To act, use -o runbook, or -o json and then `apply`.")
    yield from _commitments(plan, limit)
    if with_warnings and (warnings := summary.warnings(plan)):
        yield Heading("Warnings")
        yield Bullets(warnings)
    yield from assumption_outline(plan, limit)
    if limit.wide and plan.pending:
        yield Heading("Pending pods")
        yield from (Entry(each.pod, [each.reason]) for each in plan.pending)
    if plan.steps and lists_steps:
        yield from _steps(plan, limit)
    if lists_steps and (groups := demand.group_rows(plan)):
        yield Heading("Node groups, with their nodes now and after")
        yield Table(demand.GROUP_COLUMNS, limit.first(groups, _GROUPS), numeric=("Now", "After"))
        yield from map(Line, limit.rest(groups, _GROUPS, "group"))
    if staying := [node for node in plan.nodes if node.verdict != "retire"]:
        others = len(staying) + sum(len(step.add) for step in plan.steps) - 1
        yield from _staying(wording.stuck_first(staying), others, limit)
    yield from blocker_outline(plan.blockers, wording.unpriced_names(plan), limit)
    if curve := wording.curve(plan):
        yield Heading("What fewer evictions would save (--max-evictions)")
        columns = ("Evictions", "Saves/month")
        rows = [(f"{point.evictions:,}", saves) for point, saves in curve]
        yield Table(columns, rows, numeric=columns)
    if plan.conditional_savings:
        yield Heading("Further savings, not in the headline")
        for each in plan.conditional_savings:
            yield Entry(f"{each.kind}: {dollars(each.monthly_saving)} a month", [each.condition])


def _levers(plan: Plan) -> Iterator[Block]:
    found = overview.of(plan)
    yield Heading("Ways to lower the bill")
    yield Table(
        ("Lever", "Saves/month", "What it takes", "Next"),
        [
            (each.name, overview.cash(each), overview.description(each), Unbroken(each.command))
            for each in found.levers
        ],
        numeric=("Saves/month",),
    )
    if conclusion := overview.conclusion(found):
        yield Line(conclusion)


def _commitments(plan: Plan, limit: Limit) -> Iterator[Block]:
    if rows := cash.rows(plan):
        yield Heading(cash.HEADING)
        shown = [[*row.values()] for row in limit.first(rows, _COMMITMENTS)]
        yield Table([*rows[0]], shown, numeric=[*rows[0]][2:])
        yield from map(Line, (*limit.rest(rows, _COMMITMENTS, "commitment"), *cash.notes(plan)))


def assumption_outline(plan: Plan, limit: Limit) -> Iterator[Block]:
    if assumptions := summary.assumptions(plan):
        yield Heading("Assumptions")
        yield Bullets(limit.lines(assumptions, _ASSUMPTIONS, "assumption"))


def blocker_outline(
    blockers: Sequence[Blocker], unpriced: set[str], limit: Limit
) -> Iterator[Block]:
    if not blockers:
        return
    yield Heading("Blockers, and what fixing them would save")
    causes = wording.by_cause(blockers)
    for shared in limit.first(causes, _BLOCKERS):
        if len(shared.blockers) == 1:
            yield _blocker_entry(shared, unpriced, limit)
            continue
        title = f"{shared.price(unpriced)}: holds {counted(len(shared.nodes), 'node')}"
        if limit.wide:
            yield Entry(title, [shared.cause])
            yield from (
                _blocker_entry(wording.Shared([each]), unpriced, limit) for each in shared.blockers
            )
        else:
            first, *details = _fixes(shared.blockers[0], limit)
            rest = limit.rest(shared.blockers, 1, "blocker")
            yield Entry(title, [shared.cause, f"The first: {first}", *details, *rest])
    hidden = [each for shared in causes[_BLOCKERS:] for each in shared.blockers]
    yield from map(Line, limit.rest(hidden, 0, "blocker"))
    if any(each.is_estimate for each in blockers):
        yield Line(wording.ESTIMATES)


def _blocker_entry(alone: wording.Shared, unpriced: set[str], limit: Limit) -> Entry:
    title = f"{alone.price(unpriced)}: holds {limit.names(alone.nodes, 3)}"
    return Entry(title, _fixes(alone.blockers[0], limit))


def _fixes(blocker: Blocker, limit: Limit) -> list[str]:
    details = []
    for cause in limit.first(blocker.causes, 3):
        details += [cause.message, f"Fix: {cause.fix}"]
        if cause.patch:
            details.append(Unbroken(f"Run: {wording.patch_command(cause)}"))
        details.append(f"Risk: {cause.risk}")
    details += limit.rest(blocker.causes, 3, "cause")
    return [*details, Unbroken(f"Preview: --assume-fixed {shlex.quote(blocker.id)}")]


def node_entry(node: NodeVerdict, limit: Limit) -> Entry:
    verdict = f"waiting until {node.due.isoformat()}" if node.due else node.verdict
    price = (
        "price unknown"
        if node.hourly_price is None
        else f"{monthly_dollars(node.hourly_price)}/month"
    )
    facts = ", ".join(filter(None, (node.node_group, node.instance_type, price)))
    count = _REASONS.get(node.verdict, 0)
    ordered = node.reasons if limit.wide or len(node.reasons) <= count else _varied(node.reasons)
    reasons = [f"{reason.code}: {reason.message}" for reason in ordered]
    return Entry(f"{node.name}: {verdict} ({facts})", limit.lines(reasons, count, "reason"))


def _varied(reasons: Sequence[Reason]) -> list[Reason]:
    """Lead with the first reason of each code, so that a list that is cut still shows them all."""
    first = {reason.code: reason for reason in reversed(reasons)}
    return sorted(reasons, key=lambda reason: reason is not first[reason.code])


def _steps(plan: Plan, limit: Limit) -> Iterator[Block]:
    rows = step_rows(plan, len(plan.steps) if limit.wide else _STEPS)
    if wording.step_period(plan) == "month":
        yield Heading("Steps, with the monthly saving and the bill after each")
    else:
        yield Heading("Steps, with the saving and the bill by the hour, since not all of it lasts")
    yield Table(
        ("Step", "Saves", "Bill", "Evict", "Pods fit", "Nodes"),
        [
            (
                label,
                saves,
                bill,
                f"{len(step.evict):,}",
                wording.FITS[step.assurance] if step.evict else "-",
                _node_changes(step),
            )
            for label, step, saves, bill in rows
        ],
        numeric=("Step", "Saves", "Bill", "Evict"),
    )
    yield from map(Line, wording.fit_legend(row.step.assurance for row in rows if row.step.evict))
    if limit.wide:
        for label, step, *_ in rows:
            yield Entry(f"Step {label}", [*wording.step_notes(step), *_operations(step)])
        return
    if len(rows) < len(plan.steps):
        yield Line("Each row is a run of steps; -o wide lists all.")
    steps_by_note: dict[str, list[str]] = {}
    for number, step in enumerate(plan.steps, 1):
        for note in wording.step_notes(step):
            steps_by_note.setdefault(note, []).append(str(number))
    notes = [
        f"Step{'s' * (len(numbers) > 1)} {limit.names(numbers, 12)}: {note}"
        for note, numbers in steps_by_note.items()
    ]
    yield from map(Line, limit.lines(notes, _NOTES, "note"))


def _node_changes(step: Step) -> str:
    if len(step.add) + len(step.retire) > _NAMED_NODES:
        return f"add {len(step.add):,}; retire {len(step.retire):,}"
    added = [f"add {wording.additions(step.add)}"] if step.add else []
    retired = [f"retire {listed(step.retire, 1)}"] if step.retire else []
    cordoned = f"cordon {counted(len(step.cordon), 'node')}" if step.cordon else "evictions only"
    return "; ".join(added + retired) or cordoned


def _operations(step: Step) -> Iterator[str]:
    for added in step.add:
        group = f"new group {added.new_group}" if added.new_group else added.node_group
        yield f"add {added.name}: {added.instance_type} in {added.zone}, {group}"
    yield from (f"cordon {name}" for name in step.cordon)
    for eviction in step.evict:
        marks = (
            " (short outage)" * eviction.outage
            + " (critical, so it moves last)" * eviction.protected
        )
        yield f"evict {eviction.key}, likely to {eviction.to}{marks}"
    yield from (f"retire {name}" for name in step.retire)


def _staying(nodes: list[NodeVerdict], other_nodes: int, limit: Limit) -> Iterator[Block]:
    yield Heading(f"Why {counted(len(nodes), 'node')} {'stays' if len(nodes) == 1 else 'stay'}")
    count = _ALL_NODES
    if len(nodes) > _ALL_NODES:
        count = _FIRST_NODES
        yield Table(
            ("Nodes", "Cost/month", "Reason", "Meaning"),
            [
                (f"{held.nodes:,}", held.cost, held.code, held.code.meaning)
                for held in wording.held_by_code(nodes)
            ],
            numeric=("Nodes", "Cost/month"),
        )
    whole = limit.first(nodes, count)
    shown = whole if limit.wide else [_shortened(node, other_nodes) for node in whole]
    yield from (node_entry(node, limit) for node in shown)
    yield from map(Line, limit.rest(nodes, count, "node"))
    if shown != whole:
        yield Line("-o wide and `kube-sunset explain NODE` give each reason in full.")


def _shortened(node: NodeVerdict, other_nodes: int) -> NodeVerdict:
    reasons = tuple(
        reason.model_copy(update={"message": wording.short_reason(reason, other_nodes)})
        for reason in node.reasons
    )
    return node.model_copy(update={"reasons": reasons})
