"""With commitments, a plan aims at cash and states it."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from kube_sunset.advisor import make_plan
from kube_sunset.model.history import PastNode
from kube_sunset.model.reasons import Code
from kube_sunset.model.recording import of_moment
from kube_sunset.pricing.bill import Bill
from kube_sunset.pricing.prices import Prices
from tests.backtest.days import with_past
from tests.backtest.runs import scaled
from tests.planning.plans import added, codes, committed_shop, evicted, half_empty, retired
from tests.support import objects as k8s

XLARGE = 0.192


def compute(nodes, **fields):
    """A plan that pays for so many m5.xlarge."""
    return {"kind": "compute", "hourly": nodes * XLARGE * 0.75, "discount": 25, **fields}


def situation(items, *commitments, **settings):
    plan = {"replace": False, "priced_blockers": 0, "effort": 0.2} | settings
    return k8s.situation(items, plan=plan, commitments=commitments)


def plan(items, *commitments, **settings):
    return make_plan(situation(items, *commitments, **settings))[0]


@pytest.mark.parametrize("strategy", ["best", "all-at-once", "one-by-one"])
def test_nothing_is_evicted_for_what_is_paid_for(strategy):
    result = plan(half_empty(6), compute(4), strategy=strategy)
    assert len(retired(result)) == len(evicted(result)) == 2
    assert result.cost.monthly_saving == pytest.approx(2 * XLARGE * 730)
    kept = next(each.name for each in result.nodes if each.verdict == "keep")
    assert codes(result, kept) == [Code.PAID_FOR]


def test_an_empty_node_that_is_paid_for_stays():
    result = plan([*half_empty(1), k8s.node("empty")], compute(2))
    assert (result.steps, codes(result, "empty")) == ((), [Code.PAID_FOR])


def test_the_list_price_figure_stands_beside_the_cash():
    cost = plan(half_empty(6), compute(4.5)).cost
    assert cost.monthly_saving == pytest.approx(1.5 * XLARGE * 730)
    assert cost.cash.list_monthly_saving == pytest.approx(2 * XLARGE * 730)
    assert (cost.hourly_after, cost.paid_after) == pytest.approx((0.768, 0.648))
    assert cost.cash.hourly_lower_bound == pytest.approx(0.648)
    assert cost.cash.commitments[0].unused_hourly_after == pytest.approx(0.072)


def test_a_reserved_family_is_not_left_for_a_cheaper_one():
    items = [k8s.node(name) for name in "abc"] + k8s.workload(
        "web", [*"abc"], cpu="3", memory="9Gi"
    )
    assert added(plan(items, replace=True))
    reservation = {"kind": "reserved", "type": "m5.xlarge", "count": 3, "discount": 40}
    assert plan(items, reservation, replace=True).steps == ()


def test_an_unused_reservation_is_put_to_use():
    items = [k8s.node(name, instance_type="m6a.xlarge") for name in "abc"]
    items += k8s.workload("web", [*"abc"], cpu="3", memory="9Gi")
    reservation = {"kind": "reserved", "type": "m5.xlarge", "count": 3, "discount": 40}
    result = plan(items, reservation, replace=True)
    assert {each.instance_type.split(".")[0] for each in added(result)} == {"m5"}
    assert result.cost.monthly_saving == pytest.approx(3 * 0.1728 * 730, abs=0.01)
    assert result.cost.cash.list_monthly_saving < 0


def test_of_two_families_the_one_that_is_not_reserved_goes():
    items = [k8s.node("dear", instance_type="r5.xlarge", group="memory"), *half_empty(1)]
    items += k8s.workload("cache", ["dear"], cpu="1")
    assert retired(plan(items)) == ["dear"]
    family = {"kind": "instance", "family": "r5", "hourly": 0.126, "discount": 50}
    assert retired(plan(items, family)) == ["n0"]


def test_each_end_opens_up_its_own_part_and_one_that_has_ended_is_left_out():
    ends = ("2027-09-01", "2026-01-01", "2027-03-01")
    result = plan(half_empty(6), *(compute(2, ends=day) for day in ends))
    uses = result.cost.cash.commitments
    assert [str(each.ends) for each in uses] == ["2027-03-01", "2027-09-01"]
    assert [each.opens_up_monthly for each in uses] == pytest.approx([2 * XLARGE * 730, 0])
    assert any("ended on 2026-01-01" in each for each in result.warnings)


def test_what_is_safe_to_commit_to_leaves_out_spot():
    spot = k8s.node("spot", group="spot", labels={"eks.amazonaws.com/capacityType": "SPOT"})
    items = [*half_empty(2), spot, *k8s.workload("big", ["n0", "n1", "spot"], cpu="2500m")]
    cost = plan(items, compute(0.5)).cost
    assert cost.safe_to_commit_hourly == pytest.approx(2 * XLARGE)
    assert cost.uncommitted_hourly == pytest.approx(1.5 * XLARGE)


def test_a_fixed_node_saves_only_in_the_hours_that_an_autoscaler_fills_the_commitment():
    pool = {"karpenter.sh/nodepool": "pool"}
    items = [k8s.node("k", group=None, labels=pool), k8s.node("empty"), *half_empty(1)]
    items += k8s.workload("job", ["k"], nodeSelector=pool)
    items[-3]["spec"]["nodeSelector"] = {k8s.GROUP: "general"}
    found = situation(items, compute(3), demand="peak")
    moment, steps = of_moment(found, timedelta(hours=1)), 24
    busy = [PastNode(f"k{n}", 0, 6, {}, "pool", "m5.xlarge", "us-east-1a") for n in range(9)]
    history = replace(
        moment,
        start=moment.start - (steps - 1) * moment.step,
        observed=np.ones(steps, bool),
        replicas=moment.replicas.repeat(steps, axis=1),
        nodes=(*busy, PastNode("k", 0, steps, {})),
    )
    result = make_plan(replace(found, history=history))[0]
    assert retired(result) == ["empty"]
    assert result.cost.monthly_saving == pytest.approx(XLARGE * 730 / 4)
    assert result.cost.safe_to_commit_hourly == pytest.approx(2 * XLARGE)


@pytest.mark.slow
def test_shop_takes_the_cash_that_there_is_with_few_evictions():
    result = committed_shop()
    assert 2800 <= result.cost.monthly_saving <= 2910
    assert len(evicted(result)) <= 30


def test_what_an_end_opens_up_respects_the_commitments_that_are_left():
    items = [k8s.node("dear", instance_type="r5.xlarge", group="memory"), *half_empty(1)]
    items += k8s.workload("cache", ["dear"], cpu="1")
    family = {"kind": "instance", "family": "r5", "hourly": 0.126, "discount": 50}
    uses = plan(items, compute(1, ends="2027-01-01"), family).cost.cash.commitments
    assert uses[0].opens_up_monthly == pytest.approx(XLARGE * 730)


def test_the_hours_before_a_group_was_replaced_do_not_count():
    found = scaled(half_empty(2), commitments=[compute(1)], plan={"demand": "peak"})
    old = [(f"old-{n}", "old", "m5.xlarge", "us-east-1a", 0, 18) for n in range(2)]
    new = [(f"n{n}", "general", "m5.xlarge", "us-east-1a", 17, 24) for n in range(2)]
    found = with_past(found, {"app0": [1] * 24}, [*old, *new])
    assert Bill.today(Prices(found)).hourly == pytest.approx(1.75 * XLARGE)
