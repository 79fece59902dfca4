"""What freeing held nodes would save, worked out from room and prices with no search.

A freed node saves its price where its group has room to spare, and otherwise only what cheaper
nodes with the same room would save. The spare room is shared evenly, so it is counted once.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kube_sunset.explain.blockers.causes import Block
from kube_sunset.explain.blockers.remedies.group_sizes import GroupMaximum, GroupMinimum
from kube_sunset.model.groups import NodeGroup
from kube_sunset.model.plan import DemandSummary
from kube_sunset.model.situation import Situation
from kube_sunset.planner import tuning
from kube_sunset.pricing.bill import Bill, monthly
from kube_sunset.pricing.prices import Prices
from kube_sunset.scheduler.arrays import NOWHERE, PODS, Floats, positions
from kube_sunset.scheduler.simulation import Simulation

# About how full a plan packs nodes: for one moment, and with room for peaks and rollouts.
_FULL_NOW, _FULL_AT_PEAK = 0.95, 0.75
# Cpu, memory and pods.
_RESOURCES = slice(PODS + 1)


class _Held(NamedTuple):
    # The position of its block.
    block: int
    name: str
    hourly: float
    # Whether its pods could then move to the other nodes, and whether a new node could replace it.
    may_go: bool
    may_swap: bool
    ignores_minimum: bool


def estimate_savings(
    situation: Situation,
    after: Simulation,
    demand: DemandSummary | None,
    blocks: Sequence[Block],
    paid: Collection[str],
) -> list[float | None]:
    """Return dollars a month for each block. `paid` are the nodes whose saving is already counted.

    `after` shows the cluster after the plan.
    """
    if not blocks:
        return []
    by_group = defaultdict(list)
    for at, block in enumerate(blocks):
        kinds = {type(each) for each in block.remedies}
        for node in block.nodes:
            if node.hourly_price and (group := situation.group_by_node.get(node.name)):
                by_group[group.name].append(
                    _Held(
                        at,
                        node.name,
                        node.hourly_price,
                        may_go=not block.behind and GroupMaximum not in kinds,
                        # The plan was free to swap a node that no rule forbids.
                        may_swap=block.forbidden or GroupMaximum in kinds,
                        ignores_minimum=GroupMinimum in kinds,
                    )
                )
    fleet, gains = _Fleet(situation, after, demand), list[tuple[_Held, float]]()
    for name, held in by_group.items():
        gains += zip(held, fleet.gains(situation.groups[name], held, paid), strict=True)
    hourly = np.zeros(len(blocks))
    for each, gain in gains:
        hourly[each.block] += gain
    hourly *= fleet.cash_share([each for each, _ in gains], hourly.sum())
    return [
        monthly(amount) if block.hourly else None
        for block, amount in zip(blocks, hourly.tolist(), strict=True)
    ]


class _Fleet:
    """The nodes that the plan leaves."""

    def __init__(
        self, situation: Situation, after: Simulation, demand: DemandSummary | None
    ) -> None:
        self._situation, self._after, self._demand = situation, after, demand
        self._old = len(situation.cluster.nodes)
        self._added = [after.offers[host - self._old] for host in after.hosts[self._old :]]
        self._room = after.host_room[after.hosts, _RESOURCES].clip(0).astype(np.float64)
        self._load = (self._room - after.free[_RESOURCES].T).clip(0)
        self._load_today = np.zeros_like(self._room)
        placed = positions(~after.dies_with_node & (after.home != NOWHERE))
        np.add.at(self._load_today, after.home[placed], after.requests[placed, _RESOURCES])

    def gains(
        self, group: NodeGroup, held: Sequence[_Held], paid: Collection[str]
    ) -> Iterator[float]:
        """Yield what each of a group's held nodes would save an hour, at the price of a node."""
        after, situation = self._after, self._situation
        nodes = after.nodes_named(each.name for each in held)
        old = after.nodes_named(node.name for node in group.nodes)
        new = [self._old + n for n, offer in enumerate(self._added) if offer.group == group.name]
        members = np.array([*old[after.present[old]], *new], np.int32)
        # An autoscaler undoes the plan, so what counts there is how empty the held nodes are today.
        is_scaled = group.scaled_by != "nobody" and situation.policy.plan.demand != "now"
        pool = nodes if is_scaled else members
        load = np.maximum((self._load_today if is_scaled else self._load)[pool].sum(axis=0), 1e-9)

        def holds(room: Floats) -> Floats:
            """The share of that load that each has room for."""
            share: Floats = (room / load).min(axis=-1)
            return share

        sizes, may_go = holds(self._room[nodes]), np.array([each.may_go for each in held])
        full = _FULL_NOW if situation.policy.plan.demand == "now" else _FULL_AT_PEAK
        spare = holds(self._room[pool]).sum() - self._growth(is_scaled) / full
        if not is_scaled:
            counted = after.nodes_named(node.name for node in group.nodes if node.name in paid)
            spare -= holds(self._room[counted]).sum()
        if not any(each.ignores_minimum for each in held):
            size = len(group.nodes) if is_scaled else len(members)
            spare = min(spare, (size - group.min_size) * sizes.mean())
        offers = [n for n, offer in enumerate(after.offers) if offer.group == group.name]
        prices = np.array([after.offers[n].hourly_price for n in offers])
        offered = holds(after.offer_room[offers, _RESOURCES].astype(np.float64))
        rates = prices[offered > 0] / offered[offered > 0] * (1 + tuning.SWAP_PREMIUM)
        rate = np.inf if is_scaled else rates.min(initial=np.inf)
        going = sizes[may_go]
        # With no smaller node to buy, only whole nodes can go.
        if np.isinf(rate) and going.any():
            spare -= spare % going.mean()
        unneeded = float(np.clip(spare / going.sum(), 0, 1)) if going.any() else 0
        for each, size in zip(held, sizes.tolist(), strict=True):
            kept = min(each.hourly, size * rate) if each.may_swap and size else each.hourly
            yield each.hourly - kept * (1 - unneeded * each.may_go)

    def _growth(self, is_scaled: bool) -> float:
        """How many times today's requests the fleet must have room for."""
        settings, demand = self._situation.policy.plan, self._demand
        growth = (1.5 if settings.survive == "zone" else 1) / (1 - settings.headroom / 100)
        if is_scaled or not (demand and demand.peak and demand.now):
            return growth
        peak, now = demand.peak, demand.now
        rise = max(peak.cpu_m / max(now.cpu_m, 1), peak.memory_bytes / max(now.memory_bytes, 1), 1)
        return growth * rise * (1 + demand.margin_percent / 100)

    def cash_share(self, held: Sequence[_Held], hourly: float) -> float:
        """How much of a saving at the nodes' prices would come off the bill."""
        retired = positions(~self._after.present[: self._old]).tolist()
        bill = Bill.today(Prices(self._situation))
        bill = bill.after(map(self._after.node_name, retired), self._added)
        # As many of the nodes as make up that saving.
        count = int(np.searchsorted(np.cumsum([each.hourly for each in held]), hourly)) + 1
        cash = bill.hourly_saving(bill.after(each.name for each in held[:count]))
        return max(cash, 0) / sum(each.hourly for each in held[:count]) if held else 0
