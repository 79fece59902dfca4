"""A dump that lacks pods is refused, and an idle or changing cluster is not."""

import io
import json

import pytest

import kube_sunset
from kube_sunset.kube.kinds import KINDS
from kube_sunset.model.errors import BadInputError
from kube_sunset.service.snapshots import write_snapshot
from tests.support import objects as make
from tests.support.data import NOW, cluster_path, read_items

NAMESPACES = [make.namespace(name) for name in ("default", "kube-public", "kube-system", "shop")]
API_SERVICE = make.resource("v1", "Service", "kubernetes", "default", spec={})
WEB = make.workload("web", ["n0", "n1", "n2"], kind="Deployment", namespace="shop")


def fleet(size, **status):
    nodes = [make.node(f"n{number}") for number in range(size)]
    for node in nodes:
        node["status"] |= status
    names = [node["metadata"]["name"] for node in nodes]
    return [*nodes, *make.workload("proxy", names, kind="DaemonSet", namespace="kube-system")]


def without(kind, items):
    return [item for item in items if item["kind"] != kind]


def counting(items, **status):
    return [item if item["kind"] == "Pod" else item | {"status": status} for item in items]


def cluster_info(items, *namespaces):
    def typed(kind, namespace=None):
        found = [
            item
            for item in items
            if (item["kind"], item["metadata"].get("namespace")) == (kind, namespace)
        ]
        return json.dumps({"kind": f"{kind}List", "items": found})

    kinds = ("ReplicationController", "Service", "DaemonSet", "Deployment", "ReplicaSet", "Pod")
    return typed("Node") + "".join(typed(kind, each) for each in namespaces for kind in kinds)


def as_dump(content):
    return content if isinstance(content, str) else json.dumps(make.as_list(content))


DISK = make.volume("disk", claimRef={"namespace": "shop", "name": "data"})
PARTIAL = {
    "controllers": (fleet(3) + without("Pod", WEB), "3 of the 3 of Deployment shop/web"),
    "deployments alone": (fleet(3) + WEB[:1], "Deployment shop/web"),
    "one node's pods": (fleet(9)[:11], "8 of the 9 of DaemonSet"),
    "budget": ([*fleet(3), make.budget("web", namespace="shop")], "Budget shop/web counts 2"),
    "mounted volumes": (fleet(3, volumesInUse=["vol-1"]), "attached to 3 nodes"),
    "bound volume": ([*fleet(3), DISK | {"status": {"phase": "Bound"}}], "has nothing (shop)"),
    "only system pods": (fleet(12), "namespace kube-system"),
    "-n kube-system": (fleet(12) + NAMESPACES, "namespace kube-system"),
    "-n shop": (fleet(3, images=[{"names": ["eks/kube-proxy:1"]}])[:3] + WEB, "only of shop"),
    "cluster-info": (cluster_info(fleet(12), "kube-system", "default"), "12 of 12"),
    "cluster-info in shop": (cluster_info(fleet(12) + WEB, "kube-system", "shop"), "9 of 12"),
    "must-gather": (
        as_dump([*fleet(12), API_SERVICE, *map(make.namespace, ("default", "openshift-dns"))])
        + '{"kind": "PodList", "items": []}' * 2,
        "12 of 12",
    ),
}
WHOLE = {
    "idle": [*fleet(12), *NAMESPACES, API_SERVICE],
    "scaled to zero": fleet(12) + make.workload("web", [], namespace="shop"),
    "idle, cluster-info -A": cluster_info(fleet(12), "kube-system", "default", "kube-public"),
    "scaling up": fleet(3) + counting(WEB, replicas=5),
    "no ReplicaSets": fleet(3) + without("ReplicaSet", WEB),
    "blocked by a quota": [
        *fleet(3),
        *counting(without("Pod", WEB), replicas=0),
        make.budget("web", namespace="shop", healthy=0, status={"expectedPods": 3}),
    ],
    "crashing": fleet(3) + make.workload("web", ["n0"] * 9, ready=False),
    "a Job just began": fleet(3) + make.workload("job", ["n0"] * 3, kind="Job")[:1],
    "one volume detaching": fleet(1, volumesInUse=["vol-1"]) + fleet(3)[1:3] + WEB,
}


@pytest.mark.parametrize("case", PARTIAL)
def test_a_partial_dump_is_refused_with_the_evidence_and_the_remedy(read, case):
    content, evidence = PARTIAL[case]
    with pytest.raises(BadInputError, match=r"--allow-partial.*kubectl get -A") as raised:
        read(as_dump(content), allow_partial=False)
    assert evidence in str(raised.value)


@pytest.mark.parametrize("anonymize", [False, True])
@pytest.mark.parametrize("case", PARTIAL | WHOLE)
def test_a_snapshot_is_judged_as_its_source_was(read, tmp_path, case, anonymize):
    source, output = tmp_path / "source", io.BytesIO()
    source.write_text(as_dump(PARTIAL[case][0] if case in PARTIAL else WHOLE[case]))
    assert write_snapshot(output, [str(source)], anonymize=anonymize).partial == (case in PARTIAL)
    assert read(output.getvalue()).partial == (case in PARTIAL)


def test_a_small_fleet_of_system_pods_gets_a_warning(read):
    cluster = read(as_dump(fleet(3)), allow_partial=False)
    assert "namespace kube-system" in cluster.warnings[0]


def test_a_large_fleet_with_only_daemons_is_doubted_unless_all_namespaces_show(read):
    items = fleet(10) + make.workload("logs", ["n0"], kind="DaemonSet", namespace="shop")
    assert "without -A" in read(as_dump(items), allow_partial=False).warnings[0]
    assert read(as_dump(items + NAMESPACES), allow_partial=False).warnings == ()


def test_the_first_release_s_live_snapshot_of_an_idle_cluster_is_whole(read):
    provenance = {"version": 1, "listed": [kind.name for kind in KINDS]}
    assert read(make.as_list(fleet(12)) | {"kubeSunset": provenance}).warnings == ()


def test_the_pods_of_any_one_namespace_are_missed(read):
    items = read_items(cluster_path("shop"))
    pods = [item for item in items if item["kind"] == "Pod"]
    for namespace in {pod["metadata"]["namespace"] for pod in pods}:
        kept = [pod for pod in pods if pod["metadata"]["namespace"] != namespace]
        assert read(as_dump(without("Pod", items) + kept)).partial, namespace


@pytest.mark.parametrize("kind", ["List", "PodList"])
def test_another_whole_list_does_not_finish_a_first_page(refusal, kind):
    page = {"kind": kind, "metadata": {"continue": "x", "resourceVersion": "7"}, "items": WEB[2:]}
    whole = {"kind": kind, "metadata": {"resourceVersion": "9"}, "items": []}
    assert "more pages" in refusal(as_dump(fleet(3)) + json.dumps(page) + json.dumps(whole))


def test_the_setting_overrules_the_refusal_and_no_step_is_proven(tmp_path):
    path = tmp_path / "dump.json"
    path.write_text(as_dump(fleet(12)))
    with pytest.raises(kube_sunset.BadInputError, match="pods are missing"):
        kube_sunset.load(path)

    settings = {"plan": {"allow_partial": True, "replace": False}}
    plan = kube_sunset.advise(kube_sunset.load(path, settings=settings, now=NOW)).plan
    assert {step.assurance for step in plan.steps} == {"simulated"}
    assert any("Pods are missing" in warning for warning in plan.warnings)
