"""Pods that the rules cannot tell apart, so that each rule runs once for all of them."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

from kube_sunset.drain.budgets import match_budgets
from kube_sunset.model.drain import is_long_terminating
from kube_sunset.model.label_index import LabelIndex
from kube_sunset.model.pod import Owner, Pod, PodSpec
from kube_sunset.model.protection import DO_NOT_DISRUPT
from kube_sunset.model.situation import Situation
from kube_sunset.model.workloads import Budget, Controller, Service

SYSTEM_NAMESPACE = "kube-system"
_CONTROLLER_KINDS = ("ReplicaSet", "StatefulSet", "DaemonSet", "Job", "ReplicationController")
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
# These make a successor as soon as a pod starts to terminate.
REPLICA_KINDS = ("ReplicaSet", "ReplicationController")


class Fate(Enum):
    """What becomes of a pod when its node goes. That decides which rules apply to it."""

    GONE = auto()  # terminating, and replaced already, never to be replaced, or given up on
    EXPENDABLE = auto()
    MIRROR = auto()
    DAEMON = auto()
    FINISHES = auto()  # safe-to-evict=on-completion
    VOUCHED_FOR = auto()  # safe-to-evict=true
    MOVES = auto()


LEAVING = (Fate.MOVES, Fate.VOUCHED_FOR)


def fate_of(pod: Pod, now: datetime, cutoff: int | None) -> Fate:
    if pod.deleted and (
        is_long_terminating(pod, now) or pod.owner is None or pod.owner.kind in REPLICA_KINDS
    ):
        return Fate.GONE
    if pod.is_mirror:
        return Fate.MIRROR
    if pod.is_daemon:
        return Fate.DAEMON
    if cutoff is not None and pod.spec.priority is not None and pod.spec.priority < cutoff:
        return Fate.EXPENDABLE
    stated = pod.annotations.get(SAFE_TO_EVICT)
    if stated == "true":
        return Fate.VOUCHED_FOR
    return Fate.FINISHES if stated == "on-completion" else Fate.MOVES


@dataclass(slots=True)
class Cohort:
    # The first of `pods`, which stands for them all.
    pod: Pod
    pods: list[Pod]
    fate: Fate
    budgets: tuple[Budget, ...]
    # The owner's kind, if it is one of Kubernetes' own.
    built_in_kind: str | None
    controller: Controller | None
    # The controller's, or else the pod's own spec.
    template: PodSpec
    # What the pods are replicas of: their owner, or the owner of their ReplicaSet.
    workload: Owner | None
    only_replica: bool = False
    # The Services that have no other Ready endpoint.
    only_endpoint_of: tuple[str, ...] = ()
    # One for its workload and one for each Service, each keeping a pod Ready.
    implied_budgets: tuple[Budget, ...] = ()

    @property
    def is_outage(self) -> bool:
        return self.only_replica or bool(self.only_endpoint_of)


def find_cohorts(situation: Situation) -> list[Cohort]:
    cluster, now = situation.cluster, situation.now
    cutoff = situation.policy.drain.expendable_pods_priority_cutoff
    alike = _group(situation)
    matched = match_budgets([pods[0] for pods in alike], cluster.budgets)
    cohorts = []
    for pods, budgets in zip(alike, matched, strict=True):
        pod = pods[0]
        kind, template, workload = _built_in_kind(pod), pod.spec, pod.owner
        controller = cluster.controller(pod.namespace, pod.owner) if kind else None
        if controller:
            template = controller.template or template
            workload = (controller.owner or workload) if kind in REPLICA_KINDS else workload
        fate = fate_of(pod, now, cutoff)
        cohorts.append(Cohort(pod, pods, fate, budgets, kind, controller, template, workload))
    _count_serving(cohorts, cluster.services)
    return cohorts


def _count_serving(cohorts: list[Cohort], services: tuple[Service, ...]) -> None:
    """Clients see an outage when a workload, or a Service, has no Ready pod."""
    ready = [c for c in cohorts if c.pod.ready and c.pod.node_name and not c.pod.deleted]
    workloads = defaultdict(list)
    for cohort in ready:
        workloads[cohort.pod.namespace, cohort.workload or cohort.pod.name].append(cohort)
    for members in workloads.values():
        first = members[0]
        if len(members) == len(first.pods) == 1:
            first.only_replica = True
        elif first.workload and first.built_in_kind != "Job":
            _keep_one_ready(f"{first.workload.kind} {first.workload.name}", members)
    index = LabelIndex((each.pod.namespace, each.pod.labels) for each in ready if services)
    for service in services:
        members = [ready[each] for each in index.having(service.namespace, service.selector)]
        if len(members) == 1 and len(members[0].pods) == 1:
            members[0].only_endpoint_of += (service.name,)
        elif members:
            _keep_one_ready(f"Service {service.name}", members)


def _keep_one_ready(name: str, members: list[Cohort]) -> None:
    spare = sum(len(each.pods) for each in members) - 1
    budget = Budget(members[0].pod.namespace, name, None, spare, always_allow_unhealthy=True)
    for cohort in members:
        cohort.implied_budgets += (budget,)


def _group(situation: Situation) -> list[list[Pod]]:
    """The key must hold every field of a pod, and of its node, that some rule reads."""
    kinds: dict[object, int] = {}
    node_kinds = {
        node.name: kinds.setdefault(
            (node.is_karpenter, node.csi_drivers, "Ready" in node.conditions), len(kinds)
        )
        for node in situation.cluster.nodes
    }
    alike = defaultdict(list)
    for pod in situation.cluster.pods:
        key = (
            pod.namespace,
            pod.owner or pod.name,
            pod.owner and pod.owner.kind == "StatefulSet" and pod.name,
            # Replicas share these objects, and identity is far cheaper than equality.
            id(pod.spec),
            id(pod.labels),
            id(pod.annotations),
            node_kinds.get(pod.node_name),
            pod.phase,
            pod.ready,
            pod.claims,
            pod.deleted and (pod.deleted, pod.grace_seconds),
            pod.namespace == SYSTEM_NAMESPACE and not pod.is_daemon and pod.created,
            DO_NOT_DISRUPT in pod.annotations and pod.started,
        )
        alike[key].append(pod)
    return list(alike.values())


def _built_in_kind(pod: Pod) -> str | None:
    owner = pod.owner
    # Extensions such as OpenKruise reuse these names, in API groups that have a dot.
    if owner and owner.kind in _CONTROLLER_KINDS and "." not in owner.api_version:
        return owner.kind
    return None
