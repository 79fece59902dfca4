"""Posting a message to a Slack webhook. Its URL is a secret, so no error repeats it."""

import logging
from dataclasses import replace
from datetime import datetime, timedelta
from http import HTTPStatus

import urllib3

from kube_sunset.aws.table import Lease
from kube_sunset.model.errors import BadInputError, UnreachableError
from kube_sunset.model.messages import Message
from kube_sunset.report.messages.slack import render_slack
from kube_sunset.serverless.settings import SlackSettings

_TIMEOUT_SECONDS = 10
# Three such waits fit in the function's timeout.
_LONGEST_WAIT_SECONDS = 30
_PASSING = (HTTPStatus.TOO_MANY_REQUESTS, *range(500, 600))
# Lambda's two retries come within this time, under the same request ID.
_CLAIM_LASTS = timedelta(minutes=10)
_REMEMBERED_FOR = timedelta(days=14)

# urllib3 logs the URLs that it asks for.
logging.getLogger("urllib3").setLevel(logging.CRITICAL)


class _Retry(urllib3.Retry):
    def parse_retry_after(self, retry_after: str) -> float:
        """A longer wait is left to Lambda's own retry."""
        if (seconds := super().parse_retry_after(retry_after)) > _LONGEST_WAIT_SECONDS:
            raise UnreachableError(f"Slack asks us to wait {seconds:.0f} seconds.")
        return seconds


# Only a refusal is retried: after a broken connection, the message may have been posted.
_RETRIES = _Retry(
    total=3,
    connect=False,
    read=False,
    other=0,
    allowed_methods=["POST"],
    status_forcelist=_PASSING,
    backoff_factor=1,
    raise_on_status=False,
)


def notify(settings: SlackSettings, message: Message, request_id: str, now: datetime) -> bool:
    """Return False for a message that SNS has delivered before."""
    claim = Lease(f"slack#v1#{message.id}", "post", request_id, now + _CLAIM_LASTS)
    if settings.table.take(claim, now).owner != request_id:
        return False
    url = settings.home.secret(settings.slack_secret_name).strip()
    post(url, render_slack(message))
    posted = replace(claim, owner="posted", until=now + _REMEMBERED_FOR)
    settings.table.take(posted, now, replacing=claim)
    return True


def post(url: str, payload: object) -> None:
    if not url.lower().startswith("https://"):
        raise BadInputError("The Slack secret must hold the webhook's https URL and no more.")
    try:
        # A redirect is how Slack answers a mistyped URL.
        status = urllib3.request(
            "POST", url, json=payload, redirect=False, retries=_RETRIES, timeout=_TIMEOUT_SECONDS
        ).status
    except urllib3.exceptions.HTTPError as error:
        cause = getattr(error, "reason", None) or error
        raise UnreachableError(f"Cannot reach Slack: {type(cause).__name__}.") from None
    if status != HTTPStatus.OK:
        hint = "" if status in _PASSING else " Check that the secret holds a live webhook URL."
        raise UnreachableError(f"Slack answered {status}.{hint}")
