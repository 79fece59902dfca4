"""Advice as messages that fit SNS, whatever the size of the cluster."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from kube_sunset.model.advice import Expansion
from kube_sunset.model.configuration import GroupAdvice
from kube_sunset.model.evictions import Evictions
from kube_sunset.model.messages import (
    BatchMessage,
    BatchWithdrawnMessage,
    BlockerSummary,
    DigestMessage,
    Envelope,
    EvictionMessage,
    ExpandMessage,
    GroupsMessage,
    Message,
    OrderedEviction,
    RetiredNode,
    RightsizeMessage,
    StepSummary,
    StoredObject,
    SunsetMessage,
    Totals,
    WatchedCluster,
    WithdrawnMessage,
)
from kube_sunset.model.plan import Blocker, Plan, Step
from kube_sunset.model.rightsizing import ContainerAdvice, Rightsizing
from kube_sunset.model.units import counted
from kube_sunset.report import demand, summary
from kube_sunset.report.evictions import headline as queue_headline
from kube_sunset.report.groups import wording as groups_wording
from kube_sunset.report.text import dollars
from kube_sunset.report.wording import unpriced_in, unpriced_names

M = TypeVar("M", bound=Envelope)

# SNS takes 256 KiB, the subject and the attributes included.
MAX_BYTES = 250_000
LISTED = 10
_FIRST_FEW = 5
_SENTENCE = 600


@dataclass(frozen=True)
class Origin:
    """The run that a message comes from."""

    cluster: WatchedCluster
    advice_id: str
    generated_at: datetime
    document: StoredObject

    def fields(self, kind: str) -> dict[str, Any]:
        return {"id": f"{self.cluster}/{self.advice_id}/{kind}", **vars(self)}


@dataclass(frozen=True)
class Pointers:
    """Where a person finds the rest."""

    report: StoredObject
    report_link: str
    download: str
    reproduce: str


def sunset_message(
    origin: Origin,
    plan: Plan,
    pointers: Pointers,
    replaces: str | None,
    *,
    for_people: bool = True,
    repairs: str | None = None,
) -> SunsetMessage:
    verdicts = {node.name: node for node in plan.nodes}
    retired = [verdicts[name] for step in plan.steps for name in step.retire]
    evictions = [eviction for step in plan.steps for eviction in step.evict]
    worth_fixing = (blocker for blocker in plan.blockers if blocker.monthly_saving != 0)
    dearest = sorted(worth_fixing, key=lambda blocker: -(blocker.figure or 0))
    unpriced = unpriced_names(plan)
    message = SunsetMessage(
        **origin.fields("sunset"),
        **vars(pointers),
        summary=f"{summary.headline(plan)} {summary.actions(plan)}",
        monthly_saving=round(plan.cost.monthly_saving, 2),
        for_people=for_people,
        replaces=replaces,
        repairs=repairs,
        cost=plan.cost,
        totals=Totals(
            nodes=len(plan.nodes),
            retired=len(retired),
            added=sum(len(step.add) for step in plan.steps),
            steps=len(plan.steps),
            evictions=len(evictions),
            outages=sum(eviction.outage for eviction in evictions),
            warnings=len(plan.warnings),
        ),
        nodes=[RetiredNode.model_validate(node, from_attributes=True) for node in retired],
        steps=plan.steps,
        first_steps=[_step_summary(step, unpriced) for step in plan.steps[:_FIRST_FEW]],
        blockers=[_blocker_summary(blocker, unpriced) for blocker in dearest[:3]],
        warnings=_first_few(plan.warnings),
        overview=[_clipped(line) for line in summary.lines(plan)],
        levers=plan.overview.levers if plan.overview else (),
        assumptions=_with_count(summary.assumptions(plan)),
        other_warnings=_with_count(summary.warnings(plan)),
        demand=plan.demand and plan.demand.model_copy(update={"series": ()}),
        groups=plan.groups,
        new_groups=demand.new_groups(plan),
        cut_short=plan.search.cut_short,
    )
    cash = plan.cost.cash
    cash = cash and cash.model_copy(update={"commitments": cash.commitments[:LISTED]})
    return _fitted(
        message,
        cost=plan.cost.model_copy(update={"cash": cash}),
        steps=(),
        nodes=message.nodes[:LISTED],
        groups=message.groups[:LISTED],
        new_groups=message.new_groups[:LISTED],
    )


def eviction_message(origin: Origin, plan: Plan) -> EvictionMessage:
    evictions = [
        OrderedEviction(**vars(eviction), step=number)
        for number, step in enumerate(plan.steps, 1)
        for eviction in step.evict
    ]
    message = EvictionMessage(
        **origin.fields("eviction"),
        summary=f"Evict {counted(len(evictions), 'pod')}, one at a time and in this order.",
        monthly_saving=round(plan.cost.monthly_saving, 2),
        evictions=evictions,
    )
    return _fitted(message, evictions=())


def rightsize_message(origin: Origin, advice: Rightsizing, *, for_people: bool) -> RightsizeMessage:
    """What is left alone, and the charts' series, are only in the stored document."""
    advice = advice.model_copy(update={"recommendations": _without_series(advice.changes)})
    message = RightsizeMessage(
        **origin.fields("rightsize"),
        summary=_clipped(advice.message),
        monthly_saving=round(advice.monthly_saving, 2),
        for_people=for_people,
        rightsizing=advice,
    )
    shorter = {
        "pods": advice.pods[:LISTED],
        "unfit": advice.unfit[:LISTED],
        "recommendations": advice.first_changes(LISTED),
        "warnings": _first_few(advice.warnings),
    }
    return _fitted(message, rightsizing=advice.model_copy(update=shorter))


