"""A watched cluster's history, kept in the bucket so that each run adds only what is new."""

import hashlib
import io
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import msgspec

from kube_sunset.aws.account import Account
from kube_sunset.kube.client import Connection
from kube_sunset.model.errors import BadInputError, SunsetError
from kube_sunset.model.history import History
from kube_sunset.model.policy.history import HistorySettings
from kube_sunset.model.recording import joined, of_moment
from kube_sunset.model.situation import Situation
from kube_sunset.prometheus.client import Client
from kube_sunset.prometheus.reading import read_history, read_recent
from kube_sunset.serverless.fleet import Target
from kube_sunset.serverless.settings import AnalyzeSettings
from kube_sunset.service.histories import Credentials, matched, open_prometheus, with_coverage
from kube_sunset.service.history_file import history_bytes, parse_history

_RUN_STEP = timedelta(hours=1)
# Samples may reach a store late, so the end of what is known is read again.
_OVERLAP = timedelta(minutes=30)
# Usage is slow to read, so one run reads about this much, and the later runs add theirs.
# A cluster that could not afford two hours of it gets none.
_POD_DAYS_OF_USAGE, _LEAST_USAGE = timedelta(days=2000), timedelta(hours=2)


def prometheus_of(
    settings: AnalyzeSettings, source: HistorySettings, connection: Connection
) -> Client:
    """The stack's own role signs, since a workspace often serves several accounts."""
    credentials = Credentials()
    # The secret is for the template's URL, and not for another that a file in the bucket names.
    if settings.prometheus_secret_name and settings.prometheus.rstrip("/") in (
        "",
        source.prometheus,
    ):
        credentials = _credentials(settings.home, settings.prometheus_secret_name)
    return open_prometheus(source, credentials, lambda: connection, settings.home.in_region)


def _credentials(home: Account, name: str) -> Credentials:
    with suppress(msgspec.MsgspecError):  # its message may quote the secret
        if (found := msgspec.json.decode(home.secret(name), type=Credentials)) != Credentials():
            return found
    raise BadInputError(
        f"The secret {name} must hold JSON with a token, or with a username and a password."
    )


def updated_history(
    settings: AnalyzeSettings, target: Target, situation: Situation, connection: Connection
) -> History:
    """If Prometheus fails, so does the run: a plan without it would be for this moment alone."""
    source, cluster, now = situation.policy.history, situation.cluster, situation.now
    span = timedelta(days=source.days)
    origin = (source.prometheus, source.selector, source.tenant, source.days)
    name = hashlib.sha256(repr(origin).encode()).hexdigest()[:16] if source.prometheus else "runs"
    key = f"history/{target}/{name}.history"
    old = _stored(settings, key, cluster.uid)
    whole = True
    if source.prometheus:
        client = prometheus_of(settings, source, connection)
        unread = min(max(now - old.end, timedelta()) + _OVERLAP, span) if old else span
        new = read_history(client, source.selector, now, unread)
        new = _with_usage(new, client, situation, unread)
        whole = not client.partial
    else:
        new = of_moment(situation, _RUN_STEP)
    history = joined(old, new, span) if old else new
    if source.prometheus:
        checked = matched(with_coverage(history, source.days), cluster, now)
    else:
        note = (
            f"The history has {history.days:.1f} days of this stack's own runs. They miss a peak "
            "that comes and goes between two runs, and know no usage: set the Prometheus parameter."
        )
        checked = replace(history, warnings=(note,))
    if whole:
        settings.bucket.put(key, history_bytes(replace(history, cluster_uid=cluster.uid)))
    return _with_recent(checked, client, situation) if source.prometheus else checked


def _with_recent(past: History, client: Client, situation: Situation) -> History:
    """Only the advice on hot nodes needs it, and that can fall back on metrics.k8s.io."""
    try:
        recent = read_recent(client, situation.policy.history.selector, situation.now)
    except SunsetError as error:
        return replace(past, warnings=(*past.warnings, f"The pods' usage was not read: {error}"))
    return replace(past, recent=recent)


def _with_usage(past: History, client: Client, situation: Situation, unread: timedelta) -> History:
    """A plan needs no usage, so a failure to read it costs only the advice on requests."""
    source = situation.policy.history
    affordable = _POD_DAYS_OF_USAGE / max(len(situation.cluster.pods), 1)
    if affordable < _LEAST_USAGE:
        return past
    try:
        span = min(unread, affordable)
        usage = read_history(client, source.selector, situation.now, span, usage=True)
    except SunsetError as error:
        return replace(past, warnings=(*past.warnings, f"The latest usage was not read: {error}"))
    whole = joined(past, usage, timedelta(days=source.days))
    return replace(whole, warnings=tuple(dict.fromkeys(past.warnings + usage.warnings)))


def _stored(settings: AnalyzeSettings, key: str, cluster_uid: str) -> History | None:
    """Start again after damage, and for a cluster that was made again under its name."""
    with suppress(BadInputError):
        found = parse_history(io.BytesIO(settings.bucket.get(key) or b""), key)
        return found if found.cluster_uid == cluster_uid else None
    return None
