"""The five levers, each with what it adds to those before it. They are read off a finished plan."""

import shlex

from kube_sunset.model.overview import Lever, LeverName, Overview
from kube_sunset.model.plan import Plan
from kube_sunset.model.units import counted, listed
from kube_sunset.pricing.amounts import monthly

_TO_FILE = "-o json > plan.json"
_SAVE_PLAN, _ONLY_RETIRE = f"kube-sunset plan {_TO_FILE}", "kube-sunset plan --no-replace"
_EXPLAIN = "kube-sunset explain NODE"
_NAMED = 2


def overview_of(
    plan: Plan,
    *,
    retiring_alone: float | None = None,
    groups_share: float | None = None,
    may_add: bool = True,
) -> Overview:
    """Without the other figures it serves a plan that was saved with no overview.

    `retiring_alone` is about what a plan that adds no node would save a month, and `groups_share`
    the part of the whole bill that other settings of the autoscaled groups would save.
    """
    bill, cash = monthly(plan.cost.paid_before), plan.cost.cash
    retire, swap = _retire_and_swap(plan, retiring_alone, may_add=may_add)
    # No lever takes the bill below what is committed.
    committed = monthly(sum(each.hourly for each in cash.commitments)) if cash else 0
    left = max(bill - max(plan.cost.monthly_saving, 0) - committed, 0)
    requests = _requests(plan, left)
    # Smaller requests leave less for cheaper groups to save, and those less for a freed node.
    after_requests = left - (requests.monthly_saving or 0)
    kept = after_requests / left if left > 0 else 0
    groups = _groups(plan, groups_share and min(groups_share * bill * kept, after_requests))
    after_groups = after_requests - (groups.monthly_saving or 0)
    kept = after_groups / after_requests if after_requests > 0 else 0
    blockers = _blockers(plan, kept, after_groups, requests_are_cut=bool(requests.monthly_saving))
    further = [requests, groups, blockers]
    if committed and left < 1:
        why = "The bill cannot fall below what is committed."
        further = [_nothing(each.name, why, each.command) for each in further]
    levers = (retire, swap, *further)
    return Overview(monthly_bill=bill or None, levers=levers, start_with=_first(*levers))


def _first(*levers: Lever) -> LeverName | None:
    """A plan that lasts is ready to run. Where an autoscaler would undo it, settings come first."""
    retire, swap, requests, groups, blockers = levers
    for lever in (retire, swap, groups):
        if lever.status != "none":
            return lever.name
    best = max(requests, blockers, key=lambda lever: lever.monthly_saving or 0)
    return best.name if best.monthly_saving else None


def _saving(name: LeverName, amount: float | None, *, estimated: bool, **words: str) -> Lever:
    if amount is None:
        return Lever(name=name, status="unknown", **words)
    status = "estimated" if estimated else "priced"
    return Lever(name=name, status=status, monthly_saving=round(amount, 2), **words)


def _nothing(name: LeverName, why: str, command: str = "") -> Lever:
    return Lever(name=name, status="none", action=why, command=command)


