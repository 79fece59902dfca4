"""What one instance costs, in dollars an hour. A price that is unknown is None, and never 0."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cached_property

from kube_sunset.model.node import Node
from kube_sunset.model.offers import Offer
from kube_sunset.model.situation import Situation
from kube_sunset.pricing.commitments import Instance, Terms

# Spot is always cheaper than on-demand. Where its price is unknown, choices assume this share.
_ASSUMED_SPOT_SHARE = 0.5


class Prices:
    def __init__(self, situation: Situation) -> None:
        self.situation = situation
        self._types = situation.catalog.types
        self._discounts = situation.policy.prices.discounts

    def on_demand(self, instance_type: str) -> float | None:
        entry = self._types.get(instance_type)
        if entry is None or not entry.hourly_usd:
            return None
        key = self.discount_key(instance_type)
        return entry.hourly_usd * (1 - (self._discounts[key] if key else 0) / 100)

    def spot(self, instance_type: str, zone: str) -> float | None:
        entry = self._types.get(instance_type)
        return (entry.spot_hourly_usd.get(zone) if entry else None) or None

    def of_type(self, instance_type: str, zone: str = "", *, spot: bool = False) -> float | None:
        """The on-demand price stands in for a spot price that is unknown."""
        return (self.spot(instance_type, zone) if spot else None) or self.on_demand(instance_type)

    def of_node(self, node: Node) -> float | None:
        instance_type = self.situation.instance_type(node)
        if instance_type is None or node.is_fargate or node.is_hybrid:
            return None
        return self.of_type(instance_type, node.zone, spot=self.situation.is_spot(node))

    @cached_property
    def by_node(self) -> dict[str, float | None]:
        return {node.name: self.of_node(node) for node in self.situation.cluster.nodes}

    def instance_of(self, node: Node, price: float | None = None) -> Instance | None:
        """`price` is for a node that does not exist yet."""
        situation = self.situation
        if not (price := price or self.of_node(node)):
            return None
        name, is_spot = situation.instance_type(node) or "", situation.is_spot(node)
        return Instance(name, node.zone, price, is_spot, node.os != "windows")

    @cached_property
    def instances(self) -> dict[str, Instance | None]:
        return {node.name: self.instance_of(node) for node in self.situation.cluster.nodes}

    def instances_with(self, offers: Iterable[Offer]) -> list[Instance | None]:
        """The nodes and then the offers, which is how a simulation numbers its hosts."""
        new = (self.instance_of(each.node, each.hourly_price) for each in offers)
        return [*self.instances.values(), *new]

    @cached_property
    def commitments(self) -> tuple[Terms, ...]:
        """Those that have not ended, and can be worked out."""
        terms = (Terms.of(each, self.on_demand) for each in self.situation.commitments)
        return tuple(each for each in terms if each)

    def lacks_spot_price(self, node: Node) -> bool:
        instance_type = self.situation.instance_type(node) or ""
        return self.situation.is_spot(node) and not self.spot(instance_type, node.zone)

    def for_choosing(self, node: Node, price: float) -> float:
        """What to count for a node at this price when choosing among nodes. It is never stated."""
        stands_in = price == self.on_demand(self.situation.instance_type(node) or "")
        return price * _ASSUMED_SPOT_SHARE if stands_in and self.situation.is_spot(node) else price

    def discount_key(self, instance_type: str) -> str | None:
        """The key that applies: the type, else its family, else the longest matching pattern."""
        keys = [key for key in self._discounts if names_type(key, instance_type)]
        return max(keys, key=lambda key: ("*" not in key, len(key), key), default=None)


def names_type(key: str, instance_type: str) -> bool:
    """A key is a family or a type, in any case, and may have wildcards."""
    pattern, family = key.strip().lower(), instance_type.partition(".")[0]
    return fnmatchcase(family, pattern) or fnmatchcase(instance_type, pattern)
