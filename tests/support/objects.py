"""Builders of raw Kubernetes objects that both our reader and a real API server accept.

Keywords in camelCase go into a pod's spec as they are:

    items = [node("a"), node("b"), *workload("web", ["a", "b"], cpu="1", nodeSelector={...})]
"""

import hashlib
import pickle
import uuid
from functools import cache

from kube_sunset.kube.snapshot import cluster_from_objects
from kube_sunset.model.cloud import CloudFacts
from kube_sunset.model.policy import Policy
from kube_sunset.model.policy.presets import overlay
from kube_sunset.model.situation import Situation
from kube_sunset.service.catalog_file import read_catalog
from tests.support.data import CATALOG, NOW, SHAPES

CREATED = "2026-12-01T08:00:00Z"
HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
GROUP = "eks.amazonaws.com/nodegroup"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
EBS = "ebs.csi.aws.com"
CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}


def resource(api_version, kind, name, namespace=None, *, metadata=None, **fields):
    """Return an object of any kind. Its UID follows from its kind and name."""
    uid = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{kind}/{namespace}/{name}"))
    meta = {"name": name, "uid": uid, "creationTimestamp": CREATED}
    meta |= {"namespace": namespace} if namespace else {}
    meta |= {key: value for key, value in (metadata or {}).items() if value}
    whole = {"apiVersion": api_version, "kind": kind, "metadata": meta, **fields}
    return pickle.loads(pickle.dumps(whole))  # a deep copy, in a fifth of the time


def as_list(items):
    """Return what `kubectl get -o json` prints for these objects."""
    return {"apiVersion": "v1", "kind": "List", "items": list(items)}


def node(
    name,
    *,
    cpu=None,
    memory=None,
    pods=None,
    instance_type="m5.xlarge",
    zone="us-east-1a",
    group="general",
    labels=None,
    annotations=None,
    taints=(),
    allocatable=None,
    ready=True,
    unschedulable=False,
    version="v1.34.3",
    images=None,
):
    """Return a node of a managed group, sized as its type unless told otherwise.

    The default has 3920m, 14735Mi and 58 pods. A label set to None is left out.
    `images` gives sizes in bytes by name.
    """
    shape = SHAPES.get(instance_type, SHAPES["m5.xlarge"])
    all_labels = {
        HOSTNAME: name,
        ZONE: zone,
        GROUP: group,
        INSTANCE_TYPE: instance_type,
        "topology.kubernetes.io/region": zone and zone[:-1],
        "eks.amazonaws.com/capacityType": group and "ON_DEMAND",
        "kubernetes.io/arch": shape["arch"],
        "kubernetes.io/os": "linux",
        **(labels or {}),
    }
    common = {"pods": str(pods or shape["max_pods"]), "ephemeral-storage": "70Gi"}
    room = {
        "cpu": str(cpu or f"{shape['allocatable_cpu_m']}m"),
        "memory": memory or f"{shape['allocatable_memory_mib']}Mi",
    }
    capacity = {"cpu": str(cpu or shape["vcpu"]), "memory": memory or f"{shape['memory_mib']}Mi"}
    instance = hashlib.sha256(name.encode()).hexdigest()[:17]
    spec = {"providerID": f"aws:///{zone or ''}/i-{instance}", "taints": [*taints]}
    if unschedulable:
        spec |= {"unschedulable": True, "taints": [*taints, CORDON]}
    status = {
        "allocatable": common | room | (allocatable or {}),
        "capacity": common | capacity | (allocatable or {}),
        "conditions": [_condition("Ready", ready)],
        "nodeInfo": {"kubeletVersion": version, "osImage": "Amazon Linux 2023"},
        "images": [{"names": [image], "sizeBytes": size} for image, size in (images or {}).items()],
    }
    metadata = {"labels": _present(all_labels), "annotations": annotations}
    return resource("v1", "Node", name, metadata=metadata, spec=spec, status=status)


def taint(key, value="", effect="NoSchedule"):
    return {"key": key, "value": value, "effect": effect}


def container(name="app", cpu="100m", memory="128Mi", *, requests=None, limits=None, **fields):
    """A request of None is left out. Kubernetes wants extended resources among the limits."""
    wanted = _present({"cpu": cpu, "memory": memory, **(requests or {})})
    resources = {"requests": {key: str(value) for key, value in wanted.items()}}
    resources |= {"limits": limits} if limits else {}
    return {"name": name, "image": f"example.com/{name}:1", "resources": resources, **fields}


def pod_spec(
    *, cpu="100m", memory="128Mi", requests=None, limits=None, priority=None, claims=(), **spec
):
    """`claims` names PersistentVolumeClaims. A loaded priority gets a class made for it."""
    spec.setdefault("containers", [container("app", cpu, memory, requests=requests, limits=limits)])
    if priority is not None:
        spec |= {"priority": priority}
        spec.setdefault("priorityClassName", f"priority{priority}")
    if claims:
        mounts = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]
        spec["volumes"] = [*spec.get("volumes", []), *mounts]
    return spec


