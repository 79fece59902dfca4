"""What other hardware or other terms would save. These are never part of a plan's total."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from kube_sunset.model.catalog import InstanceType
from kube_sunset.model.instance_name import parse_instance_name
from kube_sunset.model.node import Node
from kube_sunset.model.plan import ConditionalSaving
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import counted
from kube_sunset.pricing.bill import Bill
from kube_sunset.pricing.commitments import Instance
from kube_sunset.pricing.prices import Prices
from kube_sunset.scheduler.new_node.permitted import permitted_types

_Swap = tuple[Instance, Instance]
_COUNTS_TRIED = 9


def conditional_savings(
    situation: Situation, fleet: Sequence[Node], bill: Bill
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
    prices = Prices(situation)
    on_arm: Counter[_Swap] = Counter()
    on_spot: Counter[_Swap] = Counter()
    for (name, zone, is_spot), count in sorted(kinds.items()):
        if (price := prices.of_type(name, zone, spot=is_spot)) is None:
            continue
        now, spot_price = Instance(name, zone, price, is_spot), prices.spot(name, zone)
        offered = situation.cloud.offerings.get(zone)
        arm_prices = {
            twin.name: (
                prices.spot(twin.name, zone)
                if is_spot and spot_price
                else prices.on_demand(twin.name)
            )
            for twin in twins[name]
            if offered is None or twin.name in offered
        }
        arm = (Instance(twin, zone, cost, is_spot) for twin, cost in arm_prices.items() if cost)
        on_arm[now, min(arm, key=lambda each: each.price, default=now)] += count
        on_spot[now, Instance(name, zone, spot_price or price, is_spot=True)] += count
    conditions = {
        "arm64": (on_arm, "on arm64 types at least as large, if every image is built for arm64"),
        "spot": (on_spot, "on spot capacity at today's prices, if the pods can bear interruption"),
    }
    found = []
    for kind in ("arm64", "spot"):
        swaps, condition = conditions[kind]
        after, nodes = _with_paying_swaps(bill, swaps)
        if nodes:
            found.append(
                ConditionalSaving(
                    kind=kind,
                    monthly_saving=bill.monthly_saving(after),
                    condition=f"With {counted(nodes, 'node')} {condition}.",
                )
            )
    return tuple(found)


def _with_paying_swaps(bill: Bill, swaps: Counter[_Swap]) -> tuple[Bill, int]:
    """A commitment may make a cheaper instance cost more, or pay for only some of the swaps."""
    nodes = 0
    for (old, new), most in swaps.items():
        some = np.unique(np.linspace(0, most, _COUNTS_TRIED).round().astype(int)).tolist()
        bills = {each: bill.swapping(old, new, each) for each in some * (new.price < old.price)}
        if bills:
            count = min(bills, key=lambda each: round(bills[each].hourly, 9))
            bill, nodes = bills[count], nodes + count
    return bill, nodes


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
