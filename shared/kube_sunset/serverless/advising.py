"""One analysis of a locked cluster: read it, advise, store and publish."""

import tempfile
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.model.situation import Situation
from kube_sunset.serverless import regrouping
from kube_sunset.serverless.analyze import AnalysisResult
from kube_sunset.serverless.bookkeeping import take_reading
from kube_sunset.serverless.evicting import advance_queue
from kube_sunset.serverless.fleet import Target
from kube_sunset.serverless.gathering import gather
from kube_sunset.serverless.journal import Journal
from kube_sunset.serverless.ledger import Books
from kube_sunset.serverless.notifications import Announcer
from kube_sunset.serverless.outbox import Outbox
from kube_sunset.serverless.runs import SNAPSHOT, Run
from kube_sunset.serverless.settings import AnalyzeSettings
from kube_sunset.service.analysis import analyse

# The search stops with this share of its time left, for the final check and for storing.
_RESERVED_SHARE = 0.4
_RESERVED_AFTER_REPAIR = 0.75
_LEAST_SECONDS_FOR_GROUPS = 120


def advise_cluster(
    settings: AnalyzeSettings,
    journal: Journal,
    target: Target,
    started: datetime,
    seconds_left: Callable[[], float],
) -> AnalysisResult:
    def keeping(share: float) -> SearchBudget:
        reserve = seconds_left() * share
        return SearchBudget(out_of_time=lambda: seconds_left() <= reserve)

    outbox = Outbox(settings, journal)
    outbox.send_withdrawals()
    run = Run.starting(settings.bucket, target, started)
    with tempfile.TemporaryDirectory() as folder:
        snapshot = Path(folder) / SNAPSHOT
        now = started.replace(microsecond=0)
        situation = gather(settings, target, journal.state.memory, now, snapshot)
        books = _keep_books(journal, situation)
        announcer = Announcer(settings, journal, outbox, run, situation)
        announcer.review_plans(keeping(_RESERVED_AFTER_REPAIR))
        run.store_inputs(situation, snapshot)
    moves = advance_queue(settings, target, run, situation, started, seconds_left)

    advice = analyse(situation, keeping(_RESERVED_SHARE))
    run.store_results(situation, advice)
    announcer.announce(advice, books.day.closing)
    overview = regrouping.overview_with_groups(advice.plan, journal.state.groups)
    journal.record_books(books.with_overview(overview, run.report_link))
    journal.update(memory=advice.memory, read_at=started)
    outbox.commit_and_send()
    journal.commit_departures()
    if regrouping.is_due(journal, situation) and seconds_left() >= _LEAST_SECONDS_FOR_GROUPS:
        regrouping.review_groups(journal, announcer, run, situation, keeping(_RESERVED_SHARE))
        outbox.commit_and_send()
    return AnalysisResult(
        "Analysed",
        run=settings.bucket.uri(run.key("")),
        monthly_saving=advice.plan.cost.monthly_saving,
        cut_short=advice.plan.search.cut_short,
        published=outbox.published + moves,
    )


def _keep_books(journal: Journal, situation: Situation) -> Books:
    """The next commit writes the books together with the additions that they count."""
    books, in_hand = take_reading(journal.read_books(), situation, journal.entries, journal.in_hand)
    for entry in in_hand:
        journal.record(entry)
    journal.record_books(books)
    return books
