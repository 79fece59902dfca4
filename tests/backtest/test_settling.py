"""The cluster-autoscaler preset shows where the autoscaler ends up."""

import pytest

from kube_sunset.advisor import make_plan
from kube_sunset.model.reasons import Code
from kube_sunset.report import summary
from tests.planning.plans import codes, half_empty, messages, retired
from tests.support import objects as k8s
from tests.support.data import FIGURES, cluster_path, read_items


def settled(items, **policy):
    plan = {"priced_blockers": 0, "effort": 0.1}
    return make_plan(k8s.situation(items, preset="cluster-autoscaler", plan=plan, **policy))[0]


@pytest.mark.parametrize("name", ["shop", "platform", "lumpy"])
def test_the_bill_is_that_of_the_real_autoscaler(name):
    plan = settled(read_items(cluster_path(name)))
    assert plan.cost.hourly_after == pytest.approx(float(FIGURES[name]["ca_default"]), rel=0.05)
    assert all(node.reasons for node in plan.nodes if node.verdict != "retire")


def test_it_says_how_long_that_takes_and_why_it_stops():
    plan = settled(half_empty(4))
    assert (len(retired(plan)), plan.settling.minutes) == (2, 12)
    assert any("about 12 minutes" in line for line in summary.lines(plan))
    kept = next(node.name for node in plan.nodes if node.verdict == "keep")
    assert codes(plan, kept) == [Code.BUSY]
    assert "above the threshold of 50%" in messages(plan, kept)


def test_it_stops_at_a_groups_minimum():
    plan = settled(half_empty(4), groups={"general": {"min_size": 3}})
    assert len(retired(plan)) == 1
    assert {code for node in plan.nodes for code in codes(plan, node.name)} == {Code.GROUP_MINIMUM}


def test_a_single_loop_drains_one_node():
    plan = settled(half_empty(4), scale_down={"single_loop": True})
    assert (len(retired(plan)), plan.settling) == (1, None)
