"""The words for steps, blockers and nodes that all outputs share."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Literal, NamedTuple

from kube_sunset.model.plan import Addition, Blocker, Cause, CurvePoint, NodeVerdict, Plan, Step
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.model.units import counted
from kube_sunset.pricing import amounts
from kube_sunset.report import lasting
from kube_sunset.report.text import dollars, dollars_an_hour

Period = Literal["month", "hour"]
PER = {"month": "a month", "hour": "an hour"}
# For each `Step.assurance`: when the evicted pods are known to fit, and what that means.
FITS = {"proven": "in any order", "simulated": "in plan order"}
FIT_MEANINGS = {
    "proven": "every evicted pod has room, whichever goes first and wherever the scheduler puts it",
    "simulated": "evict in the plan's order. Every pod found room in each trial run of the "
    "scheduler, which is not a guarantee",
}
ESTIMATES = (
    "An estimate comes from the room and the price of the held nodes, and not from planning again."
)
_NAMED_TYPES = 3
_SHARED = 3
_ROWS_OF_RUNS = 20
_VERDICTS = ("blocked", "waiting", "keep", "retire")
_OBJECTION = re.compile(
    r"[:;] ([\d,]+) (nodes? ha(?:s|ve) .*?)(?=; [\d,]+ node|\. The nearest|\.$)"
)


class Held(NamedTuple):
    code: Code
    nodes: int
    cost: str


def monthly_dollars(hourly: float | None) -> str:
    return dollars(None if hourly is None else amounts.monthly(hourly))


def partly_known(amount: float, unpriced: int) -> str:
    """Word a monthly amount that leaves out so many nodes of unknown price."""
    if not unpriced:
        return dollars(amount)
    return f"{dollars(amount)} + unknown" if amount else "unknown"


def step_period(plan: Plan) -> Period:
    """A step's saving is the plain price of its nodes, which a month suits only if all lasts."""
    return "hour" if lasting.is_partly_undone(plan.cost, plan.demand) else "month"


def for_period(period: Period, hourly: float, unpriced: int = 0) -> str:
    if period == "month" or (unpriced and not hourly):
        return partly_known(amounts.monthly(hourly), unpriced)
    return dollars_an_hour(round(hourly, 6)) + " + unknown" * bool(unpriced)


def unpriced_names(plan: Plan) -> set[str]:
    return {node.name for node in plan.nodes if node.hourly_price is None}


def unpriced_in(step: Step, unpriced: Collection[str]) -> int:
    retired = sum(name in unpriced for name in step.retire)
    return retired + sum(addition.hourly_price is None for addition in step.add)


def priced_nodes_after(plan: Plan) -> int:
    kept = [node for node in plan.nodes if node.verdict != "retire"]
    added = [addition for step in plan.steps for addition in step.add]
    return sum(node.hourly_price is not None for node in kept) + len(added)


def additions(added: Iterable[Addition], most: int = _NAMED_TYPES) -> str:
    counts = Counter(addition.instance_type for addition in added)
    if len(counts) > most:
        return f"{counts.total():,} nodes of {len(counts)} types"
    return ", ".join(f"{count} x {name}" for name, count in sorted(counts.items()))


def bills(plan: Plan) -> list[str]:
    """Return the bill at the start, and after each step, for the `step_period`."""
    unpriced = unpriced_names(plan)
    changes = (
        sum(each.hourly_price is None for each in step.add)
        - len(unpriced.intersection(step.retire))
        for step in plan.steps
    )
    left_out = accumulate(changes, initial=len(unpriced))
    hourly = amounts.running_bill(plan.cost, plan.steps)
    period = step_period(plan)
    return [for_period(period, *each) for each in zip(hourly, left_out, strict=True)]


def step_money(
    hourly_saving: float, unpriced: int, *, at_most: bool = False, period: Period = "month"
) -> str:
    """Return such as `saves $140 a month`. `at_most` is for spot nodes at on-demand prices."""
    if not hourly_saving:
        return "saves an unknown amount" if unpriced else "leaves the bill as it is"
    effect = "costs" if hourly_saving < 0 else "saves up to" if at_most else "saves"
    rest = f", not counting {counted(unpriced, 'node')} of unknown price" if unpriced else ""
    for_now = " for now" * (period == "hour")
    return f"{effect} {for_period(period, abs(hourly_saving))} {PER[period]}{for_now}{rest}"


