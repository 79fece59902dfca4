"""Analyses one cluster for each SQS message. `kube-sunset doctor --stack` also calls it."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from aws_lambda_powertools import Logger, Metrics
from aws_lambda_powertools.metrics import MetricUnit
from aws_lambda_powertools.utilities.batch import (
    BatchProcessor,
    EventType,
    process_partial_response,
)
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord
from aws_lambda_powertools.utilities.typing import LambdaContext

from kube_sunset.serverless.analyze import answer
from kube_sunset.serverless.fleet import AnalysisRequest
from kube_sunset.serverless.settings import AnalyzeSettings

logger = Logger()
metrics = Metrics()
processor = BatchProcessor(EventType.SQS, raise_on_entire_batch_failure=False)
settings = AnalyzeSettings()


def handle_record(record: SQSRecord, lambda_context: LambdaContext) -> None:
    try:
        request = AnalysisRequest.model_validate_json(record.body)
        logger.append_keys(cluster=str(request.cluster))
        result = answer(
            settings,
            request,
            datetime.now(UTC),
            lambda: lambda_context.get_remaining_time_in_millis() / 1000,
        )
    except Exception:
        logger.exception("The analysis failed")
        metrics.add_metric("AnalysisFailed", MetricUnit.Count, 1)
        raise
    else:
        logger.info(result.outcome, extra=asdict(result))
        metrics.add_metric(result.outcome, MetricUnit.Count, 1)
        metrics.add_metric("MessagesPublished", MetricUnit.Count, result.published)
    finally:
        logger.remove_keys(["cluster"])


@logger.inject_lambda_context
@metrics.log_metrics
def handler(event: dict[str, Any], context: LambdaContext) -> Mapping[str, Any]:
    if "checkup" in event:
        from kube_sunset.serverless.doctor import CheckupRequest, examine_stack

        return examine_stack(settings, CheckupRequest.model_validate(event)).model_dump()
    return process_partial_response(event, handle_record, processor, context)
