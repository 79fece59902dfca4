"""Writes each watched region's instance types and prices to the bucket."""

from datetime import UTC, datetime
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.typing import LambdaContext

from kube_sunset.serverless.catalogs import refresh_catalogs
from kube_sunset.serverless.settings import FleetSettings

logger = Logger()
settings = FleetSettings()


@logger.inject_lambda_context
def handler(event: dict[str, Any], context: LambdaContext) -> list[str]:
    regions = refresh_catalogs(settings, datetime.now(UTC))
    logger.info("Refreshed", regions=regions)
    return regions
