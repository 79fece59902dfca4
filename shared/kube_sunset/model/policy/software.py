"""What is known of common software: its scratch volumes, and what its operator does.

The config file adds to both tables, with `drain.scratch_volumes` and `drain.operators`.
"""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Literal

from pydantic import Field

from kube_sunset.model.pod import Owner, PodSpec
from kube_sunset.model.policy.section import Section


class Scratch(Section):
    name: str = Field(min_length=1, description="What the plan calls the software.")
    containers: tuple[str, ...] = Field(
        min_length=1,
        description="Patterns. The pod has a container of such a name, or such an image name.",
    )
    volumes: tuple[str, ...] = Field(
        min_length=1, description="Patterns for the names of the emptyDirs that hold no data."
    )
    host_paths: bool = Field(default=False, description="Whether they may be hostPaths too.")

    def volumes_in(self, spec: PodSpec) -> list[str]:
        names = [
            name
            for name in spec.local_volumes
            if matching(name, self.volumes) and (self.host_paths or name not in spec.host_paths)
        ]
        runs = names and any(
            matching(each.name, self.containers)
            or matching(image_name(each.image), self.containers)
            for each in spec.containers + spec.init_containers
        )
        return names if runs else []


class Operator(Section):
    name: str = Field(min_length=1, description="What the plan calls the operator.")
    group: str = Field(default="", description="The API group of the objects that own its pods.")
    kinds: tuple[str, ...] = Field(default=(), description="Their kinds. Empty is every kind.")
    labels: dict[str, str] = Field(
        default_factory=dict,
        description="Patterns for labels that mark its pods, whoever owns them.",
    )
    evicted: Literal["recreated", "fatal", "holds-data", "unknown"] = Field(
        default="recreated",
        description="What follows an eviction: a new pod, or the end of the application. "
        "`holds-data` is for a pod that serves storage on its node's own disks.",
    )
    owner_label: str = Field(default="", description="The pod label that has the owner's name.")
    budget_fix: str = Field(default="", description="What to do in place of a patch to its budget.")
    pod_fields: dict[str, str] = Field(
        default_factory=dict,
        description="The owner's field for its pods' `annotations`, `resources`, `affinity` and "
        "`topologySpreadConstraints`, or `*` for a whole template.",
    )

    def made(self, owner: Owner | None) -> bool:
        if owner is None or not self.group or owner.api_version.partition("/")[0] != self.group:
            return False
        return not self.kinds or owner.kind in self.kinds

    def marks(self, labels: Mapping[str, str]) -> bool:
        return bool(self.labels) and all(
            key in labels and fnmatchcase(labels[key], value) for key, value in self.labels.items()
        )


def matching(name: str, patterns: Iterable[str]) -> str | None:
    return next((pattern for pattern in patterns if fnmatchcase(name, pattern)), None)


def image_name(image: str) -> str:
    """Return `coredns` of `registry.k8s.io/coredns/coredns:v1.12.1`."""
    return image.partition("@")[0].rpartition("/")[2].partition(":")[0]


def _scratch(name: str, containers: str, volumes: str, *, host_paths: bool = False) -> Scratch:
    return Scratch(
        name=name,
        containers=tuple(containers.split()),
        volumes=tuple(volumes.split()),
        host_paths=host_paths,
    )


def _fields(prefix: str, annotations: str) -> dict[str, str]:
    names = ("resources", "affinity", "topologySpreadConstraints")
    return {"annotations": annotations} | {name: f"{prefix}.{name}" for name in names}


