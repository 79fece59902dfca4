"""How long a saving lasts. What an autoscaler undoes is told by the hour, never by the month."""

from collections.abc import Iterator

from kube_sunset.model.plan import Cost, DemandSummary, GroupSummary, Plan
from kube_sunset.model.units import HOURS_PER_MONTH, counted, listed
from kube_sunset.report.text import dollars, dollars_an_hour

SCALERS = {
    "nobody": "nobody",
    "cluster-autoscaler": "Cluster Autoscaler",
    "karpenter": "Karpenter",
    "auto-mode": "EKS Auto Mode",
}
_NAMED = 3


def is_for_now(demand: DemandSummary | None) -> bool:
    return demand is not None and demand.basis == "now"


def is_partly_undone(cost: Cost, demand: DemandSummary | None) -> bool:
    """Whether the monthly saving leaves out some of the change in the nodes' price."""
    return bool(cost.passing_hourly_saving or cost.moot_hourly_saving) and not is_for_now(demand)


def nothing_lasts(cost: Cost, demand: DemandSummary | None) -> bool:
    return is_partly_undone(cost, demand) and cost.monthly_saving <= 0


def hourly_after(plan: Plan) -> float:
    """Return the bill after the plan, with only the saving that lasts taken off."""
    if is_partly_undone(plan.cost, plan.demand):
        return plan.cost.paid_before - plan.cost.monthly_saving / HOURS_PER_MONTH
    return plan.cost.paid_after


def undone_groups(plan: Plan) -> set[str]:
    """Return the groups whose changes the monthly saving leaves out."""
    undone = is_partly_undone(plan.cost, plan.demand)
    return {group.name for group in plan.groups if undone and not group.saving_lasts}


def headline(plan: Plan) -> str:
    """For a plan in which nothing lasts."""
    if plan.cost.passing_hourly_saving > 0:
        return f"No lasting saving: the plan {_passing(plan)}."
    if plan.cost.moot_hourly_saving:
        return f"No saving: {_scalers(plan)} was about to remove nodes anyway."
    return "No lasting saving."


def caveats(plan: Plan) -> Iterator[str]:
    cost, groups = plan.cost, _autoscaled(plan)
    if plan.steps and is_for_now(plan.demand):
        names = listed([group.name for group in groups], _NAMED)
        undone = f" In {names}, {_scalers(plan)} will undo it at the next scale-up."
        yield (
            "The saving holds for this moment only (--demand now): no room is kept for a peak or "
            f"a rollout.{undone if groups else ''}"
        )
    if not is_partly_undone(cost, plan.demand):
        return
    said = []
    if cost.monthly_saving < 0:
        said.append(f"What lasts of the plan costs {dollars(-cost.monthly_saving)} a month more.")
    if cost.passing_hourly_saving < 0 or (cost.passing_hourly_saving and cost.monthly_saving > 0):
        said.append(f"Not in the monthly saving: the plan also {_passing(plan)}.")
    if moot := cost.moot_hourly_saving:
        said.append(
            f"Nodes that cost {dollars_an_hour(moot)} an hour count for nothing, since their "
            "autoscaler would remove them without this plan."
        )
    if said:
        yield " ".join(said)
    if cost.monthly_saving <= 0:
        yield _what_lasts(groups)


def _autoscaled(plan: Plan) -> list[GroupSummary]:
    """Return the groups that the plan changes and that an autoscaler sizes."""
    retired = {name for step in plan.steps for name in step.retire}
    changed = {node.node_group for node in plan.nodes if node.name in retired}
    changed |= {addition.node_group for step in plan.steps for addition in step.add}
    return [g for g in plan.groups if g.name in changed and g.scaled_by not in (None, "nobody")]


def _scalers(plan: Plan) -> str:
    names = {SCALERS[group.scaled_by] for group in _autoscaled(plan) if group.scaled_by}
    return " or ".join(sorted(names)) or "an autoscaler"


def _passing(plan: Plan) -> str:
    hourly, hours = plan.cost.passing_hourly_saving, plan.cost.passing_hours
    limit = " up to" * bool(plan.cost.spot_nodes_at_on_demand_price)
    effect = f"saves{limit}" if hourly > 0 else "costs"
    if hours is None:
        when = "at its next scale-up"
    else:
        when = f"in about {counted(round(hours), 'hour')}" if hours >= 1 else "within the hour"
    money = f"{dollars_an_hour(abs(hourly))} an hour"
    return f"{effect} {money} until {_scalers(plan)} undoes it, {when}"


def _what_lasts(groups: list[GroupSummary]) -> str:
    scalers = {group.scaled_by for group in groups}
    levers = []
    if "cluster-autoscaler" in scalers or not scalers:
        levers += ["the groups' instance types and sizes", "the autoscaler's flags"]
    if scalers & {"karpenter", "auto-mode"}:
        levers.append("the NodePools' requirements and disruption settings")
    return (
        "For a saving that lasts, change the pods' requests (`kube-sunset rightsize`), "
        f"{', '.join(levers)} (`kube-sunset groups`), or fix the blockers."
    )
