"""The cluster as the drain rules will see it once the pods that are starting are Ready."""

from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta

from msgspec import structs

from kube_sunset.drain.budgets import match_budgets
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.drain import is_long_terminating
from kube_sunset.model.pod import Pod
from kube_sunset.model.workloads import Budget

# A Deployment's default progress deadline. A pod that takes longer is unhealthy, not starting.
_TIME_TO_START = timedelta(minutes=10)
_TIME_TO_BIND = timedelta(minutes=1)


def assume_ready(cluster: Cluster, now: datetime) -> Cluster:
    """Only what passes by itself changes, and the scheduler reads none of it."""
    pods = tuple(
        structs.replace(pod, ready=True) if not pod.ready and _is_coming(pod, now) else pod
        for pod in cluster.pods
    )
    # Pods and budgets are listed at different moments, so the pods are counted afresh.
    healthy = [pod for pod in pods if pod.ready and (not pod.deleted or _is_coming(pod, now))]
    short = [budget for budget in cluster.budgets if _is_short_of_pods(budget)]
    counts = Counter(each.key for matched in match_budgets(healthy, short) for each in matched)
    budgets = tuple(
        _recovered(budget, counts[budget.key]) if budget.key in counts else budget
        for budget in cluster.budgets
    )
    # Grace periods run out, and a new node's drivers register.
    pods = tuple(
        structs.replace(pod, deleted=now) if pod.deleted and pod.deleted > now else pod
        for pod in pods
    )
    drivers = frozenset(name for node in cluster.nodes for name in node.csi_drivers or ())
    nodes = tuple(
        structs.replace(node, csi_drivers=drivers)
        if drivers and node.created and now - node.created < _TIME_TO_START
        else node
        for node in cluster.nodes
    )
    return replace(cluster, nodes=nodes, pods=pods, budgets=budgets)


def _is_coming(pod: Pod, now: datetime) -> bool:
    if pod.deleted:
        # A StatefulSet makes the successor only once the pod is gone, so the pod stands for it.
        keeps_name = pod.owner is not None and pod.owner.kind == "StatefulSet"
        return keeps_name and not is_long_terminating(pod, now)
    patience = _TIME_TO_START if pod.node_name else _TIME_TO_BIND
    return pod.created is not None and now - pod.created < patience


def _is_short_of_pods(budget: Budget) -> bool:
    """A budget that its controller cannot work out allows less than its counts would."""
    healthy = budget.current_healthy - budget.disrupted_pods
    explained = budget.disruptions_allowed >= healthy - budget.desired_healthy
    return explained and healthy < budget.expected_pods and not budget.stale


def _recovered(budget: Budget, healthy_pods: int) -> Budget:
    # The surplus pods of a rollout go again.
    healthy = min(healthy_pods, budget.expected_pods)
    allowed = healthy - budget.desired_healthy
    if allowed <= budget.disruptions_allowed:
        return budget
    return structs.replace(
        budget, current_healthy=healthy, disruptions_allowed=allowed, disrupted_pods=0
    )
