"""Repairing open advice for the cluster as it is now."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kube_sunset.model.groups import NodeGroup
from kube_sunset.model.plan import Plan, Step
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import listed
from kube_sunset.planner.approval import Approval, planned_saving
from kube_sunset.planner.remaining import find_remaining, surviving_nodes
from kube_sunset.planner.repair import Repair, Repaired, repair
from kube_sunset.pricing.lasting import lasting_saving
from kube_sunset.pricing.prices import Prices
from kube_sunset.report.text import dollars

_NAMED = 3


@dataclass(frozen=True)
class Review:
    # Why the plan must be withdrawn. Empty while its outcome holds.
    faults: Sequence[str]
    # The rest of the plan, repaired for this reading, and what that saves a month.
    steps: Sequence[Step] = ()
    saving: float = 0.0
    # Set if the steps that were last sent no longer pass the check.
    repair: Repair | None = None


def review(
    plan: Plan,
    situation: Situation,
    budget: SearchBudget | None = None,
    last: Repaired | None = None,
    *,
    strict: bool = False,
) -> Review:
    """Repair the plan as `apply` would, with its default limits on the saving and the outages.

    The `last` repair stands while it holds, since each search would keep other nodes. With
    `strict`, a plan that needs any repair has a fault.
    """
    steps = find_remaining(plan, situation.cluster, situation.now).steps
    approval = Approval.of(plan)
    # While a pod starts, its sibling may be the only one Ready. That passes, and `apply` waits.
    starting = sum(1 for pod in situation.cluster.pods if pod.deleted or not pod.ready)
    approval = replace(approval, most_outages=approval.most_outages + starting)
    if situation.policy.plan.max_evictions is None:
        # The daily peak brings more pods to move, for which the plan kept room.
        approval = replace(approval, most_evictions=len(situation.cluster.pods))
    situation = _allow_for_resizing(situation, plan, steps)
    rest = repair(approval, situation, last, budget=budget)
    changed = rest.searched
    if last and changed and rest.skipped:
        # A node that was held then may be free again, and make up for the one that is held now.
        rest = max(rest, repair(approval, situation, budget=budget), key=lambda each: each.saving)
    skipped = {name: " ".join(r.message for r in why) for name, why in rest.skipped.items()}
    # A plan with no prices has no saving to fall short of.
    all_skipped = len(skipped) == sum(len(step.retire) for step in plan.steps)
    if skipped and (strict or all_skipped or not rest.holds):
        nodes_by_reason = defaultdict(list)
        for name, reason in skipped.items():
            nodes_by_reason[reason].append(name)
        faults = [f"{listed(n, _NAMED)} can no longer go. {r}" for r, n in nodes_by_reason.items()]
        if rest.saving > 0:
            saving, planned = dollars(rest.saving), dollars(planned_saving(plan))
            basis = " at list prices" * bool(plan.cost.cash)
            faults.insert(0, f"It can now save only {saving} of its {planned} a month{basis}.")
        return Review(faults)
    if strict and changed:
        return Review(["Its steps no longer pass the check in their order."])
    undone = {group.name for group in plan.groups if not group.saving_lasts}
    saving_left = lasting_saving(Prices(situation), rest.steps, undone)
    return Review((), rest.steps, saving_left, rest if changed else None)


def _allow_for_resizing(situation: Situation, plan: Plan, steps: Sequence[Step]) -> Situation:
    """Widen each group's limits by those of the remaining `steps` that its size shows already.

    A group's size changes minutes before its nodes do, and a step must not count twice.
    """
    facts, settings = dict(situation.cloud.groups), dict(situation.policy.groups)
    drained = {name for step in steps for name in step.retire}
    drained -= {eviction.node for step in steps for eviction in step.evict}
    for name, group in situation.groups.items():
        lingering = min(len(group.nodes) - group.size, sum(n.name in drained for n in group.nodes))
        if lingering > 0:
            facts[name] = facts[name].model_copy(update={"desired_size": group.size + lingering})
        if group.max_size is not None and (joining := _joining(situation, group, plan, steps)):
            raised = {"max_size": group.max_size + joining}
            if name in facts:
                facts[name] = facts[name].model_copy(update=raised)
            if name in settings:
                settings[name] = settings[name].model_copy(update=raised)
    return replace(
        situation,
        cloud=situation.cloud.model_copy(update={"groups": facts}),
        policy=situation.policy.model_copy(update={"groups": settings}),
    )


def _joining(situation: Situation, group: NodeGroup, plan: Plan, steps: Sequence[Step]) -> int:
    """Count the additions that have been launched in the group, and do not yet take pods."""

    def additions(among: Sequence[Step]) -> Counter[tuple[str | None, str]]:
        added = (each for step in among for each in step.add)
        return Counter((a.instance_type, a.zone) for a in added if a.group == group.name)

    if not (due := additions(steps)):
        return 0
    known = surviving_nodes(plan, situation.cluster)
    newcomers = Counter((n.instance_type, n.zone) for n in group.nodes if n.name not in known)
    not_serving = (newcomers - (additions(plan.steps) - due)) & due
    return min(due.total(), not_serving.total() + max(0, group.size - len(group.nodes)))
