from datetime import timedelta

import pytest

from kube_sunset.drain.assess import assess_drain
from kube_sunset.model.reasons import Code
from tests.support.data import NOW
from tests.support.objects import (
    bound_claim,
    budget,
    claim,
    node,
    owner_reference,
    pod,
    resource,
    situation,
    storage_class,
    workload,
)

SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"
DISRUPT = "karpenter.sh/do-not-disrupt"
SCRATCH = [{"name": "scratch", "emptyDir": {}}, {"name": "logs", "hostPath": {"path": "/var/log"}}]
EPHEMERAL = [
    {"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": {"storageClassName": "gp3"}}}}
]
ROLLOUT = resource("argoproj.io/v1alpha1", "Rollout", "web", "default")
OTHER = workload("other", []) + workload("other", [], kind="DaemonSet")


def assess(items, **drain):
    return assess_drain(situation([node("a"), node("b"), *items], drain=drain))


def codes(items, **drain):
    return [reason.code for reason in assess(items, **drain).blocks["a"]]


def web(**fields):
    return workload("web", ["a", "b"], **fields)


def ago(**amount):
    return (NOW - timedelta(**amount)).isoformat()


def with_metadata(items, position, **metadata):
    items[position]["metadata"].update(metadata)
    return items


def with_template(items, **spec):
    items[0]["spec"]["template"]["spec"].update(spec)
    return items


def system_pod(created, **fields):
    return with_metadata(web(namespace="kube-system", **fields), 1, creationTimestamp=created)


def lost_claim():
    items = bound_claim("data")
    items[0]["status"]["phase"] = "Lost"
    return items


def db(*nodes):
    return workload("db", nodes or ["a"], kind="StatefulSet", claims=["data"])


