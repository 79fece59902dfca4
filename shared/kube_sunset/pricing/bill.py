"""What a fleet costs. A saving is always the bill before less the bill after."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import fsum
from typing import Protocol

import numpy as np

from kube_sunset.model.plan import Cost, Step
from kube_sunset.pricing.amounts import known_total as known_total
from kube_sunset.pricing.amounts import monthly as monthly
from kube_sunset.pricing.caveats import basis
from kube_sunset.pricing.commitments import Hours, Instance, Terms, Usage, cash
from kube_sunset.pricing.past import swing_of
from kube_sunset.pricing.prices import Prices


class NewNode(Protocol):
    """An offer, or a step's addition."""

    @property
    def instance_type(self) -> str: ...
    @property
    def zone(self) -> str: ...
    @property
    def hourly_price(self) -> float | None: ...
    @property
    def is_spot(self) -> bool: ...


@dataclass(frozen=True)
class Bill:
    """The bill of the nodes whose price is known. With any commitment, it is cash."""

    prices: Prices
    instances: Counter[Instance]
    terms: Sequence[Terms] = ()
    # How many more instances than now the autoscalers ran, in each past hour.
    swing: Mapping[Instance, Hours] = field(default_factory=dict)

    @classmethod
    def today(cls, prices: Prices) -> "Bill":
        instances, terms = Counter(filter(None, prices.instances.values())), prices.commitments
        return cls(prices, instances, terms, swing_of(prices) if terms else {})

    @cached_property
    def list_hourly(self) -> float:
        """At this moment, as if nothing were committed."""
        return fsum(each.price * count for each, count in self.instances.items())

    @cached_property
    def usage(self) -> Usage:
        kinds = sorted({*self.instances, *self.swing})
        rows = [self.instances[each] + self.swing.get(each, np.zeros(1)) for each in kinds]
        return Usage(kinds, np.array(np.broadcast_arrays(*rows), ndmin=2)[: len(kinds)].clip(min=0))

    @cached_property
    def hourly(self) -> float:
        return cash(self.usage, self.terms) if self.terms else self.list_hourly

    def after(self, retired: Iterable[str] = (), added: Iterable[NewNode] = ()) -> "Bill":
        instances = self.instances.copy()
        instances.subtract(filter(None, (self.prices.instances[name] for name in retired)))
        instances.update(
            Instance(node.instance_type, node.zone, node.hourly_price, node.is_spot)
            for node in added
            if node.hourly_price
        )
        return replace(self, instances=instances)

    def after_steps(self, steps: Sequence[Step]) -> "Bill":
        retired = (name for step in steps for name in step.retire)
        return self.after(retired, (node for step in steps for node in step.add))

    def swapping(self, old: Instance, new: Instance, count: int) -> "Bill":
        instances = self.instances.copy()
        instances.subtract({old: count})
        instances.update({new: count})
        return replace(self, instances=instances)

    def under(self, terms: Sequence[Terms]) -> "Bill":
        return replace(self, terms=terms)

    def hourly_saving(self, later: "Bill") -> float:
        return round(self.hourly - later.hourly, 6) + 0.0

    def monthly_saving(self, later: "Bill") -> float:
        return monthly(self.hourly - later.hourly)


def cost_of(prices: Prices, steps: Sequence[Step], lower_bound: float | None) -> Cost:
    """The plan's figures. Its peak comes when a step has added nodes and not yet retired any."""
    before = bill = Bill.today(prices)
    extra_nodes, peak_nodes, peak_hourly = 0, 0, 0.0
    for step in steps:
        bill = bill.after(added=step.add)
        peak_hourly = max(peak_hourly, bill.hourly_saving(before))
        peak_nodes = max(peak_nodes, extra_nodes + len(step.add))
        bill = bill.after(retired=step.retire)
        extra_nodes += len(step.add) - len(step.retire)
    nodes = prices.situation.cluster.nodes
    priced = [node for node in nodes if prices.by_node[node.name] is not None]
    return Cost(
        hourly_before=round(before.list_hourly, 6),
        hourly_after=abs(round(bill.list_hourly, 6)),
        hourly_lower_bound=lower_bound,
        monthly_saving=before.monthly_saving(bill),
        peak_extra_nodes=peak_nodes,
        peak_extra_hourly=peak_hourly,
        basis=basis(prices),
        unpriced_nodes=len(nodes) - len(priced),
        spot_nodes_at_on_demand_price=sum(map(prices.lacks_spot_price, priced)),
    )