def step_titles(plan: Plan) -> Iterator[str]:
    """Say of each step what it does, what it saves and whether the order matters."""
    unpriced, spot = unpriced_names(plan), bool(plan.cost.spot_nodes_at_on_demand_price)
    period = step_period(plan)
    for step in plan.steps:
        left_out = unpriced_in(step, unpriced)
        money = step_money(step.hourly_saving, left_out, at_most=spot, period=period)
        fit = f" Its pods fit {FITS[step.assurance]}." if step.evict else ""
        yield f"{step_actions(step)} It {money}.{fit}"


def fit_legend(assurances: Iterable[str]) -> list[str]:
    used = set(assurances)
    return [f"Pods fit {FITS[key]}: {text}." for key, text in FIT_MEANINGS.items() if key in used]


def step_actions(step: Step) -> str:
    done = [
        f"adds {additions(step.add)}" if step.add else "",
        f"cordons {counted(len(step.cordon), 'node')}" if step.cordon else "",
        f"evicts {counted(len(step.evict), 'pod')}" if step.evict else "",
        f"retires {counted(len(step.retire), 'node')}" if step.retire else "",
    ]
    return f"This step {'; '.join(filter(None, done))}."


def step_notes(step: Step) -> list[str]:
    gone = ["Delete the nodes of earlier steps first."] if step.needs_retired_gone else []
    return [*gone, *step.notes]


def evicted_workloads(plan: Plan) -> dict[str, str]:
    """Return the workload of each evicted pod. A plan of the first release does not say."""
    evicted = {each.key for step in plan.steps for each in step.evict}
    return {
        key: each.workload
        for each in (plan.contents.pods if plan.contents and evicted else ())
        for name in each.nodes
        if (key := f"{each.namespace}/{name}") in evicted
    }


def blocker_price(monthly_saving: float | None, unpriced: int, *, estimated: bool = False) -> str:
    """`unpriced` is how many of the nodes that it holds have no known price."""
    if monthly_saving:
        amount = f"{partly_known(monthly_saving, unpriced)} a month"
        return f"About {amount} (estimate)" if estimated else amount
    if unpriced:
        return "Saving unknown"
    if monthly_saving is None:
        return "Saving not worked out"
    return "No saving expected (estimate)" if estimated else "No saving by itself"


class Shared(NamedTuple):
    """Blockers that have the same cause on different objects, or one that stands alone."""

    blockers: list[Blocker]

    @property
    def figure(self) -> float | None:
        known = [each.figure for each in self.blockers if each.figure is not None]
        return sum(known) if known else None

    @property
    def nodes(self) -> list[str]:
        return [name for each in self.blockers for name in each.nodes]

    def price(self, unpriced: set[str]) -> str:
        estimated = any(each.is_estimate for each in self.blockers)
        left_out = len(unpriced.intersection(self.nodes))
        return blocker_price(self.figure, left_out, estimated=estimated)

    @property
    def cause(self) -> str:
        objects = {cause.object for each in self.blockers for cause in each.causes}
        spaces = len({each.namespace for each in objects} - {None})
        where = f" in {counted(spaces, 'namespace')}" if spaces else ""
        patterns = ", together with ".join(_patterns(self.blockers[0]))
        return f"{len(objects):,} objects{where} share one cause: {patterns}."


def by_cause(blockers: Iterable[Blocker]) -> list[Shared]:
    """Return the largest saving first. Fewer than three blockers are easier to read one by one."""
    alike = defaultdict(list)
    for blocker in blockers:
        alike[_patterns(blocker)].append(blocker)
    found = []
    for patterns, each in alike.items():
        is_shared = len(each) >= _SHARED and all(patterns)
        found += [Shared(each)] if is_shared else [Shared([blocker]) for blocker in each]
    return sorted(found, key=lambda each: (each.figure == 0, -(each.figure or 0)))


