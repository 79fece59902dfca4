"""Turns the schedule, EC2 events and Auto Scaling events into requests for analysis."""

from datetime import UTC, datetime
from typing import Any

from aws_lambda_powertools import Logger, Metrics
from aws_lambda_powertools.metrics import MetricUnit
from aws_lambda_powertools.utilities.typing import LambdaContext

from kube_sunset.serverless.events import Event, EventRouter
from kube_sunset.serverless.settings import EventSettings

logger = Logger()
metrics = Metrics()
router = EventRouter(EventSettings())


@logger.inject_lambda_context
@metrics.log_metrics
def handler(event: dict[str, Any], context: LambdaContext) -> str:
    parsed = Event.model_validate(event)
    outcome = router.route(parsed, datetime.now(UTC))
    logger.info(outcome, event_id=parsed.id, event_type=parsed.type)
    metrics.add_metric(f"Events{outcome}", MetricUnit.Count, 1)
    return outcome