MOVES = {
    "replica": web(),
    "job": web(kind="Job"),
    "stateful": web(kind="StatefulSet"),
    "bare but vouched for": [pod("web-0", "a", annotations={SAFE: "true"})],
    "local storage but vouched for": web(volumes=SCRATCH, annotations={SAFE: "true"}),
    "memory scratch": web(volumes=[{"name": "m", "emptyDir": {"medium": "Memory"}}]),
    "named volumes": web(volumes=SCRATCH, annotations={f"{SAFE}-local-volumes": "scratch,logs"}),
    "system pod, 2 h old": system_pod(ago(hours=2)),
    "young system pod with a budget": [
        *system_pod(ago(minutes=30)),
        budget("web", namespace="kube-system"),
    ],
    "protection run out": web(annotations={DISRUPT: "16h"}),
    "protection off": web(annotations={DISRUPT: "false"}),
    "tolerates another taint": web(tolerations=[{"key": "gpu", "operator": "Exists"}]),
    "own volume": db() + bound_claim("data"),
    "shared file system": db("a", "b") + bound_claim("data", mode="ReadWriteMany"),
    "ephemeral volume": [*web(volumes=EPHEMERAL), storage_class()],
    "low priority": web(priority=-100),
    "terminating, under a spent budget": [
        *with_metadata(web(kind="StatefulSet"), 1, deletionTimestamp=ago(seconds=60)),
        budget("web", allowed=0),
    ],
}
IGNORED = {
    "daemon": web(kind="DaemonSet", annotations={SAFE: "false"}, volumes=SCRATCH),
    "daemon by annotation": [
        pod("p", "a", annotations={"cluster-autoscaler.kubernetes.io/daemonset-pod": "true"})
    ],
    "mirror": [pod("p", "a", annotations={"kubernetes.io/config.mirror": "x"})],
    "long terminating": [pod("p", "a", metadata={"deletionTimestamp": ago(seconds=61)})],
    "replaced already": with_metadata(web(), 1, deletionTimestamp=ago(seconds=1)),
}
HELD = {
    "bare": ([pod("web-0", "a")], Code.NOT_REPLICATED, "no controller"),
    "custom owner": ([pod("web-0", "a", owner=ROLLOUT)], Code.NOT_REPLICATED, "Rollout web"),
    "orphan": (web()[1:] + OTHER, Code.NO_CONTROLLER, "ReplicaSet web"),
    "orphan daemon": (web(kind="DaemonSet")[1:] + OTHER, Code.NO_CONTROLLER, "DaemonSet web"),
    "orphan vouched for": (web(annotations={SAFE: "true"})[1:] + OTHER, Code.NO_CONTROLLER, "web"),
    "namesake owner": (with_metadata(web(), 0, uid="new"), Code.NO_CONTROLLER, "no longer"),
    "owner going": (
        with_metadata(web(), 0, deletionTimestamp=ago(seconds=1)),
        Code.NO_CONTROLLER,
        "being deleted",
    ),
    "system pod, 30 min old": (system_pod(ago(minutes=30)), Code.SYSTEM_POD, "1h"),
    "system pod, 1 h old": (system_pod(ago(hours=1)), Code.SYSTEM_POD, "1h"),
    "system pod of no age": (system_pod(None), Code.SYSTEM_POD, "unknown age"),
    "system pod, 2 h old and not safe": (
        system_pod(ago(hours=2), annotations={SAFE: "false"}),
        Code.NOT_SAFE,
        f"{SAFE}=false",
    ),
    "local storage": (web(volumes=SCRATCH), Code.LOCAL_STORAGE, "2 volumes"),
    "volume names are not trimmed": (
        web(volumes=SCRATCH, annotations={f"{SAFE}-local-volumes": "scratch, logs"}),
        Code.LOCAL_STORAGE,
        "(logs)",
    ),
    "vouched for, under a spent budget": (
        [*web(annotations={SAFE: "true"}), budget("web", allowed=0)],
        Code.BUDGET,
        "allows 0 disruptions: 2 healthy of 2 expected, 2 required",
    ),
    "on completion": (
        [pod("web-0", "a", annotations={SAFE: "on-completion"})],
        Code.ON_COMPLETION,
        "on-completion",
    ),
    "do not disrupt": (
        web(annotations={DISRUPT: "true", SAFE: "true"}),
        Code.DO_NOT_DISRUPT,
        f"{DISRUPT}=true",
    ),
    "do not disrupt a daemon": (
        web(kind="DaemonSet", annotations={DISRUPT: "true"}),
        Code.DO_NOT_DISRUPT,
        DISRUPT,
    ),
    "unreadable protection": (web(annotations={DISRUPT: "yes"}), Code.DO_NOT_DISRUPT, "neither"),
    "protected": (web(annotations={DISRUPT: "17h"}), Code.PROTECTED, "2026-12-02T01:00:00Z"),
    "other scheduler": (web(schedulerName="volcano"), Code.NOT_MODELLED, "volcano"),
    "device claims": (
        web(resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}]),
        Code.NOT_MODELLED,
        "resourceClaims",
    ),
    "gated successor": (
        with_template(web(), schedulingGates=[{"name": "quota"}]),
        Code.NOT_MODELLED,
        "schedulingGates",
    ),
    "template names a node": (with_template(web(), nodeName="a"), Code.PINNED, "nodeName"),
    "tolerates all": (web(tolerations=[{"operator": "Exists"}]), Code.PINNED, "unschedulable"),
    "no claim": (db(), Code.VOLUME, "default/data, which was not found"),
    "no volume": ([*db(), claim("data", volumeName="pv")], Code.VOLUME, "pv was not found"),
    "lost claim": (db() + lost_claim(), Code.VOLUME, "lost"),
    "claim going": (
        db() + with_metadata(bound_claim("data"), 0, deletionTimestamp=ago(seconds=1)),
        Code.VOLUME,
        "being deleted",
    ),
    "volume going": (
        db() + with_metadata(bound_claim("data"), 1, deletionTimestamp=ago(seconds=1)),
        Code.VOLUME,
        "pv-default-data is being deleted",
    ),
    "scarce ephemeral volume": (
        [*web(volumes=EPHEMERAL), storage_class(provisioner="kubernetes.io/no-provisioner")],
        Code.NOT_MODELLED,
        "StorageClass gp3",
    ),
    "shared disk": (db("a", "b") + bound_claim("data"), Code.VOLUME, "2 pods share"),
}


@pytest.mark.parametrize("case", MOVES)
def test_a_pod_moves(case):
    report = assess(MOVES[case])
    assert report.blocks["a"] == ()
    assert len(report.leaving["a"]) == 1


@pytest.mark.parametrize("case", IGNORED)
def test_a_pod_neither_moves_nor_holds(case):
    report = assess(IGNORED[case])
    assert (report.blocks["a"], report.leaving["a"]) == ((), ())


@pytest.mark.parametrize("case", HELD)
def test_a_pod_holds_its_node(case):
    items, code, mention = HELD[case]
    (reason,) = assess(items).blocks["a"]
    assert reason.code == code
    assert mention in reason.message
    assert reason.pod.endswith("-0")
    assert reason.pod in reason.message