def pod(
    name,
    node=None,
    *,
    namespace="default",
    labels=None,
    annotations=None,
    owner=None,
    ready=True,
    phase=None,
    metadata=None,
    status=None,
    **spec,
):
    """Return a Running pod, or a Pending one if it has no node. It is bare without `owner`."""
    phase = phase or ("Running" if node else "Pending")
    state = {"phase": phase}
    if node:
        conditions = [_condition("PodScheduled"), _condition("Ready", ready and phase == "Running")]
        state |= {"startTime": CREATED, "conditions": conditions}
    owners = [owner_reference(owner)] if owner else None
    meta = {"labels": labels, "annotations": annotations, "ownerReferences": owners}
    return resource(
        "v1",
        "Pod",
        name,
        namespace,
        metadata=meta | (metadata or {}),
        spec=pod_spec(**spec) | ({"nodeName": node} if node else {}),
        status=state | (status or {}),
    )


def owner_reference(owner):
    identity = {key: owner["metadata"][key] for key in ("name", "uid")}
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True} | identity


def workload(
    name,
    nodes,
    *,
    kind="ReplicaSet",
    namespace="default",
    labels=None,
    annotations=None,
    ready=True,
    **spec,
):
    """Return a controller, then its pods `name-0`, `name-1`... on `nodes` (None is Pending).

    The pods have the label `app: name`. A Deployment comes with the ReplicaSet `name-rs`.
    """
    labels = {"app": name, **(labels or {})}
    if kind == "Job":
        spec.setdefault("restartPolicy", "Never")
    template = {
        "metadata": _present({"labels": labels, "annotations": annotations}),
        "spec": {key: value for key, value in pod_spec(**spec).items() if key != "priority"},
    }
    controllers = [_controller(kind, name, namespace, template, len(nodes))]
    if kind == "Deployment":
        replica_set = _controller("ReplicaSet", f"{name}-rs", namespace, template, len(nodes))
        replica_set["metadata"]["ownerReferences"] = [owner_reference(controllers[0])]
        controllers.append(replica_set)
    common = {"namespace": namespace, "labels": labels, "annotations": annotations, "ready": ready}
    return controllers + [
        pod(f"{name}-{index}", node_name, owner=controllers[-1], **common, **spec)
        for index, node_name in enumerate(nodes)
    ]


def _controller(kind, name, namespace, template, replicas):
    labels = template["metadata"]["labels"]
    spec = {"selector": {"matchLabels": {"app": labels["app"]}}, "template": template}
    # The pods lack a revision label, which a rolling update would replace them for.
    on_delete = {"updateStrategy": {"type": "OnDelete"}}
    spec |= {
        "DaemonSet": on_delete,
        "StatefulSet": {"replicas": replicas, "serviceName": name, **on_delete},
        "Job": {"manualSelector": True, "parallelism": replicas},
    }.get(kind, {"replicas": replicas})
    status = {
        "DaemonSet": {"numberReady": replicas, "desiredNumberScheduled": replicas},
        "Job": {"active": replicas},
    }.get(kind, {"replicas": replicas, "readyReplicas": replicas})
    version = "batch/v1" if kind == "Job" else "apps/v1"
    metadata = {"labels": labels}
    return resource(version, kind, name, namespace, metadata=metadata, spec=spec, status=status)


def cron_job(name, schedule="@daily", *, namespace="default", job=None, cron=None, **spec):
    """`job` and `cron` add to the Job's and the CronJob's spec, and the rest is the pod's."""
    pods = {"metadata": {"labels": {"app": name}}, "spec": pod_spec(restartPolicy="Never", **spec)}
    stated = {"schedule": schedule, "jobTemplate": {"spec": {"template": pods, **(job or {})}}}
    return resource("batch/v1", "CronJob", name, namespace, spec=stated | (cron or {}))


def hpa(
    name,
    least=1,
    most=10,
    *,
    target=None,
    kind="Deployment",
    current=None,
    cpu=70,
    namespace="default",
    **spec,
):
    """Return an HPA of the workload `target` (default: `name`), with a target for cpu."""
    goal = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": cpu}}
    stated = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": kind, "name": target or name},
        "minReplicas": least,
        "maxReplicas": most,
        "metrics": [{"type": "Resource", "resource": goal}],
    }
    replicas = least if current is None else current
    status = {"currentReplicas": replicas, "desiredReplicas": replicas}
    return resource(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        name,
        namespace,
        spec=_present(stated | spec),
        status=status,
    )


def scaled_object(name, *, target=None, namespace="default", annotations=None, **spec):
    stated = {"scaleTargetRef": {"name": target or name}, "triggers": [{"type": "aws-sqs-queue"}]}
    metadata = {"annotations": annotations}
    return resource(
        "keda.sh/v1alpha1", "ScaledObject", name, namespace, metadata=metadata, spec=stated | spec
    )


