"""Each region's price table, and each account's commitments there, in the bucket.

The function that writes them runs outside the VPC, which has no endpoint for Savings Plans.
"""

from collections.abc import Callable
from datetime import datetime
from functools import partial

from kube_sunset.aws.account import AwsError
from kube_sunset.aws.bucket import Bucket
from kube_sunset.aws.commitments import (
    EligibleSpend,
    Purchases,
    read_eligible_spend,
    read_purchases,
)
from kube_sunset.aws.prices import fetch_prices
from kube_sunset.model.errors import SunsetError, UnreachableError
from kube_sunset.serverless.fleet import Target, read_fleet
from kube_sunset.serverless.settings import FleetSettings


def catalog_key(region: str) -> str:
    return f"catalog/{region}.json"


def stored_purchases(bucket: Bucket, target: Target) -> Purchases:
    if (stored := bucket.get(_purchases_key(target))) is None:
        unread = "Commitments have not been read yet, so savings are at list prices."
        return Purchases(warnings=[unread])
    return Purchases.model_validate_json(stored)


def refresh_catalogs(settings: FleetSettings, now: datetime) -> list[str]:
    """Return the regions written. One that fails keeps its last table and holds up no other."""
    targets = read_fleet(settings).targets
    regions = sorted({target.region for target in targets})
    tasks: dict[str, Callable[[], None]] = {
        region: partial(_refresh_prices, settings, region, now) for region in regions
    } | {f"{t.account}/{t.region}": partial(_refresh_purchases, settings, t, now) for t in targets}
    failures = []
    for name, task in tasks.items():
        try:
            task()
        except SunsetError as error:
            failures.append(f"{name}: {error}")
    if failures:
        raise UnreachableError(f"The last good prices stay in use. {'; '.join(failures)}")
    return regions


def _refresh_prices(settings: FleetSettings, region: str, now: datetime) -> None:
    catalog = fetch_prices(settings.home.in_region(region), now)
    settings.bucket.put(catalog_key(region), catalog.model_dump_json().encode())


def _refresh_purchases(settings: FleetSettings, target: Target, now: datetime) -> None:
    try:
        account = settings.account_of(target)
    except AwsError as error:
        if not error.denied:
            raise
        warning = (
            "Commitments could not be read, so savings are at list prices: deploy "
            f"deploy/reader-role.yaml in {target.account} with RefreshCatalogRoleArn."
        )
        purchases = Purchases(warnings=[warning])
    else:
        explorer = partial(_cached_spend, settings, target, now)
        purchases = read_purchases(account, explorer if settings.cost_explorer else None)
    settings.bucket.put(_purchases_key(target), purchases.model_dump_json().encode())


def _cached_spend(settings: FleetSettings, target: Target, now: datetime) -> EligibleSpend:
    """An account's regions share one answer, and so do `doctor` and Lambda's retries."""
    key = f"catalog/commitments/{target.account}/cost-explorer.json"
    stored = settings.bucket.get(key)
    if stored and (cached := EligibleSpend.model_validate_json(stored)).is_fresh(now):
        return cached
    spend = read_eligible_spend(settings.account_of(target), now)
    settings.bucket.put(key, spend.model_dump_json().encode())
    return spend


def _purchases_key(target: Target) -> str:
    return f"catalog/commitments/{target.account}/{target.region}.json"
