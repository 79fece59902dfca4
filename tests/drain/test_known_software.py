"""Scratch volumes and operators: what need not block, and what must not be patched."""

import io
import json

import pytest

from kube_sunset.advisor import make_plan
from kube_sunset.drain.assess import assess_drain
from kube_sunset.kube.anonymize import anonymize
from kube_sunset.kube.snapshot import read_cluster
from kube_sunset.model.reasons import Code
from tests.drain.test_successors import ADMISSION, JOBS
from tests.support import objects as make
from tests.support.objects import container, node, pod, resource, situation, workload

CNPG = resource("postgresql.cnpg.io/v1", "Cluster", "pg", "default")
KAFKA = resource("kafka.strimzi.io/v1beta2", "Kafka", "bus", "default")
PROMETHEUS = resource("monitoring.coreos.com/v1", "Prometheus", "main", "default")
UNKNOWN = resource("acme.io/v1", "Cluster", "acme-thing", "default")
RAY = resource("ray.io/v1", "RayCluster", "ml", "default")
LONGHORN = resource("longhorn.io/v1beta2", "InstanceManager", "im", "default")
KARPENTER = {"karpenter.sh/nodepool": "main"}
STORAGE, CONTROLLER = [Code.LOCAL_STORAGE], [Code.NOT_REPLICATED]


def running(name, *volumes, source="emptyDir", **fields):
    disks = [{"name": volume, source: {}} for volume in volumes]
    return workload("web", ["a"], containers=[container(name, **fields)], volumes=disks)


def assess(items, labels=None, **policy):
    return assess_drain(situation([node("a", labels=labels), node("b"), *items], **policy))


def codes(report):
    return [reason.code for reason in report.blocks["a"]]


# The objects, the node's labels, what blocks without the exemptions, and who is named.
EXEMPT = {
    "mesh": (running("istio-proxy", "istio-data", "workload-socket"), {}, STORAGE, "Istio"),
    "by image": (running("x", "tmp", image="r.io:5/a/argocd@sha256:1"), {}, STORAGE, "Argo CD"),
    "pattern": (
        running("datadog-lib-acme-init", "datadog-auto-instrumentation-acme"),
        {},
        STORAGE,
        "Datadog",
    ),
    "socket": (running("csi-attacher", "socket-dir", source="hostPath"), {}, STORAGE, "CSI"),
    "operator": ([pod("pg-1", "a", owner=CNPG)], {}, CONTROLLER, "CloudNativePG"),
    "chart's name": (running("kong", "acme-kong-prefix-dir", "acme-kong-tmp"), {}, STORAGE, "Kong"),
    "worker": ([pod("w", "a", owner=RAY)], {}, CONTROLLER, "KubeRay"),
    "pool's disk": (running("app", "data"), KARPENTER, STORAGE, "Karpenter"),
    "pool's operator": ([pod("p", "a", owner=UNKNOWN)], KARPENTER, CONTROLLER, "Karpenter"),
}
BLOCKED = {
    "unknown volume": (running("istio-proxy", "istio-data", "uploads"), {}, STORAGE),
    "unknown software": (running("app", "tmp"), {}, STORAGE),
    "host path": (running("coredns", "tmp", source="hostPath"), {}, STORAGE),
    "namesake kind": ([pod("p", "a", owner=UNKNOWN)], {}, CONTROLLER),
    "bare in a pool": ([pod("p", "a")], KARPENTER, CONTROLLER),
    "head": ([pod("h", "a", owner=RAY, labels={"ray.io/node-type": "head"})], {}, [Code.FATAL]),
    "dashboards": (running("grafana", "sc-dashboard-volume", "storage"), {}, STORAGE),
    "no controller in a pool": (
        [pod("p", "a", owner=resource("v1", "ConfigMap", "run", "default"))],
        KARPENTER,
        CONTROLLER,
    ),
    "an unknown operator's task in a pool": (
        [pod("p", "a", owner=resource("x.io/v1", "Run", "run", "default"), restartPolicy="Never")],
        KARPENTER,
        CONTROLLER,
    ),
    "replicas in a pool": ([pod("im", "a", owner=LONGHORN)], KARPENTER, [Code.LOCAL_VOLUME]),
    "replicas": (
        [pod("im", "a", owner=LONGHORN, volumes=[{"name": "host", "hostPath": {"path": "/"}}])],
        {},
        [Code.LOCAL_VOLUME],
    ),
    "driver": (workload("etl", ["a"], labels={"spark-role": "driver"}), {}, [Code.FATAL]),
}


