"""Types that a group can list after its own, for when EC2 has none of that left."""

from kube_sunset.backtest.stock import Stock
from kube_sunset.model.configuration import GroupSpec
from kube_sunset.model.requests import PODS
from kube_sunset.model.situation import Situation
from kube_sunset.scheduler.new_node.permitted import permitted_types

_MOST_FALLBACKS = 3


def fallback_types(situation: Situation, stock: Stock, spec: GroupSpec) -> tuple[str, ...]:
    """The cheapest of the same shape. Cluster Autoscaler takes all of a group's nodes as alike."""
    template, own = stock.template(spec.like), situation.catalog.types.get(spec.instance_type)
    if not (own and spec.zones and (model := template.offer(own.name, spec.zones[0]))):
        return ()
    settings, offerings = situation.policy.replacements, situation.cloud.offerings
    offers = [
        offer
        for each in permitted_types(situation.catalog, settings, [own.name], [model.node.arch])
        if each.name != own.name
        and (each.arch, each.vcpu, each.gpus) == (own.arch, own.vcpu, own.gpus)
        and each.memory_mib == own.memory_mib
        and (each.baseline_cpu_m is None or own.baseline_cpu_m is not None)
        and all(each.name in offerings.get(zone, [each.name]) for zone in spec.zones)
        and (offer := template.offer(each.name, spec.zones[0]))
        and offer.node.allocatable.get(PODS, 0) >= model.node.allocatable.get(PODS, 0)
    ]
    offers.sort(key=lambda offer: offer.hourly_price)
    return tuple(offer.instance_type for offer in offers[:_MOST_FALLBACKS])