# From each project's own manifests, chart or injector.
SCRATCH = (
    _scratch(
        "Istio",
        "istio-proxy proxyv2",
        "workload-socket credential-socket workload-certs istio-data istio-envoy",
    ),
    _scratch(
        "Linkerd", "linkerd-proxy", "linkerd-proxy-init-xtables-lock linkerd-identity-end-entity"
    ),
    _scratch("Consul", "consul-dataplane consul-connect-inject-init", "consul-connect-inject-data"),
    _scratch("Dapr", "daprd", "dapr-unix-domain-socket"),
    _scratch("Kuma", "kuma-sidecar", "kuma-sidecar-tmp kuma-init-tmp"),
    _scratch(
        "CSI sidecars",
        "csi-provisioner csi-attacher csi-resizer csi-snapshotter",
        "socket-dir",
        host_paths=True,
    ),
    _scratch("Contour", "shutdown-manager", "envoy-config envoy-admin"),
    _scratch("Kong", "kong clear-stale-pid", "*kong-prefix-dir *kong-tmp"),
    # Without persistence its chart keeps certificates in `data`, and asks for new ones.
    _scratch("Traefik", "traefik", "data tmp"),
    _scratch("KEDA", "keda-metrics-apiserver keda-operator-metrics-apiserver", "temp-vol"),
    # Not `storage`, which has the dashboards that people made by hand.
    _scratch("Grafana", "grafana", "sc-*-volume search"),
    _scratch("prometheus-operator", "config-reloader prometheus-config-reloader", "config-out"),
    _scratch("CoreDNS", "coredns", "tmp"),
    _scratch("metrics-server", "metrics-server", "tmp tmp-dir"),
    _scratch("prometheus-adapter", "prometheus-adapter", "tmp tmpfs volume-serving-cert"),
    _scratch(
        "Kubernetes Dashboard", "kubernetes-dashboard* dashboard-metrics-scraper", "tmp-volume"
    ),
    _scratch(
        "Argo CD",
        "argocd argocd-*",
        "tmp argocd-home argocd-application-controller-tmp plugins plugins-home extensions "
        "var-files gpg-keyring helm-working-dir static-files dexconfig",
    ),
    _scratch("Flux", "source-controller", "data tmp"),
    _scratch("Flux", "kustomize-controller helm-controller notification-controller", "temp"),
    _scratch("Velero", "velero", "plugins scratch tmpdir"),
    _scratch("Kyverno", "kyverno reports-controller", "sigstore"),
    _scratch(
        "OpenTelemetry",
        "opentelemetry-auto-instrumentation*",
        "opentelemetry-auto-instrumentation*",
    ),
    _scratch("Datadog", "datadog-lib-* datadog-init-*", "datadog-auto-instrumentation*"),
    _scratch("Datadog", "cluster-agent", "datadogrun varlog tmpdir config"),
    _scratch("CloudNativePG", "bootstrap-controller", "scratch-data"),
    _scratch(
        "ECK",
        "elastic-internal-init-filesystem",
        "elastic-internal-* elasticsearch-logs tmp-volume",
    ),
)

_STRIMZI_FIELDS = _fields("template.pod", "template.pod.metadata.annotations") | {
    "resources": "resources"
}
_STRIMZI_BUDGET = (
    "Wait until every replica is Ready, or raise template.podDisruptionBudget.maxUnavailable there "
    "(under spec.kafka in a Kafka). If it is 0 for the Drain Cleaner, drain the node and Strimzi "
    "moves the pod itself."
)

