"""What happens when nodes are lost: all their pods arrive at once, in any order."""

import random
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from kube_sunset.scheduler.kernel.native import Ints, Mask
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.scheduler.trials import Op, operations, run_trials

# Above this many pods there is time only for the most hostile order.
_MOST_PODS_FOR_EVERY_ORDER = 5000
_MOST_PODS_TO_PERMUTE = 4
_SHUFFLES = 7
_LARGEST_TRIED_LAST = 3


@dataclass(frozen=True)
class Loss:
    # Such as "zone us-east-1a".
    name: str
    nodes: Ints
    # The pods on them that a controller creates again.
    pods: Ints
    # For each of those, whether no proof has given it a place.
    unproven: Mask


class LossTrials:
    """Evidence, and not proof: the scheduler's own scoring, in orders that waste room."""

    def __init__(self, simulation: Simulation, seed: int) -> None:
        self._simulation = simulation
        self._seed = seed % 2**63
        shares = simulation.requests / simulation.allocatable.max(axis=1, initial=1)
        self._size = shares.sum(axis=1)
        self._thorough = len(self._size) <= _MOST_PODS_FOR_EVERY_ORDER

    def strandings(self, loss: Loss, *, quick: bool = False) -> Generator[Ints, None, None]:
        """Yield, for each order that strands any, the pods that found no place."""
        thorough = self._thorough and not quick
        with self._lost(loss):
            for turn, order in enumerate(self._orders(loss, thorough)):
                script = operations(Op.EVICT, order)
                outcome = run_trials(self._simulation, script, 1, self._seed + turn, keep=0)
                if outcome.failures:
                    yield order[outcome.strandings > 0]

    @contextmanager
    def _lost(self, loss: Loss) -> Iterator[None]:
        """An unreachable node takes no pod, and stays a spread domain until it is deleted."""
        simulation = self._simulation
        were_usable = simulation.usable[loss.nodes]
        with simulation.tentatively():
            for node in loss.nodes.tolist():
                simulation.cordon(node)
            simulation.lift_all(loss.pods)
            simulation.usable[loss.nodes] = False
            try:
                yield
            finally:
                simulation.usable[loss.nodes] = were_usable

    def _orders(self, loss: Loss, thorough: bool) -> Iterator[Ints]:
        by_size = self._size[loss.pods].argsort(kind="stable")
        small_first = loss.pods[by_size]
        yield small_first
        if not thorough:
            return
        classes = self._simulation.class_of
        seen = {classes[small_first].tobytes()}
        for order in self._other_orders(small_first, np.flatnonzero(loss.unproven[by_size])):
            if (sequence := classes[order].tobytes()) not in seen:
                seen.add(sequence)
                yield order

    def _other_orders(self, small_first: Ints, unproven: Iterable[int]) -> Iterator[Ints]:
        """A pod is worst off when it comes last, and the largest are the hardest to place."""
        pods = small_first.tolist()
        few = len(pods) <= _MOST_PODS_TO_PERMUTE
        rng = random.Random(self._seed)
        if not few:
            for resource in self._simulation.requests[small_first, :2].T:
                yield small_first[resource.argsort(kind="stable")]
        for place in [*unproven][-(len(pods) if few else _LARGEST_TRIED_LAST) :]:
            others = pods[:place] + pods[place + 1 :]
            shuffles = (rng.sample(others, len(others)) for _ in range(_SHUFFLES))
            for order in permutations(others) if few else shuffles:
                yield np.array([*order, pods[place]], dtype=np.int32)
