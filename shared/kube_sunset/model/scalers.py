"""Who adds nodes to a group. In doubt it is nobody, since only then is room kept for the peak."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta

from kube_sunset.model.autoscaling import group_of_asg
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.groups import NodeGroup
from kube_sunset.model.plan import Scaler
from kube_sunset.model.policy import Policy
from kube_sunset.model.policy.software import image_name

NAME_LABEL = "app.kubernetes.io/name"

_AUTOSCALER = re.compile(r"(.*[-_])?cluster-autoscaler(-(amd64|arm64|aws|fips|rhel\d+))*")
_LOOKALIKE = re.compile(r"pause|proportional|vertical|vpa|operator|overprovision|busybox|exporter")
# The chart puts the provider first. One for another provider scales no Auto Scaling group.
_OTHER_PROVIDER = re.compile(r"(clusterapi|azure|gce|magnum|rancher|hetzner)-cluster-autoscaler")
_ENABLED_TAG = "k8s.io/cluster-autoscaler/enabled"
CANDIDATE_TAINT = "DeletionCandidateOfClusterAutoscaler"
DELETION_TAINT = "ToBeDeletedByClusterAutoscaler"
_TAINTS = (CANDIDATE_TAINT, DELETION_TAINT)
# It is rewritten every ten seconds, and outlives an autoscaler that was killed.
_STATUS_LIFE = timedelta(hours=1)


def is_cluster_autoscaler(labels: Mapping[str, str], container: str, image: str) -> bool:
    """Go by the image or, as a mirror may rename that, by the container's name and a label."""
    if not _AUTOSCALER.fullmatch(name := image_name(image)):
        stated = (labels.get(key, "") for key in (NAME_LABEL, "app", "k8s-app"))
        named = _AUTOSCALER.fullmatch(container) and any(map(_AUTOSCALER.fullmatch, stated))
        if not named or _LOOKALIKE.search(name):
            return False
    return not _OTHER_PROVIDER.fullmatch(labels.get(NAME_LABEL, ""))


def cluster_autoscaler_sign(cluster: Cluster, now: datetime) -> str:
    """Return what shows that Cluster Autoscaler runs, as a phrase, or nothing."""
    suspects = {
        spec
        for spec in {pod.spec for pod in cluster.pods}
        if any("cluster-autoscaler" in each.name + each.image for each in spec.containers)
    }
    for pod in cluster.pods if suspects else ():
        if (
            pod.spec in suspects
            and pod.ready
            and not pod.deleted
            and any(is_cluster_autoscaler(pod.labels, c.name, c.image) for c in pod.spec.containers)
        ):
            return f"Cluster Autoscaler's pod {pod.key} runs"
    status = cluster.autoscaler_status
    if status and abs(now - status.updated) <= _STATUS_LIFE:
        return "Cluster Autoscaler's status ConfigMap is fresh"
    return ""


def with_scalers(
    groups: Mapping[str, NodeGroup], cluster: Cluster, policy: Policy, now: datetime
) -> dict[str, NodeGroup]:
    sign = cluster_autoscaler_sign(cluster, now)
    alone = sum(not group.is_pool for group in groups.values()) == 1
    found = {}
    for name, group in groups.items():
        own = policy.groups.get(name)
        scaler: Scaler
        if own and own.scaled_by:
            scaler, evidence = own.scaled_by, f"the config sets groups.{name}.scaled_by"
        elif policy.scale_down.scaled_by:
            scaler, evidence = policy.scale_down.scaled_by, "the config sets scale_down.scaled_by"
        elif group.min_size == group.max_size:
            scaler, evidence = "nobody", f"its minimum and maximum are both {group.min_size:,}"
        elif group.is_pool:
            scaler, evidence = _of_pool(group, cluster)
        elif sign:
            scaled, finding = _is_discovered(group, cluster, alone=alone)
            scaler = "cluster-autoscaler" if scaled else "nobody"
            evidence = f"{sign}, {'and' if scaled else 'but'} {finding}"
        else:
            scaler, evidence = "nobody", "no running Cluster Autoscaler was found"
        found[name] = replace(group, scaled_by=scaler, scaled_by_evidence=evidence)
    return found


def _of_pool(group: NodeGroup, cluster: Cluster) -> tuple[Scaler, str]:
    if pool := group.node_pool(cluster.node_pools):
        if pool.replicas is not None:
            return "nobody", f"NodePool {pool.name} is static, with replicas: {pool.replicas}"
        if any(pool.limits.get(name) == 0 for name in ("cpu", "memory", "nodes")):
            return "nobody", f"NodePool {pool.name} has a limit of 0"
    if group.owner == "auto-mode":
        return "auto-mode", "its nodes have the labels of EKS Auto Mode"
    replicas = [
        each.replicas
        for each in cluster.controllers
        if each.kind == "Deployment" and each.template_labels.get(NAME_LABEL) == "karpenter"
    ]
    if replicas and not any(replicas):
        return "nobody", "Karpenter's Deployment is scaled to zero"
    return "karpenter", "its nodes have Karpenter's labels"


def _is_discovered(group: NodeGroup, cluster: Cluster, *, alone: bool) -> tuple[bool, str]:
    """Say whether a running Cluster Autoscaler can grow this group, and how that is known."""
    cloud, status = group.cloud, cluster.autoscaler_status
    if cloud and "Launch" in cloud.suspended_processes:
        return False, "the group's Launch process is suspended"
    if status and group.owner != "unknown":
        names = map(group_of_asg, cloud.auto_scaling_groups if cloud else ())
        if status.groups.isdisjoint((group.name, *names)):
            return False, "its status does not list the group"
        return True, "its status lists the group"
    if cloud:
        if cloud.tags.get(_ENABLED_TAG, "false").lower() == "false":
            return False, f"the group is not tagged {_ENABLED_TAG}"
        return True, "the group has its discovery tags"
    if group.owner == "managed-group":
        return True, "EKS gives every managed group its discovery tags"
    if any(taint.key in _TAINTS for node in group.nodes for taint in node.taints):
        return True, "it has tainted a node of the group"
    if alone:
        return True, "there is no other group for it to scale"
    return False, "the group's tags were not read, so nothing shows that it scales this one"
