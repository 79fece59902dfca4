"""One analysis of a locked cluster: read it, advise, store and publish."""

import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.serverless.analyze import AnalysisResult
from kube_sunset.serverless.fleet import Target
from kube_sunset.serverless.gathering import gather
from kube_sunset.serverless.journal import Journal
from kube_sunset.serverless.notifications import (
    Outbox,
    announce_components,
    announce_plan,
    review_open_advice,
)
from kube_sunset.serverless.runs import SNAPSHOT, Run
from kube_sunset.serverless.settings import AnalyzeSettings
from kube_sunset.service.analysis import analyse

# The search stops with this share of its time left, for the final check and for storing.
_RESERVED_SHARE = 0.4


def advise_cluster(
    settings: AnalyzeSettings, journal: Journal, target: Target, seconds_left: Callable[[], float]
) -> AnalysisResult:
    outbox, started = Outbox(settings, journal), datetime.now(UTC)
    outbox.send_withdrawals()
    run = Run.starting(settings.bucket, target, started)
    with tempfile.TemporaryDirectory() as folder:
        snapshot = Path(folder) / SNAPSHOT
        now = started.replace(microsecond=0)
        situation = gather(settings, target, journal.state.memory, now, snapshot)
        open_saving = review_open_advice(outbox, run, situation)
        run.store_inputs(situation, snapshot)

    reserve = seconds_left() * _RESERVED_SHARE
    advice = analyse(situation, SearchBudget(out_of_time=lambda: seconds_left() <= reserve))
    run.store_results(situation, advice)
    announce_plan(outbox, run, situation, advice.plan, open_saving)
    announce_components(outbox, run, situation, advice)
    journal.update(memory=advice.memory, read_at=started)
    outbox.commit_and_send()
    journal.commit_departures()
    return AnalysisResult(
        "Analysed",
        run=settings.bucket.uri(run.key("")),
        monthly_saving=advice.plan.cost.monthly_saving,
        cut_short=advice.plan.search.cut_short,
        published=outbox.published,
    )