def test_every_blocker_of_every_pod_is_reported_with_what_must_change():
    bare = pod("bare", "a", labels={"app": "web"}, annotations={SAFE: "false"}, volumes=SCRATCH)
    report = assess([bare, *workload("web", ["a", "a"]), budget("web", allowed=0)])
    assert [(each.code, each.pod, str(each.object)) for each in report.blocks["a"]] == [
        (Code.NOT_REPLICATED, "default/bare", "Pod default/bare"),
        (Code.NOT_SAFE, "default/bare", "Pod default/bare"),
        (Code.BUDGET, "default/bare", "PodDisruptionBudget default/web"),
        (Code.LOCAL_STORAGE, "default/bare", "Pod default/bare"),
        (Code.BUDGET, "default/web-0", "PodDisruptionBudget default/web"),
        (Code.BUDGET, "default/web-1", "PodDisruptionBudget default/web"),
    ]
    assert [each.name for each in report.leaving["a"]] == ["bare", "web-0", "web-1"]


@pytest.mark.parametrize(
    ("case", "setting"),
    [
        ("custom owner", {"skip_nodes_with_custom_controller_pods": False}),
        ("orphan", {"skip_nodes_with_custom_controller_pods": False}),
        ("system pod, 30 min old", {"skip_nodes_with_system_pods": False}),
        ("system pod, 30 min old", {"blocking_system_pod_timeout": "29m"}),
        ("local storage", {"skip_nodes_with_local_storage": False}),
    ],
)
def test_a_setting_lifts_a_hold(case, setting):
    assert codes(HELD[case][0], **setting) == []


def test_a_bare_pod_holds_whatever_the_settings():
    items = HELD["bare"][0]
    assert codes(items, skip_nodes_with_custom_controller_pods=False) == [Code.NOT_REPLICATED]


def test_the_fewest_replicas_apply_to_replica_sets_only():
    assert codes(web(), min_replica_count=2) == []
    assert codes(web(), min_replica_count=3) == [Code.MIN_REPLICAS]
    assert codes(web(kind="StatefulSet"), min_replica_count=3) == []


def test_a_stateful_set_of_another_api_group_is_not_looked_up():
    kruise = resource("apps.kruise.io/v1beta1", "StatefulSet", "web", "default")
    assert codes([pod("p", "a", owner=kruise), *workload("db", [], kind="StatefulSet")]) == []


def test_replicas_are_protected_from_their_own_start():
    items = web(annotations={DISRUPT: "1h"})
    items[2]["status"]["startTime"] = ago(minutes=45)
    holds = assess(items).blocks
    assert holds["a"] == ()
    assert [reason.until for reason in holds["b"]] == [NOW + timedelta(minutes=15)]


def test_a_pod_that_must_finish_needs_no_destination():
    assert assess(HELD["on completion"][0]).leaving["a"] == ()


def test_only_pods_strictly_below_the_cutoff_are_expendable():
    items = [pod("below", "a", priority=-11), pod("at", "a", priority=-10), pod("unset", "a")]
    report = assess(items, expendable_pods_priority_cutoff=-10)
    assert report.expendable == {"default/below"}
    assert [each.name for each in report.leaving["a"]] == ["at", "unset"]
    assert [each.pod for each in report.blocks["a"]] == ["default/at", "default/unset"]


def test_the_only_ready_replica_is_flagged_and_can_be_forbidden():
    items = web(kind="Deployment") + workload("pair", ["a", "b"])
    items[3]["status"]["conditions"] = [{"type": "Ready", "status": "False"}]
    assert assess(items).only_replicas == {"default/web-0"}
    assert codes(items) == []
    (reason,) = assess(items, allow_outages=False).blocks["a"]
    assert (reason.code, str(reason.object)) == (Code.ONLY_REPLICA, "Deployment default/web")


def test_the_workloads_of_one_operator_are_not_each_other_s_replicas():
    items = workload("web", ["a"], kind="Deployment") + workload("db", ["b"], kind="StatefulSet")
    for controller in (items[0], items[3]):
        controller["metadata"]["ownerReferences"] = [owner_reference(ROLLOUT)]
    assert assess(items).only_replicas == {"default/web-0", "default/db-0"}


def test_replicas_are_counted_across_the_replica_sets_of_a_rollout():
    old, new = workload("web", ["a"], kind="Deployment"), workload("new", ["b"])
    new[0]["metadata"]["ownerReferences"] = old[1]["metadata"]["ownerReferences"]
    assert assess(old + new).only_replicas == frozenset()
