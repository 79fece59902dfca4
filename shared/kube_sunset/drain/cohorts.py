"""Pods that the rules cannot tell apart, so that each rule runs once for all of them."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from kube_sunset.drain.budgets import match_budgets
from kube_sunset.drain.fate import Fate, fate_of
from kube_sunset.model.pod import Pod, PodSpec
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
    only_replica: bool


def find_cohorts(situation: Situation) -> list[Cohort]:
    cluster = situation.cluster
    cutoff = situation.policy.drain.expendable_pods_priority_cutoff
    alike = _group(situation)
    firsts = [pods[0] for pods in alike]
    workloads = [(pod.namespace, cluster.workload_of(pod) or pod.name) for pod in firsts]
    ready: Counter[object] = Counter()
    for workload, pods in zip(workloads, alike, strict=True):
        if _serves(pods[0]):
            ready[workload] += len(pods)
    cohorts = []
    matched = match_budgets(firsts, cluster.budgets)
    for pods, workload, budgets in zip(alike, workloads, matched, strict=True):
        pod = pods[0]
        kind = _built_in_kind(pod)
        controller = cluster.controller(pod.namespace, pod.owner) if kind else None
        template = controller.template if controller and controller.template else pod.spec
        only_replica = len(pods) == 1 and _serves(pod) and ready[workload] == 1
        fate = fate_of(pod, situation.now, cutoff)
        cohorts.append(Cohort(pod, pods, fate, budgets, kind, controller, template, only_replica))
    return cohorts


def _group(situation: Situation) -> list[list[Pod]]:
    """The key must hold every field of a pod that some rule reads."""
    nodes = situation.cluster.node_by_name
    alike = defaultdict(list)
    for pod in situation.cluster.pods:
        key = (
            pod.namespace,
            pod.owner or pod.name,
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


def _serves(pod: Pod) -> bool:
    return pod.ready and pod.deleted is None and bool(pod.node_name)


def _built_in_kind(pod: Pod) -> str | None:
    owner = pod.owner
    # Extensions such as OpenKruise reuse these names, in API groups that have a dot.
    if owner and owner.kind in _CONTROLLER_KINDS and "." not in owner.api_version:
        return owner.kind
    return None
