"""Telling, at each reading, which part of the bill's change came of the advice.

Nodes are netted within pools that the same pods can use, so that a group which a team makes in
place of another counts against the saving, and a growing GPU pool does not.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from math import fsum

import numpy as np

from kube_sunset.model.requests import CPU, requested
from kube_sunset.model.situation import Situation
from kube_sunset.pricing.bill import Bill, known_total
from kube_sunset.pricing.commitments import Instance, Usage, cash
from kube_sunset.pricing.prices import Prices
from kube_sunset.scheduler.new_node.labels import lasting_taints
from kube_sunset.serverless.ledger import Books, Day, LedgerEntry, PoolAccount, Reading, SeenNode

# A node that joins this long before an advised one goes is taken to stand in for it.
_OVERLAP = timedelta(days=1)


@dataclass
class _Change:
    """What one reading found in a pool, in dollars an hour."""

    retired: float = 0.0
    replacements: float = 0.0
    others: float = 0.0


def take_reading(
    books: Books | None,
    situation: Situation,
    entries: Sequence[LedgerEntry],
    in_hand: Sequence[LedgerEntry],
) -> tuple[Books, list[LedgerEntry]]:
    """Return the books with this reading, and `in_hand` with the additions that have joined.

    A node is credited when it leaves the books, and so once, however many plans named it.
    """
    prices, now = Prices(situation), situation.now
    pool_of = _pools(situation)
    nodes = {
        _key(node.name, node.uid): SeenNode(
            pool=pool_of[group.name] if (group := situation.group_by_node.get(node.name)) else "",
            instance_type=situation.instance_type(node) or "",
            hourly_price=prices.by_node[node.name] or 0,
            zone=node.zone,
            is_spot=situation.is_spot(node),
        )
        for node in situation.cluster.nodes
    }
    # Readings are added up over time, so each has the bill of its own moment.
    bill = replace(Bill.today(prices), swing={})
    seen = _seen(situation, bill)
    if books is None:
        return Books(day=Day(opening=seen, closing=seen), nodes=nodes, pools={}), []

    entries = [each for each in entries if each.cluster_uid == situation.cluster.uid]
    changes: dict[str, _Change] = defaultdict(_Change)
    advised, retired = _lasting_advice(entries), Counter(dict(books.retired))
    for key in sorted(books.nodes.keys() - nodes.keys(), key=lambda key: (key not in advised, key)):
        gone = books.nodes[key]
        change, saved = changes[gone.pool], books.pools.get(gone.pool, PoolAccount()).saved
        if key in advised:
            change.retired += gone.hourly_price
            retired[gone] += 1
        elif retired[gone] < 0 and saved + change.retired < change.replacements:
            # A swap that is given up must not count as a cost for ever.
            change.replacements -= gone.hourly_price
            retired[gone] += 1
        else:
            change.others -= gone.hourly_price
    followed, added = list(in_hand), 0
    for new in (nodes[key] for key in sorted(nodes.keys() - books.nodes.keys())):
        marked = [_with_joined(entry, new.instance_type, now) for entry in followed]
        if marked != followed:
            changes[new.pool].replacements += new.hourly_price
            retired[new] -= 1
            followed, added = marked, added + 1
        else:
            changes[new.pool].others += new.hourly_price

    pools = books.pools | {
        name: _after(books.pools.get(name, PoolAccount()), change, now)
        for name, change in changes.items()
    }
    last, came_back = books.day.closing, fsum(each.came_back for each in pools.values())
    hours = max((now - last.at) / timedelta(hours=1), 0)
    stayed = nodes.keys() & books.nodes.keys()
    growth = {
        "retired": fsum(each.retired for each in changes.values()),
        "replacements": fsum(each.replacements for each in changes.values()),
        "came_back": came_back - last.came_back,
        "demand": fsum(each.others for each in changes.values()) - (came_back - last.came_back),
        "prices": fsum(nodes[key].hourly_price - books.nodes[key].hourly_price for key in stayed),
        "nodes_added": added,
        "dollars_spent": last.bill * hours,
        "dollars_saved": last.saving * hours,
        "core_hours": last.requested_cores * hours,
    }
    sums = {name: getattr(last, name) + amount for name, amount in growth.items()}
    saving = _in_cash(fsum(each.saved for each in pools.values()) - came_back, retired, bill)
    closing = seen.model_copy(update=sums | {"saving": saving})
    opening = books.day.opening if last.at.date() == now.date() else last
    day = books.day.model_copy(update={"opening": opening, "closing": closing})
    kept = [(kind, count) for kind, count in retired.items() if count]
    return Books(day=day, nodes=nodes, pools=pools, retired=kept), followed


def _in_cash(saving: float, retired: Counter[SeenNode], bill: Bill) -> float:
    """What the bill would gain if the retired nodes still ran, less the share that came back."""
    whole = fsum(kind.hourly_price * count for kind, count in retired.items())
    if not (bill.terms and saving and whole):
        return saving
    counts = defaultdict[Instance, float](float, bill.instances)
    for kind, count in retired.items():
        if kind.hourly_price:
            instance = Instance(kind.instance_type, kind.zone, kind.hourly_price, kind.is_spot)
            counts[instance] += count * saving / whole
    # A replacement may have gone since, and another node do its work.
    missing = fsum(each.price * count for each, count in counts.items() if count < 0)
    unadvised = Usage([*counts], np.array([*counts.values()]).reshape(-1, 1).clip(min=0))
    gain = cash(unadvised, bill.terms) - bill.hourly
    return max(gain + missing, min(gain, saving, 0))


def _after(pool: PoolAccount, change: _Change, now: datetime) -> PoolAccount:
    recent = [each for each in pool.recent_growth if now - each[0] <= _OVERLAP]
    growth, acted = pool.growth, bool(change.retired or change.replacements)
    if acted and not (pool.acted_at and now - pool.acted_at <= _OVERLAP):
        lately = fsum(amount for _, amount in recent)
        growth = pool.model_copy(update={"growth": growth - lately}).came_back + lately
    return PoolAccount(
        saved=pool.saved + change.retired - change.replacements,
        growth=growth + change.others,
        acted_at=now if acted else pool.acted_at,
        recent_growth=[*recent, (now, change.others)] if change.others else recent,
    )


def _seen(situation: Situation, bill: Bill) -> Reading:
    prices = bill.prices
    specs = Counter(pod.spec for pod in situation.cluster.pods if not pod.dies_with_node)
    return Reading(
        at=situation.now,
        nodes=len(prices.by_node),
        unpriced_nodes=sum(price is None for price in prices.by_node.values()),
        requested_cores=sum(requested(spec).get(CPU, 0) * n for spec, n in specs.items()) / 1000,
        bill=bill.hourly,
        list_bill=known_total(prices.by_node.values()),
    )


def _key(name: str, uid: str) -> str:
    """A name alone may be used again, since it follows from the node's address."""
    return hashlib.sha256(f"{name}/{uid}".encode()).hexdigest()[:12]


