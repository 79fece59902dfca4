"""Posting a message to a Slack webhook. Its URL is a secret, so no error repeats it."""

import http.client
import json
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from kube_sunset.aws.table import Lease
from kube_sunset.model.errors import BadInputError, UnreachableError
from kube_sunset.model.messages import Message
from kube_sunset.report.messages.slack import render_slack
from kube_sunset.serverless.settings import SlackSettings

_TIMEOUT_SECONDS = 10
_ATTEMPTS = 4
# Lambda's two retries come within this time, under the same request ID.
_CLAIM_LASTS = timedelta(minutes=10)
_REMEMBERED_FOR = timedelta(days=14)


def notify(
    settings: SlackSettings,
    message: Message,
    request_id: str,
    now: datetime,
    seconds_left: Callable[[], float],
) -> bool:
    """Return False for a message that SNS has delivered before."""
    claim = Lease(f"slack#v1#{message.id}", "post", request_id, now + _CLAIM_LASTS)
    if settings.table.take(claim, now).owner != request_id:
        return False
    url = settings.home.secret(settings.slack_secret_name).strip()
    post(url, json.dumps(render_slack(message)).encode(), seconds_left)
    posted = replace(claim, owner="posted", until=now + _REMEMBERED_FOR)
    settings.table.take(posted, now, replacing=claim)
    return True


def post(url: str, body: bytes, seconds_left: Callable[[], float]) -> None:
    for attempt in range(1, _ATTEMPTS + 1):
        status, retry_after = _post_once(url, body)
        if status == http.HTTPStatus.OK:
            return
        wait = int(retry_after) if retry_after.isdecimal() else attempt
        passing = status == http.HTTPStatus.TOO_MANY_REQUESTS or status >= 500
        if not passing or attempt == _ATTEMPTS or wait + _TIMEOUT_SECONDS > seconds_left():
            hint = "" if passing else " Check that the secret holds a live webhook URL."
            raise UnreachableError(f"Slack answered {status}.{hint}")
        time.sleep(wait)


def _post_once(url: str, body: bytes) -> tuple[int, str]:
    try:
        address = urlsplit(url)
        if address.scheme != "https" or not address.hostname:
            raise BadInputError("The Slack secret must hold the webhook's https URL and no more.")
        # Unlike urllib, this follows no redirect, which is how Slack answers a mistyped URL.
        connection = http.client.HTTPSConnection(address.netloc, timeout=_TIMEOUT_SECONDS)
        with closing(connection):
            connection.request("POST", address.path, body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, response.getheader("Retry-After", "")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise UnreachableError(f"Cannot reach Slack: {type(error).__name__}.") from None
