"""The next few evictions of a repaired plan, and the fewest cordons that they need."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations, takewhile

import numpy as np

from kube_sunset.drain.assess import assess_drain
from kube_sunset.eviction.order import batch_numbers
from kube_sunset.model.drain import DrainReport
from kube_sunset.model.pod import Pod
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.model.situation import Situation
from kube_sunset.planner import tuning
from kube_sunset.planner.solution import Solution
from kube_sunset.scheduler.arrays import Ints, ints
from kube_sunset.scheduler.trials import Op, Script, operations, run_trials, script_of, subjects


@dataclass(frozen=True)
class Batch:
    pods: tuple[Pod, ...]
    # Their own nodes, and those that are to go and could win one of their successors.
    cordon: tuple[str, ...]
    # The keys of those whose eviction is an outage.
    outages: frozenset[str]
    # The drained nodes must be deleted first.
    needs_retired_gone: bool


@dataclass(frozen=True)
class Wait:
    """The next eviction is not safe yet."""

    node: str
    reason: Reason


def next_batch(solution: Solution, situation: Situation) -> Batch | Wait:
    """`situation` is the reading as it is, where the repair took starting pods to be Ready."""
    problem, by_key = solution.problem, situation.cluster.pod_by_key
    for name in solution.retired:
        for pod in problem.drain.leaving[name]:
            if pod.deleted:
                message = f"Pod {pod.key} is still terminating."
                return Wait(name, Reason(code=Code.SHUTTING_DOWN, message=message, pod=pod.key))
    evict = next(step.evict for step in solution.steps if step.evict)
    pods = [by_key[problem.simulation.pods[pod].key] for pod in evict]
    actual = assess_drain(situation)
    if reason := _against(pods[0], actual, problem.drain):
        return Wait(pods[0].node_name, reason)
    pods = [*takewhile(lambda pod: not _against(pod, actual, problem.drain), pods)]
    allowed = batch_numbers(pods, situation.policy.eviction, actual.batch_budgets(pods)).count(1)
    count, closed = _together(solution, allowed)
    return Batch(
        tuple(pods[:count]),
        tuple(problem.names(closed.tolist())),
        problem.drain.only_replicas & {pod.key for pod in pods[:count]},
        bool(np.isin(evict[:count], solution.validation.need_empties_gone).any()),
    )


def _against(pod: Pod, actual: DrainReport, assumed: DrainReport) -> Reason | None:
    if pod.key in actual.only_replicas - assumed.only_replicas:
        message = f"Pod {pod.key} is the only one Ready while the others start."
        return Reason(code=Code.ONLY_REPLICA, message=message, pod=pod.key)
    return next((each for each in actual.blocks[pod.node_name] if each.pod == pod.key), None)


def _together(solution: Solution, most: int) -> tuple[int, Ints]:
    """How many of the next evictions hold in any order, and the nodes to close for them."""
    script = solution.validation.script
    first = int(np.argmax(script[:, 0] == Op.EVICT))
    head = script[:first]
    gone = head[np.isin(head[:, 0], (Op.RETIRE, Op.DELETE)), 1]
    can_wait = (head[:, 0] == Op.CORDON) & ~np.isin(head[:, 1], gone)
    while most:
        batch, rest = script[first : first + most], script[first + most :]
        rest = script_of(head[can_wait], rest)
        if (closed := _cordons(solution, head[~can_wait], batch, rest)) is not None:
            return most, closed
        most = most - 1 if most <= 3 else most // 2
    return 1, ints(head[can_wait, 1])


def _cordons(solution: Solution, head: Script, batch: Script, rest: Script) -> Ints | None:
    """Return None if a pod could be stranded, in the batch or because of it."""
    simulation, seed = solution.problem.simulation, solution.problem.situation.seed
    closed, to_go = np.unique(simulation.home[batch[:, 1]]), subjects(rest, Op.CORDON)
    runs = min(tuning.BATCH_RUNS, solution.validation.runs // 4 + 2)
    # For a single pod the order is the one that was validated.
    rest = rest if len(batch) > 1 else script_of()
    for _ in range(tuning.BATCH_CORDON_ROUNDS):
        for middle in _orders(batch):
            start = script_of(head, operations(Op.CORDON, closed), middle)
            trials = run_trials(simulation, script_of(start, rest), runs, seed, keep=runs)
            landed = trials.landed[:, len(start) - len(batch) : len(start)]
            if len(strays := np.setdiff1d(np.intersect1d(landed, to_go), closed)):
                closed = np.union1d(closed, strays)
                break
            if trials.failures:
                return None
        else:
            return ints(closed)
    return None


def _orders(batch: Script) -> Iterator[Script]:
    """A successor may come while the others' predecessors still run, or once they have gone."""
    count = len(batch)
    shuffles = (np.random.default_rng(n).permutation(count) for n in range(tuning.BATCH_ORDERS))
    for order in map(ints, permutations(range(count))) if count <= 3 else map(ints, shuffles):
        yield batch[order]
        if count > 1:
            yield script_of(operations(Op.REMOVE, batch[:, 1]), batch[order])
