from dataclasses import replace
from functools import cache

from kube_sunset.service.catalog_file import read_catalog
from tests.support.objects import node, node_term, resource, situation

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


def node_pool(*requirements, labels=None, claim=None, **spec):
    """A requirement is a key, an operator and values, or the object itself."""
    listed = [
        r if isinstance(r, dict) else node_term(*r)["matchExpressions"][0] for r in requirements
    ]
    template = {"metadata": {"labels": labels}, "spec": {"requirements": listed, **(claim or {})}}
    return resource("karpenter.sh/v1", "NodePool", "pool", spec={"template": template, **spec})
