"""Pods that the rules cannot tell apart, so that each rule runs once for all of them."""

from collections import defaultdict
from dataclasses import dataclass

from kube_sunset.drain.budgets import match_budgets
from kube_sunset.drain.fate import REPLICA_KINDS, Fate, fate_of
from kube_sunset.model.pod import Owner, Pod, PodSpec
from kube_sunset.model.protection import DO_NOT_DISRUPT
from kube_sunset.model.situation import Situation
from kube_sunset.model.workloads import Budget, Controller

SYSTEM_NAMESPACE = "kube-system"
_CONTROLLER_KINDS = ("ReplicaSet", "StatefulSet", "DaemonSet", "Job", "ReplicationController")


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


def find_cohorts(situation: Situation) -> list[Cohort]:
    cluster, now = situation.cluster, situation.now
    cutoff = situation.policy.drain.expendable_pods_priority_cutoff
    alike = _group(situation)
    matched = match_budgets([pods[0] for pods in alike], cluster.budgets)
    cohorts = []
    # By workload, its cohort of Ready pods, or None if it has several.
    serving: dict[object, Cohort | None] = {}
    for pods, budgets in zip(alike, matched, strict=True):
        pod = pods[0]
        kind, template, workload = _built_in_kind(pod), pod.spec, pod.owner
        controller = cluster.controller(pod.namespace, pod.owner) if kind else None
        if controller:
            template = controller.template or template
            workload = (controller.owner or workload) if kind in REPLICA_KINDS else workload
        fate = fate_of(pod, now, cutoff)
        cohorts.append(Cohort(pod, pods, fate, budgets, kind, controller, template, workload))
        if pod.ready and pod.node_name and not pod.deleted:
            key = (pod.namespace, workload or pod.name)
            serving[key] = None if key in serving else cohorts[-1]
    for cohort in filter(None, serving.values()):
        cohort.only_replica = len(cohort.pods) == 1
    return cohorts


def _group(situation: Situation) -> list[list[Pod]]:
    """The key must hold every field of a pod that some rule reads."""
    nodes = situation.cluster.node_by_name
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
            pod.node_name in nodes,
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
