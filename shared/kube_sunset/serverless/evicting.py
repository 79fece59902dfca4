"""A cluster's eviction queue. It has its own lock, so that an interruption waits for no search."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from kube_sunset.aws.table import Lease
from kube_sunset.model.evictions import LastingQueue
from kube_sunset.model.memory import Memory
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.model.situation import Situation
from kube_sunset.report.messages import compose
from kube_sunset.serverless.analyze import AnalysisResult
from kube_sunset.serverless.fleet import AnalysisRequest, Target
from kube_sunset.serverless.gathering import gather_moment
from kube_sunset.serverless.ledger import parsed
from kube_sunset.serverless.outbox import LockedState, Outbox, SenderState
from kube_sunset.serverless.runs import Run
from kube_sunset.serverless.settings import AnalyzeSettings
from kube_sunset.service import analysis

_ADVICE, _QUEUE = "evictions.json", "eviction-queue.json"
_ROUND_SECONDS = 20
# A killed run must leave time to answer a notice. A slower run finishes unless it is overtaken.
_LOCK_LASTS = timedelta(seconds=60)
_BUSY_RETRY_SECONDS = 2
# By then the instance has gone, and an ordinary run has read the cluster.
_MOOT_AFTER = timedelta(minutes=5)


class QueueState(SenderState):
    # In the bucket, since the pods of many going nodes would not fit an item.
    queue_key: str | None = None


def answer_interruption(
    settings: AnalyzeSettings, request: AnalysisRequest, now: datetime
) -> AnalysisResult:
    with _locked(settings, request.cluster) as owner:
        if owner is None:
            if now - request.due > _MOOT_AFTER:
                return AnalysisResult("Superseded")
            settings.urgent_requests.send(request.model_dump_json(), _BUSY_RETRY_SECONDS)
            return AnalysisResult("Postponed")
        if owner.state.read_at and owner.state.read_at >= request.due and not owner.state.outbox:
            return AnalysisResult("AlreadyAnswered")
        situation = gather_moment(settings, request.cluster, now.replace(microsecond=0))
        run = Run.starting(settings.bucket, request.cluster, now)
        published = _turn(settings, owner, run, situation, now, SearchBudget(), forced_only=True)
        return AnalysisResult("InterruptionAnswered", published=published)


def advance_queue(
    settings: AnalyzeSettings,
    target: Target,
    run: Run,
    situation: Situation,
    started: datetime,
    seconds_left: Callable[[], float],
) -> int:
    """Return how many messages went out. An interruption's later reading overrules this one."""
    with _locked(settings, target) as owner:
        if owner is None or (owner.state.read_at or started) > started:
            return 0
        reserve = max(seconds_left() - _ROUND_SECONDS, 0)
        budget = SearchBudget(out_of_time=lambda: seconds_left() <= reserve)
        return _turn(settings, owner, run, _without_soft(situation), started, budget)


@contextmanager
def _locked(settings: AnalyzeSettings, target: Target) -> Iterator[LockedState[QueueState] | None]:
    table, now = settings.table, datetime.now(UTC)
    lock = Lease(f"evictions#v1#{target}", "lock", str(uuid.uuid4()), now + _LOCK_LASTS)
    with table.holding(lock, now) as is_ours:
        yield LockedState(table, lock, QueueState, key="queue") if is_ours else None


def _turn(
    settings: AnalyzeSettings,
    owner: LockedState[QueueState],
    run: Run,
    situation: Situation,
    started: datetime,
    budget: SearchBudget,
    *,
    forced_only: bool = False,
) -> int:
    outbox, key = Outbox(settings, owner), owner.state.queue_key
    stored = key and settings.bucket.get(key)
    last = LastingQueue(cluster_uid=situation.cluster.uid)
    last = parsed(LastingQueue, stored, str(key)) if stored else last
    if any(each.kind == "batch" for each in owner.state.outbox):
        # It may be out of date, so whatever still holds of it is released again.
        owner.unqueue(["batch"])
        entries = tuple(each.model_copy(update={"released_at": None}) for each in last.entries)
        last = last.model_copy(update={"entries": entries})
    given = replace(situation, memory=Memory(cluster_uid=situation.cluster.uid, evictions=last))
    advice, memory = analysis.evictions(given, budget, forced_only=forced_only)
    queue = (memory and memory.evictions) or last
    is_empty = queue == LastingQueue(cluster_uid=queue.cluster_uid)
    if is_empty and not (key or owner.state.outbox or advice.pressure or advice.passed_over):
        return 0

    run.store(_ADVICE, advice)
    if not is_empty:
        run.store(_QUEUE, queue)
    owner.update(read_at=started, queue_key=None if is_empty else run.key(_QUEUE))
    # The run's plan has the plain ID, and these messages are no part of it.
    origin = replace(run.origin(_ADVICE, situation.now), advice_id=f"{run.id}-evictions")
    for message in compose.queue_messages(origin, advice):
        outbox.add(run.key(f"messages/{message.kind}.json"), message)
    outbox.commit_and_send()
    return outbox.published


def _without_soft(situation: Situation) -> Situation:
    """The stack's plans already name the nodes that one move would free."""
    policy = situation.policy
    if "soft" in policy.eviction.model_fields_set:
        return situation
    eviction = policy.eviction.model_copy(update={"soft": False})
    return replace(situation, policy=policy.model_copy(update={"eviction": eviction}))
