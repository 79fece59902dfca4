"""Answering one request: lock the cluster, read it, advise, store and publish."""

import tempfile
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from kube_sunset.aws.table import Lease
from kube_sunset.model.work import Work
from kube_sunset.service.analysis import analyse
from kube_sunset.service.serverless.fleet import AnalysisRequest, Target
from kube_sunset.service.serverless.gathering import gather
from kube_sunset.service.serverless.journal import Journal
from kube_sunset.service.serverless.news import announce_components, announce_plan
from kube_sunset.service.serverless.outbox import Outbox
from kube_sunset.service.serverless.review import review_open_advice
from kube_sunset.service.serverless.runs import SNAPSHOT, Run
from kube_sunset.service.serverless.settings import AnalyzeSettings

_BUSY_RETRY_SECONDS = 60
_LOCK_MARGIN = timedelta(seconds=5)
# The search stops with this share of its time left, for the final check and for storing.
_RESERVED_SHARE = 0.4


@dataclass(frozen=True)
class Result:
    outcome: Literal["Analysed", "AlreadyAnswered", "Postponed"]
    run: str | None = None
    monthly_saving: float = 0.0
    cut_short: bool = False
    published: int = 0


def answer(
    settings: AnalyzeSettings, request: AnalysisRequest, seconds_left: Callable[[], float]
) -> Result:
    table, now = settings.table, datetime.now(UTC)
    # The lock ends when Lambda would end this run, so a killed run frees it.
    until = now + timedelta(seconds=seconds_left()) + _LOCK_MARGIN
    lock = Lease(f"cluster#{request.cluster}", "lock", str(uuid.uuid4()), until)
    try:
        if table.take(lock, now).owner != lock.owner:
            # The holder may have read the cluster before the change that this request is about.
            settings.requests.send(request.model_dump_json(), _BUSY_RETRY_SECONDS)
            return Result("Postponed")
        journal = Journal(table, lock)
        state = journal.state
        if state.read_at and state.read_at >= request.due and not state.outbox:
            return Result("AlreadyAnswered")
        return _run(Outbox(settings, journal), request.cluster, seconds_left)
    finally:
        table.release(lock)


def _run(outbox: Outbox, target: Target, seconds_left: Callable[[], float]) -> Result:
    settings, journal, started = outbox.settings, outbox.journal, datetime.now(UTC)
    run = Run.starting(settings.bucket, target, started)
    with tempfile.TemporaryDirectory() as folder:
        snapshot = Path(folder) / SNAPSHOT
        now = started.replace(microsecond=0)
        situation = gather(settings, target, journal.state.memory, now, snapshot)
        open_saving = review_open_advice(outbox, run, situation)
        run.store_inputs(situation, snapshot)

    reserve = seconds_left() * _RESERVED_SHARE
    advice = analyse(situation, Work(out_of_time=lambda: seconds_left() <= reserve))
    run.store_results(situation, advice)
    announce_plan(outbox, run, situation, advice.plan, open_saving)
    announce_components(outbox, run, situation, advice)
    journal.update(memory=advice.memory, read_at=started)
    outbox.commit_and_send()
    return Result(
        "Analysed",
        run=settings.bucket.uri(run.key("")),
        monthly_saving=advice.plan.cost.monthly_saving,
        cut_short=advice.plan.search.cut_short,
        published=outbox.published,
    )
