"""What the search is asked, and the form of its answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kube_sunset.model.situation import Situation
from kube_sunset.pricing.prices import Prices
from kube_sunset.scheduler.kernel.native import Floats, Ints, Mask
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.scheduler.trials import Op, Script, operations, script_of, subjects

# Dollars an hour that break ties: a node with no known price is still worth retiring, and of
# two plans that cost the same, the one with fewer evictions wins.
UNPRICED_NODE = 1e-3
EVICTION = 1e-6
# A new node counts as this much dearer, so that a later search does not swap it again for crumbs.
SWAP_PREMIUM = 0.03


@dataclass(frozen=True)
class Draft:
    """Nodes to retire, and the additions and evictions that empty them, in order."""

    retired: Ints
    moves: Script

    @classmethod
    def nothing(cls) -> "Draft":
        return cls(np.empty(0, dtype=np.int32), script_of())

    @property
    def evicted(self) -> Ints:
        return subjects(self.moves, Op.EVICT)

    @property
    def added(self) -> Ints:
        return subjects(self.moves, Op.ADD)

    def without_idle_additions(self) -> "Draft":
        """Leave out each addition that no eviction follows before the next one."""
        evicts = self.moves[:, 0] == Op.EVICT
        followed = np.append(evicts[1:], False)
        return Draft(self.retired, self.moves[evicts | followed[: len(evicts)]])


@dataclass(frozen=True)
class Problem:
    situation: Situation
    simulation: Simulation
    # The nodes that may be retired, the preferred ones first.
    candidates: Ints
    # The pods that leave if their node is retired.
    movable: Ints
    # By pod: what evicting it costs beside others, 1 for most; and whether it should move last.
    disruption: Floats
    protected: Mask
    # By group name, how many nodes may go.
    spare: Mapping[str, int]
    # The nodes whose unneeded clock is running, which a choice of others would reset.
    previous: Ints

    @cached_property
    def node_prices(self) -> Floats:
        prices, nodes = Prices(self.situation), self.situation.cluster.nodes
        return np.array([prices.for_choosing(n, prices.of_node(n) or UNPRICED_NODE) for n in nodes])

    @cached_property
    def offer_prices(self) -> Floats:
        prices, offers = Prices(self.situation), self.simulation.offers
        return np.array([prices.for_choosing(each.node, each.hourly_price) for each in offers])

    @cached_property
    def evictions_by_node(self) -> Ints:
        counts = np.bincount(self.simulation.home[self.movable], minlength=len(self.node_prices))
        return counts.astype(np.int32)

    def saving(self, draft: Draft, eviction_price: float = EVICTION) -> float:
        """Dollars an hour, less a price for each eviction."""
        return float(
            self.node_prices[draft.retired].sum()
            - self.offer_prices[draft.added].sum()
            - eviction_price * self.disruption[draft.evicted].sum()
        )

    def script(self, draft: Draft) -> Script:
        """Empty nodes go first and for good; the others linger to the end."""
        empty = self.evictions_by_node[draft.retired] == 0
        return script_of(
            operations(Op.DELETE, draft.retired[empty]),
            operations(Op.CORDON, draft.retired[~empty]),
            draft.moves,
        )

    def keeping(self, draft: Draft, nodes: Ints) -> Draft:
        """Return the draft with these nodes, and their pods, left where they are."""
        kept = np.zeros(len(self.node_prices), dtype=np.bool_)
        kept[nodes] = True
        stays = draft.moves[:, 0] == Op.EVICT
        stays[stays] = kept[self.simulation.home[draft.moves[stays, 1]]]
        return Draft(draft.retired[~kept[draft.retired]], draft.moves[~stays])
