import pytest

from kube_sunset.advisor import make_plan, node_table
from tests.support.data import FIGURES, cluster_path, read_items
from tests.support.objects import node, situation, workload


def plan_for(items, **settings):
    return make_plan(situation(items, plan={"replace": False, "priced_blockers": 0, **settings}))[0]


def retired(plan):
    return [name for step in plan.steps for name in step.retire]


@pytest.mark.parametrize("name", ["shop", "platform", "lumpy"])
def test_both_strategies_save_on_the_samples(name):
    items = read_items(cluster_path(name))
    assert retired(plan_for(items, strategy="all-at-once"))
    by_pod = plan_for(items, strategy="one-by-one")
    assert by_pod.cost.hourly_after <= float(FIGURES[name]["ca_default"]) + 1e-9


def test_the_cost_table_marks_the_nodes_that_the_plan_retires():
    items = [node("a"), node("b"), *workload("web", ["b"])]
    table = node_table(situation(items), plan_for(items))
    assert table.status == "YELLOW"
    assert [(row.name, row.sunset) for row in table.nodes] == [("a", True), ("b", False)]


@pytest.mark.parametrize("strategy", ["best", "all-at-once", "one-by-one"])
@pytest.mark.parametrize(("survive", "left"), [("none", 2), ("node", 3), ("zone", 4)])
def test_survival_keeps_just_the_nodes_that_it_needs(strategy, survive, left):
    items = [node(name, zone=f"us-east-1{name[0]}") for name in ("a1", "a2", "a3", "b1", "b2")]
    pinned = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
    items += workload("web", ["a1", "a2"], cpu="3", annotations=pinned)
    assert 5 - len(retired(plan_for(items, strategy=strategy, survive=survive))) == left


def test_with_survival_allowing_swaps_is_never_dearer():
    items = read_items(cluster_path("shop"))
    plain, swapping = (plan_for(items, survive="zone", replace=each) for each in (False, True))
    assert swapping.cost.hourly_after <= plain.cost.hourly_after < plain.cost.hourly_before
