"""Each region's price table in the bucket."""

from datetime import datetime

from kube_sunset.aws.prices import fetch_catalog
from kube_sunset.model.errors import SunsetError, UnreachableError
from kube_sunset.serverless.fleet import read_fleet
from kube_sunset.serverless.settings import FleetSettings


def catalog_key(region: str) -> str:
    return f"catalog/{region}.json"


def refresh_catalogs(settings: FleetSettings, now: datetime) -> list[str]:
    """Return the regions written. One that fails keeps its last table and holds up no other."""
    regions = sorted({target.region for target in read_fleet(settings).targets})
    failures = []
    for region in regions:
        try:
            catalog = fetch_catalog(settings.home.in_region(region), now)
            settings.bucket.put(catalog_key(region), catalog.model_dump_json().encode())
        except SunsetError as error:
            failures.append(f"{region}: {error}")
    if failures:
        raise UnreachableError(f"The last good prices stay in use. {'; '.join(failures)}")
    return regions
