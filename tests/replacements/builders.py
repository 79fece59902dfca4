from dataclasses import replace
from functools import cache

from kube_sunset.service.catalog_file import read_catalog
from tests.support.objects import node, situation

ZONE_A = "us-east-1a"
SPOT = {"eks.amazonaws.com/capacityType": "SPOT"}

_bundled_catalog = cache(lambda: read_catalog(None))


def bundled(items, **arguments):
    """Read objects at the bundled prices, which state no allocatable resources."""
    return replace(situation(items, **arguments), catalog=_bundled_catalog())


def with_spot_prices(found, **prices):
    """`prices` has those of the first zone, by type, with `_` for the dot."""
    types = dict(found.catalog.types)
    for key, price in prices.items():
        name = key.replace("_", ".")
        types[name] = types[name].model_copy(update={"spot_hourly_usd": {ZONE_A: price}})
    return replace(found, catalog=found.catalog.model_copy(update={"types": types}))


def karpenter_node(name, capacity="on-demand", labels=None, **fields):
    pool = {"karpenter.sh/nodepool": "pool", "karpenter.sh/capacity-type": capacity}
    return node(name, group=None, labels=pool | (labels or {}), **fields)
