"""Deciding which of a run's advice is worth a message."""

import hashlib
import logging
from collections.abc import Iterable

from kube_sunset.model.advice import Advice
from kube_sunset.model.plan import Plan
from kube_sunset.model.situation import Situation
from kube_sunset.report.messages import compose
from kube_sunset.serverless.journal import LedgerEntry, Told
from kube_sunset.serverless.outbox import Outbox
from kube_sunset.serverless.review import recheck
from kube_sunset.serverless.runs import EXPANSION, PLAN, RIGHTSIZING, Run

_logger = logging.getLogger(__name__)

_MATERIAL_SHARE = 0.1
_CENT = 0.01


def is_material_gain(saving: float, told: float, minimum: float) -> bool:
    return saving - told >= max(minimum, _MATERIAL_SHARE * told, _CENT)


def announce_plan(
    outbox: Outbox, run: Run, situation: Situation, plan: Plan, open_saving: float
) -> None:
    """Advice that is still safe stands until a plan saves materially more than is left of it.

    Equally good plans differ from run to run, and a person half-way through one needs no other.
    """
    journal, minimum = outbox.journal, outbox.settings.minimum_saving
    saving, standing = plan.cost.monthly_saving, journal.open_advice
    if not plan.steps or saving < minimum:
        return
    if standing and not is_material_gain(saving, open_saving, minimum):
        return
    # A plan that the next run would withdraw, with nothing changed, would come and go for ever.
    if faults := recheck(plan, situation)[0]:
        _logger.warning("The plan failed its second check, and is not sent: %s", faults[0])
        return
    if standing:
        journal.close(standing, "replaced")
    journal.record(LedgerEntry.of(run.id, plan, situation.now))
    origin, replaces = run.origin(PLAN, situation.now), standing.advice_id if standing else None
    outbox.add(run, compose.sunset_message(origin, plan, run.pointers(situation, plan), replaces))
    if any(step.evict for step in plan.steps):
        outbox.add(run, compose.eviction_message(origin, plan))


def announce_components(outbox: Outbox, run: Run, situation: Situation, advice: Advice) -> None:
    journal, told = outbox.journal, outbox.journal.state.told
    resizing, expansion = advice.rightsizing, advice.expansion

    # Pods come and go and targets drift, so the news is which autoscalers want which way.
    wanted = {f"{pod.namespace}/{pod.autoscaler}/{pod.scale_up}" for pod in resizing.pods}
    resizes = _digest(wanted | {f"unfit/{pod.namespace}" for pod in resizing.unfit})
    saving = resizing.saving.monthly_saving if resizing.saving else 0.0
    for_people = is_material_gain(saving, told.rightsizing_saving, outbox.settings.minimum_saving)
    if not resizes:
        journal.unqueue(["rightsize"])
    elif for_people or resizes != told.rightsizing:
        origin = run.origin(RIGHTSIZING, situation.now)
        outbox.add(run, compose.rightsize_message(origin, resizing, for_people=for_people))

    best = [f"{o.node_group}/{o.instance_type}/{o.node_count}" for o in expansion.options[:1]]
    growth = _digest(best + (["left over"] if expansion.left_over else []))
    if growth != told.expansion:
        journal.unqueue(["expand"])
        if growth:
            outbox.add(run, compose.expand_message(run.origin(EXPANSION, situation.now), expansion))

    known_saving = saving if for_people else told.rightsizing_saving
    journal.update(
        told=Told(
            rightsizing=resizes, rightsizing_saving=known_saving if resizes else 0, expansion=growth
        )
    )


def _digest(facts: Iterable[str]) -> str:
    text = "\n".join(sorted(facts))
    return hashlib.sha256(text.encode()).hexdigest()[:16] if text else ""
