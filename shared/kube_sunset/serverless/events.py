"""Turning schedules and EC2 events into few requests for analysis.

Events are hints: they may be lost, late or repeated, and the schedule catches what they miss.
"""

import math
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Literal

from pydantic import AliasPath, AwareDatetime, Field, field_validator

from kube_sunset.aws.account import Account, AwsError
from kube_sunset.aws.ownership import Owner, owner_of_group, owner_of_instance
from kube_sunset.aws.table import Lease
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.frozen import Document
from kube_sunset.model.launches import FailedLaunch
from kube_sunset.serverless import scaling_events
from kube_sunset.serverless.fleet import AnalysisRequest, Target, read_fleet
from kube_sunset.serverless.settings import EventSettings

Outcome = Literal["Requested", "Debounced", "Dropped"]
_Window = Literal["window", "window#urgent", "window#reclaim"]

_SCHEDULE = "Scheduled Event"
_RECLAIM = "EC2 Spot Instance Interruption Warning"
_INTERRUPTIONS = (_RECLAIM, "EC2 Instance Rebalance Recommendation")
_FAILED_LAUNCH = "EC2 Instance Launch Unsuccessful"
# By the state of an instance, or the type of an Auto Scaling event.
_SCALINGS: dict[str, scaling_events.Scaling] = {
    "running": "last_scale_up",
    "stopped": "last_scale_down",
    "terminated": "last_scale_down",
    "EC2 Instance Launch Successful": "last_scale_up",
    "EC2 Instance Terminate Successful": "last_scale_down",
    "EC2 Instance Terminate Unsuccessful": "last_failed_scale_down",
}
# The longest that each kind of window stays open. An interruption gives two minutes' notice: its
# pods must move at once, and it may make open advice unsafe.
_WINDOW_SECONDS: dict[_Window, int] = {"window": 899, "window#urgent": 15, "window#reclaim": 2}
_CACHE_SECONDS = 300


class Detail(Document):
    instance_id: str = Field(default="", validation_alias="instance-id")
    state: str = ""
    scaling_group: str = Field(default="", validation_alias="AutoScalingGroupName")
    status_message: str = Field(default="", validation_alias="StatusMessage")
    zone: str = Field(default="", validation_alias=AliasPath("Details", "Availability Zone"))


class Event(Document):
    id: str
    type: str = Field(validation_alias="detail-type")
    account: str
    region: str
    time: AwareDatetime
    detail: Detail = Detail()

    @field_validator("detail", mode="before")
    @classmethod
    def _from_scheduler(cls, detail: object) -> object:
        """EventBridge Scheduler sends its empty detail as a string."""
        return {} if detail == "{}" else detail


class EventRouter:
    """Lives as long as the function's process, so that a burst of events shares its look-ups."""

    def __init__(self, settings: EventSettings) -> None:
        self._settings = settings
        self._cached_at = datetime.min.replace(tzinfo=UTC)
        self._fleet = lru_cache(lambda: read_fleet(settings))
        self._account = lru_cache(settings.account_of)
        self._group_owner = lru_cache(maxsize=1024)(owner_of_group)

    def route(self, event: Event, now: datetime) -> Outcome:
        if event.type == _SCHEDULE:
            return self._request_all(event.time)
        interrupted = event.type in _INTERRUPTIONS
        scaling = _SCALINGS.get(event.detail.state or event.type)
        if not (interrupted or scaling or event.type == _FAILED_LAUNCH):
            return "Dropped"
        self._forget_if_old(now)
        try:
            target, group = self._find(event)
        except AwsError as error:
            # The next reading shows a change of size, but not a notice or a failed termination.
            if error.throttled and scaling in ("last_scale_up", "last_scale_down"):
                return "Dropped"
            raise
        if target is None:
            return "Dropped"
        table, moment = self._settings.table, min(event.time, now)
        if interrupted:
            scaling_events.record_interruption(table, target, event.detail.instance_id, moment)
            if event.type == _RECLAIM:
                scaling_events.record_reclaim(table, target, event.detail.instance_id, moment)
                self._request_soon(target, event.id, now, "window#reclaim")
        elif scaling and group:
            scaling_events.record_scaling(table, target, scaling, group, moment)
        elif not scaling and group:
            detail = event.detail
            failure = FailedLaunch.of(group, moment, detail.status_message, detail.zone)
            key = scaling_events.record_failed_launch(table, target, failure)
            # Auto Scaling tries again and again, and only its first failure is news.
            first = Lease(scaling_events.partition(target), f"first#{key}", event.id, failure.until)
            if table.take(first, now).owner != event.id:
                return "Debounced"
        return self._request_soon(
            target, event.id, now, "window#urgent" if interrupted else "window"
        )

    def _request_all(self, due: datetime) -> Outcome:
        self._fleet.cache_clear()
        fleet = self._fleet()
        for target in fleet.targets:
            self._settings.requests.send(AnalysisRequest(cluster=target, due=due).model_dump_json())
        if fleet.mistakes:
            raise BadInputError(fleet.mistakes[0])
        if not fleet.targets:
            raise BadInputError("No cluster is listed: set ClusterName or MoreClusters.")
        return "Requested"

    def _forget_if_old(self, now: datetime) -> None:
        if now - self._cached_at > timedelta(seconds=_CACHE_SECONDS):
            self._cached_at = now
            for cache in (self._fleet, self._account, self._group_owner):
                cache.cache_clear()

    def _find(self, event: Event) -> tuple[Target | None, str | None]:
        nearby = [
            target
            for target in self._fleet().targets
            if (target.account, target.region) == (event.account, event.region)
        ]
        if not nearby:
            return None, None
        owner = self._owner(self._account(nearby[0]), event.detail)
        return next((each for each in nearby if each.name in owner.clusters), None), owner.group

    def _owner(self, account: Account, detail: Detail) -> Owner:
        if detail.scaling_group:
            return self._group_owner(account, detail.scaling_group)
        return owner_of_instance(account, detail.instance_id)

    def _request_soon(self, target: Target, event_id: str, now: datetime, key: _Window) -> Outcome:
        """The first event opens a window and asks for one analysis at its end."""
        settings, reclaim = self._settings, key == "window#reclaim"
        until = now + timedelta(seconds=min(settings.debounce_seconds, _WINDOW_SECONDS[key]))
        wanted = Lease(
            scaling_events.partition(target), key, event_id, until.replace(microsecond=0)
        )
        window = settings.table.take(wanted, now)
        # The opening event sends again when it is retried, in case its first send failed.
        if window.owner != event_id:
            return "Debounced"
        due = window.until + timedelta(seconds=1)
        request = AnalysisRequest(cluster=target, due=due, interruption=reclaim)
        delay = min(math.ceil((due - now).total_seconds()), 900)
        queue = settings.urgent_requests if reclaim else settings.requests
        queue.send(request.model_dump_json(), delay)
        return "Requested"
