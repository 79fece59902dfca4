"""Answering a request for analysis, one at a time for each cluster and never twice."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from kube_sunset.aws.table import Lease
from kube_sunset.serverless.fleet import AnalysisRequest
from kube_sunset.serverless.journal import Journal
from kube_sunset.serverless.ledger import partition
from kube_sunset.serverless.settings import AnalyzeSettings

_BUSY_RETRY_SECONDS = 60
_LOCK_MARGIN = timedelta(seconds=5)
# Lambda ends any run within 15 minutes.
_LONGEST_LOCK = timedelta(minutes=15) + _LOCK_MARGIN


@dataclass(frozen=True)
class AnalysisResult:
    """What became of a request, for the log and the metrics."""

    outcome: Literal[
        "Analysed", "InterruptionAnswered", "AlreadyAnswered", "Postponed", "Superseded"
    ]
    run: str | None = None
    monthly_saving: float = 0.0
    cut_short: bool = False
    published: int = 0


def answer(
    settings: AnalyzeSettings,
    request: AnalysisRequest,
    now: datetime,
    seconds_left: Callable[[], float],
) -> AnalysisResult:
    if request.interruption:
        from kube_sunset.serverless.evicting import answer_interruption

        return answer_interruption(settings, request, now)
    table = settings.table
    # The lock ends when Lambda would end this run, so a killed run frees it.
    until = now + timedelta(seconds=seconds_left()) + _LOCK_MARGIN
    lock = Lease(partition(request.cluster), "lock", str(uuid.uuid4()), until)
    with table.holding(lock, now) as is_ours:
        if not is_ours:
            return _give_way(settings, request, now)
        journal = Journal(table, lock)
        state = journal.state
        if state.read_at and state.read_at >= request.due and not state.outbox:
            return AnalysisResult("AlreadyAnswered")
        # The core takes as long to import as all the rest, and the answers above need none of it.
        from kube_sunset.serverless.advising import advise_cluster

        return advise_cluster(settings, journal, request.cluster, now, seconds_left)


def _give_way(settings: AnalyzeSettings, request: AnalysisRequest, now: datetime) -> AnalysisResult:
    """Sending a request again resets SQS's count of its failures, so that must have an end."""
    if now - request.due > _LONGEST_LOCK:
        # The holder began after this was due. If it fails, its own request is retried.
        return AnalysisResult("Superseded")
    # The holder may have read the cluster before the change that this request is about.
    settings.requests.send(request.model_dump_json(), _BUSY_RETRY_SECONDS)
    return AnalysisResult("Postponed")