def _patterns(blocker: Blocker) -> tuple[str, ...]:
    return tuple(sorted({cause.pattern for cause in blocker.causes}))


def curve(plan: Plan) -> list[tuple[CurvePoint, str]]:
    """Return the points worth showing, each with its saving."""
    if len(plan.curve) < 2 or not any(point.monthly_saving for point in plan.curve):
        return []
    # A curve that rises above the lasting saving counts passing savings by the month.
    if step_period(plan) == "hour" and plan.curve[-1].monthly_saving > plan.cost.monthly_saving + 1:
        return []
    unpriced = unpriced_names(plan)
    left_out = sum(unpriced_in(step, unpriced) for step in plan.steps)
    return [
        (each, "unknown" if left_out and not each.monthly_saving else dollars(each.monthly_saving))
        for each in plan.curve
    ]


def patch_command(cause: Cause) -> str:
    return shlex.join(("kubectl", *cause.patch)) if cause.patch else ""


def short_reason(reason: Reason, other_nodes: int) -> str:
    """Of the scheduler's objections to a pod, keep the widest, and one that covers the rest."""
    objections = list(_OBJECTION.finditer(reason.message))
    if not objections:
        return reason.message
    counts = {each: int(each[1].replace(",", "")) for each in objections}
    widest = max(counts, key=counts.__getitem__)
    left = other_nodes - counts.pop(widest)
    enough = [each for each, count in counts.items() if 0 < left <= count]
    kept = [widest, *sorted(enough, key=counts.__getitem__)[:1]]
    clause = reason.message[: objections[0].start()]
    tried = f" ({other_nodes:,} tried)" if clause.endswith("once the plan is done") else ""
    return f"{clause}{tried}: {'; '.join(f'{each[1]} {each[2]}' for each in kept)}."


def stuck_first(nodes: Iterable[NodeVerdict]) -> list[NodeVerdict]:
    """Order nodes by what a reader can do about them, then dearest first."""
    return sorted(nodes, key=lambda n: (_VERDICTS.index(n.verdict), -(n.hourly_price or 0), n.name))


def held_by_code(nodes: Sequence[NodeVerdict]) -> list[Held]:
    """Total the nodes for each reason, dearest first. A node counts under each of its reasons."""
    prices = defaultdict(list)
    for node in nodes:
        for code in {reason.code for reason in node.reasons}:
            prices[code].append(node.hourly_price)
    totals = {code: amounts.monthly(amounts.known_total(found)) for code, found in prices.items()}
    return [
        Held(code, len(prices[code]), partly_known(totals[code], prices[code].count(None)))
        for code in sorted(prices, key=lambda code: (-totals[code], -len(prices[code]), code))
    ]


class StepRow(NamedTuple):
    label: str
    step: Step
    saves: str
    bill: str


def step_rows(plan: Plan, most: int) -> list[StepRow]:
    """Give each step a row, unless there are more than `most`."""
    count, after, unpriced = len(plan.steps), bills(plan), unpriced_names(plan)
    size = 1 if count <= most else -(-count // _ROWS_OF_RUNS)
    rows = []
    for start in range(0, count, size):
        end = min(start + size, count)
        label = str(end) if end == start + 1 else f"{start + 1}-{end}"
        step = _as_one(plan.steps[start:end])
        saves = for_period(step_period(plan), step.hourly_saving, unpriced_in(step, unpriced))
        rows.append(StepRow(label, step, saves if step.add or step.retire else "-", after[end]))
    return rows


def _as_one(steps: Sequence[Step]) -> Step:
    return Step(
        add=tuple(each for step in steps for each in step.add),
        cordon=tuple(each for step in steps for each in step.cordon),
        evict=tuple(each for step in steps for each in step.evict),
        retire=tuple(each for step in steps for each in step.retire),
        assurance="proven" if all(step.assurance == "proven" for step in steps) else "simulated",
        hourly_saving=amounts.known_total(step.hourly_saving for step in steps),
        needs_retired_gone=any(step.needs_retired_gone for step in steps),
        notes=tuple(dict.fromkeys(note for step in steps for note in step.notes)),
    )
