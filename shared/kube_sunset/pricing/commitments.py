"""How AWS applies reservations and Savings Plans to each hour's usage."""

import re
from collections.abc import Callable, Sequence
from math import fsum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kube_sunset.model.instance_name import parse_instance_name
from kube_sunset.model.policy.commitments import Commitment

Hours = NDArray[np.float64]

_SIZE_FACTORS = {"nano": 0.25, "micro": 0.5, "small": 1, "medium": 2, "large": 4, "xlarge": 8}
_KINDS_IN_TURN = ("reserved", "instance", "compute")


class Instance(NamedTuple):
    """One kind of usage, with its on-demand or spot price for an hour."""

    type: str
    zone: str
    price: float
    is_spot: bool = False
    is_linux: bool = True


def size_factor(instance_type: str) -> float | None:
    """Its worth to a regional reservation of its family. None if that takes no other size."""
    name = parse_instance_name(instance_type)
    if name.is_accelerated:
        return None
    if multiple := re.fullmatch(r"(?:metal-)?([0-9]{1,4})xl(?:arge)?", name.size):
        return 8.0 * int(multiple[1])
    return _SIZE_FACTORS.get(name.size)


def units_used(commitment: Commitment, instance: Instance) -> float | None:
    """What an hour of an instance uses up: a plan's dollars, or a share of a reserved instance.

    None if the commitment does not cover it.
    """
    family = instance.type.partition(".")[0]
    if instance.is_spot:
        return None
    if reserved := commitment.type:
        if not instance.is_linux or commitment.zone not in (None, instance.zone):
            return None
        own, other = size_factor(reserved), size_factor(instance.type)
        if own and other and not commitment.zone and family == reserved.partition(".")[0]:
            return other / own
        return 1.0 if instance.type == reserved else None
    if commitment.family not in (None, family):
        return None
    if rate := commitment.rates.get(instance.type + "/windows" * (not instance.is_linux)):
        return rate
    return None if commitment.discount is None else instance.price * (1 - commitment.discount / 100)


class Terms(NamedTuple):
    """A commitment as far as this cluster goes."""

    commitment: Commitment
    # What is paid each hour, used or not, and how much there is to use.
    fee: float
    units: float

    @classmethod
    def of(cls, stated: Commitment, on_demand: Callable[[str], float | None]) -> "Terms | None":
        """None for a reservation that cannot be worked out for want of its type's price."""
        if not stated.type:
            own = max((stated.hourly or 0) - (stated.outside_hourly or 0), 0)
            return cls(stated, own, own)
        if stated.count and stated.hourly is not None:
            return cls(stated, stated.hourly, stated.count)
        if not (price := on_demand(stated.type)):
            return None
        rate = price * (1 - (stated.discount or 0) / 100)
        count = stated.count or (stated.hourly or 0) / rate
        return cls(stated, count * rate, count)


class Usage(NamedTuple):
    instances: Sequence[Instance]
    # [instance, hour]: how many ran.
    counts: Hours

    @property
    def spend(self) -> Hours:
        """By hour, at the instances' own prices."""
        spend: Hours = np.array([each.price for each in self.instances]) @ self.counts
        return spend


class Settlement(NamedTuple):
    # What nothing covers.
    left: Usage
    # By commitment, in the order given: the mean of its units that lapse.
    lapsed: list[float]


def settle(usage: Usage, terms: Sequence[Terms]) -> Settlement:
    """Zonal reservations apply first, then regional ones, Instance plans and Compute plans."""
    left, lapsed = usage.counts.astype(np.float64), [0.0] * len(terms)
    turns = [(_KINDS_IN_TURN.index(each.kind), not each.zone) for each, _, _ in terms]
    for position in sorted(range(len(terms)), key=turns.__getitem__):
        commitment, _, units = terms[position]
        uses = [units_used(commitment, each) for each in usage.instances]
        # A reservation goes to the smallest size first, and a plan to the highest discount.
        covered = sorted(
            (0 if commitment.type else round(use / each.price, 9), use, row)
            for row, (each, use) in enumerate(zip(usage.instances, uses, strict=True))
            if use
        )
        unspent = np.full(max(left.shape[1], 1), units)
        for _, use, row in covered:
            taken = np.minimum(left[row], unspent / use)
            left[row] -= taken
            unspent = np.maximum(unspent - taken * use, 0)
        lapsed[position] = float(unspent.mean())
    return Settlement(Usage(usage.instances, left), lapsed)


def cash(usage: Usage, terms: Sequence[Terms]) -> float:
    """The mean of what is paid in each hour: every fee, and what no commitment covers."""
    left = settle(usage, terms).left.spend
    return fsum(each.fee for each in terms) + (float(left.mean()) if len(left) else 0)
