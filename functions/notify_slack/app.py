"""Posts the messages that are meant for people to Slack."""

from datetime import UTC, datetime
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.data_classes import SNSEvent
from aws_lambda_powertools.utilities.typing import LambdaContext

from kube_sunset.model.messages import MESSAGE
from kube_sunset.serverless.settings import SlackSettings
from kube_sunset.serverless.slack import notify

logger = Logger()
settings = SlackSettings()


@logger.inject_lambda_context
def handler(event: dict[str, Any], context: LambdaContext) -> None:
    message = MESSAGE.validate_json(SNSEvent(event).sns_message)
    posted = notify(settings, message, context.aws_request_id, datetime.now(UTC))
    logger.info("Posted" if posted else "Already posted", message_id=message.id)
