"""The sentences and totals about a plan that the table and the page share."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from kube_sunset.model.plan import Addition, Blocker, Cause, NodeVerdict, Plan, Step
from kube_sunset.model.reasons import Code
from kube_sunset.model.units import counted
from kube_sunset.report.text import dollars, monthly

ASSURANCES = {
    "proven": "holds for every eviction order and every choice of the scheduler",
    "simulated": "held in the given order under many tie-breaks",
}
_NAMED_TYPES = 3
_VERDICTS = ("blocked", "waiting", "keep", "retire")


class Held(NamedTuple):
    code: Code
    nodes: int
    hourly: float


def headline(plan: Plan) -> str:
    saved = plan.cost.hourly_before - plan.cost.hourly_after
    if not plan.steps:
        return "Save $0 a month: no node can be retired now."
    if not plan.cost.hourly_before:
        return "The saving per month is unknown: no node has a price."
    return f"Save {monthly(saved)} a month ({saved / plan.cost.hourly_before:.0%} of the bill)."


def actions(plan: Plan) -> str:
    retired = sum(len(step.retire) for step in plan.steps)
    added = sum(len(step.add) for step in plan.steps)
    evicted = sum(len(step.evict) for step in plan.steps)
    adding = f", add {added:,}" if added else ""
    return (
        f"Retire {retired:,} of {counted(len(plan.nodes), 'node')}{adding} and evict "
        f"{counted(evicted, 'pod')}, in {counted(len(plan.steps), 'step')}."
    )


def nodes_after(plan: Plan) -> int:
    return len(plan.nodes) + sum(len(step.add) - len(step.retire) for step in plan.steps)


def caveats(plan: Plan) -> list[str]:
    """Return what makes this plan other than the usual one."""
    found = []
    if plan.hypothetical:
        assumed = ", ".join(plan.assumed_fixed)
        found.append(f"HYPOTHETICAL: this plan assumes a fix for {assumed}. It cannot be applied.")
    if plan.search.cut_short:
        found.append("The search was cut short. This plan is checked, but a cheaper one may exist.")
    return found


def side_effects(plan: Plan) -> list[str]:
    """Return what it costs, beyond the evictions, to carry the plan out."""
    found = []
    if any(step.add for step in plan.steps):
        nodes, hourly = plan.cost.peak_extra_nodes, plan.cost.peak_extra_hourly
        extra = counted(nodes, "extra node") if nodes else "no extra node"
        money = f"${hourly:,.2f} an hour" if hourly > 0 else "no"
        found.append(f"At its peak the plan runs {extra} and costs {money} more than now.")
    if outages := sum(eviction.outage for step in plan.steps for eviction in step.evict):
        found.append(
            f"Short outages: {counted(outages, 'eviction')} of a workload's only Ready replica."
        )
    if plan.displaced:
        found.append(f"Displaced: {counted(len(plan.displaced), 'expendable pod')} with no place.")
    return found


def additions(added: Iterable[Addition]) -> str:
    counts = Counter(addition.instance_type for addition in added)
    if len(counts) > _NAMED_TYPES:
        return f"{counts.total():,} nodes of {len(counts)} types"
    return ", ".join(f"{count} x {name}" for name, count in sorted(counts.items()))


def bills(plan: Plan) -> list[str]:
    """Return the monthly bill at the start, and after each step."""
    changes = (-step.hourly_saving for step in plan.steps)
    return [monthly(hourly) for hourly in accumulate(changes, initial=plan.cost.hourly_before)]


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


def blocker_price(blocker: Blocker) -> str:
    saving = blocker.monthly_saving
    return "not priced" if saving is None else f"{dollars(saving)} a month"


def patch_command(cause: Cause) -> str:
    return shlex.join(("kubectl", *cause.patch)) if cause.patch else ""


def stuck_first(nodes: Iterable[NodeVerdict]) -> list[NodeVerdict]:
    """Order nodes by what a reader can do about them, then dearest first."""
    return sorted(nodes, key=lambda n: (_VERDICTS.index(n.verdict), -(n.hourly_price or 0), n.name))


def held_by_code(nodes: Sequence[NodeVerdict]) -> list[Held]:
    """Total the nodes for each reason, dearest first. A node counts under each of its reasons."""
    prices = defaultdict(list)
    for node in nodes:
        for code in {reason.code for reason in node.reasons}:
            prices[code].append(node.hourly_price or 0.0)
    totals = (Held(code, len(found), sum(found)) for code, found in prices.items())
    return sorted(totals, key=lambda held: (-held.hourly, -held.nodes, held.code))
