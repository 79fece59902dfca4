"""The Python side of the local search in anneal.c, which the scheduler itself judges."""

from enum import IntEnum

import numpy as np

from kube_sunset.scheduler.arrays import Floats, Ints, Mask
from kube_sunset.scheduler.kernel.native import Struct, call, lib
from kube_sunset.scheduler.simulation import Simulation

UNUSED: int = lib.UNUSED
_FIRST_FIXED_RUNS = 3


class Result(IntEnum):
    NO_FLEET = lib.NO_FLEET
    OUT_OF_WORK = lib.OUT_OF_WORK
    SOLVED = lib.SOLVED


class Annealer:
    """Changes which nodes go, which offers come, and the order of the operations.

    `costs` and the columns of `limits` are for the nodes, then the offers, cheapest first.
    So are those of `covered`, which with `excess` is as in `pricing.cover`.
    The three arrays below are its state, which the caller fills before the first `seek`.
    """

    def __init__(
        self,
        simulation: Simulation,
        *,
        nodes: Ints,
        empty: Mask,
        offers: Ints,
        slots: int,
        pods: Ints,
        homes: Ints,
        worth: Floats,
        costs: Floats,
        limits: Floats,
        bounds: Floats,
        covered: Floats,
        excess: Floats,
        temperature: float,
        seed: int,
    ) -> None:
        if (
            slots > simulation.spare_nodes
            or not np.isin(offers, range(len(simulation.offers))).all()
        ):
            raise IndexError("The simulation lacks these offers, or the spare nodes for them.")
        self._world, seed = simulation._world, seed % 2**32 << 30
        self._walk = Struct(
            "Walk",
            self._world,
            nodes=len(nodes),
            offers=len(offers),
            pods=len(pods),
            slots=slots,
            rows=len(bounds),
            covers=len(excess),
            temperature=temperature,
            random=seed,
            next_seed=seed + _FIRST_FIXED_RUNS,
            fixed_runs=_FIRST_FIXED_RUNS,
            seeds=[*range(seed, seed + _FIRST_FIXED_RUNS)],
        )
        subjects = {"node_ids": nodes, "offer_ids": offers, "pod_ids": pods, "homes": homes}
        weights = {"costs": costs, "worth": worth, "limits": limits, "bounds": bounds}
        self._walk.point_to(
            {**subjects, **weights, "covered": covered, "excess": excess, "empty": empty}
        )
        # Whether each node goes; each slot's position in `offers`; the pods and then the slots.
        self.retired, self.slots, self.order = np.split(
            self._walk.arrays["state"], [len(nodes), len(nodes) + slots]
        )

    def seek(self, saving: float, streak: int, work: float) -> Result:
        """Look for a state that saves this much and holds in `streak` fresh runs in a row."""
        walk = self._walk.fields
        is_permutation = np.array_equal(np.sort(self.order), np.arange(len(self.order)))
        if not is_permutation or ((self.slots < UNUSED) | (self.slots >= walk.offers)).any():
            raise ValueError("The state of the local search is not valid.")
        walk.target, walk.streak, walk.work_limit = -saving + 1e-9, streak, int(work)
        # A few pods have only so many orders.
        walk.trial_limit = 2 * streak + 50 + (len(self.order) + walk.nodes) ** 2
        return Result(call("anneal", self._world, self._walk))
