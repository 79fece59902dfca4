"""Clusters that are still changing: Pending pods, terminating pods and unfinished rollouts."""

import pytest

from kube_sunset.model.plan import Step
from kube_sunset.planner.recheck import check_steps
from tests.planning.plans import PINNED, codes, messages, plan, retired
from tests.support import objects as k8s

TWO_NODES = [k8s.node("a"), k8s.node("b", annotations=PINNED)]
ZONAL = [k8s.spread("web", k8s.ZONE)]
SMALL_ZONE = k8s.node("c", zone="us-east-1b", instance_type="m5.large")


def faults(items, *nodes):
    steps = [Step(cordon=(name,), retire=(name,), assurance="simulated") for name in nodes]
    return check_steps(k8s.situation(items), steps).faults


def test_required_affinity_does_not_rest_on_a_terminating_pod():
    def cluster(replicas):
        controller, first, *rest = k8s.workload("db", ["b"] * replicas)
        first["metadata"]["deletionTimestamp"] = k8s.CREATED
        web = k8s.workload("web", ["a"], affinity=k8s.near("db"))
        return [*TWO_NODES, controller, first, *rest, *web]

    result = plan(cluster(1))
    assert retired(result) == []
    assert "terminating" in messages(result, "a")
    assert retired(plan(cluster(2))) == ["a"]


def test_a_pending_pod_is_not_let_onto_a_node_that_goes_later():
    # Deleting c takes its zone out of the spread, and the Pending replica then lands on a.
    items = [*TWO_NODES, SMALL_ZONE, *k8s.workload("other", ["a"])]
    items += k8s.workload("web", ["b", None], cpu="2", topologySpreadConstraints=ZONAL)
    assert faults(items, "c", "a")
    result = plan(items)
    assert retired(result) == ["a"]
    assert "no pod to evict" in messages(result, "c")


def test_a_pending_pod_that_tolerates_the_cordon_holds_the_room_it_waits_for():
    def cluster(**spec):
        items = [k8s.node("a", labels={"disk": "ssd"}), TWO_NODES[1]]
        items += k8s.workload("web", ["a"], cpu="3")
        return items + k8s.workload("late", [None], cpu="3", nodeSelector={"disk": "ssd"}, **spec)

    assert retired(plan(cluster())) == ["a"]
    assert codes(plan(cluster(tolerations=[{"operator": "Exists"}])), "a") == ["PendingPodArriving"]


@pytest.mark.parametrize(("priority", "gone"), [(0, ["c"]), (1000, [])])
def test_a_plan_does_not_free_a_pending_pod_to_preempt(priority, gone):
    items = [TWO_NODES[1], SMALL_ZONE, *k8s.workload("batch", ["b"], cpu="1")]
    items += k8s.workload(
        "web", ["b", None], cpu="1950m", priority=priority, topologySpreadConstraints=ZONAL
    )
    assert retired(plan(items)) == gone


def test_the_room_of_a_pending_pod_counts_in_reasons_and_for_survival():
    late = k8s.workload("late", [None], cpu="3", nodeSelector={"disk": "ssd"})
    items = [k8s.node("a"), k8s.node("b", labels={"disk": "ssd"}, annotations=PINNED), *late]
    assert codes(plan(items + k8s.workload("web", ["a"], cpu="2")), "a") == ["NoPlaceToMovePods"]

    items += [k8s.node("c"), *k8s.workload("web", ["a", "c"], cpu="1500m")]
    assert len(retired(plan(items))) == 1
    assert retired(plan(items, survive="node")) == []


def test_a_pod_of_an_old_revision_still_repels_by_its_own_terms():
    revision = {"controller-revision-hash": "old"}
    controller, pod = k8s.workload(
        "db", ["b"], kind="StatefulSet", labels=revision, affinity=k8s.apart("web")
    )
    controller["status"]["updateRevision"] = "new"
    del controller["spec"]["template"]["spec"]["affinity"]
    assert retired(plan([*TWO_NODES, controller, pod, *k8s.workload("web", ["a"])])) == []
