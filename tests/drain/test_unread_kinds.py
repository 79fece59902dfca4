from dataclasses import replace

import pytest

from kube_sunset.drain.assess import assess_drain
from kube_sunset.model.reasons import Code
from tests.support.objects import apart, bound_claim, node, situation, workload

BY_TEAM = {"namespaceSelector": {"matchLabels": {"team": "shop"}}}
SCRATCH = {"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": {}}}}
ITEMS = [
    *map(node, ["plain", "disk", "scratch", "picky", "shunned", "daemon"]),
    *workload("plain", ["plain"]),
    *workload("disk", ["disk"], kind="StatefulSet", claims=["data"]),
    *bound_claim("data"),
    *workload("scratch", ["scratch"], volumes=[SCRATCH]),
    *workload("picky", ["picky"], affinity=apart("shunned", **BY_TEAM)),
    *workload("shunned", ["shunned"]),
    *workload("daemon", ["daemon"], kind="DaemonSet"),
]


@pytest.mark.parametrize(
    ("kind", "held"),
    [
        ("PodDisruptionBudget", {"plain", "disk", "scratch", "picky", "shunned"}),
        ("StatefulSet", {"disk"}),
        ("DaemonSet", {"daemon"}),
        ("Job", set()),
        ("ResourceQuota", set()),
        ("PersistentVolumeClaim", {"disk", "scratch"}),
        ("PersistentVolume", {"disk", "scratch"}),
        ("CSINode", {"disk", "scratch"}),
        ("StorageClass", {"scratch"}),
        ("Namespace", {"picky", "shunned"}),
    ],
)
def test_a_forbidden_kind_holds_what_depends_on_it(kind, held):
    given = situation([item for item in ITEMS if item["kind"] != kind])
    cluster = replace(given.cluster, absent_kinds=frozenset(), forbidden_kinds=frozenset({kind}))
    holds = assess_drain(replace(given, cluster=cluster)).blocks
    assert {name for name in holds if holds[name]} == held
    for name in held:
        (reason,) = holds[name]
        assert reason.code == Code.UNREADABLE
        assert kind in reason.message


def test_absent_controllers_and_budgets_only_warn():
    report = assess_drain(situation([node("a"), *workload("web", ["a"])[1:]]))
    assert report.blocks["a"] == ()
    (warning,) = report.assumptions
    assert "no PodDisruptionBudget, ReplicaSet or ResourceQuota objects" in warning


def test_an_absent_kind_warns_only_if_a_pod_depends_on_it():
    (warning,) = assess_drain(situation(ITEMS)).assumptions
    assert "no CSINode, Namespace, PodDisruptionBudget, StorageClass or ResourceQuota" in warning
    daemons = [node("a"), *workload("agent", ["a"], kind="DaemonSet")]
    assert assess_drain(situation(daemons)).assumptions == ()