def _without_series(changes: Sequence[ContainerAdvice]) -> tuple[ContainerAdvice, ...]:
    def bare(each: ContainerAdvice) -> ContainerAdvice:
        resources = tuple(one.model_copy(update={"series": ()}) for one in each.resources)
        return each.model_copy(update={"resources": resources})

    return tuple(map(bare, changes))


def expand_message(origin: Origin, advice: Expansion) -> ExpandMessage:
    message = ExpandMessage(
        **origin.fields("expand"), summary=_clipped(advice.message), expansion=advice
    )
    shorter = {
        "options": tuple(
            option.model_copy(update={"pods": option.pods[:LISTED]})
            for option in advice.options[:LISTED]
        ),
        "skipped": advice.skipped[:LISTED],
        "left_over": advice.left_over[:LISTED],
        "fit_already": advice.fit_already[:LISTED],
        "warnings": _first_few(advice.warnings),
    }
    return _fitted(message, expansion=advice.model_copy(update=shorter))


def withdrawn_message(
    origin: Origin,
    advised_at: datetime,
    reasons: Sequence[str],
    nodes: Sequence[str],
    *,
    for_people: bool = True,
) -> WithdrawnMessage:
    message = WithdrawnMessage(
        **origin.fields("withdrawn"),
        summary=f"Stop: the plan of {advised_at:%Y-%m-%d %H:%M} UTC is withdrawn.",
        for_people=for_people,
        advised_at=advised_at,
        reasons=_first_few(reasons),
        nodes=nodes,
    )
    return _fitted(message, nodes=message.nodes[:LISTED])


def queue_messages(origin: Origin, advice: Evictions) -> Iterator[Message]:
    """Batches that are released together share a message, since SQS would mix up their order."""
    if advice.withdrawn or advice.uncordon:
        parts = {
            f"leave {counted(len(advice.withdrawn), 'queued pod')} in place": advice.withdrawn,
            f"uncordon {counted(len(advice.uncordon), 'node')}": advice.uncordon,
        }
        withdrawal = BatchWithdrawnMessage(
            **origin.fields("batch_withdrawn"),
            summary=f"{', and '.join(text for text, due in parts.items() if due).capitalize()}.",
            withdrawn=advice.withdrawn,
            uncordon=advice.uncordon,
        )
        yield _fitted(
            withdrawal, withdrawn=advice.withdrawn[:LISTED], uncordon=advice.uncordon[:LISTED]
        )
    if batches := tuple(advice.batches[position] for position in advice.released):
        batch = BatchMessage(
            **origin.fields("batch"),
            summary=queue_headline(advice.model_copy(update={"batches": batches})),
            cordons=advice.cordons,
            batches=batches,
            queued=sum(map(len, advice.batches[max(advice.released) + 1 :])),
        )
        yield _fitted(batch, cordons=(), batches=())


