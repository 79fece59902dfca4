"""Pending pods compete for room, and some are about to land."""

from collections import defaultdict

import numpy as np

from kube_sunset.model.reasons import Code, ObjectRef, Reason
from kube_sunset.scheduler.kernel.native import NOWHERE
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.scheduler.trials import Op, operations, run_trials

_TRIALS = 64


def expect_pending_pods(simulation: Simulation, seed: int) -> dict[str, tuple[Reason, ...]]:
    """Make every trial place the Pending pods. Return the nodes that they may land on now.

    Such a node must stay: a plan cannot list the eviction of a pod that is not there yet.
    """
    cluster = simulation.cluster
    pending = sorted(cluster.pending_pods, key=lambda pod: -(pod.spec.priority or 0))
    pods = [simulation.pod_index[pod.key] for pod in pending if not pod.dies_with_node]
    if not pods:
        return {}
    outcome = run_trials(
        simulation, operations(Op.EVICT, pods), _TRIALS, seed, patience=_TRIALS, keep=_TRIALS
    )
    simulation.set_waiting(pod for pod in pods if _could_ever_fit(simulation, pod))
    arriving = defaultdict(list)
    for pod, landings in zip(pods, outcome.landed.T, strict=True):
        nodes = {simulation.node_name(node) for node in np.unique(landings) if node != NOWHERE}
        for name in nodes | ({cluster.pods[pod].nominated_node} & cluster.node_by_name.keys()):
            arriving[name].append(cluster.pods[pod])
    return {
        name: tuple(
            Reason(
                code=Code.PENDING_POD,
                message=f"Pending pod {pod.key} may land here. Plan again once it has a node.",
                object=ObjectRef(kind="Pod", namespace=pod.namespace, name=pod.name),
                pod=pod.key,
            )
            for pod in expected
        )
        for name, expected in arriving.items()
    }


def _could_ever_fit(simulation: Simulation, pod: int) -> bool:
    return bool(simulation.static_mask(pod).any() or simulation.static_offers(pod).any())
