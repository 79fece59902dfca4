"""Sends the digest of the whole fleet, on its schedule."""

from datetime import UTC, datetime
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.typing import LambdaContext

from kube_sunset.serverless.digest import send_digest
from kube_sunset.serverless.settings import PublishingSettings

logger = Logger()
settings = PublishingSettings()


@logger.inject_lambda_context
def handler(event: dict[str, Any], context: LambdaContext) -> None:
    # A person who invokes it gives no time.
    due = datetime.fromisoformat(event["time"]) if "time" in event else datetime.now(UTC)
    sent = send_digest(settings, due.astimezone(UTC), context.aws_request_id)
    logger.info("Sent" if sent else "Already sent")
