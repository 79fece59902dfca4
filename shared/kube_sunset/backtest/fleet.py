"""The nodes of a replay: who owns each, and when it came and went."""

import numpy as np

from kube_sunset.scheduler.arrays import NOWHERE, PODS, Amounts, Ints, Mask, ints, positions
from kube_sunset.scheduler.replay import Replay

# The owner of a node that no autoscaler touches, and of a place that holds no instance.
FIXED, VACANT = -1, -2


class Fleet:
    """Arrays are by node. An owner is a number that its autoscaler gave to one of its groups."""

    def __init__(self, replay: Replay) -> None:
        self.replay, self.simulation = replay, replay.simulation
        self.first_offer = count = len(self.simulation.cluster.nodes)
        room = len(replay.shunned)
        self.owner = np.full(room, VACANT, np.int32)
        self.owner[:count] = [
            VACANT if n.is_fargate else FIXED for n in self.simulation.cluster.nodes
        ]
        self.host = np.arange(room, dtype=np.int32)
        self.born = np.zeros(room, np.int64)
        self._owners = 0
        # Of the nodes that have gone: the host, and the first and the last second.
        self._lives: list[tuple[int, int, int]] = []

    def new_owner(self, nodes: Ints) -> int:
        self.owner[nodes] = self._owners
        self._owners += 1
        return self._owners - 1

    def sizes(self) -> Ints:
        """By owner."""
        return ints(np.bincount(self.owner[self.owner >= 0], minlength=self._owners))

    @property
    def nodes(self) -> Ints:
        return positions(self.owner != VACANT)

    def pods_on(self, nodes: Ints) -> Amounts:
        """Without those that die with their node."""
        simulation = self.simulation
        pods: Amounts = simulation.host_room[self.host[nodes], PODS] - simulation.free[PODS, nodes]
        return pods

    def are_empty(self, nodes: Ints) -> Mask:
        empty: Mask = self.pods_on(nodes) <= 0
        return empty

    def launch(self, offer: int, owner: int) -> int:
        """Return the node, or NOWHERE if the simulation has room for no more."""
        if (node := self.replay.launch(offer)) != NOWHERE:
            self.owner[node], self.host[node] = owner, self.first_offer + offer
            self.born[node] = self.replay.now
        return node

    def remove(self, nodes: Ints, lingering: int = 0) -> None:
        """They are paid for `lingering` seconds more."""
        end = self.replay.now + lingering
        hosts, born = self.host[nodes].tolist(), self.born[nodes].tolist()
        self._lives += [(host, first, end) for host, first in zip(hosts, born, strict=True)]
        self.owner[nodes] = VACANT
        self.replay.drain(nodes)

    def lives(self) -> Amounts:
        """[node, (host, first second, last second)], of every node so far."""
        nodes = self.nodes
        living = np.column_stack([self.host[nodes], self.born[nodes], 0 * nodes + self.replay.now])
        return np.concatenate([np.reshape(self._lives, (-1, 3)), living]).astype(np.int64)
