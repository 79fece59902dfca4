"""A pool's offers, as purchases use up its limits."""

import numpy as np

from kube_sunset.planner.search.limits import Limits
from kube_sunset.planner.search.pools import Pool
from kube_sunset.planner.search.problem import Draft
from kube_sunset.scheduler.kernel.native import Amounts, Floats

# What a node is worth more if some limit requires it anyway.
_REQUIRED = 1.05


class Market:
    """Offers are known by their position in `pool.offers`."""

    def __init__(self, pool: Pool, limits: Limits, start: Draft) -> None:
        self._prices = pool.problem.offer_prices[pool.offers]
        self._uses = limits.matrix[:, len(pool.candidates) :]
        self._slack = limits.bounds - limits.matrix @ limits.columns(start)
        # Pairs of rates for cpu and memory at which no offer is worth more than its price.
        room = pool.offer_room[:, :2].clip(min=1)
        mixes = np.linspace(0.02, 0.98, 49)
        pairs = np.column_stack([mixes, 1 - mixes]) / room.mean(axis=0)
        self._rates = pairs * (self._prices / (pairs @ room.T)).min(axis=1)[:, None]

    def rates(self, demand: Amounts) -> Floats:
        """What cpu and memory are worth, given how much of each is still wanted."""
        rates: Floats = self._rates[(self._rates @ demand).argmax()]
        return rates

    def appeal(self) -> Floats:
        """Per dollar; 0 for an offer that a limit forbids."""
        after = self._slack[:, None] - self._uses
        forbidden = ((after < 0) & (self._uses > 0)).any(axis=0)
        settles = ((self._slack[:, None] < 0) & (after >= 0) & (self._uses == -1)).any(axis=0)
        appeal: Floats = np.where(settles, _REQUIRED, 1.0) * ~forbidden / self._prices
        return appeal

    def required(self) -> int:
        """The offer that does the most for the limits that are still broken, or -1."""
        relief = np.minimum(-self._uses, -self._slack[:, None]).clip(min=0).sum(axis=0)
        merit = relief * self.appeal()
        return int(merit.argmax()) if merit.any() else -1

    def buy(self, column: int) -> None:
        self._slack -= self._uses[:, column]
