"""Run a sequence of operations many times, with the scheduler's ties left to chance."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from kube_sunset.scheduler.arrays import NOWHERE, Ints
from kube_sunset.scheduler.kernel.native import call, lib
from kube_sunset.scheduler.simulation import Simulation

# Rows of (Op, subject). The subject is a node, an offer or a pod.
Script = Ints
# [script, operation]: scripts of one length.
Scripts = Ints


class Op(IntEnum):
    CORDON = lib.OP_CORDON
    ADD = lib.OP_ADD
    # The scheduler places the pod's successor. A pod that is on no node is simply placed.
    EVICT = lib.OP_EVICT
    # The node lingers, cordoned, in half of the runs.
    RETIRE = lib.OP_RETIRE
    DELETE = lib.OP_DELETE
    # The node becomes unreachable.
    LOSE = lib.OP_LOSE
    # The pod ends, and nothing replaces it.
    REMOVE = lib.OP_REMOVE
    # The pod's successor must be placed while the pod itself still runs.
    SURGE = lib.OP_SURGE
    # The pod takes its successor's requests on its own node.
    RESIZE = lib.OP_RESIZE
    # Like EVICT for a pod that is on no node. If its spread over zones forbids every node, it is
    # LEFT_OUT, which is no failure.
    RECOVER = lib.OP_RECOVER


_ON_PODS = np.isin(range(len(Op)), (Op.EVICT, Op.REMOVE, Op.SURGE, Op.RESIZE, Op.RECOVER))
LEFT_OUT: int = lib.LEFT_OUT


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
class Trials:
    runs: int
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
) -> Trials:
    """Run from the simulation's present state, and stop once `patience` runs have failed.

    Only usable nodes take pods. Half of the runs perturb the scores by a point or two.
    """
    _check(simulation, script)
    landed = np.zeros((keep + 1, len(script)), dtype=np.int32)
    strandings = np.zeros(len(script), dtype=np.int32)
    ran = np.zeros(1, dtype=np.int32)
    failures = call(
        "run_trials",
        simulation._world,
        np.ascontiguousarray(script),
        len(script),
        seed % 2**63,
        trials,
        patience,
        landed,
        len(landed),
        strandings,
        ran,
    )
    return Trials(int(ran[0]), failures, strandings, landed[: min(keep, ran[0])])


def run_each(simulation: Simulation, scripts: Scripts, seed: int) -> Ints:
    """Run each script once from the present state. Return [script, operation]: the pod's node."""
    _check(simulation, scripts)
    landed = np.zeros(scripts.shape[:2], dtype=np.int32)
    contiguous = np.ascontiguousarray(scripts)
    call("run_each", simulation._world, contiguous, *landed.shape, seed % 2**63, landed)
    return landed


def follow(simulation: Simulation, script: Script, landed: Ints) -> None:
    """Bring the simulation to the end of one run."""
    on_pods = _ON_PODS[script[:, 0]]
    changes = {Op.ADD: simulation.add, Op.CORDON: simulation.cordon, Op.LOSE: simulation.lose}
    for op, subject in script[~on_pods].tolist():
        changes.get(op, simulation.delete)(subject)
    # A surge or a resize that fails leaves the pod where it was.
    took_effect = on_pods & ((landed != NOWHERE) | (script[:, 0] == Op.EVICT))
    nodes = np.where(script[:, 0] == Op.REMOVE, NOWHERE, np.maximum(landed, NOWHERE))[took_effect][
        ::-1
    ]
    pods, last = np.unique(script[took_effect, 1][::-1], return_index=True)
    simulation.place_all(pods, nodes[last])


def _check(simulation: Simulation, script: Script | Scripts) -> None:
    ops, subjects = script.reshape(-1, 2).T
    if len(ops) and not 0 <= ops.min() <= ops.max() < len(Op):
        raise ValueError("The script has an unknown operation.")
    ends = np.where(_ON_PODS, len(simulation.pods), simulation.node_count)
    ends[Op.ADD] = len(simulation.offers)
    if ((subjects < 0) | (subjects >= ends[ops])).any():
        raise IndexError("The script names a pod, a node or an offer that the simulation lacks.")
    if ((script[..., 0] == Op.ADD).sum(axis=-1) > simulation.spare_nodes).any():
        raise IndexError("The simulation has too few spare nodes for this script.")
