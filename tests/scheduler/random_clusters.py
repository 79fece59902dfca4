"""Small random clusters that use every scheduling feature, as raw objects.

Residents are put anywhere, so nodes may be overcommitted and rules already broken.
"""

import random

from kube_sunset.kube.snapshot import cluster_from_objects
from kube_sunset.model.offers import Offer
from tests.scheduler import random_pods
from tests.scheduler.random_pods import APPS, IMAGES, RACK, ZONES, maybe
from tests.support import objects as k8s

BETA_ZONE = "failure-domain.beta.kubernetes.io/zone"
LOCAL_DRIVER = "local.example.com"


def random_cluster(seed, *, version="v1.34.3", loadable=False):
    """Return the objects. With `loadable`, only what a lone scheduler can be shown.

    That leaves out priorities and nominations, which lead to preemption, and ephemeral volumes,
    which need a controller.
    """
    rng = random.Random(seed)
    names = [f"n{index}" for index in range(rng.randint(4, 8))]
    items = [k8s.namespace("default", {"team": "a"}), k8s.namespace("other", {"team": "b"})]
    items += _storage_classes(rng)
    items += [_node(rng, name, version) for name in names]
    items += [k8s.csi_node(name, rng.randint(1, 5)) for name in names if maybe(rng, 0.6)]
    items += [k8s.service(app) for app in APPS if maybe(rng, 0.3)]
    for index in range(rng.randint(6, 10)):
        items += _workload(rng, f"w{index}", names, loadable)
    return items


def random_offer(seed, version="v1.34.3"):
    """Return a node that could be added, with one DaemonSet pod."""
    rng = random.Random(f"offer {seed}")
    app, name = rng.choice(APPS), f"offer{seed}"
    spec = random_pods.random_spec(rng, app, [name], loadable=True) | {"volumes": []}
    daemon = k8s.workload(name, [name], kind="DaemonSet", labels={"app": app}, **spec)
    fresh = _node(rng, name, version)
    fresh["status"]["images"] = []
    cluster = cluster_from_objects([fresh, k8s.csi_node(name, 2), *daemon])
    node = cluster.nodes[0]
    return Offer("general", "m5.xlarge", node.zone, 0.192, node, cluster.pods)


def _node(rng, name, version):
    labels = {RACK: rng.choice(["1", "2", "10", None]), "disk": rng.choice(["ssd", "hdd", None])}
    taints = [
        k8s.taint(key, rng.choice("xy"), effect)
        for key in ("dedicated", "spot")
        for effect, chance in (("NoSchedule", 0.03), ("NoExecute", 0.02), ("PreferNoSchedule", 0.2))
        if maybe(rng, chance)
    ]
    return k8s.node(
        name,
        cpu=rng.choice(["3920m", "7910m", "15890m"]),
        memory=rng.choice(["6871Mi", "14735Mi", "29892Mi"]),
        pods=rng.choice([4, *[58] * 9]),
        zone=None if maybe(rng, 0.1) else rng.choice(ZONES),
        labels=labels,
        taints=taints,
        allocatable={"nvidia.com/gpu": "2", "hugepages-2Mi": "64Mi"} if maybe(rng, 0.5) else {},
        unschedulable=maybe(rng, 0.1),
        version=version,
        images={image: size for image, size in IMAGES.items() if maybe(rng, 0.4)},
    )


