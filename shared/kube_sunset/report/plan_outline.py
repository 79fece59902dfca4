"""What the table and Markdown say about a plan: the saving, the steps, why the rest stay."""

from collections.abc import Iterator, Sequence

from kube_sunset.model.plan import Blocker, NodeVerdict, Plan, Step
from kube_sunset.model.reasons import Reason
from kube_sunset.model.units import counted, listed
from kube_sunset.report import wording
from kube_sunset.report.outline import Block, Entry, Heading, Limit, Line, Table, Unbroken
from kube_sunset.report.step_rows import step_rows
from kube_sunset.report.text import dollars, monthly

_STEPS = 40
_NAMED_NODES = 30
_NOTES = 8
_BLOCKERS = 3
# A blocked node's reasons are each something to fix. Those of a needed node are much alike.
_REASONS = {"blocked": 10, "waiting": 10, "keep": 2}
# Up to this many nodes that stay are all listed. Of more, only the first few are.
_ALL_NODES = 100
_FIRST_NODES = 8


def plan_outline(plan: Plan, limit: Limit) -> Iterator[Block]:
    yield from _summary(plan)
    if plan.steps:
        yield from _steps(plan, limit)
    if staying := [node for node in plan.nodes if node.verdict != "retire"]:
        yield from _staying(wording.stuck_first(staying), limit)
    yield from blocker_outline(plan.blockers, limit)
    if len(plan.curve) > 1:
        yield Heading("Saving against evictions (--max-evictions)")
        columns = ("Evictions", "Saves/month")
        rows = [(f"{point.evictions:,}", dollars(point.monthly_saving)) for point in plan.curve]
        yield Table(columns, rows, numeric=columns)
    if plan.conditional_savings:
        yield Heading("Conditional savings, not in the total")
        for each in plan.conditional_savings:
            yield Entry(f"{each.kind}: {dollars(each.monthly_saving)} a month", [each.condition])


def warning_outline(plan: Plan) -> Iterator[Block]:
    """For an output that is read away from the terminal, where stderr has the warnings."""
    if plan.warnings:
        yield Heading("Warnings")
        yield from map(Entry, plan.warnings)


def blocker_outline(blockers: Sequence[Blocker], limit: Limit) -> Iterator[Block]:
    if not blockers:
        return
    yield Heading("Blockers, and what fixing them would save (--assume-fixed ID)")
    for blocker in limit.first(blockers, _BLOCKERS):
        details = [f"Holds {limit.names(blocker.nodes, 3)}."]
        for cause in limit.first(blocker.causes, 3):
            details += [cause.message, f"Fix: {cause.fix}"]
            if cause.patch:
                details.append(Unbroken(f"Run: {wording.patch_command(cause)}"))
            details.append(f"Risk: {cause.risk}")
        details += limit.rest(blocker.causes, 3, "cause")
        yield Entry(f"{wording.blocker_price(blocker)}: {blocker.id}", details)
    yield from map(Line, limit.rest(blockers, _BLOCKERS, "blocker"))


def node_entry(node: NodeVerdict, limit: Limit) -> Entry:
    verdict = f"waiting until {node.due.isoformat()}" if node.due else node.verdict
    price = "price unknown" if node.hourly_price is None else f"{monthly(node.hourly_price)}/month"
    facts = ", ".join(filter(None, (node.node_group, node.instance_type, price)))
    count = _REASONS.get(node.verdict, 0)
    ordered = node.reasons if limit.wide or len(node.reasons) <= count else _varied(node.reasons)
    reasons = [f"{reason.code}: {reason.message}" for reason in ordered]
    return Entry(f"{node.name}: {verdict} ({facts})", limit.lines(reasons, count, "reason"))


def _varied(reasons: Sequence[Reason]) -> list[Reason]:
    """Lead with the first reason of each code, so that a list that is cut still shows them all."""
    first = {reason.code: reason for reason in reversed(reasons)}
    return sorted(reasons, key=lambda reason: reason is not first[reason.code])


def _summary(plan: Plan) -> Iterator[Block]:
    cost = plan.cost
    yield Line(wording.headline(plan), strong=True)
    yield from map(Line, wording.caveats(plan))
    if plan.steps:
        yield Line(wording.actions(plan))
    if cost.hourly_before:
        bill = (
            f"Monthly bill: {monthly(cost.hourly_before)} now, {monthly(cost.hourly_after)} after"
        )
        if cost.hourly_lower_bound is not None:
            bill += f"; lower bound {monthly(cost.hourly_lower_bound)}"
        yield Line(f"{bill}.")
    yield from map(Line, wording.side_effects(plan))
    if cost.basis:
        yield Line(f"Prices: {cost.basis}.")


def _steps(plan: Plan, limit: Limit) -> Iterator[Block]:
    rows = step_rows(plan, len(plan.steps) if limit.wide else _STEPS)
    yield Heading("Steps, with the monthly saving and the bill after each")
    yield Table(
        ("Step", "Saves", "Bill", "Assurance", "Evict", "Nodes"),
        [
            (
                label,
                monthly(step.hourly_saving),
                bill,
                step.assurance,
                f"{len(step.evict):,}",
                _node_changes(step),
            )
            for label, step, bill in rows
        ],
        numeric=("Step", "Saves", "Bill", "Evict"),
    )
    for assurance, meaning in wording.ASSURANCES.items():
        if any(row.step.assurance == assurance for row in rows):
            yield Line(f"A {assurance} step {meaning}.")
    if limit.wide:
        for label, step, _ in rows:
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
        marks = " (short outage)" * eviction.outage + " (protected)" * eviction.protected
        yield f"evict {eviction.key}, likely to {eviction.to}{marks}"
    yield from (f"retire {name}" for name in step.retire)


def _staying(nodes: list[NodeVerdict], limit: Limit) -> Iterator[Block]:
    yield Heading(f"Why {counted(len(nodes), 'node')} {'stays' if len(nodes) == 1 else 'stay'}")
    count = _ALL_NODES
    if len(nodes) > _ALL_NODES:
        count = _FIRST_NODES
        yield Table(
            ("Nodes", "Cost/month", "Reason", "Meaning"),
            [
                (f"{held.nodes:,}", monthly(held.hourly), held.code, held.code.meaning)
                for held in wording.held_by_code(nodes)
            ],
            numeric=("Nodes", "Cost/month"),
        )
    yield from (node_entry(node, limit) for node in limit.first(nodes, count))
    yield from map(Line, limit.rest(nodes, count, "node"))
