"""Blockers with no search to price them, as on a large cluster. An m5.xlarge is $140.16 a month."""

import pytest

from kube_sunset.advisor import make_plan
from kube_sunset.report.formats import Terminal, render_plan
from tests.apply.held_clusters import DISABLED, NOT_SAFE
from tests.support.objects import node, situation, workload

NODE = 140.16


def planned(items, commitments=(), **settings):
    settings = {"replace": False, "priced_blockers": 0, "effort": 0.2} | settings
    return make_plan(situation(items, plan=settings, commitments=commitments))[0]


def held(count, cpu, group="general", **shape):
    """Each node runs one pod that opts out."""
    names = [f"{group}-{n}" for n in range(count)]
    pods = (workload(name, [name], cpu=cpu, annotations=NOT_SAFE) for name in names)
    return [node(name, group=group, **shape) for name in names] + [e for each in pods for e in each]


def total(plan):
    assert all(each.is_estimate for each in plan.blockers)
    return sum(each.figure for each in plan.blockers)


def test_the_spare_room_is_counted_once_and_agrees_with_a_search():
    items = held(8, "900m")
    plan = planned(items)
    fixed = make_plan(
        situation(items, plan={"replace": False}), None, [each.id for each in plan.blockers]
    )[0]
    assert (total(plan), fixed.cost.monthly_saving) == pytest.approx((6 * NODE,) * 2, abs=0.1)


def test_full_nodes_are_worth_only_what_a_cheaper_type_saves():
    assert total(planned(held(4, "3800m"))) == 0
    assert 0 < total(planned(held(4, "3800m"), replace=True)) < 4 * NODE / 3


def test_estimates_rank_by_saving_and_not_by_price():
    full = held(2, "7800m", "full", instance_type="m5.2xlarge")
    blockers = planned([*full, *held(3, "500m", "empty")]).blockers
    assert [each.nodes[0][0] for each in blockers] == [*"eeeff"]


def test_an_estimate_is_cash():
    commitment = {"kind": "compute", "hourly": 7 * 0.192 * 0.75, "discount": 25}
    assert total(planned(held(8, "900m"), [commitment])) == pytest.approx(NODE, rel=0.15)


def test_a_node_of_unknown_price_gets_no_estimate():
    plan = planned(held(2, "500m", instance_type="z9.huge"))
    assert [each.figure for each in plan.blockers] == [None, None]


def test_one_cause_on_many_objects_is_one_entry_that_is_marked_as_an_estimate():
    plan = planned([*held(7, "900m"), node("kept", annotations=DISABLED)])
    short, wide = (
        render_plan(plan, output, Terminal()).partition("\nBlockers, ")[2]
        for output in ("table", "wide")
    )
    assert "a month (estimate): holds 7 nodes\n    7 objects in 1 namespace share one" in short
    assert (short.count("--assume-fixed"), wide.count("--assume-fixed")) == (2, 8)