# The first entry that fits is used.
OPERATORS = (
    Operator(
        name="CloudNativePG",
        group="postgresql.cnpg.io",
        kinds=("Cluster",),
        labels={"cnpg.io/cluster": "*", "cnpg.io/instanceRole": "*"},
        owner_label="cnpg.io/cluster",
        budget_fix="For the primary, cordon its node: the operator switches over, and the pod may "
        "then go. That needs spec.instances of 2 or more there, and healthy replicas.",
        pod_fields=_fields("spec", "spec.inheritedMetadata.annotations"),
    ),
    Operator(
        name="Zalando's Postgres operator",
        group="acid.zalan.do",
        kinds=("postgresql",),
        # It sets no owner references unless told to.
        labels={"application": "spilo", "cluster-name": "*"},
        owner_label="cluster-name",
        budget_fix="Switch the primary over to another node first (patronictl switchover). That "
        "needs spec.numberOfInstances of 2 or more there.",
        pod_fields={"annotations": "spec.podAnnotations", "resources": "spec.resources"},
    ),
    Operator(
        name="Strimzi",
        group="kafka.strimzi.io",
        budget_fix=_STRIMZI_BUDGET,
        pod_fields=_STRIMZI_FIELDS,
    ),
    Operator(
        name="Strimzi",
        group="core.strimzi.io",
        kinds=("StrimziPodSet",),
        pod_fields={
            name: f"{path} of the KafkaNodePool, Kafka or KafkaConnect that is the source"
            for name, path in _STRIMZI_FIELDS.items()
        },
    ),
    Operator(
        name="ECK",
        group="elasticsearch.k8s.elastic.co",
        budget_fix="It depends on the Elasticsearch cluster's health. Bring "
        "that back to green, or set spec.podDisruptionBudget there.",
        pod_fields={"*": "spec.nodeSets[].podTemplate"},
    ),
    Operator(name="ECK", group="kibana.k8s.elastic.co", pod_fields={"*": "spec.podTemplate"}),
    Operator(
        name="prometheus-operator",
        group="monitoring.coreos.com",
        pod_fields=_fields("spec", "spec.podMetadata.annotations"),
    ),
    Operator(
        name="Argo Rollouts",
        group="argoproj.io",
        kinds=("Rollout",),
        # Its pods belong to ReplicaSets.
        evicted="unknown",
        pod_fields={"*": "spec.template"},
    ),
    Operator(
        name="OpenKruise",
        group="apps.kruise.io",
        kinds=("CloneSet", "StatefulSet"),
        pod_fields={"*": "spec.template"},
    ),
    Operator(
        name="Longhorn",
        group="longhorn.io",
        kinds=("Node", "InstanceManager"),
        # Its budgets have no owner references.
        labels={"longhorn.io/component": "instance-manager"},
        evicted="holds-data",
        owner_label="longhorn.io/node",
        budget_fix="Set spec.allowScheduling to false and spec.evictionRequested to true in the "
        "node's nodes.longhorn.io object, wait until it has no replica, and drain it by hand.",
    ),
    Operator(
        name="Spark", group="sparkoperator.k8s.io", labels={"spark-role": "driver"}, evicted="fatal"
    ),
    Operator(name="Spark", group="spark.apache.org", evicted="fatal"),
    Operator(name="Ray", labels={"ray.io/node-type": "head"}, evicted="fatal"),
    Operator(name="KubeRay", group="ray.io", kinds=("RayCluster",)),
    Operator(name="Dask", labels={"dask.org/component": "scheduler"}, evicted="fatal"),
    Operator(name="Flink", labels={"component": "jobmanager"}, evicted="fatal"),
    Operator(name="Argo Workflows", group="argoproj.io", kinds=("Workflow",), evicted="fatal"),
    Operator(name="Flyte", group="flyte.lyft.com", evicted="fatal"),
    Operator(name="Tekton", group="tekton.dev", kinds=("TaskRun",), evicted="fatal"),
    Operator(
        name="Kubeflow",
        group="kubeflow.org",
        kinds=("PyTorchJob", "TFJob", "MPIJob", "XGBoostJob", "PaddleJob", "JAXJob"),
        evicted="fatal",
    ),
    Operator(name="Volcano", group="batch.volcano.sh", evicted="fatal"),
    Operator(
        name="GitHub Actions",
        group="actions.github.com",
        kinds=("EphemeralRunner",),
        evicted="fatal",
    ),
    Operator(
        name="GitHub Actions", group="actions.summerwind.dev", kinds=("Runner",), evicted="fatal"
    ),
    Operator(name="Agones", group="agones.dev", kinds=("GameServer",), evicted="fatal"),
    Operator(
        name="KubeVirt", group="kubevirt.io", kinds=("VirtualMachineInstance",), evicted="fatal"
    ),
)
