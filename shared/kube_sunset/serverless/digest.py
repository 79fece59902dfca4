"""The weekly digest: one message for the whole fleet, from the ledger alone."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import fsum
from typing import Literal, get_args

from kube_sunset.aws.table import Lease, TableItem
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.frozen import Document
from kube_sunset.model.messages import (
    FLEET_NAME,
    Action,
    DigestMessage,
    LeverTotal,
    StoredObject,
    Trend,
    WatchedCluster,
)
from kube_sunset.model.overview import LeverName
from kube_sunset.pricing.amounts import monthly
from kube_sunset.report.messages import compose
from kube_sunset.serverless import ledger
from kube_sunset.serverless.fleet import read_fleet
from kube_sunset.serverless.ledger import Day, Reading
from kube_sunset.serverless.outbox import publish, topics
from kube_sunset.serverless.settings import PublishingSettings

_PARTITION, _MARKS_PREFIX = "digest#v1", "marks#"
_FIRST_PERIOD_DAYS = 8
_STALE_AFTER = timedelta(days=2)
_KEPT_FOR = timedelta(days=90)
_ACTIONS = 3


class Mark(Document):
    """Where a digest left a cluster, and the means of the period that it told of."""

    reading: Reading
    mean_bill: float
    mean_cores: float


class Marks(Document):
    schema_version: Literal[1] = 1
    due: datetime
    clusters: dict[str, Mark]


@dataclass(frozen=True)
class _Period:
    cluster: WatchedCluster
    start: Reading
    last_day: Day
    earlier: Mark | None

    @property
    def end(self) -> Reading:
        return self.last_day.closing

    @property
    def mark(self) -> Mark:
        start, end = self.start, self.end
        if not (hours := (end.at - start.at) / timedelta(hours=1)):
            return Mark(reading=end, mean_bill=end.bill, mean_cores=end.requested_cores)
        return Mark(
            reading=end,
            mean_bill=(end.dollars_spent - start.dollars_spent) / hours,
            mean_cores=(end.core_hours - start.core_hours) / hours,
        )


def send_digest(settings: PublishingSettings, due: datetime, request_id: str) -> bool:
    """Return False for an event that EventBridge has delivered before."""
    table, digest_id = settings.table, f"{due:%Y%m%dT%H%M%S}.000Z"
    # Lambda's retries have the request's ID.
    claim = Lease(_PARTITION, f"claim#{digest_id}", request_id, due + _KEPT_FOR)
    if table.take(claim, due).owner != request_id:
        return False
    stored = table.last_documents(_PARTITION, _MARKS_PREFIX, 2)
    past = (ledger.parsed(Marks, each, _PARTITION) for each in stored)
    earlier = next((each.clusters for each in past if each.due < due), {})
    targets = read_fleet(settings).targets
    found = {str(target): _period(settings, target, earlier, due) for target in targets}
    periods = [period for period in found.values() if period]

    fleet = WatchedCluster(account=settings.account_id, region=settings.aws_region, name=FLEET_NAME)
    document = StoredObject(bucket=settings.bucket_name, key=f"runs/digests/{digest_id}.json")
    origin = compose.Origin(fleet, digest_id, due, document)
    unread = [name for name, period in found.items() if not period]
    message = _message(origin, periods, unread, settings.minimum_saving)
    settings.bucket.put(document.key, message.model_dump_json().encode())
    marks = Marks(due=due, clusters=earlier | {str(each.cluster): each.mark for each in periods})
    table.write(claim, [TableItem(_MARKS_PREFIX + digest_id, marks.model_dump_json(), claim.until)])
    for topic in topics(message):
        publish(settings, topic, message)
    return True


def _period(
    settings: PublishingSettings, cluster: WatchedCluster, marks: Mapping[str, Mark], due: datetime
) -> _Period | None:
    try:
        days = ledger.read_days(settings.table, ledger.partition(cluster), _FIRST_PERIOD_DAYS)
    except BadInputError:
        return None
    if not days or due - days[-1].closing.at > _STALE_AFTER:
        return None
    mark = marks.get(str(cluster))
    return _Period(cluster, mark.reading if mark else days[0].opening, days[-1], mark)


def _message(
    origin: compose.Origin, periods: Sequence[_Period], unread: Sequence[str], minimum: float
) -> DigestMessage:
    actions = [
        Action(cluster=each.cluster, lever=lever, report_link=each.last_day.report_link)
        for each in periods
        if each.last_day.overview
        for lever in each.last_day.overview.ranked
    ]
    worthwhile = (
        each
        for each in actions
        if each.lever.monthly_saving is None or each.lever.monthly_saving >= minimum
    )
    return compose.digest_message(
        origin,
        clusters=len(periods),
        unread=unread,
        since=min((each.start.at for each in periods), default=None),
        monthly_bill=monthly(fsum(each.mark.mean_bill for each in periods)),
        monthly_bill_now=monthly(fsum(each.end.bill for each in periods)),
        unpriced_nodes=sum(each.end.unpriced_nodes for each in periods),
        trend=_trend([(each.earlier, each.mark) for each in periods if each.earlier]),
        saved=round(fsum(e.end.dollars_saved - e.start.dollars_saved for e in periods), 2),
        realised_monthly_saving=monthly(fsum(each.end.saving for each in periods)),
        newly_realised=monthly(fsum(each.end.saving - each.start.saving for each in periods)),
        levers=[_total(name, actions) for name in get_args(LeverName)],
        actions=sorted(worthwhile, key=lambda each: -(each.lever.monthly_saving or 0))[:_ACTIONS],
    )


def _trend(pairs: Sequence[tuple[Mark, Mark]]) -> Trend | None:
    if not pairs:
        return None
    return Trend(
        clusters=len(pairs),
        monthly_bill_before=monthly(fsum(before.mean_bill for before, _ in pairs)),
        monthly_bill_after=monthly(fsum(after.mean_bill for _, after in pairs)),
        requested_cores_before=round(fsum(before.mean_cores for before, _ in pairs), 2),
        requested_cores_after=round(fsum(after.mean_cores for _, after in pairs), 2),
    )


def _total(name: LeverName, actions: Iterable[Action]) -> LeverTotal:
    levers = [each.lever for each in actions if each.lever.name == name]
    return LeverTotal(
        name=name,
        monthly_saving=round(fsum(lever.monthly_saving or 0 for lever in levers), 2),
        estimated=any(lever.status == "estimated" for lever in levers),
        clusters=sum(bool(lever.monthly_saving) for lever in levers),
        unknown_clusters=sum(lever.status == "unknown" for lever in levers),
    )
