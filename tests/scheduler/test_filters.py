"""For each filter, the nodes that the Pending pod `p` may go to, of a and b (zone a) and c."""

from kube_sunset.kube.snapshot import cluster_from_objects
from kube_sunset.scheduler.rejections import find_rejections
from tests.scheduler.case_tables import each_case
from tests.scheduler.reference.filters import failures
from tests.scheduler.twin import Twin
from tests.support import objects as k8s
from tests.support.objects import ZONE, apart, container, near, node, pod, spread, taint

WEB = {"app": "web"}
TERMINATING = {"deletionTimestamp": k8s.CREATED}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def p(**fields):
    return pod("p", **fields)


def web(*nodes, **fields):
    return [pod(f"web-{i}", name, labels=WEB, **fields) for i, name in enumerate(nodes)]


def nominee(name, to, **fields):
    return pod(name, status={"nominatedNodeName": to}, **fields)


def on_nodes(*terms):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [*terms]}}}


def listening(name="app", **port):
    return [container(name, ports=[{"containerPort": 80, "hostPort": 80, **port}])]


def sidecar(cpu):
    return container("sidecar", cpu, restartPolicy="Always")


def disk(kind, **source):
    return [{"name": "disk", kind: source}]


def changed(item, part, **fields):
    return item | {part: item[part] | fields}


def spreading(*constraints, **fields):
    return p(labels=WEB, topologySpreadConstraints=[*constraints], **fields)


def local_volume(name, zone):
    return k8s.volume(name, zone, csi=None, local={"path": "/mnt"})


CORDONED = node("a", unschedulable=True)
TAINTED = node("a", taints=[taint("gpu", "yes")])
RACKS = [node("a", labels={"rack": "2"}), node("b", labels={"rack": "10"})]
HALF_FULL = pod("half", "a", cpu="1920m")
MANUAL = k8s.storage_class(provisioner="kubernetes.io/no-provisioner")
ONE_SLOT = [k8s.csi_node("a", 1), *k8s.bound_claim("x", None), *k8s.bound_claim("y", None)]
ISCSI = {"targetPortal": "10.0.0.9", "iqn": "iqn.2001-04.com.example:a", "lun": 0}
BOUND, ITS_VOLUME = k8s.bound_claim("x", None)

