"""Checking open advice against the cluster as it is now."""

from collections import Counter
from dataclasses import replace

from kube_sunset.advisor.check import check_steps
from kube_sunset.model.plan import Plan, Step
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import HOURS_PER_MONTH
from kube_sunset.report.messages.compose import withdrawn_message
from kube_sunset.service.serverless.outbox import Outbox
from kube_sunset.service.serverless.runs import PLAN, Run


def review_open_advice(outbox: Outbox, run: Run, situation: Situation) -> float:
    """Close advice that is done, withdraw what is unsafe, and return what is left to save.

    A withdrawal goes out at once, so that neither a long search nor a failed one delays it.
    """
    journal = outbox.journal
    journal.note_departures(situation.cluster, situation.now)
    advice = journal.open_advice
    if advice is None:
        return 0.0
    if not advice.remaining:
        journal.close(advice, "done")
        return 0.0
    earlier = replace(run, id=advice.advice_id)
    if advice.cluster_uid != situation.cluster.uid:
        faults: tuple[str, ...] = ("It was made for another cluster of the same name.",)
    elif (plan := earlier.read_plan()) is None:
        faults = ("Its files have expired, so it can no longer be checked.",)
    else:
        steps = remaining_steps(plan, situation)
        # Timers say when to advise, and not whether the advice holds.
        faults = check_steps(replace(situation, memory=None), steps).faults
        if not faults:
            return _monthly_saving(steps, situation)
    origin = earlier.origin(PLAN, situation.now)
    journal.close(advice, "withdrawn")
    outbox.add(run, withdrawn_message(origin, advice.advised_at, faults, advice.remaining))
    outbox.commit_and_send()
    return 0.0


def remaining_steps(plan: Plan, situation: Situation) -> list[Step]:
    """Leave out the nodes that have gone, and the additions that new nodes have made good."""
    advised = {(node.name, node.uid) for node in plan.nodes}
    present, arrived = set(), Counter[tuple[str | None, str]]()
    for node in situation.cluster.nodes:
        if (node.name, node.uid) in advised:
            present.add(node.name)
        else:
            arrived[situation.instance_type(node), node.zone] += 1
    steps = []
    for step in plan.steps:
        to_add = []
        for addition in step.add:
            arrived[addition.instance_type, addition.zone] -= 1
            if arrived[addition.instance_type, addition.zone] < 0:
                to_add.append(addition)
        left = {
            "add": tuple(to_add),
            "cordon": tuple(name for name in step.cordon if name in present),
            "evict": tuple(eviction for eviction in step.evict if eviction.node in present),
            "retire": tuple(name for name in step.retire if name in present),
        }
        if any(left.values()):
            steps.append(step.model_copy(update=left))
    return steps


def _monthly_saving(steps: list[Step], situation: Situation) -> float:
    retired = sum(situation.price_by_node[name] or 0 for step in steps for name in step.retire)
    added = sum(addition.hourly_price or 0 for step in steps for addition in step.add)
    return (retired - added) * HOURS_PER_MONTH