def groups_message(
    origin: Origin,
    advice: GroupAdvice,
    report: StoredObject,
    report_link: str,
    code: Sequence[StoredObject],
    *,
    for_people: bool,
) -> GroupsMessage:
    message = GroupsMessage(
        **origin.fields("groups"),
        summary=groups_wording.headline(advice),
        monthly_saving=advice.monthly_saving or 0,
        for_people=for_people,
        groups=advice.model_copy(update={"series": ()}),
        overview=[*map(_clipped, groups_wording.details(advice))],
        changes=[
            each.model_copy(
                update={"summary": _clipped(each.summary), "groups": each.groups[:LISTED]}
            )
            for each in advice.changes[:LISTED]
        ],
        warnings=_with_count([*groups_wording.stranded(advice), *advice.warnings]),
        report=report,
        report_link=report_link,
        code=code,
    )
    return _fitted(message, groups=None)


def digest_message(origin: Origin, **figures: Any) -> DigestMessage:
    message = DigestMessage(**origin.fields("digest"), summary="", for_people=True, **figures)
    total = round(sum(lever.monthly_saving for lever in message.levers), 2)
    about = "about " * any(lever.estimated for lever in message.levers)
    rest = f"{about}{dollars(total)} of it could be saved" if total else "no saving is known"
    text = f"The nodes cost {dollars(message.monthly_bill_now)} a month, and {rest}."
    if not message.clusters:
        text = "No cluster has been analysed lately."
    elif not message.monthly_bill_now:
        text = "No node has a known price."
    message = message.model_copy(update={"summary": text, "monthly_saving": total})
    return _fitted(message, unread=message.unread[:LISTED])


def attributes(message: Message) -> dict[str, str | float]:
    """What a subscription can filter on."""
    return {
        "kind": message.kind,
        "schema_version": message.schema_version,
        "cluster": message.cluster.name,
        "region": message.cluster.region,
        "account": message.cluster.account,
        "monthly_saving": message.monthly_saving,
        "for_people": str(message.for_people).lower(),
    }


def _fitted(message: M, **shorter: object) -> M:
    if len(message.model_dump_json().encode()) <= MAX_BYTES:
        return message
    return message.model_copy(update={"truncated": True, **shorter})


def _clipped(text: str) -> str:
    return text if len(text) <= _SENTENCE else text[: _SENTENCE - 3] + "..."


def _first_few(sentences: Sequence[str]) -> tuple[str, ...]:
    return tuple(map(_clipped, sentences[:_FIRST_FEW]))


def _with_count(sentences: Sequence[str]) -> tuple[str, ...]:
    rest = len(sentences) - _FIRST_FEW
    return (*_first_few(sentences), *([f"... and {rest:,} more"] if rest > 0 else []))


def _step_summary(step: Step, unpriced: set[str]) -> StepSummary:
    return StepSummary(
        add=Counter(sorted(addition.instance_type for addition in step.add)),
        cordon=len(step.cordon),
        evict=len(step.evict),
        retire=len(step.retire),
        hourly_saving=step.hourly_saving,
        assurance=step.assurance,
        unpriced_nodes=unpriced_in(step, unpriced),
    )


def _blocker_summary(blocker: Blocker, unpriced: set[str]) -> BlockerSummary:
    return BlockerSummary(
        id=_clipped(blocker.id),
        message=_clipped(" ".join(cause.message for cause in blocker.causes)),
        fix=_clipped(" ".join(cause.fix for cause in blocker.causes)),
        nodes=len(blocker.nodes),
        monthly_saving=blocker.monthly_saving,
        monthly_estimate=blocker.monthly_estimate,
        unpriced_nodes=len(unpriced.intersection(blocker.nodes)),
    )
