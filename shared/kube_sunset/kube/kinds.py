"""The one list of the kinds that are read."""

from dataclasses import dataclass

from kube_sunset.kube.objects import (
    autoscaling,
    availability,
    horizontal,
    metrics,
    nodes,
    pods,
    quotas,
    storage,
    workloads,
)
from kube_sunset.kube.objects.base import KubeObject


@dataclass(frozen=True)
class Kind:
    name: str
    # The API group, which is empty for the core kinds.
    group: str
    plural: str
    wire: type[KubeObject]
    namespaced: bool = True
    # Defined by a CustomResourceDefinition, so that a cluster may not have it.
    custom: bool = False
    version: str = "v1"
    # The version to ask for where that one is not served yet.
    older_version: str = ""

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def path(self) -> str:
        """Where the API server lists this kind, over all namespaces."""
        return f"/{'apis' if self.group else 'api'}/{self.api_version}/{self.plural}"

    @property
    def resource(self) -> str:
        """The name that kubectl cannot mistake for another group's."""
        return f"{self.plural}.{self.group}" if self.group else self.plural


_STORAGE = "storage.k8s.io"
_METRICS = "metrics.k8s.io"

# Pods are listed before what they refer to, so that no new pod lacks its owner or claim.
KINDS = (
    Kind("Node", "", "nodes", nodes.Node, namespaced=False),
    Kind("Pod", "", "pods", pods.Pod),
    Kind("Namespace", "", "namespaces", nodes.Namespace, namespaced=False),
    Kind("Service", "", "services", availability.Service),
    Kind("ReplicationController", "", "replicationcontrollers", workloads.ReplicationController),
    Kind("LimitRange", "", "limitranges", autoscaling.LimitRange),
    Kind("ResourceQuota", "", "resourcequotas", quotas.Quota),
    Kind("PersistentVolumeClaim", "", "persistentvolumeclaims", storage.Claim),
    Kind("PersistentVolume", "", "persistentvolumes", storage.Volume, namespaced=False),
    Kind("ReplicaSet", "apps", "replicasets", workloads.Controller),
    Kind("Deployment", "apps", "deployments", workloads.Deployment),
    Kind("StatefulSet", "apps", "statefulsets", workloads.StatefulSet),
    Kind("DaemonSet", "apps", "daemonsets", workloads.DaemonSet),
    Kind("Job", "batch", "jobs", workloads.Job),
    Kind("CronJob", "batch", "cronjobs", workloads.CronJob),
    Kind("PodDisruptionBudget", "policy", "poddisruptionbudgets", availability.Budget),
    Kind("StorageClass", _STORAGE, "storageclasses", storage.StorageClass, namespaced=False),
    Kind("CSINode", _STORAGE, "csinodes", nodes.CsiNode, namespaced=False),
    Kind("CSIDriver", _STORAGE, "csidrivers", storage.CsiDriver, namespaced=False),
    Kind("CSIStorageCapacity", _STORAGE, "csistoragecapacities", storage.StorageCapacity),
    Kind("VolumeAttachment", _STORAGE, "volumeattachments", storage.Attachment, namespaced=False),
    Kind(
        "HorizontalPodAutoscaler",
        "autoscaling",
        "horizontalpodautoscalers",
        horizontal.Autoscaler,
        version="v2",
        older_version="v2beta2",
    ),
    Kind(
        "VerticalPodAutoscaler",
        "autoscaling.k8s.io",
        "verticalpodautoscalers",
        autoscaling.VerticalAutoscaler,
        custom=True,
    ),
    Kind(
        "NodePool",
        "karpenter.sh",
        "nodepools",
        autoscaling.NodePool,
        namespaced=False,
        custom=True,
        older_version="v1beta1",
    ),
    Kind(
        "ScaledObject",
        "keda.sh",
        "scaledobjects",
        horizontal.ScaledObject,
        custom=True,
        version="v1alpha1",
    ),
)
# No plan reads these, and no cluster has to serve them.
METRIC_KINDS = (
    Kind("NodeMetrics", _METRICS, "nodes", metrics.NodeMetrics, False, version="v1beta1"),
    Kind("PodMetrics", _METRICS, "pods", metrics.PodMetrics, version="v1beta1"),
)
KIND_BY_NAME = {kind.name: kind for kind in (*KINDS, *METRIC_KINDS)}


def kubectl_line() -> str:
    """Return the command that prints a dump of every kind.

    kubectl prints nothing if one kind is unknown, so an inner call names the installed custom ones.
    """
    built_in = ",".join(kind.plural for kind in KINDS if not kind.custom)
    custom = " ".join(kind.resource for kind in KINDS if kind.custom)
    names = "-o jsonpath='{range .items[*]},{.metadata.name}{end}'"
    return (
        f'kubectl get -A -o json "{built_in}$(kubectl get crd {custom} --ignore-not-found {names})"'
    )
