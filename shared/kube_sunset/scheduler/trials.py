"""Run a sequence of operations many times, with the scheduler's ties left to chance."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from kube_sunset.scheduler.kernel import native
from kube_sunset.scheduler.kernel.native import Ints
from kube_sunset.scheduler.simulation import Simulation

# Rows of (Op, subject). The subject is a node, an offer or a pod.
Script = Ints


class Op(IntEnum):
    CORDON = 0
    ADD = 1
    # The scheduler places the pod's successor. A pod that is on no node is simply placed.
    EVICT = 2
    # The node lingers, cordoned, in half of the runs.
    RETIRE = 3
    DELETE = 4


def operations(op: Op, subjects: Iterable[int]) -> Script:
    column = subjects if isinstance(subjects, np.ndarray) else np.fromiter(subjects, np.int32)
    script: Script = np.column_stack([np.full(len(column), op), column]).astype(np.int32)
    return script


def script_of(*parts: Script) -> Script:
    script: Script = np.concatenate([np.empty((0, 2), dtype=np.int32), *parts])
    return script


def subjects(script: Script, op: Op) -> Ints:
    found: Ints = script[script[:, 0] == op, 1]
    return found


@dataclass(frozen=True)
class Outcome:
    trials: int
    failures: int
    # For each operation, in how many runs its pod found no place.
    strandings: Ints
    # [run, operation]: the node that the pod went to, for the runs that were kept.
    landed: Ints


def run_trials(
    simulation: Simulation,
    script: Script,
    trials: int,
    seed: int,
    *,
    patience: int = 1,
    keep: int = 1,
) -> Outcome:
    """Run from the simulation's present state, and stop once `patience` runs have failed.

    Only usable nodes take pods. Half of the runs perturb the scores by a point or two.
    """
    world = simulation.world
    if world.node_count + len(subjects(script, Op.ADD)) > world.room:
        raise IndexError("The simulation has too few spare nodes for this script.")
    landed = np.zeros((keep + 1, len(script)), dtype=np.int32)
    strandings = np.zeros(len(script), dtype=np.int32)
    ran = np.zeros(1, dtype=np.int32)
    failures = native.run_trials(
        world,
        np.ascontiguousarray(script, dtype=np.int32),
        len(script),
        seed % 2**63,
        trials,
        patience,
        landed,
        len(landed),
        strandings,
        ran,
    )
    return Outcome(int(ran[0]), failures, strandings, landed[: min(keep, ran[0])])


def follow(simulation: Simulation, script: Script, landed: Ints) -> None:
    """Bring the simulation to the end of one run."""
    evicts = script[:, 0] == Op.EVICT
    for op, subject in script[~evicts].tolist():
        if op == Op.ADD:
            simulation.add(subject)
        elif op == Op.CORDON:
            simulation.cordon(subject)
        else:
            simulation.delete(subject)
    simulation.place_all(script[evicts, 1], landed[evicts])