def budget(name, app=None, *, allowed=1, healthy=2, namespace="default", status=None, **spec):
    """Return a budget over the pods labelled `app` (default: `name`), with a fresh status."""
    spec.setdefault("selector", {"matchLabels": {"app": app or name}})
    if "minAvailable" not in spec:
        spec.setdefault("maxUnavailable", allowed)
    state = {
        "observedGeneration": 1,
        "disruptionsAllowed": allowed,
        "currentHealthy": healthy,
        "desiredHealthy": max(0, healthy - allowed),
        "expectedPods": healthy,
        **(status or {}),
    }
    kind, metadata = "PodDisruptionBudget", {"generation": 1}
    return resource("policy/v1", kind, name, namespace, metadata=metadata, spec=spec, status=state)


def service(name, app=None, *, namespace="default"):
    spec = {"selector": {"app": app or name}, "ports": [{"port": 80}]}
    return resource("v1", "Service", name, namespace, spec=spec)


def namespace(name, labels=None):
    labels = {"kubernetes.io/metadata.name": name, **(labels or {})}
    return resource("v1", "Namespace", name, metadata={"labels": labels})


def spread(app, key=HOSTNAME, *, hard=True, **fields):
    """Return one entry of `topologySpreadConstraints`."""
    return {
        "labelSelector": {"matchLabels": {"app": app}},
        "topologyKey": key,
        "maxSkew": 1,
        "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway",
        **fields,
    }


def affinity_term(app, key=HOSTNAME, **fields):
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key, **fields}


def near(app, key=HOSTNAME, **fields):
    """Return an `affinity` that requires a pod of `app` in the same domain."""
    terms = [affinity_term(app, key, **fields)]
    return {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}


def apart(app, key=HOSTNAME, **fields):
    """Return an `affinity` that forbids a pod of `app` in the same domain."""
    return {"podAntiAffinity": near(app, key, **fields)["podAffinity"]}


def node_term(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": [*values]}]}


def storage_class(name="gp3", *, provisioner=EBS, mode="WaitForFirstConsumer", **fields):
    fields |= {"provisioner": provisioner, "volumeBindingMode": mode}
    return resource("storage.k8s.io/v1", "StorageClass", name, **fields)


def claim(name, *, namespace="default", mode="ReadWriteOnce", annotations=None, **spec):
    """Return a claim of 10Gi, which is bound if it has a `volumeName`."""
    bound = "volumeName" in spec
    defaults = {
        "accessModes": [mode],
        "resources": {"requests": {"storage": "10Gi"}},
        "storageClassName": "gp3",
    }
    done = {"pv.kubernetes.io/bind-completed": "yes"} if bound else {}
    return resource(
        "v1",
        "PersistentVolumeClaim",
        name,
        namespace,
        metadata={"annotations": done | (annotations or {})},
        spec=defaults | spec,
        status={"phase": "Bound" if bound else "Pending"},
    )


def volume(name, zone=None, *, mode="ReadWriteOnce", labels=None, **spec):
    """Return an EBS volume of 10Gi, which is available unless it has a `claimRef`."""
    defaults = {
        "accessModes": [mode],
        "capacity": {"storage": "10Gi"},
        "csi": {"driver": EBS, "volumeHandle": f"vol-{name}"},
        "storageClassName": "gp3",
    }
    if zone:
        terms = [node_term(ZONE, "In", zone)]
        defaults["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
    return resource(
        "v1",
        "PersistentVolume",
        name,
        metadata={"labels": labels},
        spec=_present(defaults | spec),
        status={"phase": "Bound" if "claimRef" in spec else "Available"},
    )


def bound_claim(name, zone="us-east-1a", *, namespace="default", mode="ReadWriteOnce", **fields):
    """Return a claim and its volume, to which `fields` go. Pods use it with `claims=[name]`."""
    volume_name = f"pv-{namespace}-{name}"
    reference = {"namespace": namespace, "name": name}
    return [
        claim(name, namespace=namespace, mode=mode, volumeName=volume_name),
        volume(volume_name, zone, mode=mode, claimRef=reference, **fields),
    ]


def csi_node(name, limit, driver=EBS):
    drivers = [{"name": driver, "nodeID": name, "allocatable": {"count": limit}}]
    return resource("storage.k8s.io/v1", "CSINode", name, spec={"drivers": drivers})


def situation(items, *, now=NOW, seed=0, memory=None, cloud=None, **policy):
    """Read objects at the test catalogue's prices. `policy` has the config file's tables."""
    cluster = cluster_from_objects(items)
    # Most tests are about one moment. Those about the peak ask for it.
    settings = Policy.model_validate(overlay({"plan": {"demand": "now"}}, policy))
    return Situation(cluster, catalog(), now, settings, seed, memory, cloud or CloudFacts())


@cache
def catalog():
    return read_catalog(CATALOG)


def _condition(kind, true=True):
    return {"type": kind, "status": str(bool(true)), "lastTransitionTime": CREATED}


def _present(mapping):
    return {key: value for key, value in mapping.items() if value is not None}
