"""Pending pods compete for room, and some are about to land."""

from collections import defaultdict

import numpy as np

from kube_sunset.model.pod import Pod
from kube_sunset.model.reasons import Code, ObjectRef, Reason
from kube_sunset.scheduler.kernel.native import MAY_PREEMPT, NOWHERE, TOLERATES_CORDON
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.scheduler.trials import Op, operations, run_trials

_TRIALS = 64


class Arrivals:
    """Makes every trial place the Pending pods. `holds` has the nodes that they may land on.

    Such a node must stay: a plan cannot list the eviction of a pod that is not there yet.
    """

    def __init__(self, simulation: Simulation, seed: int) -> None:
        self._simulation = simulation
        self._expected: list[tuple[int, int]] = []
        self.holds: dict[str, tuple[Reason, ...]] = {}
        # One of each class that would preempt if that helped, which today it does not.
        self.preemptors: list[int] = []
        cluster = simulation.cluster
        pending = sorted(cluster.pending_pods, key=lambda pod: -(pod.spec.priority or 0))
        pods = [simulation.pod_index[pod.key] for pod in pending if not pod.dies_with_node]
        if not pods:
            return
        landed = run_trials(
            simulation, operations(Op.EVICT, pods), _TRIALS, seed, patience=_TRIALS, keep=_TRIALS
        ).landed
        stuck = np.compress((landed == NOWHERE).any(axis=0), pods).tolist()
        simulation.set_waiting((pod for pod in pods if _could_ever_fit(simulation, pod)), stuck)
        first_run = zip(pods, landed[0].tolist(), strict=True)
        self._expected = [(pod, node) for pod, node in first_run if node != NOWHERE]

        holds = defaultdict(list)
        for pod, landings in zip(pods, landed.T, strict=True):
            record = cluster.pods[pod]
            nodes = {simulation.node_name(node) for node in np.unique(landings) if node != NOWHERE}
            for name in nodes | ({record.nominated_node} & cluster.node_by_name.keys()):
                holds[name].append(_reason(record, "may land here"))
        _, examples = np.unique(simulation.class_of[stuck], return_index=True)
        unlike = [stuck[position] for position in sorted(examples)]
        for pod in unlike:
            for name in _open_when_drained(simulation, pod):
                text = "tolerates a cordon, and could land here during the drain"
                holds[name].append(_reason(cluster.pods[pod], text))
        self.holds = {name: tuple(reasons) for name, reasons in holds.items()}
        # A plan only fills the nodes that stay, so only a pod's rules can change the answer.
        compiled, class_of = simulation.compiled, simulation.class_of
        self.preemptors = [
            pod
            for pod in unlike
            if compiled.flags[class_of[pod]] & MAY_PREEMPT
            and compiled.filters(class_of[pod])
            and not would_preempt(simulation, pod)
        ]

    def settle(self) -> None:
        """Place the pods that have room now, since `follow` shows only the evicted ones."""
        simulation = self._simulation
        for pod, expected in self._expected:
            places = simulation.feasible(pod) & simulation.usable
            displaced = places.any() and not places[expected]
            simulation.place(pod, int(places.argmax()) if displaced else expected)


def would_preempt(simulation: Simulation, pod: int) -> bool:
    """Whether a Pending pod fits nowhere, and would once pods of lower priority were removed."""
    if simulation.feasible(pod).any():
        return False
    priority = simulation.arrays["classes"][simulation.class_of, 2]
    victims = np.flatnonzero((priority < priority[pod]) & (simulation.where != NOWHERE))
    with simulation.tentatively():
        simulation.lift_all(victims.astype(np.int32))
        return bool(simulation.feasible(pod).any())


def _reason(pod: Pod, text: str) -> Reason:
    return Reason(
        code=Code.PENDING_POD,
        message=f"Pending pod {pod.key} {text}. Plan again once it has a node.",
        object=ObjectRef(kind="Pod", namespace=pod.namespace, name=pod.name),
        pod=pod.key,
    )


def _could_ever_fit(simulation: Simulation, pod: int) -> bool:
    return bool(simulation.static_mask(pod).any() or simulation.static_offers(pod).any())


def _open_when_drained(simulation: Simulation, pod: int) -> list[str]:
    """A cordon does not keep such a pod from the room that a drain frees."""
    if not simulation.compiled.flags[simulation.class_of[pod]] & TOLERATES_CORDON:
        return []
    large_enough = (simulation.allocatable >= simulation.request(pod)[:, None]).all(axis=0)
    nodes = np.flatnonzero(large_enough & simulation.static_mask(pod))
    return [simulation.node_name(node) for node in nodes.tolist()]
