"""Which advice is announced or withdrawn, and how the messages get out."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from kube_sunset.model.advice import Advice
from kube_sunset.model.messages import MESSAGE, Message
from kube_sunset.model.plan import Plan
from kube_sunset.model.situation import Situation
from kube_sunset.report import lasting
from kube_sunset.report.messages import compose
from kube_sunset.report.messages.email import render_email, render_subject
from kube_sunset.serverless.journal import Delivery, Journal, LastNotified, LedgerEntry
from kube_sunset.serverless.review import recheck
from kube_sunset.serverless.runs import EXPANSION, PLAN, RIGHTSIZING, Run
from kube_sunset.serverless.settings import AnalyzeSettings

_logger = logging.getLogger(__name__)

_MATERIAL_SHARE = 0.1
_CENT = 0.01


@dataclass
class Outbox:
    """Publishing that survives a failure at any point.

    A message is stored, then listed in the state together with the decision to send it, then
    published, then struck off. So none is lost, and one that is repeated has the same ID.
    """

    settings: AnalyzeSettings
    journal: Journal
    published: int = 0

    def add(self, run: Run, message: Message) -> None:
        key = run.key(f"messages/{message.kind}.json")
        self.settings.bucket.put(key, message.model_dump_json().encode())
        topics = ("advice", "people") if message.for_people else ("advice",)
        added = (Delivery(kind=message.kind, key=key, topic=topic) for topic in topics)
        self.journal.update(outbox=(*self.journal.state.outbox, *added))

    def commit_and_send(self) -> None:
        self.journal.commit()
        self._send(self.journal.state.outbox)

    def send_withdrawals(self) -> None:
        """Unlike advice, a withdrawal holds whatever has become of the cluster."""
        self._send([each for each in self.journal.state.outbox if each.kind == "withdrawn"])

    def _send(self, deliveries: Sequence[Delivery]) -> None:
        for delivery in deliveries:
            # The bucket's lifecycle rule may have removed what waited that long.
            if stored := self.settings.bucket.get(delivery.key):
                self._publish(delivery, MESSAGE.validate_json(stored))
            waiting = self.journal.state.outbox
            self.journal.update(outbox=tuple(each for each in waiting if each != delivery))
            self.journal.commit()

    def _publish(self, delivery: Delivery, message: Message) -> None:
        if delivery.topic == "people":
            topic, body = self.settings.people_topic, render_email(message)
        else:
            topic, body = self.settings.advice_topic, message.model_dump_json()
        topic.publish(render_subject(message), body, compose.attributes(message))
        self.published += 1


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
        faults: Sequence[str] = ("It was made for another cluster of the same name.",)
    elif (plan := earlier.read_plan()) is None:
        faults = ("Its files have expired, so it can no longer be checked.",)
    else:
        faults, saving = recheck(plan, situation)
        if not faults:
            return saving
    origin = earlier.origin(PLAN, situation.now)
    journal.close(advice, "withdrawn")
    message = compose.withdrawn_message(
        origin, advice.advised_at, faults, advice.remaining, for_people=advice.for_people
    )
    outbox.add(run, message)
    outbox.commit_and_send()
    return 0.0


def is_material_gain(saving: float, last: float, minimum: float) -> bool:
    return saving - last >= max(minimum, _MATERIAL_SHARE * last, _CENT)


def audience(
    plan: Plan, standing: LedgerEntry | None, open_saving: float, minimum: float
) -> Literal["people", "programs"] | None:
    """Return who is told of a plan. Only a saving that lasts is worth a person's time.

    Advice that is still safe stands until a plan saves materially more than is left of it.
    Equally good plans differ from run to run, and a person half-way through one needs no other.
    """
    if not plan.steps:
        return None
    saving = plan.cost.monthly_saving
    if saving < minimum or lasting.nothing_lasts(plan.cost, plan.demand):
        passing = plan.cost.passing_hourly_saving > 0 and not lasting.is_for_now(plan.demand)
        return "programs" if passing and not standing else None
    if standing and standing.for_people and not is_material_gain(saving, open_saving, minimum):
        return None
    return "people"


def announce_plan(
    outbox: Outbox, run: Run, situation: Situation, plan: Plan, open_saving: float
) -> None:
    journal, standing = outbox.journal, outbox.journal.open_advice
    told = audience(plan, standing, open_saving, outbox.settings.minimum_saving)
    if told is None:
        return
    # A plan that the next run would withdraw, with nothing changed, would come and go for ever.
    if faults := recheck(plan, situation)[0]:
        _logger.warning("The plan failed its second check, and is not sent: %s", faults[0])
        return
    if standing:
        journal.close(standing, "replaced")
    for_people = told == "people"
    journal.record(LedgerEntry.of(run.id, plan, situation.now, for_people=for_people))
    origin, replaces = run.origin(PLAN, situation.now), standing.advice_id if standing else None
    pointers = run.pointers(situation, plan)
    outbox.add(run, compose.sunset_message(origin, plan, pointers, replaces, for_people=for_people))
    if any(step.evict for step in plan.steps):
        outbox.add(run, compose.eviction_message(origin, plan))


def announce_components(outbox: Outbox, run: Run, situation: Situation, advice: Advice) -> None:
    journal, last = outbox.journal, outbox.journal.state.told
    resizing, expansion = advice.rightsizing, advice.expansion

    # Pods come and go and targets drift, so what counts is which autoscalers want which way.
    wanted = {f"{pod.namespace}/{pod.autoscaler}/{pod.scale_up}" for pod in resizing.pods}
    wanted |= {f"{each.title}/{each.rises}" for each in resizing.changes}
    resizes = _digest(wanted | {f"unfit/{pod.namespace}" for pod in resizing.unfit})
    saving = resizing.monthly_saving
    for_people = is_material_gain(saving, last.rightsizing_saving, outbox.settings.minimum_saving)
    if not resizes:
        journal.unqueue(["rightsize"])
    elif for_people or resizes != last.rightsizing:
        origin = run.origin(RIGHTSIZING, situation.now)
        outbox.add(run, compose.rightsize_message(origin, resizing, for_people=for_people))

    best = [f"{o.node_group}/{o.instance_type}/{o.node_count}" for o in expansion.options[:1]]
    growth = _digest(best + (["left over"] if expansion.left_over else []))
    if growth != last.expansion:
        journal.unqueue(["expand"])
        if growth:
            outbox.add(run, compose.expand_message(run.origin(EXPANSION, situation.now), expansion))

    known_saving = saving if for_people else last.rightsizing_saving
    journal.update(
        told=LastNotified(
            rightsizing=resizes, rightsizing_saving=known_saving if resizes else 0, expansion=growth
        )
    )


def _digest(facts: Iterable[str]) -> str:
    text = "\n".join(sorted(facts))
    return hashlib.sha256(text.encode()).hexdigest()[:16] if text else ""