def _pools(situation: Situation) -> dict[str, str]:
    """Name each group's pool by what keeps ordinary pods off its nodes."""
    pools = {}
    for name, group in situation.groups.items():
        _, taints = lasting_taints(group.nodes, group.node_pool(situation.cluster.node_pools))
        first = group.nodes[0]
        entry = situation.catalog.types.get(situation.instance_type(first) or "")
        marks = [str(taint) for taint in taints if taint.effect != "PreferNoSchedule"]
        pools[name] = " ".join([first.os, *marks, *["gpu"] * bool(entry and entry.gpus)])
    return pools


def _lasting_advice(latest_first: Iterable[LedgerEntry]) -> set[str]:
    """Return the advised nodes, but for those whose saving an autoscaler undoes."""
    lasts: dict[str, bool] = {}
    for entry in latest_first:
        for node in entry.nodes:
            lasts.setdefault(_key(node.name, node.uid), node.node_group not in entry.undone_groups)
    return {key for key, lasting in lasts.items() if lasting}


def _with_joined(entry: LedgerEntry, instance_type: str, now: datetime) -> LedgerEntry:
    """Go by the type alone: a team names its own groups, and a group picks its own zone."""
    for at, each in enumerate(entry.additions):
        lasting = each.node_group not in entry.undone_groups
        if lasting and each.instance_type == instance_type and not each.joined_at:
            additions = list(entry.additions)
            additions[at] = each.model_copy(update={"joined_at": now})
            return entry.model_copy(update={"additions": tuple(additions)})
    return entry