def _workload(rng, name, nodes, loadable):
    namespace = "other" if maybe(rng, 0.2) else "default"
    app = rng.choice(APPS)
    spec = random_pods.random_spec(rng, app, nodes, loadable)
    homes = [None if maybe(rng, 0.4) else rng.choice(nodes) for _ in range(rng.randint(1, 5))]
    labels = {"app": app, "track": rng.choice(["old", "new"])}
    kind = rng.choice(["ReplicaSet", "ReplicaSet", "StatefulSet", "Job"])
    controller, *pods = k8s.workload(
        name, homes, kind=kind, namespace=namespace, labels=labels, **spec
    )
    storage = []
    if maybe(rng, 0.08):
        mode = rng.choice(["ReadWriteMany", "ReadWriteOncePod"])
        storage += k8s.bound_claim(f"{name}-shared", None, namespace=namespace, mode=mode)
        for pod in pods:
            _mount(pod, f"{name}-shared")
    claims_each = rng.choice([0, 0, 0, 0, 0, 0, 1, 1, 2])
    for pod in pods:
        for index in range(claims_each):
            claim = f"{pod['metadata']['name']}-data{index}"
            _mount(pod, claim)
            storage += _claim(rng, claim, namespace, nodes, "nodeName" in pod["spec"])
        _give_history(rng, pod, nodes, loadable)
    return [controller, *pods, *storage]


def _mount(pod, claim):
    volume = {"name": claim, "persistentVolumeClaim": {"claimName": claim}}
    pod["spec"].setdefault("volumes", []).append(volume)


def _give_history(rng, pod, nodes, loadable):
    status = pod["status"]
    if "nodeName" not in pod["spec"]:
        if not loadable and maybe(rng, 0.2):
            status["nominatedNodeName"] = rng.choice(nodes)
    elif maybe(rng, 0.1):
        pod["metadata"]["deletionTimestamp"] = k8s.CREATED
    elif maybe(rng, 0.05):
        status["phase"] = "Succeeded"
    elif maybe(rng, 0.1):
        container = pod["spec"]["containers"][0]
        now = {"cpu": rng.choice(["50m", "1500m"]), "memory": rng.choice(["64Mi", "2Gi"])}
        identity = {"name": container["name"], "image": container["image"]}
        status["containerStatuses"] = [
            {**identity, "resources": {"requests": now}, "allocatedResources": now}
        ]
        reason = rng.choice(["Deferred", "Infeasible"])
        status["conditions"] += [{"type": "PodResizePending", "status": "True", "reason": reason}]


def _storage_classes(rng):
    zones = [{"matchLabelExpressions": [{"key": k8s.ZONE, "values": rng.sample(ZONES, 2)}]}]
    version = "storage.k8s.io/v1"
    return [
        k8s.storage_class("gp3"),
        k8s.storage_class("zonal", allowedTopologies=zones),
        k8s.storage_class("immediate", mode="Immediate"),
        k8s.storage_class("measured", provisioner=LOCAL_DRIVER),
        k8s.resource(version, "CSIDriver", LOCAL_DRIVER, spec={"storageCapacity": True}),
        *(
            k8s.resource(
                version,
                "CSIStorageCapacity",
                zone,
                "default",
                storageClassName="measured",
                nodeTopology={"matchLabels": {k8s.ZONE: zone}},
                capacity=rng.choice(["5Gi", "500Gi"]),
            )
            for zone in ZONES
        ),
    ]


def _claim(rng, name, namespace, nodes, in_use):
    zone = rng.choice(ZONES)
    if in_use or maybe(rng, 0.5):
        if maybe(rng, 0.3):
            labels = {rng.choice([k8s.ZONE, BETA_ZONE]): "__".join(rng.sample(ZONES, 2))}
            return k8s.bound_claim(name, None, namespace=namespace, labels=labels)
        return k8s.bound_claim(name, rng.choice([zone, None]), namespace=namespace)
    if maybe(rng, 0.05):
        return []
    if maybe(rng, 0.2):
        manual = k8s.storage_class(name, provisioner="kubernetes.io/no-provisioner")
        local = {"csi": None, "local": {"path": "/mnt"}, "storageClassName": name}
        claim = k8s.claim(name, namespace=namespace, storageClassName=name)
        return [manual, claim, k8s.volume(name, zone, **local)]
    chosen = {"volume.kubernetes.io/selected-node": rng.choice(nodes)} if maybe(rng, 0.2) else None
    storage_class = rng.choice(
        ["gp3", "gp3", "zonal", "zonal", "measured", "measured", "immediate"]
    )
    return [
        k8s.claim(name, namespace=namespace, annotations=chosen, storageClassName=storage_class)
    ]