CASES = {
    "NodeUnschedulable": {
        "cordoned": ("bc", [CORDONED, p()]),
        "tolerates everything": ("abc", [CORDONED, p(tolerations=[{"operator": "Exists"}])]),
        "conditions are not read": ("abc", [node("a", ready=False), p()]),
    },
    "TaintToleration": {
        "untolerated": ("bc", [TAINTED, p()]),
        "equal value": ("abc", [TAINTED, p(tolerations=[{"key": "gpu", "value": "yes"}])]),
        "other value": ("bc", [TAINTED, p(tolerations=[{"key": "gpu", "value": "no"}])]),
        "other effect": ("bc", [TAINTED, p(tolerations=[taint("gpu", "yes", "NoExecute")])]),
        "only a preference": ("abc", [node("a", taints=[taint("k", "", "PreferNoSchedule")]), p()]),
    },
    "NodeAffinity": {
        "selector": ("c", [p(nodeSelector={ZONE: "us-east-1b"})]),
        "numbers, not text": (
            "b",
            [*RACKS, p(affinity=on_nodes(k8s.node_term("rack", "Gt", "2")))],
        ),
        "NotIn passes an absent key": (
            "bc",
            [*RACKS, p(affinity=on_nodes(k8s.node_term("rack", "NotIn", "2")))],
        ),
        "an empty term matches nothing": (
            "ab",
            [*RACKS, p(affinity=on_nodes({}, k8s.node_term("rack", "Exists")))],
        ),
    },
    "NodePorts": {
        "taken": ("bc", [*web("a", containers=listening()), p(containers=listening())]),
        "other protocol": (
            "abc",
            [*web("a", containers=listening(protocol="UDP")), p(containers=listening())],
        ),
        "other address, and the wildcard": (
            "ac",
            [
                pod("one", "a", containers=listening(hostIP="10.0.0.1")),
                pod("all", "b", containers=listening()),
                p(containers=listening(hostIP="10.0.0.2")),
            ],
        ),
        "an init container lets go": (
            "abc",
            [*web("a", initContainers=listening("init")), p(containers=listening())],
        ),
        "the host network": (
            "bc",
            [
                *web("a", containers=listening()),
                p(hostNetwork=True, containers=[container(ports=[{"containerPort": 80}])]),
            ],
        ),
    },
    "NodeResourcesFit": {
        "exactly": ("abc", [HALF_FULL, p(cpu="2")]),
        "one millicore over": ("bc", [HALF_FULL, p(cpu="2001m")]),
        "no pod slot": ("bc", [node("a", pods=1), HALF_FULL, p()]),
        "none of what is overcommitted": ("abc", [*web("a", memory="99Gi"), p(memory=None)]),
        "a sidecar adds": ("bc", [HALF_FULL, p(cpu="1500m", initContainers=[sidecar("1")])]),
        "an init container before a sidecar": (
            "abc",
            [HALF_FULL, p(initContainers=[container("init", "2"), sidecar("1")])],
        ),
        "an init container after a sidecar": (
            "bc",
            [HALF_FULL, p(initContainers=[sidecar("1"), container("init", "2")])],
        ),
        "pod-level requests": ("bc", [HALF_FULL, p(resources={"requests": {"cpu": "3"}})]),
        "overhead": ("bc", [HALF_FULL, p(cpu="2", overhead={"cpu": "1m"})]),
        "an unlisted resource is zero": (
            "a",
            [node("a", allocatable={"nvidia.com/gpu": "1"}), p(limits={"nvidia.com/gpu": "1"})],
        ),
        "a finished pod": ("abc", [*web("a", cpu="3", phase="Succeeded"), p(cpu="2")]),
        "a terminating pod": ("bc", [*web("a", cpu="3", metadata=TERMINATING), p(cpu="2")]),
        "a nominated pod": ("bc", [nominee("n", "a", cpu="3"), p(cpu="2")]),
        "a less important nominated pod": (
            "abc",
            [nominee("n", "a", cpu="3"), p(cpu="2", priority=1)],
        ),
    },
    "VolumeRestrictions": {
        "ReadWriteOncePod": (
            "",
            [
                *k8s.bound_claim("x", None, mode="ReadWriteOncePod"),
                *web("a", claims=["x"], metadata=TERMINATING),
                p(claims=["x"]),
            ],
        ),
        "EBS, even read-only": (
            "bc",
            [
                *web("a", volumes=disk("awsElasticBlockStore", volumeID="vol-1", readOnly=True)),
                p(volumes=disk("awsElasticBlockStore", volumeID="vol-1", readOnly=True)),
            ],
        ),
        "iSCSI, unless both only read": (
            "ac",
            [
                pod("reader", "a", volumes=disk("iscsi", **ISCSI, readOnly=True)),
                pod("writer", "b", volumes=disk("iscsi", **ISCSI)),
                p(volumes=disk("iscsi", **ISCSI, readOnly=True)),
            ],
        ),
    },
    "NodeVolumeLimits": {
        "full": ("bc", [*ONE_SLOT, *web("a", claims=["x"]), p(claims=["y"])]),
        "already attached": ("abc", [*ONE_SLOT, *web("a", claims=["x"]), p(claims=["x"])]),
        "an unbound claim": (
            "bc",
            [*ONE_SLOT, k8s.storage_class(), k8s.claim("z"), p(claims=["x", "z"])],
        ),
        "a leftover attachment": (
            "bc",
            [
                *ONE_SLOT,
                k8s.resource(
                    "storage.k8s.io/v1",
                    "VolumeAttachment",
                    "left",
                    spec={
                        "attacher": k8s.EBS,
                        "nodeName": "a",
                        "source": {"persistentVolumeName": "pv-default-x"},
                    },
                ),
                p(claims=["y"]),
            ],
        ),
    },
    "VolumeBinding": {
        "the volume's zone": ("c", [*k8s.bound_claim("x", "us-east-1b"), p(claims=["x"])]),
        "a missing claim": ("", [p(claims=["x"])]),
        "a lost claim": ("", [changed(BOUND, "status", phase="Lost"), ITS_VOLUME, p(claims=["x"])]),
        "a claim being deleted": (
            "",
            [changed(BOUND, "metadata", **TERMINATING), ITS_VOLUME, p(claims=["x"])],
        ),
        "unbound and immediate": (
            "",
            [k8s.storage_class(mode="Immediate"), k8s.claim("x"), p(claims=["x"])],
        ),
        "a selected node": (
            "b",
            [
                k8s.storage_class(),
                k8s.claim("x", annotations={"volume.kubernetes.io/selected-node": "b"}),
                p(claims=["x"]),
            ],
        ),
        "a free volume": (
            "c",
            [MANUAL, k8s.claim("x"), local_volume("free", "us-east-1b"), p(claims=["x"])],
        ),
    },
    "VolumeZone": {
        "several zones": (
            "c",
            [
                *k8s.bound_claim("x", None, labels={ZONE: "us-east-1b__us-east-1c"}),
                p(claims=["x"]),
            ],
        ),
        "a beta key, and a node with no zone": (
            "ac",
            [
                node("a", zone=None),
                *k8s.bound_claim(
                    "x", None, labels={"failure-domain.beta.kubernetes.io/zone": "us-east-1b"}
                ),
                p(claims=["x"]),
            ],
        ),
    },
    "PodTopologySpread": {
        "the emptiest zone": ("c", [*web("a"), spreading(spread("web", ZONE))]),
        "a node without the key": ("bc", [node("a", zone=None), spreading(spread("web", ZONE))]),
        "a cordoned node is a domain": ("", [CORDONED, *web("b", "c"), spreading(spread("web"))]),
        "unless taints are honoured": (
            "bc",
            [CORDONED, *web("b", "c"), spreading(spread("web", nodeTaintsPolicy="Honor"))],
        ),
        "a zone that the selector rules out": (
            "ab",
            [*web("a"), spreading(spread("web", ZONE), nodeSelector={ZONE: "us-east-1a"})],
        ),
        "too few domains": ("", [*web("a", "c"), spreading(spread("web", ZONE, minDomains=3))]),
        "terminating pods": ("abc", [*web("a", metadata=TERMINATING), spreading(spread("web"))]),
        "another namespace": ("abc", [*web("a", namespace="other"), spreading(spread("web"))]),
        "an empty selector": ("abc", [*web("a"), spreading(spread("web", labelSelector={}))]),
        "nominated pods count on their own node only": (
            "b",
            [
                nominee("n1", "a", labels=WEB),
                nominee("n2", "c", labels=WEB),
                spreading(spread("web", ZONE)),
            ],
        ),
    },
    "InterPodAffinity": {
        "near": ("ab", [*web("a"), p(affinity=near("web", ZONE))]),
        "near nobody": ("", [p(affinity=near("web"))]),
        "the first of its kind": ("abc", [p(labels=WEB, affinity=near("web"))]),
        "a peer on a cordoned node": (
            "",
            [CORDONED, *web("a", metadata=TERMINATING), p(labels=WEB, affinity=near("web"))],
        ),
        "apart": ("c", [*web("a"), p(affinity=apart("web", ZONE))]),
        "apart, by the other's rule": ("bc", [pod("x", "a", affinity=apart("web")), p(labels=WEB)]),
        "its own namespace only": ("abc", [*web("a", namespace="other"), p(affinity=apart("web"))]),
        "every namespace": (
            "bc",
            [*web("a", namespace="other"), p(affinity=apart("web", namespaceSelector={}))],
        ),
    },
}


@each_case(CASES)
def test_feasible_nodes(plugin, expected, items):
    twin = Twin(cluster_from_objects(items))
    assert "".join(twin.agreed_scores("default/p")) == expected

    pending, nodes = twin.world.pods["default/p"], twin.world.nodes.values()
    if any(plugin in failures(twin.world, pending, each) for each in nodes):
        rejections = find_rejections(twin.simulation, twin.simulation.pod_index[pending.key])
        assert plugin in rejections.by_plugin or "nominated" in rejections.nearest
