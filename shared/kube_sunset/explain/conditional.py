"""What other hardware or other terms would save. These are never part of a plan's total."""

from collections import Counter
from collections.abc import Sequence

from kube_sunset.model.catalog import InstanceType
from kube_sunset.model.instance_name import parse_instance_name
from kube_sunset.model.node import Node
from kube_sunset.model.plan import ConditionalSaving
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import counted
from kube_sunset.planner.offers.permitted import permitted_types
from kube_sunset.pricing.bill import monthly
from kube_sunset.pricing.prices import Prices


def conditional_savings(
    situation: Situation, fleet: Sequence[Node]
) -> tuple[ConditionalSaving, ...]:
    """Price each node of the fleet that a plan leaves, swapped for one at least as large."""
    kinds = Counter(
        (name, node.zone, situation.is_spot(node))
        for node in fleet
        if (name := situation.instance_type(node) or "") in situation.catalog.types
        and node.os != "windows"
        and not (node.is_fargate or node.is_hybrid or node.is_control_plane)
    )
    twins = {name: _arm_twins(situation, name) for name, _, _ in kinds}
    prices, on_arm, on_spot = Prices(situation), [], []
    for (name, zone, is_spot), count in sorted(kinds.items()):
        price = prices.of_type(name, zone, spot=is_spot)
        if price is None:
            continue
        spot_price = prices.spot(name, zone)
        offered = situation.cloud.offerings.get(zone)
        arm_prices = [
            prices.spot(twin.name, zone) if is_spot and spot_price else prices.on_demand(twin.name)
            for twin in twins[name]
            if offered is None or twin.name in offered
        ]
        on_arm += [price - min(filter(None, arm_prices), default=price)] * count
        on_spot += [price - (spot_price or price)] * count
    conditions = {
        "arm64": (on_arm, "on arm64 types at least as large, if every image is built for arm64"),
        "spot": (on_spot, "on spot capacity at today's prices, if the pods can bear interruption"),
    }
    found = []
    for kind in ("arm64", "spot"):
        savings, condition = conditions[kind]
        if gains := [saving for saving in savings if saving > 0]:
            found.append(
                ConditionalSaving(
                    kind=kind,
                    monthly_saving=monthly(sum(gains)),
                    condition=f"With {counted(len(gains), 'node')} {condition}.",
                )
            )
    return tuple(found)


def _sustained_cpu(entry: InstanceType) -> int:
    """A burstable type's price holds only up to its baseline."""
    return entry.baseline_cpu_m or (entry.vcpu or 0) * 1000


def _arm_twins(situation: Situation, name: str) -> list[InstanceType]:
    entry = situation.catalog.types[name]
    if entry.arch != "amd64" or entry.gpus or parse_instance_name(name).is_accelerated:
        return []
    if not (entry.vcpu and entry.memory_mib):
        return []
    return [
        twin
        for twin in permitted_types(
            situation.catalog, situation.policy.replacements, [name], ["arm64"]
        )
        if twin.arch == "arm64"
        and (twin.vcpu or 0) >= entry.vcpu
        and _sustained_cpu(twin) >= _sustained_cpu(entry)
        and (twin.memory_mib or 0) >= entry.memory_mib
    ]
