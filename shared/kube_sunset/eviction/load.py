"""What each node and pod really uses, from the best source that a run has."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from kube_sunset.model.evictions import UsageSource
from kube_sunset.model.history import History, workload_key
from kube_sunset.model.situation import Situation
from kube_sunset.scheduler.arrays import CPU, MEMORY, NOWHERE, Floats, Mask
from kube_sunset.scheduler.simulation import Simulation

_STALE = timedelta(minutes=15)
# What the scheduler's scores assume of a pod that has no request.
_UNSTATED = np.array([100, 200 * 2**20])


@dataclass(frozen=True)
class Load:
    """Arrays are [node or pod, cpu or memory], in millicores and bytes.

    What was not measured adds nothing to `least`, and is estimated in `most`. So it neither makes
    a node hot nor lets one pass for cool.
    """

    source: UsageSource
    # The lowest, the mean and the highest over `eviction.sustained`.
    least: Floats
    mean: Floats
    most: Floats
    # What a pod's leaving frees, and what its successor may need.
    frees: Floats
    needs: Floats
    measured: Mask


def measure(situation: Situation, simulation: Simulation, *, by_requests: bool = False) -> Load:
    """Pods count where the simulation has them, so one that has left no longer heats its node."""
    source, use = ("requests", None) if by_requests else _readings(situation, simulation)
    asked = np.where(simulation.requests[:, :2] > 0, simulation.requests[:, :2], _UNSTATED)
    if use is None:
        use = np.full((len(asked), 2, 1), np.nan)
    peak = np.fmax.reduce(use, axis=2)
    measured = ~np.isnan(peak)
    needs = np.where(measured, peak, _like_siblings(simulation, peak, asked))
    if source == "requests":
        needs[:, CPU] = 0
    use = np.nan_to_num(use)
    frees = use.mean(axis=2)

    def by_node(amounts: Floats, pods: Mask) -> Floats:
        totals = np.zeros((simulation.node_count, *amounts.shape[1:]))
        np.add.at(totals, simulation.where[pods], amounts[pods])
        return totals

    bound = simulation.where != NOWHERE
    staying = bound & ~simulation.terminating
    steps, guessed = by_node(use, staying), by_node(needs * ~measured, staying)
    if source == "metrics-api":
        # A node's own figure has its system daemons too, and every pod that runs.
        starting = np.array([not pod.ready for pod in simulation.pods], np.bool_)
        leaving, coming = by_node(frees, bound & ~staying), needs * ~measured
        coming = by_node(coming, staying & starting)
        for node, record in enumerate(situation.cluster.nodes):
            if (whole := situation.cluster.node_metrics.get(record.name)) is not None:
                steps[node, :, 0] = np.maximum(steps[node, :, 0], whole - leaving[node])
                guessed[node] = coming[node]
    mean, known = steps.mean(axis=2), by_node(measured.astype(float), staying) > 0
    # Where no pod is measured, requests are all there is to tell them apart.
    frees = np.where(known[simulation.where], frees, needs)
    mean = np.where(mean > 0, mean, guessed)
    return Load(
        source, steps.min(axis=2), mean, steps.max(axis=2) + guessed, frees, needs, measured
    )


def _like_siblings(simulation: Simulation, peak: Floats, asked: Floats) -> Floats:
    """A pod that is too new to be measured will use what it asks for, or what its replicas do."""
    sums, counts = np.zeros((2, simulation.class_of.max(initial=0) + 1, 2))
    np.add.at(sums, simulation.class_of, np.nan_to_num(peak))
    np.add.at(counts, simulation.class_of, ~np.isnan(peak))
    estimate: Floats = np.maximum((sums / np.maximum(counts, 1))[simulation.class_of], asked)
    return estimate


def has_stale_metrics(situation: Situation) -> bool:
    """A dump may be read long after it was taken."""
    at = situation.cluster.measured_at
    return at is not None and situation.now - at > _STALE


def _readings(situation: Situation, simulation: Simulation) -> tuple[UsageSource, Floats | None]:
    """Return [pod, resource, step], with NaN for what is unknown."""
    cluster, history, now = situation.cluster, situation.history, situation.now
    sustained, index = situation.policy.eviction.sustained, simulation.pod_index
    if history and (recent := history.recent) and timedelta() <= now - recent.end <= _STALE:
        amounts = recent.amounts[:, :, -(sustained // history.step + 1) :]
        rows = np.array([index.get(key, NOWHERE) for key in recent.pods], np.intp)
        use = np.full((len(index), *amounts.shape[1:]), np.nan)
        use[rows[rows != NOWHERE]] = amounts[rows != NOWHERE]
        if (rows != NOWHERE).any():
            return "history", use
    if (cluster.node_metrics or cluster.pod_metrics) and not has_stale_metrics(situation):
        found = [cluster.pod_metrics.get(key, (np.nan, np.nan)) for key in index]
        return "metrics-api", np.array(found, np.float64).reshape(-1, 2, 1)
    if history and history.containers and now - history.end <= _STALE:
        use = _by_workload(history, simulation, sustained // history.step + 1)
        if not np.isnan(use).all():
            return "workload-history", use
    return "requests", None


def _by_workload(history: History, simulation: Simulation, steps: int) -> Floats:
    """Give each pod the mean cpu of its workload's replicas, and the memory of the largest."""
    steps = min(steps, len(history.observed))
    use = np.full((len(history.workloads) + 1, 2, steps), np.nan)
    for container in history.containers:
        usage, row = history.usage_of(container), use[container.workload]
        cpu = usage.cpu_total / np.maximum(usage.measured, 1)
        for resource, series in ((CPU, cpu[-steps:]), (MEMORY, usage.memory_max[-steps:])):
            row[resource] = np.fmax(row[resource], np.nan_to_num(row[resource]) + series)
    rows = {each.key: row for row, each in enumerate(history.workloads)}
    examples = simulation.constraints.examples
    of_class = np.array([rows.get(workload_key(simulation.cluster, pod), -1) for pod in examples])
    return use[of_class[simulation.class_of].astype(np.intp)]