@pytest.mark.parametrize("case", EXEMPT)
def test_what_is_known_does_not_block_and_the_plan_says_so(case):
    items, labels, otherwise, name = EXEMPT[case]
    report = assess(items, labels)
    assert codes(report) == []
    assert sum(name in text for text in report.assumptions) == 1
    for policy in ({"preset": "cluster-autoscaler"}, {"drain": {"builtin_exemptions": False}}):
        strict = assess(items, labels, **policy)
        assert codes(strict) == otherwise
        assert not any(name in text for text in strict.assumptions)


@pytest.mark.parametrize("case", BLOCKED)
def test_the_rest_still_blocks(case):
    items, labels, expected = BLOCKED[case]
    assert codes(assess(items, labels)) == expected


def test_the_config_extends_both_tables():
    items = [*running("app", "tmp-1"), pod("p", "a", owner=UNKNOWN)]
    drain = {
        "scratch_volumes": [{"name": "Shop", "containers": ["app"], "volumes": ["tmp-*"]}],
        "operators": [{"name": "Acme", "group": "acme.io"}],
    }
    assert codes(assess(items, drain=drain)) == []


def test_stripped_and_anonymous_snapshots_are_judged_alike(tmp_path):
    cases = [each[:2] for each in (*EXEMPT.values(), *BLOCKED.values())]
    cases += [(items, {}) for items, _ in JOBS.values()]
    cases += [(workload("web", ["a"], **pod) + rest, {}) for pod, rest, _ in ADMISSION.values()]
    for items, labels in cases:
        dump, stripped, masked = tmp_path / "dump.json", io.BytesIO(), io.BytesIO()
        dump.write_text(json.dumps(make.as_list([node("a", labels=labels), *items])))
        read_cluster([str(dump)], stripped)
        anonymize(stripped, masked)
        assert b"acme" not in masked.getvalue()
        for copy in (stripped, masked):
            (found,) = assess_drain(situation(json.loads(copy.getvalue())["items"])).blocks.values()
            assert [reason.code for reason in found] == codes(assess(items, labels))


def owned(items, owner, *, controller=True):
    reference = make.owner_reference(owner) | {"controller": controller}
    items[0]["metadata"]["ownerReferences"] = [reference]
    return items


def spent(owner=None, controller=True, **fields):
    budgets = [make.budget("db", allowed=0, **fields)]
    return owned(budgets, owner, controller=controller) if owner else budgets


def db(**fields):
    return workload("db", ["a"], kind="StatefulSet", **fields)


SPILO = {"application": "spilo", "cluster-name": "orders"}
MANAGER = {"longhorn.io/component": "instance-manager", "longhorn.io/node": "a"}
DISK = [{"name": "data", "emptyDir": {}}]
OWNED = {
    "primary": (db() + spent(CNPG), "Cluster default/pg (CloudNativePG)", "cordon"),
    "no controller": (db() + spent(KAFKA, False), "Kafka default/bus", "maxUnavailable"),
    "unknown": (db() + spent(UNKNOWN), "Cluster default/acme-thing", "there"),
    "by labels": (
        db(labels=SPILO) + spent(selector={"matchLabels": SPILO}),
        "postgresql default/orders",
        "switchover",
    ),
    "storage": (
        db(labels=MANAGER) + spent(selector={"matchLabels": MANAGER}),
        "Longhorn",
        "evictionRequested",
    ),
    "pods": (owned(db(volumes=DISK), PROMETHEUS), "Prometheus default/main", "spec.podMetadata"),
    "workload": (
        owned(db(affinity=make.apart("bare")), KAFKA, controller=False),
        "Kafka default/bus",
        "template.pod.affinity",
    ),
    "custom pod": ([pod("p", "a", owner=UNKNOWN)], "Cluster default/acme-thing", "drain.operators"),
}


def causes(items):
    anchor = pod("bare", "b", labels={"app": "bare"}, annotations={SAFE: "on-completion"})
    plan = make_plan(situation([node("a"), node("b"), anchor, *items], plan={"replace": False}))[0]
    return [cause for blocker in plan.blockers for cause in blocker.causes]


SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"


@pytest.mark.parametrize("case", OWNED)
def test_what_an_operator_owns_gets_no_patch(case):
    items, owner, change = OWNED[case]
    (cause,) = causes(items)
    assert cause.patch == ()
    assert owner in cause.fix
    assert change in cause.fix


def test_of_two_budgets_the_user_s_is_the_one_to_delete():
    operators = owned([make.budget("z-own", "db")], CNPG)
    (cause,) = causes([*db(), *operators, make.budget("db")])
    assert cause.patch[:2] == ("delete", "poddisruptionbudget/db")
