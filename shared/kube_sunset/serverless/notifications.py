"""Which advice is announced, repaired or withdrawn, and who is told."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Literal

from kube_sunset.model.advice import Advice
from kube_sunset.model.configuration import GroupAdvice
from kube_sunset.model.messages import Message
from kube_sunset.model.plan import Plan
from kube_sunset.model.savings import AdviceStatus
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.model.situation import Situation
from kube_sunset.planner.repair import Repair
from kube_sunset.pricing.amounts import monthly
from kube_sunset.report import lasting
from kube_sunset.report.groups.wording import changes_anything
from kube_sunset.report.messages import compose
from kube_sunset.serverless.audience import Attention, Heard, is_material_gain
from kube_sunset.serverless.journal import Journal, State
from kube_sunset.serverless.ledger import LedgerEntry, Reading
from kube_sunset.serverless.outbox import Outbox
from kube_sunset.serverless.repaired_plan import as_repair, repaired_plan
from kube_sunset.serverless.review import Review, review
from kube_sunset.serverless.runs import (
    EXPANSION,
    GROUPS,
    GROUPS_PAGE,
    PLAN,
    RIGHTSIZING,
    Run,
    plan_command,
)
from kube_sunset.serverless.settings import AnalyzeSettings

_logger = logging.getLogger(__name__)

# One replica less can free one node more, so a new plan counts for more than it saves.
_NEW_FOR, _NEW_PLANS_LEAD = timedelta(days=1), 1.35
_ENOUGH_DONE = "Most of it is done, and the nodes that are left can no longer go."


class Announcer:
    """What one run has to say. Nothing is sent before the outbox is committed."""

    def __init__(
        self,
        settings: AnalyzeSettings,
        journal: Journal,
        outbox: Outbox[State],
        run: Run,
        situation: Situation,
    ) -> None:
        self._settings = settings
        self._journal = journal
        self._run = run
        self._situation = situation
        self._outbox = outbox
        # What is left to save of the open plan.
        self._open_saving = 0.0
        # The least saving that does not wait for the digest.
        self._large = settings.minimum_saving

    def review_plans(self, budget: SearchBudget) -> None:
        """Close the plans that are done, repair those that hold, and withdraw the others.

        A withdrawal goes out at once, so that neither a long search nor a failed one delays it.
        """
        journal = self._journal
        journal.note_departures(self._situation.cluster, self._situation.now)
        for entry in journal.in_hand:
            found = self._review(entry, budget)
            if found.faults:
                self._withdraw(entry, found.faults, "withdrawn")
            elif any(step.retire for step in found.steps):
                if entry.status == "open":
                    self._open_saving = found.saving
                    if found.repair:
                        self._announce_repair(entry, found.repair)
            elif found.repair:
                self._withdraw(entry, [_ENOUGH_DONE], "done")
            else:
                journal.close(entry, "done")

    def announce(self, advice: Advice, reading: Reading) -> None:
        attention = self._attention(advice, reading)
        self._announce_plan(advice.plan, attention)
        # The first plan must wait out its timers, and should not lose its turn to a lesser one.
        waits = any(node.verdict == "waiting" for node in advice.plan.nodes)
        may_tell = self._journal.state.heard.since is not None or not waits
        self._announce_requests(advice, attention, may_tell=may_tell)
        self._announce_growth(advice)
        self._journal.update(heard=attention.heard)

    def announce_groups(self, advice: GroupAdvice, code: Sequence[str]) -> None:
        """It follows `announce`. `code` names the run's files that have the change as code."""
        journal, run, now = self._journal, self._run, self._situation.now
        saving, minimum = advice.monthly_saving, self._settings.minimum_saving
        if not changes_anything(advice) or (saving is not None and saving < minimum):
            return
        savings = {"groups": journal.state.groups.saving}
        attention = Attention(journal.state.heard, savings, self._large, now)
        if for_people := self._settings.notify == "each" or attention.is_news("groups"):
            attention.note_told()
        journal.update(heard=attention.heard)
        # The run's plan has the plain ID, and this message is no part of it.
        origin = replace(run.origin(GROUPS, now), advice_id=f"{run.id}-groups")
        page = run.stored(GROUPS_PAGE)
        link, files = run.bucket.console_link(page.key), [*map(run.stored, code)]
        self._add(compose.groups_message(origin, advice, page, link, files, for_people=for_people))

    def _review(self, entry: LedgerEntry, budget: SearchBudget) -> Review:
        if not entry.remaining:
            return Review(())
        if entry.cluster_uid != self._situation.cluster.uid:
            return Review(["It was made for another cluster of the same name."])
        plan = replace(self._run, id=entry.advice_id).read_plan()
        repaired = replace(self._run, id=entry.repair_id).read_plan() if entry.repair_id else None
        if plan is None or (entry.repair_id and repaired is None):
            return Review(["Its files have expired, so it can no longer be checked."])
        last = as_repair(repaired, plan) if repaired else None
        return review(plan, self._situation, budget, last, strict=not self._settings.repair_plans)

    def _withdraw(self, entry: LedgerEntry, reasons: Sequence[str], status: AdviceStatus) -> None:
        origin = replace(self._run, id=entry.sent_as).origin(PLAN, self._situation.now)
        self._journal.close(entry, status)
        for_people = entry.for_people and status == "withdrawn"
        message = compose.withdrawn_message(
            origin, entry.advised_at, reasons, entry.remaining, for_people=for_people
        )
        self._add(message, "" if entry.status == "open" else "-earlier")
        self._outbox.commit_and_send()

    def _announce_repair(self, entry: LedgerEntry, rest: Repair) -> None:
        """It goes out as a plan that replaces the last, since version 1 readers know no other."""
        journal, plan = self._journal, repaired_plan(rest)
        # It sorts after the plan and its earlier repairs, and before any later plan.
        own = replace(self._run, id=f"{entry.advice_id}-{self._run.id}")
        own.store_plan(plan)
        unsent = any(e.kind == "sunset" and e.topic == "people" for e in journal.state.outbox)
        journal.unqueue(("sunset", "eviction"))
        journal.record(entry.model_copy(update={"repair_id": own.id}))
        command = f"kube-sunset show {PLAN}"
        self._add_plan(own, plan, command, entry, for_people=unsent, repairs=entry.advice_id)
        self._outbox.commit_and_send()

    def _add_plan(
        self,
        run: Run,
        plan: Plan,
        command: str,
        standing: LedgerEntry | None,
        *,
        for_people: bool,
        repairs: str | None = None,
    ) -> None:
        origin, pointers = run.origin(PLAN, self._situation.now), run.pointers(command)
        replaces = standing.sent_as if standing else None
        messages: list[Message] = [
            compose.sunset_message(
                origin, plan, pointers, replaces, for_people=for_people, repairs=repairs
            )
        ]
        if any(step.evict for step in plan.steps):
            messages.append(compose.eviction_message(origin, plan))
        for message in messages:
            self._outbox.add(run.key(f"messages/{message.kind}.json"), message)

    def _attention(self, advice: Advice, reading: Reading) -> Attention:
        state, standing = self._journal.state, self._journal.open_advice
        heard, realised = state.heard, monthly(reading.saving)
        if heard.since is None:  # an earlier release may have told them
            plan = self._open_saving if standing and standing.for_people else 0
            heard = Heard(known={"sunset": plan, "rightsize": state.told.rightsizing_saving})
        savings = {
            "sunset": realised + advice.plan.cost.monthly_saving,
            "rightsize": advice.rightsizing.monthly_saving,
            "groups": state.groups.saving,
        }
        share = self._settings.large_saving_percent / 100
        self._large = max(self._settings.minimum_saving, share * monthly(reading.bill))
        return Attention(heard, savings, self._large, self._situation.now)

    def _announce_plan(self, plan: Plan, attention: Attention) -> None:
        journal, standing, run = self._journal, self._journal.open_advice, self._run
        is_news = self._settings.notify == "each" or attention.is_news("sunset")
        minimum, now = self._settings.minimum_saving, self._situation.now
        to_beat = self._open_saving
        if standing and self._settings.repair_plans and now - standing.advised_at < _NEW_FOR:
            to_beat *= _NEW_PLANS_LEAD
        told = audience(plan, standing, to_beat, minimum, is_news=is_news)
        if told is None:
            return
        # A plan that the next run would withdraw, with nothing changed, would come and go for ever.
        second = review(plan, self._situation, strict=not self._settings.repair_plans)
        skipped = second.repair.skipped.values() if second.repair else ()
        if faults := [*second.faults, *(why[0].message for why in skipped)]:
            _logger.warning("The plan failed its second check, and is not sent: %s", faults[0])
            return
        for_people = told == "people"
        if standing:
            journal.close(standing, "replaced")
        if for_people:
            attention.note_told()
            journal.update(peoples_advice_id=None)
        elif standing and standing.for_people:
            journal.update(peoples_advice_id=standing.advice_id)
        journal.record(LedgerEntry.of(run.id, plan, now, for_people=for_people))
        command = plan_command(self._situation, plan)
        self._add_plan(run, plan, command, standing, for_people=for_people)

    def _announce_requests(self, advice: Advice, attention: Attention, *, may_tell: bool) -> None:
        journal, last, resizing = self._journal, self._journal.state.told, advice.rightsizing
        # Pods come and go and targets drift, so what counts is which autoscalers want which way.
        wanted = {f"{pod.namespace}/{pod.autoscaler}/{pod.scale_up}" for pod in resizing.pods}
        wanted |= {f"{each.title}/{each.rises}" for each in resizing.changes}
        resizes = _digest(wanted | {f"unfit/{pod.namespace}" for pod in resizing.unfit})
        saving = resizing.monthly_saving
        grew = is_material_gain(saving, last.rightsizing_saving, self._settings.minimum_saving)
        weekly = self._settings.notify == "weekly"
        for_people = may_tell and attention.is_news("rightsize") if weekly else grew
        if not resizes:
            journal.unqueue(["rightsize"])
        elif for_people or grew or resizes != last.rightsizing:
            origin = self._run.origin(RIGHTSIZING, self._situation.now)
            self._add(compose.rightsize_message(origin, resizing, for_people=for_people))
            if for_people:
                attention.note_told()
        known = (saving if grew else last.rightsizing_saving) if resizes else 0
        self._note(rightsizing=resizes, rightsizing_saving=known)

    def _announce_growth(self, advice: Advice) -> None:
        expansion = advice.expansion
        best = [f"{o.node_group}/{o.instance_type}/{o.node_count}" for o in expansion.options[:1]]
        growth = _digest(best + (["left over"] if expansion.left_over else []))
        if growth != self._journal.state.told.expansion:
            self._journal.unqueue(["expand"])
            if growth:
                origin = self._run.origin(EXPANSION, self._situation.now)
                self._add(compose.expand_message(origin, expansion))
        self._note(expansion=growth)

    def _note(self, **fields: object) -> None:
        self._journal.update(told=self._journal.state.told.model_copy(update=fields))

    def _add(self, message: Message, suffix: str = "") -> None:
        self._outbox.add(self._run.key(f"messages/{message.kind}{suffix}.json"), message)


def audience(
    plan: Plan,
    standing: LedgerEntry | None,
    open_saving: float,
    minimum: float,
    *,
    is_news: bool = True,
) -> Literal["people", "programs"] | None:
    """Return who is told of a plan. Only a saving that lasts is worth a person's time.

    Advice that still holds stands until a plan saves materially more than is left of it.
    Equally good plans differ from run to run, and a person half-way through one needs no other.
    """
    if not plan.steps:
        return None
    saving = plan.cost.monthly_saving
    if saving < minimum or lasting.nothing_lasts(plan.cost, plan.demand):
        passing = plan.cost.passing_hourly_saving > 0 and not lasting.is_for_now(plan.demand)
        return "programs" if passing and not standing else None
    if standing and not is_material_gain(saving, open_saving, minimum):
        lasts = standing.monthly_saving >= max(minimum, 0.01)
        if standing.for_people or (lasts and not is_news):
            return None
    return "people" if is_news else "programs"


def _digest(facts: Iterable[str]) -> str:
    text = "\n".join(sorted(facts))
    return hashlib.sha256(text.encode()).hexdigest()[:16] if text else ""
