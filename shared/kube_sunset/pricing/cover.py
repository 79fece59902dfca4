"""How far a fleet can shrink before it leaves commitments unused, in terms that a search can use.

Amounts are dollars an hour at list prices. Each set of instances that reservations or Instance
plans cover has a row. Row 0 is for all that anything covers, since a Compute plan takes any of it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kube_sunset.model.offers import Offer
from kube_sunset.pricing.bill import Bill
from kube_sunset.pricing.commitments import Hours, Instance, Terms, Usage, settle, units_used
from kube_sunset.pricing.prices import Prices


@dataclass(frozen=True)
class Cover:
    # [row, host]: its price, if the row covers it.
    prices: Hours
    # By row, how far today's use is above what is paid for.
    excess: Hours

    def unused(self, dropped: Hours) -> float:
        """What is paid for and not used, once each row's use has dropped by so much."""
        short = np.maximum(dropped - self.excess, 0)
        return float(max(short[:1].sum(), short[1:].sum()))

    def loss(self, dropped: Hours) -> float:
        """The part of a saving at list prices that is no cash."""
        return self.unused(dropped) - self.unused(0 * dropped) if len(dropped) else 0.0


def cover_of(today: Bill, offers: Sequence[Offer]) -> Cover:
    """Its hosts are the nodes and then the offers. An autoscaled group counts with its mean.

    It has no row where nothing is committed.
    """
    hosts = today.prices.instances_with(offers)
    if not (today.terms and today.list_hourly):
        return Cover(np.zeros((0, len(hosts))), np.zeros(0))
    mean = Usage(today.usage.instances, today.usage.counts.mean(axis=1, keepdims=True))
    kinds = sorted({*mean.instances, *filter(None, hosts)})
    column = {each: position for position, each in enumerate(kinds)}
    price = np.array([each.price for each in kinds])
    covers = [np.array([bool(units_used(t.commitment, k)) for k in kinds]) for t in today.terms]
    narrow = [at for at, each in enumerate(today.terms) if each.commitment.kind != "compute"]
    matrix, excess = [], []
    for members in ([*range(len(covers))], *_overlapping(narrow, covers)):
        covered = np.any([covers[at] for at in members], axis=0)
        terms = [today.terms[at] for at in members]
        left, lapsed = settle(mean, terms)
        beyond = np.zeros(len(kinds))
        beyond[[column[each] for each in left.instances]] = left.counts[:, 0]
        unused = sum(
            units * _worth(each, [kinds[k] for k in np.flatnonzero(covers[at])])
            for at, each, units in zip(members, terms, lapsed, strict=True)
        )
        excess.append(float(beyond @ (price * covered)) - unused)
        matrix.append([host.price if host and covered[column[host]] else 0 for host in hosts])
    return Cover(np.array(matrix, dtype=np.float64), np.array(excess))


def most_covered(prices: Prices, terms: Terms) -> float:
    """The most spend at list prices that a commitment can cover, in any fleet."""
    commitment = terms.commitment
    types = (
        Instance(name, commitment.zone or "", price)
        for name in prices.situation.catalog.types
        if (price := prices.on_demand(name))
    )
    fleet = filter(None, prices.instances.values())
    worths = (
        each.price / use for each in (*types, *fleet) if (use := units_used(commitment, each))
    )
    return terms.units * max(worths, default=0)


def _worth(terms: Terms, covered: Sequence[Instance]) -> float:
    """What one of its units typically covers."""
    worths = [each.price / (units_used(terms.commitment, each) or 1) for each in covered]
    return float(np.median(worths)) if worths else 0.0


def _overlapping(members: Sequence[int], covers: Sequence[NDArray[np.bool_]]) -> list[list[int]]:
    """Join the commitments that cover an instance in common."""
    sets: list[list[int]] = []
    for member in members:
        joined = [each for each in sets if any((covers[at] & covers[member]).any() for at in each)]
        sets = [each for each in sets if each not in joined]
        sets.append([member, *(at for each in joined for at in each)])
    return sets
