"""Checking open advice against the cluster as it is now."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from kube_sunset.drain.assume_ready import assume_ready
from kube_sunset.model.groups import NodeGroup
from kube_sunset.model.plan import Plan, Step
from kube_sunset.model.situation import Situation
from kube_sunset.planner.recheck import check_steps
from kube_sunset.planner.remaining import find_remaining, surviving_nodes
from kube_sunset.pricing.lasting import lasting_saving
from kube_sunset.pricing.prices import Prices


def recheck(plan: Plan, situation: Situation) -> tuple[Sequence[str], float]:
    """Return the faults of what is left of a plan, and what that saves a month.

    What only makes a step wait, as carrying out the one before does, is no fault.
    """
    steps = find_remaining(plan, situation.cluster, situation.now).steps
    resized = _allow_for_resizing(situation, plan, steps)
    # Timers say when to advise, and not whether the advice holds.
    settled = replace(resized, cluster=assume_ready(situation.cluster, situation.now), memory=None)
    faults = check_steps(settled, steps).faults
    undone = {group.name for group in plan.groups if not group.saving_lasts}
    return faults, lasting_saving(Prices(situation), steps, undone)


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
