"""Which prices a figure rests on, and where the real bill may differ."""

from collections.abc import Iterator

from kube_sunset.model.units import counted, listed
from kube_sunset.pricing.prices import Prices, names_type

_NAMED = 5


def basis(prices: Prices) -> str:
    situation, catalog = prices.situation, prices.situation.catalog
    own_file = catalog.source not in ("bundled", "aws")
    types = {situation.instance_type(node) or "" for node in situation.cluster.nodes}
    discounted = any(prices.discount_key(name) for name in types if prices.on_demand(name))
    return "".join(
        [
            f"prices from {catalog.source}" if own_file else "list prices",
            f" for {catalog.region}" if catalog.region else "",
            f" as of {catalog.as_of}" if catalog.as_of else "",
            ", less your discounts" if discounted else "",
        ]
    )


def price_warnings(prices: Prices) -> Iterator[str]:
    situation, catalog = prices.situation, prices.situation.catalog
    nodes = situation.cluster.nodes
    if not situation.commitments:
        # They say that the account has commitments which are left out.
        yield from catalog.warnings
    if unpriced := [node for node in nodes if prices.by_node[node.name] is None]:
        types = sorted({situation.instance_type(node) or "no instance type" for node in unpriced})
        yield (
            f"The price of {counted(len(unpriced), 'node')} is unknown "
            f"({listed(types, _NAMED)}), and is left out of the totals."
        )
    priced = [node for node in nodes if prices.by_node[node.name] is not None]
    regions = sorted({node.region for node in priced} - {"", catalog.region})
    if catalog.region and regions:
        yield f"The prices are for {catalog.region}, not for {listed(regions, _NAMED)}."
    if spot := sum(map(prices.lacks_spot_price, priced)):
        yield f"The higher on-demand price stands in for {counted(spot, 'spot node')}."
    if windows := sum(node.os == "windows" for node in priced):
        yield f"The Linux price stands in for {counted(windows, 'Windows node')}."
    for key in situation.policy.prices.discounts:
        if not any(names_type(key, name) for name in catalog.types):
            yield f"prices.discounts has {key}, which matches no type in the catalogue."
    worked_out = [each.commitment for each in prices.commitments]
    for commitment in situation.commitments:
        if commitment not in worked_out:
            yield (
                f"The {commitment.title} is left out, since the catalogue has no price for its "
                "type. Give its count and hourly."
            )
    for commitment in situation.policy.commitments:
        if commitment not in situation.commitments:
            yield f"The {commitment.title} ended on {commitment.ends}, and is left out."


def outside_use(prices: Prices, *, hour_by_hour: bool) -> str:
    """What a figure in cash takes for granted."""
    situation = prices.situation
    if any(each.outside_hourly is not None for each in situation.commitments):
        share = "Use outside the cluster keeps the part of the commitments that it takes today"
    elif situation.policy.commitments:
        share = "The commitments in the config are taken to be this cluster's alone"
    else:
        share = "The reservations that the account's other instances leave are this cluster's"
    hours = " The bill is the mean of the history's hours." * hour_by_hour
    return (
        f"{share}. If other use takes up what the cluster frees, the saving is closer to "
        f"that at list prices.{hours}"
    )
