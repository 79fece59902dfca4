"""The top of every output: what to do, what it saves, what it risks, and what it assumes.

A new line of the headline is a function here and an entry in `details`.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise

from kube_sunset.model.plan import Cost, Plan
from kube_sunset.model.units import counted, listed
from kube_sunset.report import cash, demand, lasting
from kube_sunset.report.text import dollars
from kube_sunset.report.wording import monthly_dollars, unpriced_names

_NAMED = 3
_STAYING = {
    "blocked": "blocked",
    "paid": "already paid for",
    "keep": "needed for pods",
    "waiting": "only waiting for a timer",
}


def lines(plan: Plan) -> list[str]:
    """Return the whole summary. The table and the page set the same parts around the overview."""
    opening = (headline(plan), *caveats(plan), actions(plan), bill_line(plan))
    return [*opening, *cash.sentences(plan), *details(plan)]


def bill_line(plan: Plan) -> str:
    return bill(lasting_cost(plan), _unpriced(plan))


def details(plan: Plan) -> list[str]:
    parts = (_settling, _outages, _displaced, _protected, demand.sized_for, _pending, _spare_room)
    rest = (_extra_nodes, demand.who_scales, cash.safe_to_commit, _identity)
    return [line for part in (*parts, *rest) for line in part(plan)]


def _settling(plan: Plan) -> list[str]:
    if not ((own := plan.settling) and own.nodes):
        return []
    return [
        f"Left to itself, Cluster Autoscaler would take about {counted(own.minutes, 'minute')} and "
        f"{counted(own.evictions, 'eviction')} to remove {counted(own.nodes, 'node')}, and then "
        "stop. `--single-loop` shows its next loop."
    ]


def lasting_cost(plan: Plan) -> Cost:
    """Return the bills as paid, to be told by the month. The bound counts passing savings too."""
    cost, is_undone = plan.cost, lasting.is_partly_undone(plan.cost, plan.demand)
    bills = {
        "hourly_before": cost.paid_before,
        "hourly_after": lasting.hourly_after(plan),
        "hourly_lower_bound": None if is_undone else (cost.cash or cost).hourly_lower_bound,
    }
    return cost.model_copy(update=bills)


def headline(plan: Plan) -> str:
    cost, nodes, unpriced = lasting_cost(plan), len(plan.nodes), _unpriced(plan)
    if not plan.steps and nodes and not cost.hourly_before:
        return "No node has a known price, and no node can be retired now."
    if not plan.steps and any(node.is_paid_for for node in plan.nodes):
        return "No saving in cash: your commitments pay for the nodes anyway."
    if not plan.steps:
        return "No saving: no node can be retired now."
    if not cost.hourly_before:
        return "The saving is unknown: no node has a known price."
    if lasting.nothing_lasts(cost, plan.demand):
        return lasting.headline(plan)
    if unpriced and cost.monthly_saving <= 0:
        return "The saving is unknown: the plan retires nodes that have no known price."
    share = f"{1 - cost.hourly_after / cost.hourly_before:.0%}"
    listed_at = ""
    if cost.cash:
        listed_at = f" At list prices that is {dollars(cost.cash.list_monthly_saving)}."
    if unpriced:
        priced = f"the {nodes - unpriced:,} of {counted(nodes, 'node')} with a known price"
        return f"{saving(cost)} on {priced} ({share} of that part of the bill).{listed_at}"
    return f"{saving(cost)} ({share} of the bill).{listed_at}"


def saving(cost: Cost) -> str:
    limit = "up to " if cost.spot_nodes_at_on_demand_price else ""
    return f"Save {limit}{dollars(cost.monthly_saving)} a month{' in cash' * bool(cost.cash)}"


def caveats(plan: Plan) -> list[str]:
    """Return why the headline is not the whole truth."""
    found = []
    if plan.hypothetical:
        assumed = ", ".join(plan.assumed_fixed)
        found.append(f"HYPOTHETICAL: this plan assumes a fix for {assumed}. It cannot be applied.")
    if plan.nodes and _unpriced(plan) == len(plan.nodes):
        found.append(
            "To see what it costs and saves, give --catalog a file with the nodes' prices."
        )
    found += lasting.caveats(plan)
    if plan.search.cut_short:
        found.append("The search was cut short. This plan is checked, but a cheaper one may exist.")
    if plan.cost.hourly_before and (unpriced := _unpriced(plan)):
        names = unpriced_names(plan)
        retired = sum(name in names for step in plan.steps for name in step.retire)
        more = f" The plan retires {retired:,} of those, which saves more." if retired else ""
        found.append(
            f"Only part of the bill is known: every figure leaves out {unpriced:,} of "
            f"{counted(len(plan.nodes), 'node')}, with no known price.{more}"
        )
    if spot := plan.cost.spot_nodes_at_on_demand_price:
        found.append(
            f"The bill and the saving are upper figures: they count {counted(spot, 'spot node')} "
            "at on-demand prices. Give --catalog the spot prices from `kube-sunset catalog`."
        )
    return found


def plan_heading(plan: Plan) -> str:
    is_passing = lasting.nothing_lasts(plan.cost, plan.demand)
    return "The plan for this moment, which will not last" if is_passing else "The plan"


def actions(plan: Plan) -> str:
    nodes = counted(len(plan.nodes), "node")
    if not plan.steps:
        counts = Counter("paid" if node.is_paid_for else node.verdict for node in plan.nodes)
        why = [f"{counts[key]:,} {words}" for key, words in _STAYING.items() if counts[key]]
        return f"Keep {nodes}: {', '.join(why)}." if why else f"Keep {nodes}."
    retired = sum(len(step.retire) for step in plan.steps)
    added = sum(len(step.add) for step in plan.steps)
    evicted = sum(len(step.evict) for step in plan.steps)
    adding = f", add {added:,}" if added else ""
    pods, steps = counted(evicted, "pod") if evicted else "no pod", counted(len(plan.steps), "step")
    return f"Retire {retired:,} of {nodes}{adding} and evict {pods}, in {steps}."


def bill(cost: Cost, unpriced: int) -> str:
    if not cost.hourly_before:
        return "The monthly bill is unknown."
    part = " of the priced nodes" * bool(unpriced)
    text = f"Monthly bill{part}: {monthly_dollars(cost.hourly_before)}"
    if unpriced and not cost.hourly_after:
        text += " now, and none of them stays"
    elif cost.hourly_after != cost.hourly_before:
        text += f" now, {monthly_dollars(cost.hourly_after)} after"
    if (floor := lowest_bill(cost, unpriced)) is not None:
        reached = monthly_dollars(floor) == monthly_dollars(cost.hourly_after)
        text += ". No plan with these settings "
        text += "costs less" if reached else f"can go below {monthly_dollars(floor)}"
    return f"{text}."


def lowest_bill(cost: Cost, unpriced: int) -> float | None:
    """The bound misleads where a price is missing, or beside a plan that saves nothing."""
    unsure = unpriced or cost.spot_nodes_at_on_demand_price
    if unsure or cost.hourly_after == cost.hourly_before:
        return None
    return cost.hourly_lower_bound or None


def assumptions(plan: Plan) -> list[str]:
    sure = [plan.demand.confidence] if plan.demand and plan.demand.basis == "history" else []
    return [*cash.assumptions(plan), *folded(filter(None, (*sure, *plan.assumptions)), plan)]


def warnings(plan: Plan) -> list[str]:
    """Return those that neither the summary nor the assumptions state."""
    return folded(plan.other_warnings, plan)


def folded(sentences: Iterable[str], plan: Plan) -> list[str]:
    """Say once what is said of several node groups in the same words."""
    groups = {group.name for group in plan.groups}
    first_with_shape: dict[tuple[str, ...], str] = {}
    others: dict[str, list[str]] = {}
    for text in dict.fromkeys(sentences):
        shapes = {
            (text[: word.start()], text[word.end() :]): word[0]
            for word in re.finditer(r"\w(?:[\w.-]*\w)?", text)
            if word[0] in groups
        }
        if known := next((shape for shape in shapes if shape in first_with_shape), None):
            others[first_with_shape[known]].append(shapes[known])
        else:
            others[text] = []
            first_with_shape |= dict.fromkeys(shapes, text)
    return [
        f"{text} The same goes for {listed(names, 8)}." if names else text
        for text, names in others.items()
    ]


def _unpriced(plan: Plan) -> int:
    """A plan of the first release has no count."""
    return plan.cost.unpriced_nodes or len(unpriced_names(plan))


def _extra_cost(plan: Plan, amount: float | None) -> str | None:
    """With nodes of unknown price, 0 does not mean free."""
    if amount is None or (amount <= 0 and _unpriced(plan)):
        return None
    return f"{dollars(amount)} a month" if amount > 0 else "nothing"


def _outages(plan: Plan) -> Iterator[str]:
    cost = _extra_cost(plan, plan.no_outage_monthly_cost)
    if pods := [eviction.key for eviction in plan.outages]:
        yield (
            f"Risk: {counted(len(pods), 'short outage')}, where the plan evicts the last Ready pod "
            f"of a workload or a Service ({listed(pods, _NAMED)}). --no-outages avoids that"
            + (f", and gives up {cost}." if cost else ".")
        )
    elif cost:
        yield f"No outages: --no-outages gave up {cost}."
    elif any(step.evict for step in plan.steps):
        yield "No outages: the plan evicts no workload's last Ready pod."


def _displaced(plan: Plan) -> Iterator[str]:
    if pods := plan.displaced:
        yield (
            f"Risk: the plan keeps no room for {counted(len(pods), 'low-priority pod')}, which may "
            f"stay Pending ({listed(pods, _NAMED)})."
        )


def _protected(plan: Plan) -> Iterator[str]:
    if pods := [each.key for step in plan.steps for each in step.evict if each.protected]:
        pairs = (pair for step in plan.steps for pair in pairwise(step.evict))
        is_early = any(one.protected and not later.protected for one, later in pairs)
        yield (
            f"Protected: {counted(len(pods), 'critical pod')} ({listed(pods, _NAMED)}). Such a pod "
            f"goes last in its step{', where room allows' * is_early}."
        )


def _pending_by_reason(plan: Plan) -> list[str]:
    """Those with no room come first."""
    pods: dict[str, list[str]] = {}
    for each in sorted(plan.pending, key=lambda each: each.has_room):
        pods.setdefault(each.reason, []).append(each.pod)
    return [f"{listed(names, 1)}: {reason}" for reason, names in pods.items()]


def _pending(plan: Plan) -> Iterator[str]:
    if not plan.pending:
        return
    total, stuck = len(plan.pending), sum(not each.has_room for each in plan.pending)
    text = f"Pending now: {counted(total, 'pod')}."
    if stuck < total:
        text += f" The plan leaves room for {counted(total - stuck, 'pod')}."
    if stuck:
        text += f" No node has room for {counted(stuck, 'pod')}: see `kube-sunset expand`."
    yield text
    reasons = _pending_by_reason(plan)
    yield from (f"Pending {reason}" for reason in reasons[:_NAMED])
    if rest := reasons[_NAMED:]:
        yield f"Pending for {counted(len(rest), 'more reason')}: see -o wide."


def _spare_room(plan: Plan) -> Iterator[str]:
    if not (room := plan.spare_room):
        return
    cost = _extra_cost(plan, room.monthly_cost)
    about = "about " if room.estimated and cost != "nothing" else ""
    text = f"Spare room {room.purpose} " + (f"costs {about}{cost}." if cost else "is not priced.")
    if names := [str(workload) for workload in room.workloads[:_NAMED]]:
        more = len(room.workloads) + room.more_workloads - len(names)
        text += f" It is kept for {', '.join(names)}{f' and {more:,} more' * bool(more)}."
    yield text


def _extra_nodes(plan: Plan) -> Iterator[str]:
    nodes, hourly = plan.cost.peak_extra_nodes, plan.cost.peak_extra_hourly
    needs = [f"needs up to {counted(nodes, 'extra node')}"] if nodes else []
    costs = [f"costs up to ${hourly:,.2f} an hour more"] if hourly >= 0.005 else []
    if needs or costs:
        yield f"While the plan runs, the cluster {' and '.join(needs + costs)}."


def _identity(plan: Plan) -> Iterator[str]:
    if plan.steps:
        made = f", made {demand.when(plan.generated_at)}" if plan.generated_at else ""
        yield f"This is plan {plan.fingerprint}{made}."
