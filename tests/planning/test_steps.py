import pytest

from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.planner.steps import STEERED
from tests.planning.plans import PINNED, codes, evicted, half_empty, plan, retired
from tests.support import objects as k8s
from tests.support.data import case_path, read_items

CRITICAL = 2_000_000_000


def test_a_roomy_cluster_is_drained_one_node_a_step_with_the_best_paying_first():
    items = [k8s.node("big", instance_type="m5.4xlarge", annotations=PINNED)]
    items += [k8s.node("cheap"), k8s.node("dear", instance_type="m5.2xlarge"), k8s.node("idle")]
    items += k8s.workload("a", ["cheap"]) + k8s.workload("b", ["dear"])
    result = plan(items)
    assert [step.retire for step in result.steps] == [("idle",), ("dear",), ("cheap",)]
    assert [step.hourly_saving for step in result.steps] == [0.192, 0.384, 0.192]
    assert result.steps[1].cordon == ("cheap", "dear")
    assert {step.assurance for step in result.steps} == {"proven"}
    assert [(point.evictions, point.monthly_saving) for point in result.curve] == [
        (0, 140.16),
        (1, 420.48),
        (2, 560.64),
    ]


def test_evictions_follow_the_usual_order_with_protected_pods_last():
    items = [k8s.node("a"), k8s.node("b", annotations=PINNED)]
    items += k8s.workload("dns", ["a"], cpu="1", priority=CRITICAL)
    items += k8s.workload("high", ["a"], cpu="500m", priority=100)
    items += k8s.workload("low", ["a"], priority=1)
    (step,) = plan(items).steps
    assert [(each.name, each.protected) for each in step.evict] == [
        ("low-0", False),
        ("high-0", False),
        ("dns-0", True),
    ]
    assert step.notes == ()


def test_a_departure_from_the_usual_order_is_stated_and_is_not_called_proven():
    (step,) = plan(read_items(case_path("order-matters"))).steps
    assert step.evict[0].name.startswith("small")
    assert (step.notes, step.assurance) == ((STEERED,), "simulated")


def test_a_step_that_needs_an_earlier_node_gone_says_so():
    zonal = [k8s.spread("web", k8s.ZONE)]
    items = [k8s.node("a"), k8s.node("b", annotations=PINNED), k8s.node("c", zone="us-east-1b")]
    items += k8s.workload("web", ["a", "b"], topologySpreadConstraints=zonal)
    result = plan(items)
    assert [(step.retire, step.needs_retired_gone) for step in result.steps] == [
        (("c",), False),
        (("a",), True),
    ]


def test_the_node_that_a_pending_pod_will_take_stays():
    items = [k8s.node("a"), k8s.node("b", annotations=PINNED)]
    items += k8s.workload("filler", ["b"], cpu="3") + k8s.workload("late", [None], cpu="2")
    result = plan(items)
    assert (retired(result), codes(result, "a")) == ([], ["PendingPodArriving"])


def test_a_pending_pod_takes_its_room_before_the_evicted_ones():
    items = [k8s.node("a"), k8s.node("b", annotations=PINNED, labels={"disk": "ssd"})]
    items += k8s.workload("web", ["a"], cpu="2")
    assert retired(plan(items)) == ["a"]
    items += k8s.workload("late", [None], cpu="3", nodeSelector={"disk": "ssd"})
    assert retired(plan(items)) == []


def test_a_successor_that_would_preempt_while_its_predecessor_terminates_is_not_moved():
    def cluster(priority):
        items = [k8s.node("a"), k8s.node("b", annotations=PINNED)]
        items += [k8s.node("c", zone="us-east-1b", annotations=PINNED)]
        apart = k8s.apart("web", k8s.ZONE)
        items += k8s.workload("web", ["a"], cpu="2", priority=priority, affinity=apart)
        return items + k8s.workload("batch", ["c"], cpu="3")

    assert retired(plan(cluster(0))) == ["a"]
    assert retired(plan(cluster(1000))) == []


def test_the_last_node_is_never_retired():
    items = [k8s.node("a"), k8s.node("b"), *k8s.workload("logs", ["a", "b"], kind="DaemonSet")]
    result = plan(items)
    assert (retired(result), codes(result, "a")) == (["b"], ["LastNode"])


def test_a_node_with_no_price_is_retired_and_left_out_of_the_totals():
    items = [k8s.node("a", instance_type="z9.odd"), k8s.node("b", annotations=PINNED)]
    result = plan(items + k8s.workload("web", ["a"]))
    assert (retired(result), result.nodes[0].hourly_price) == (["a"], None)
    assert (result.cost.hourly_before, result.cost.hourly_after) == (0.192, 0.192)
    assert any("z9.odd" in warning for warning in result.warnings)


def test_a_cordoned_node_is_drained_but_takes_no_pods():
    items = [*half_empty(2), k8s.node("closed", unschedulable=True, instance_type="m5.large")]
    result = plan(items + k8s.workload("left", ["closed"], cpu="1"))
    assert "left-0" in evicted(result)
    assert "closed" not in {each.to for step in result.steps for each in step.evict}


@pytest.mark.parametrize("state", [{"ready": False}, {"unschedulable": True}])
def test_the_last_node_is_one_that_takes_pods(state):
    items = [k8s.node("a", instance_type="m5.large", **state), k8s.node("b")]
    result = plan(items + k8s.workload("logs", ["a", "b"], kind="DaemonSet"))
    assert (retired(result), codes(result, "b")) == (["a"], ["LastNode"])


def test_a_pool_that_goes_whole_ends_the_search_at_once():
    items = [k8s.node("a", group="idle"), k8s.node("b", annotations=PINNED)]
    result = plan(items + k8s.workload("web", ["b"]), work=SearchBudget(limit=100))
    assert (retired(result), result.search.cut_short) == (["a"], False)