def _retire_and_swap(
    plan: Plan, retiring_alone: float | None, *, may_add: bool
) -> tuple[Lever, Lever]:
    cost, added = plan.cost, [each for step in plan.steps for each in step.add]
    why = "The plan adds no cheaper node." if may_add else "The settings rule out new nodes."
    no_swap = _nothing("swap", why)
    if not plan.steps:
        is_paid = any(node.is_paid_for for node in plan.nodes)
        why = "Commitments pay for the nodes anyway." if is_paid else "No node can go now."
        return _nothing("retire", why, _EXPLAIN), no_swap
    if cost.monthly_saving <= 0 and (cost.passing_hourly_saving or cost.moot_hourly_saving):
        undone = "An autoscaler would undo it." if cost.passing_hourly_saving else ""
        return (
            _nothing("retire", undone or "The autoscaler is about to do it."),
            _nothing("swap", undone) if added and undone else no_swap,
        )
    retired = [node for node in plan.nodes if node.verdict == "retire"]
    total = cost.monthly_saving if cost.monthly_saving > 0 else None
    if total is None and all(node.hourly_price is not None for node in retired):
        return _nothing("retire", "Nodes can go, but that would not lower the bill."), no_swap
    evictions = counted(sum(len(step.evict) for step in plan.steps), "eviction")
    risk = counted(len(plan.outages), "short outage") if plan.outages else "pods restart once"
    if not any(step.evict for step in plan.steps):
        risk = "less spare room"
    is_upper_figure = bool(cost.spot_nodes_at_on_demand_price)
    if not added:
        retire = _saving(
            "retire",
            total,
            estimated=is_upper_figure,
            action=f"Retire {counted(len(retired), 'node')}.",
            effort=evictions,
            risk=risk,
            command=_SAVE_PLAN if may_add else f"{_ONLY_RETIRE} {_TO_FILE}",
        )
        return retire, no_swap
    alone = None if retiring_alone is None or total is None else min(retiring_alone, total)
    if alone is not None and alone <= 0:
        retire = _nothing("retire", "No node is likely to go without a swap.", _ONLY_RETIRE)
    else:
        retire = _saving(
            "retire",
            alone,
            estimated=True,
            action="Retire the nodes that are not needed.",
            effort="drains only",
            risk="maybe short outages" if plan.outages else "pods restart once",
            command=_ONLY_RETIRE,
        )
    new_groups = len({each.new_group for each in added} - {None})
    creating = f"{counted(new_groups, 'new group')}, " if new_groups else ""
    if total is not None and alone == total:
        return retire, _nothing("swap", "Retiring alone may save as much.", _SAVE_PLAN)
    return retire, _saving(
        "swap",
        total and total - max(alone or 0, 0),
        estimated=is_upper_figure or retire.status == "estimated",
        action=f"Add {counted(len(added), 'node')}, so that {len(retired):,} can go.",
        effort=f"{creating}{evictions} in all",
        risk=risk,
        command=_SAVE_PLAN,
    )


def _requests(plan: Plan, most: float) -> Lever:
    saving = next((each for each in plan.conditional_savings if each.kind == "requests"), None)
    measured = plan.request_changes or (plan.demand and plan.demand.history_source)
    if saving is None and plan.request_changes and plan.cost.hourly_before:
        why = "Some requests should change, but that is unlikely to lower the bill."
        return _nothing("requests", why, "kube-sunset rightsize")
    return _saving(
        "requests",
        min(saving.monthly_saving, most) if saving else None,
        estimated=True,
        action="Set requests from usage" + ("." if measured else ", which needs a history."),
        effort="a rollout of each workload",
        risk="less room for bursts",
        command="kube-sunset rightsize" + ("" if measured else " --prometheus URL"),
    )


def _groups(plan: Plan, saving: float | None) -> Lever:
    scaled = [group.name for group in plan.groups if group.scaled_by not in (None, "nobody")]
    command = "kube-sunset groups"
    if not (scaled or plan.cluster.autoscalers):
        return _nothing("groups", "No autoscaler was found, so the plan sizes the groups.", command)
    if saving is not None and saving <= 0:
        return _nothing("groups", "A first look found no cheaper settings.", command)
    return _saving(
        "groups",
        saving,
        estimated=True,
        action=f"Change the types and scaling of {listed(scaled, _NAMED) or 'the groups'}.",
        effort="one change to the groups' code",
        risk="their nodes are replaced once",
        command=command,
    )


def _blockers(plan: Plan, share: float, most: float, *, requests_are_cut: bool) -> Lever:
    own = [
        blocker
        for blocker in plan.blockers
        if not (requests_are_cut and any(c.kind == "oversized-request" for c in blocker.causes))
    ]
    paying = [each for each in own if each.figure] or [each for each in own if each.figure is None]
    blocked = sum(node.verdict == "blocked" for node in plan.nodes)
    if blocked and not plan.blockers:
        why = f"No fix is known for {counted(blocked, 'blocked node')}."
        return _nothing("blockers", why, _EXPLAIN)
    if not paying:
        return _nothing("blockers", "No fix would save more." if plan.blockers else "None found.")
    total = sum(each.figure or 0 for each in paying)
    objects = {cause.object for blocker in paying for cause in blocker.causes}
    return _saving(
        "blockers",
        min(total * share, most) if total else None,
        estimated=share < 1
        or bool(plan.cost.passing_hourly_saving)
        or any(each.is_estimate for each in paying),
        action=f"Free {counted(sum(len(each.nodes) for each in paying), 'held node')}.",
        effort=f"a change to {counted(len(objects), 'object')}",
        risk="each fix loosens a safeguard",
        command=f"kube-sunset plan --assume-fixed {shlex.quote(paying[0].id)}",
    )
