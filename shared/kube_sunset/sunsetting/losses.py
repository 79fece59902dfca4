"""What happens when nodes are lost: all their pods arrive at once, in any order."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from kube_sunset.scheduler.kernel.native import Ints
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.scheduler.trials import Op, operations, run_trials

# Above this many pods there is time only for the most hostile order, once.
_MOST_PODS_FOR_EVERY_ORDER = 5000
_RUNS_PER_ORDER = 2
_SHUFFLES = 2
_LARGEST_TRIED_LAST = 3


@dataclass(frozen=True)
class Loss:
    # Such as "zone us-east-1a".
    name: str
    nodes: Ints
    # The pods on them that a controller creates again.
    pods: Ints


class LossTrials:
    """Evidence, and not proof: the scheduler's own scoring, in orders that waste room."""

    def __init__(self, simulation: Simulation, seed: int) -> None:
        self._simulation = simulation
        self._seed = seed % 2**63
        cpu, memory = simulation.requests[:, :2].T
        shares = simulation.requests / simulation.allocatable.max(axis=1, initial=1)
        self._size = shares.sum(axis=1)
        self._thorough = len(self._size) <= _MOST_PODS_FOR_EVERY_ORDER
        shuffles = np.random.default_rng(self._seed).random((_SHUFFLES, len(self._size)))
        self._other_keys = [cpu, memory, *shuffles]

    def strandings(self, loss: Loss, *, quick: bool = False) -> Generator[Ints, None, None]:
        """Yield, for each order that strands any, the pods that found no place."""
        thorough = self._thorough and not quick
        runs = _RUNS_PER_ORDER if thorough else 1
        with self._lost(loss):
            for turn, order in enumerate(self._orders(loss.pods, thorough)):
                script, seed = operations(Op.EVICT, order), self._seed + turn * runs
                outcome = run_trials(self._simulation, script, runs, seed, patience=runs, keep=0)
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
            for pod in loss.pods.tolist():
                simulation.lift(pod)
            simulation.usable[loss.nodes] = False
            try:
                yield
            finally:
                simulation.usable[loss.nodes] = were_usable

    def _orders(self, pods: Ints, thorough: bool) -> Iterator[Ints]:
        small_first = pods[self._size[pods].argsort(kind="stable")]
        yield small_first
        if not thorough or len(pods) == 1:
            return
        classes = self._simulation.class_of
        seen = {classes[small_first].tobytes()}
        large_first = small_first[::-1]
        one_last = (
            np.concatenate([large_first[:place], large_first[place + 1 :], [pod]])
            for place, pod in enumerate(large_first[:_LARGEST_TRIED_LAST])
        )
        by_key = (pods[key[pods].argsort(kind="stable")] for key in self._other_keys)
        for order in (*one_last, *by_key):
            if (sequence := classes[order].tobytes()) not in seen:
                seen.add(sequence)
                yield order
