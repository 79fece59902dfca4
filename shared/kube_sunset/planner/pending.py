"""Pods that wait for a node compete for room, and some are about to land."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta

import numpy as np

from kube_sunset.drain.returning import returning_pods
from kube_sunset.model.duration import after
from kube_sunset.model.node import Node
from kube_sunset.model.pod import Pod
from kube_sunset.model.reasons import Code, ObjectRef, Reason
from kube_sunset.model.selectors import selects_node
from kube_sunset.model.situation import Situation
from kube_sunset.planner import tuning
from kube_sunset.scheduler.arrays import NOWHERE, Ints, ints, positions
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.scheduler.trials import Op, operations, run_trials

# How long Cluster Autoscaler and Karpenter give a new node to come up.
_TIME_TO_START = timedelta(minutes=15)


class PendingPods:
    """Makes every run place the Pending pods. `blocks` has the nodes that they may land on.

    Such a node must stay: a plan cannot list the eviction of a pod that is not there yet.
    """

    def __init__(self, situation: Situation, simulation: Simulation) -> None:
        self._situation, self._simulation = situation, simulation
        self._blocks: dict[str, list[Reason]] = defaultdict(list)
        pending = sorted(situation.cluster.pending_pods, key=lambda pod: -(pod.spec.priority or 0))
        self.pods = ints([simulation.pod_index[p.key] for p in pending if not p.dies_with_node])
        landed = self._block_landings(self.pods, Code.PENDING_POD, "Pending pod {} may land here")
        self._expected = landed[0]
        # Those that may find no place.
        self.stuck = self.pods[(landed == NOWHERE).any(axis=0)]
        possible = (
            pod for pod in self.pods.tolist() if simulation.constraints.hosts_for(pod).any()
        )
        simulation.set_waiting(possible, self.stuck.tolist())
        unlike = self.stuck[np.sort(np.unique(simulation.class_of[self.stuck], True)[1])].tolist()
        for pod in unlike:
            self._block_despite_cordon(pod)
        self._block_starting_nodes(unlike)
        # The plan evicts those that are not terminating yet, if it retires their node.
        stuck_terminating = (pod for pod in returning_pods(situation.cluster) if pod.deleted)
        self.returning = ints([simulation.pod_index[pod.key] for pod in stuck_terminating])
        text = "Pod {} is on a node that is not Ready, and may come back here once that is deleted"
        self._block_landings(self.returning, Code.RETURNING, text)
        self.blocks = {name: tuple(reasons) for name, reasons in self._blocks.items()}
        # One of each class that would preempt if that helped, which today it does not. A plan
        # only fills the nodes that stay, so only a pod's rules can change the answer.
        constraints = simulation.constraints
        self.preemptors = [
            pod
            for pod in unlike
            if constraints.may_preempt[pod]
            and constraints.depends_on_pods[pod]
            and not would_preempt(simulation, pod)
        ]

    def place(self) -> None:
        """Place the pods that have room now, since `follow` shows only the evicted ones."""
        simulation = self._simulation
        for pod, expected in zip(self.pods.tolist(), self._expected.tolist(), strict=True):
            if expected != NOWHERE:
                places = simulation.feasible(pod) & simulation.usable
                displaced = places.any() and not places[expected]
                simulation.place(pod, int(places.argmax()) if displaced else expected)

    def _block_landings(self, pods: Ints, code: Code, text: str) -> Ints:
        """Return [run, pod]: where each of them landed."""
        simulation, runs = self._simulation, tuning.PENDING_RUNS if len(pods) else 1
        script, seed = operations(Op.EVICT, pods), self._situation.seed
        landed = run_trials(simulation, script, runs, seed, patience=runs, keep=runs).landed
        for pod, landings in zip(pods.tolist(), landed.T, strict=True):
            record = simulation.pods[pod]
            nodes = {simulation.node_name(node) for node in np.unique(landings) if node != NOWHERE}
            self._block(
                nodes | ({record.nominated_node} & simulation.node_index.keys()), record, code, text
            )
        return landed

    def _block_despite_cordon(self, pod: int) -> None:
        """A cordon does not keep such a pod from the room that a drain frees."""
        simulation = self._simulation
        if simulation.constraints.tolerates_cordon[pod]:
            large_enough = (simulation.allocatable >= simulation.request(pod)[:, None]).all(axis=0)
            nodes = positions(large_enough & simulation.static_mask(pod)).tolist()
            text = "Pending pod {} tolerates a cordon, and could land here during the drain"
            self._block(
                map(simulation.node_name, nodes), simulation.pods[pod], Code.PENDING_POD, text
            )

    def _block_starting_nodes(self, pods: list[int]) -> None:
        """A new node has taints for a while, and lacks its devices, so only its labels tell."""
        simulation, now = self._simulation, self._situation.now
        for position, node in enumerate(simulation.cluster.nodes if pods else ()):
            until = node.created and after(node.created, _TIME_TO_START)
            if until and until <= now:
                continue
            suited = (p for p in pods if _may_suit(simulation, p, position, node))
            if (until or not node.is_ready) and (pod := next(suited, None)) is not None:
                key = simulation.pods[pod].key
                message = (
                    f"The node is still starting, and Pending pod {key} may be waiting for it."
                )
                ref = ObjectRef(kind="Node", name=node.name)
                self._blocks[node.name].append(
                    Reason(code=Code.STARTING, message=message, object=ref, pod=key, until=until)
                )

    def _block(self, nodes: Iterable[str], pod: Pod, code: Code, text: str) -> None:
        reason = Reason(
            code=code,
            message=f"{text.format(pod.key)}. Plan again once it has a node.",
            object=ObjectRef(kind="Pod", namespace=pod.namespace, name=pod.name),
            pod=pod.key,
        )
        for name in nodes:
            self._blocks[name].append(reason)


def would_preempt(simulation: Simulation, pod: int) -> bool:
    """Whether a Pending pod fits nowhere, and would once pods of lower priority were removed."""
    if simulation.feasible(pod).any():
        return False
    priority = simulation.constraints.priority
    with simulation.tentatively():
        simulation.lift_all(positions((priority < priority[pod]) & (simulation.where != NOWHERE)))
        return bool(simulation.feasible(pod).any())


def _may_suit(simulation: Simulation, pod: int, position: int, node: Node) -> bool:
    """Labels that the node lacks may be yet to come, and so may its allocatable resources."""
    spec, allocatable = simulation.pods[pod].spec, simulation.allocatable[:2, position]
    labels = {**spec.node_selector, **node.labels}
    fits = ((simulation.request(pod)[:2] <= allocatable) | (allocatable == 0)).all()
    selected = spec.node_selector.items() <= labels.items()
    return bool(fits) and selected and selects_node(spec.required_nodes, node.name, labels)
