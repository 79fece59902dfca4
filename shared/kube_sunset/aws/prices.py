"""A region's instance types, with their on-demand and spot prices for Linux."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from kube_sunset.aws.account import Account, aws_errors
from kube_sunset.aws.commitments import commitment_warnings
from kube_sunset.model.catalog import Catalog, InstanceType
from kube_sunset.model.errors import UnreachableError

# The Price List API answers in a few regions only, for all of their partition. Credentials hold
# in one partition, and GovCloud has no such region. These are the endpoints that botocore lists.
_PRICING_REGIONS = {
    "aws": ("us-east-1", "eu-central-1", "ap-south-1"),
    "aws-cn": ("cn-northwest-1",),
    "aws-eusc": ("eusc-de-east-1",),
    "aws-iso": ("us-iso-east-1",),
    "aws-iso-b": ("us-isob-east-1",),
    "aws-iso-e": ("eu-isoe-west-1",),
    "aws-iso-f": ("us-isof-south-1",),
}
_ARCHITECTURES = {"x86_64": "amd64", "arm64": "arm64"}
_LINUX_ON_DEMAND = {
    "operatingSystem": "Linux",
    "preInstalledSw": "NA",
    "capacitystatus": "Used",
    "marketoption": "OnDemand",
}
_PRODUCTS = (
    {"tenancy": "Shared", "productFamily": "Compute Instance"},
    {"tenancy": "Dedicated", "productFamily": "Compute Instance (bare metal)"},
)


def fetch_catalog(account: Account, now: datetime) -> Catalog:
    """With a warning of any commitment, for a plan that is made from this file alone."""
    return fetch_prices(account, now).model_copy(update={"warnings": commitment_warnings(account)})


@aws_errors()
def fetch_prices(account: Account, now: datetime) -> Catalog:
    on_demand = on_demand_prices(account)
    if not on_demand:
        raise UnreachableError(f"The Price List API has no dollar prices for {account.region}.")
    spot = spot_prices(account, now)
    types = [
        _instance_type(shape, on_demand.get(shape["InstanceType"]), spot[shape["InstanceType"]])
        for shape in describe_shapes(account)
    ]
    if not any(each.hourly_usd for each in types):
        raise UnreachableError(f"EC2 lists no instance type with a price in {account.region}.")
    return Catalog(
        types={each.name: each for each in sorted(types, key=lambda each: each.name)},
        source="aws",
        region=account.region,
        as_of=now.date(),
    )


def describe_shapes(account: Account) -> Iterator[Mapping[str, Any]]:
    return account.pages("ec2", "describe_instance_types", "InstanceTypes")


def pricing_region(account: Account) -> str:
    regions = _PRICING_REGIONS.get(account.partition())
    if not regions:
        raise UnreachableError(
            f"The partition {account.partition()} has no Price List API, so the prices of "
            f"{account.region} cannot be fetched. Give them with --catalog, or in the config."
        )
    return next((each for each in regions if each[:3] == account.region[:3]), regions[0])


def list_products(account: Account) -> Iterator[Mapping[str, Any]]:
    pricing = account.in_region(pricing_region(account))
    for product in _PRODUCTS:
        terms = {"regionCode": account.region, **_LINUX_ON_DEMAND, **product}
        filters = [{"Type": "TERM_MATCH", "Field": k, "Value": v} for k, v in terms.items()]
        texts = pricing.pages(
            "pricing", "get_products", "PriceList", ServiceCode="AmazonEC2", Filters=filters
        )
        yield from map(json.loads, texts)


def list_spot_changes(account: Account, now: datetime) -> Iterator[Mapping[str, Any]]:
    """The last change before the start time is included, so these are the prices of now."""
    return account.pages(
        "ec2",
        "describe_spot_price_history",
        "SpotPriceHistory",
        StartTime=now,
        ProductDescriptions=["Linux/UNIX", "Linux/UNIX (Amazon VPC)"],
    )


def on_demand_prices(account: Account) -> dict[str, float]:
    """A type with no price, a price of zero or several prices is left out: it is unknown."""
    quoted = defaultdict(set)
    for product in list_products(account):
        name = product["product"]["attributes"].get("instanceType")
        for term in product["terms"].get("OnDemand", {}).values():
            for dimension in term["priceDimensions"].values():
                if price := float(dimension["pricePerUnit"].get("USD", 0)):
                    quoted[name].add(price)
    return {name: min(prices) for name, prices in quoted.items() if name and len(prices) == 1}


def spot_prices(account: Account, now: datetime) -> dict[str, dict[str, float]]:
    newest: dict[str, dict[str, float]] = defaultdict(dict)
    for change in sorted(list_spot_changes(account, now), key=lambda change: change["Timestamp"]):
        newest[change["InstanceType"]][change["AvailabilityZone"]] = float(change["SpotPrice"])
    return newest


def _instance_type(
    shape: Mapping[str, Any], hourly_usd: float | None, spot: Mapping[str, float]
) -> InstanceType:
    network = shape.get("NetworkInfo", {})
    # The VPC CNI uses the interfaces of the default network card only.
    cards = {card["NetworkCardIndex"]: card for card in network.get("NetworkCards", ())}
    card = cards.get(network.get("DefaultNetworkCardIndex", 0), network)
    gpus = shape.get("GpuInfo", {}).get("Gpus", [])
    architectures = shape["ProcessorInfo"]["SupportedArchitectures"]
    return InstanceType(
        name=shape["InstanceType"],
        hourly_usd=hourly_usd,
        arch=next((_ARCHITECTURES[each] for each in architectures if each in _ARCHITECTURES), None),
        vcpu=shape["VCpuInfo"]["DefaultVCpus"],
        memory_mib=shape["MemoryInfo"]["SizeInMiB"],
        enis=card.get("MaximumNetworkInterfaces"),
        ipv4_per_eni=network.get("Ipv4AddressesPerInterface"),
        # A slice of a GPU has a count of 0, and still makes an accelerator type.
        gpus=sum(max(gpu.get("Count", 1), 1) for gpu in gpus),
        gpu_maker=gpus[0].get("Manufacturer", "") if gpus else "",
        burstable=shape.get("BurstablePerformanceSupported", False),
        spot_hourly_usd={zone: spot[zone] for zone in sorted(spot) if spot[zone] > 0},
    )
