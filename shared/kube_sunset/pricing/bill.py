"""What a fleet costs. A saving is always the bill before less the bill after."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import fsum
from typing import Protocol

from kube_sunset.model.plan import Cost, Step
from kube_sunset.model.units import HOURS_PER_MONTH
from kube_sunset.pricing.caveats import basis
from kube_sunset.pricing.prices import Prices


class NewNode(Protocol):
    """An offer, or a step's addition."""

    @property
    def hourly_price(self) -> float | None: ...


@dataclass(frozen=True)
class Bill:
    """The bill of the nodes whose price is known."""

    prices: Prices
    hourly: float

    @classmethod
    def today(cls, prices: Prices) -> "Bill":
        return cls(prices, fsum(filter(None, prices.by_node.values())))

    def after(self, retired: Iterable[str] = (), added: Iterable[NewNode] = ()) -> "Bill":
        gone = fsum(self.prices.by_node[name] or 0 for name in retired)
        new = fsum(node.hourly_price or 0 for node in added)
        return Bill(self.prices, self.hourly - gone + new)

    def after_steps(self, steps: Sequence[Step]) -> "Bill":
        retired = (name for step in steps for name in step.retire)
        return self.after(retired, (node for step in steps for node in step.add))

    def hourly_saving(self, later: "Bill") -> float:
        return round(self.hourly - later.hourly, 6) + 0.0

    def monthly_saving(self, later: "Bill") -> float:
        return monthly(self.hourly - later.hourly)


def monthly(hourly: float) -> float:
    return round(hourly * HOURS_PER_MONTH, 2) + 0.0


def known_total(hourly: Iterable[float | None]) -> float:
    return fsum(filter(None, hourly))


def running_bill(cost: Cost, steps: Sequence[Step]) -> list[float]:
    """The hourly bill at the start, and after each step."""
    return list(accumulate((-step.hourly_saving for step in steps), initial=cost.hourly_before))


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
        hourly_before=round(before.hourly, 6),
        hourly_after=abs(round(bill.hourly, 6)),
        hourly_lower_bound=lower_bound,
        monthly_saving=before.monthly_saving(bill),
        peak_extra_nodes=peak_nodes,
        peak_extra_hourly=peak_hourly,
        basis=basis(prices),
        unpriced_nodes=len(nodes) - len(priced),
        spot_nodes_at_on_demand_price=sum(map(prices.lacks_spot_price, priced)),
    )
