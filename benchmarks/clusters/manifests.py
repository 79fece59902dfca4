"""A layout as Kubernetes objects, with the defaults and statuses that a real dump has."""

import hashlib
import uuid
from collections.abc import Iterator

from benchmarks.clusters import Obj
from benchmarks.clusters.layout import VOLUME_LIMIT, Layout, Machine, Workload
from tests.support import objects
from tests.support.objects import CREATED, ZONE

_NODE_CRITICAL = 2_000_001_000
_TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"
_CONDITIONS = [
    {"lastProbeTime": None, "lastTransitionTime": CREATED, "status": "True", "type": kind}
    for kind in (
        "PodReadyToStartContainers",
        "Initialized",
        "Ready",
        "ContainersReady",
        "PodScheduled",
    )
]
_DEFAULT_TOLERATIONS = [
    {
        "effect": "NoExecute",
        "key": f"node.kubernetes.io/{state}",
        "operator": "Exists",
        "tolerationSeconds": 300,
    }
    for state in ("not-ready", "unreachable")
]
_NAMESPACE_FIELD = {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}}
_TOKEN_SOURCES = [
    {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
    {"configMap": {"items": [{"key": "ca.crt", "path": "ca.crt"}], "name": "kube-root-ca.crt"}},
    {"downwardAPI": {"items": [_NAMESPACE_FIELD | {"path": "namespace"}]}},
]


def manifests(layout: Layout) -> Iterator[Obj]:
    for name in sorted({"default", "kube-system", *(w.namespace for w in layout.workloads)}):
        yield objects.namespace(name)
    for value in sorted({workload.priority for workload in layout.workloads} - {0}):
        yield objects.resource(
            "scheduling.k8s.io/v1", "PriorityClass", f"priority{value}", value=value
        )
    yield objects.storage_class()
    for machine in layout.machines:
        yield _node(machine)
        yield objects.csi_node(machine.name, VOLUME_LIMIT)
    for daemon in layout.daemons:
        yield from _daemon_set(daemon)
    for number, workload in enumerate(layout.workloads):
        yield from _workload(workload, port=10_000 + number % 50_000)


def _node(machine: Machine) -> Obj:
    group = machine.group
    return objects.node(
        machine.name,
        instance_type=group.instance_type,
        zone=machine.zone,
        group=group.name,
        labels={"workload": group.name} if group.dedicated else None,
        taints=[objects.taint("dedicated", group.name)] if group.dedicated else [],
    )


def _spec(workload: Workload) -> Obj:
    probe = {"path": "/healthz", "port": 8080, "scheme": "HTTP"}
    container = objects.container(
        workload.name,
        f"{workload.cpu}m",
        f"{workload.memory}Mi" if workload.memory else None,
        env=[
            {"name": "LOG_LEVEL", "value": "info"},
            {"name": "OTEL_SERVICE_NAME", "value": workload.name},
        ],
        imagePullPolicy="IfNotPresent",
        readinessProbe={
            "failureThreshold": 3,
            "httpGet": probe,
            "periodSeconds": 10,
            "successThreshold": 1,
            "timeoutSeconds": 1,
        },
        terminationMessagePath="/dev/termination-log",
        terminationMessagePolicy="File",
    )
    return {
        "containers": [container],
        "dnsPolicy": "ClusterFirst",
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "securityContext": {},
        "terminationGracePeriodSeconds": 30,
    }


def _constrained_spec(workload: Workload, port: int) -> Obj:
    spec, app = _spec(workload), workload.name
    if workload.pool:
        spec["nodeSelector"] = {"workload": workload.pool}
        spec["tolerations"] = [objects.taint("dedicated", workload.pool) | {"operator": "Equal"}]
    if workload.zone:
        spec["nodeSelector"] = spec.get("nodeSelector", {}) | {ZONE: workload.zone}
    if workload.priority:
        spec["priorityClassName"] = f"priority{workload.priority}"
    match workload.rule:
        case "zone-spread":
            spec["topologySpreadConstraints"] = [objects.spread(app, ZONE)]
        case "host-spread":
            spec["topologySpreadConstraints"] = [objects.spread(app)]
        case "soft-spread":
            spec["topologySpreadConstraints"] = [objects.spread(app, hard=False)]
        case "apart":
            spec["affinity"] = objects.apart(app)
        case "host-port":
            spec["containers"][0]["ports"] = [{"containerPort": 8080, "hostPort": port}]
    return spec


def _controllers(workload: Workload, kind: str, spec: Obj) -> list[Obj]:
    found = objects.workload(workload.name, [], kind=kind, namespace=workload.namespace, **spec)
    for controller in found:
        controller["status"] = dict.fromkeys(controller["status"], workload.replicas)
        if "replicas" in controller["spec"]:
            controller["spec"]["replicas"] = workload.replicas
    return found


def _daemon_set(daemon: Workload) -> Iterator[Obj]:
    spec = _spec(daemon)
    spec |= {"priorityClassName": "system-node-critical", "tolerations": [{"operator": "Exists"}]}
    [controller] = _controllers(daemon, "DaemonSet", spec)
    yield controller
    for index, machine in enumerate(daemon.nodes):
        field = {"key": "metadata.name", "operator": "In", "values": [machine.name]}
        terms = {"nodeSelectorTerms": [{"matchFields": [field]}]}
        affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
        yield _pod(controller, index, machine, spec | {"affinity": affinity}, _NODE_CRITICAL)


def _workload(workload: Workload, port: int) -> Iterator[Obj]:
    name, namespace = workload.name, workload.namespace
    spec = _constrained_spec(workload, port)
    *parents, controller = _controllers(
        workload, "StatefulSet" if workload.has_volume else "Deployment", spec
    )
    if workload.has_volume:
        template = {"metadata": {"name": "data"}, "spec": objects.claim("data")["spec"]}
        controller["spec"] |= {
            "podManagementPolicy": "Parallel",
            "volumeClaimTemplates": [template],
        }
    yield from (*parents, controller, objects.service(name, namespace=namespace))
    if workload.has_budget:
        yield objects.budget(name, healthy=workload.replicas, namespace=namespace)
    for index, machine in enumerate(workload.nodes):
        own = spec
        if workload.has_volume:
            claim = f"data-{name}-{index}"
            yield from objects.bound_claim(claim, machine.zone, namespace=namespace)
            volume = {"name": "data", "persistentVolumeClaim": {"claimName": claim}}
            own = spec | {"hostname": f"{name}-{index}", "subdomain": name, "volumes": [volume]}
        yield _pod(controller, index, machine, own, workload.priority)


def _pod(controller: Obj, index: int, machine: Machine, spec: Obj, priority: int) -> Obj:
    """Shares the parts that replicas have in common, since copying them takes minutes."""
    owner = controller["metadata"]
    name, labels = f"{owner['name']}-{index}", owner["labels"]
    digest = hashlib.sha256(f"{owner['uid']}/{index}".encode()).hexdigest()
    if controller["kind"] == "StatefulSet":
        labels = labels | {"statefulset.kubernetes.io/pod-name": name}
    token = f"kube-api-access-{digest[:5]}"
    [container] = spec["containers"]
    mount = {"mountPath": _TOKEN_PATH, "name": token, "readOnly": True}
    volume = {"name": token, "projected": {"defaultMode": 420, "sources": _TOKEN_SOURCES}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "creationTimestamp": CREATED,
            "generateName": f"{owner['name']}-",
            "generation": 1,
            "labels": labels,
            "name": name,
            "namespace": owner["namespace"],
            "ownerReferences": [objects.owner_reference(controller) | {"blockOwnerDeletion": True}],
            "resourceVersion": str(int(digest[:6], 16)),
            "uid": str(uuid.UUID(digest[:32])),
        },
        "spec": spec
        | {
            "containers": [container | {"volumeMounts": [mount]}],
            "enableServiceLinks": True,
            "nodeName": machine.name,
            "preemptionPolicy": "PreemptLowerPriority",
            "priority": priority,
            "serviceAccount": "default",
            "serviceAccountName": "default",
            "tolerations": spec.get("tolerations", []) + _DEFAULT_TOLERATIONS,
            "volumes": [*spec.get("volumes", []), volume],
        },
        "status": _running(container),
    }


def _running(container: Obj) -> Obj:
    status = {
        "image": container["image"],
        "imageID": "",
        "lastState": {},
        "name": container["name"],
        "ready": True,
        "restartCount": 0,
        "started": True,
        "state": {"running": {"startedAt": CREATED}},
    }
    return {
        "conditions": _CONDITIONS,
        "containerStatuses": [status],
        "phase": "Running",
        "qosClass": "Burstable",
        "startTime": CREATED,
    }
