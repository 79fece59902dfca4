from dataclasses import replace

import pytest

from kube_sunset.advisor import advise_groups, divide_bill, make_plan
from kube_sunset.pricing.bill import Bill
from kube_sunset.pricing.prices import Prices
from tests.planning.plans import plan, retired
from tests.support.objects import node, situation, workload

SPOT = {"eks.amazonaws.com/capacityType": "SPOT"}


@pytest.mark.parametrize(
    ("discounts", "percent"),
    [
        ({"*": 28}, 28),
        ({"M5": 10}, 10),
        ({"m5.*": 10}, 10),
        ({"*": 28, "m*": 20}, 20),
        ({"*": 28, "m5.x*": 20, "m5": 10}, 10),
        ({"m5": 10, "m5.xlarge": 5}, 5),
        ({"m5a": 10}, 0),
    ],
)
def test_the_most_exact_discount_applies(discounts, percent):
    given = situation([node("a")], prices={"discounts": discounts})
    assert Prices(given).by_node["a"] == pytest.approx(0.192 * (1 - percent / 100))
    assert ("less your discounts" in make_plan(given)[0].cost.basis) == bool(percent)


def test_a_discount_that_matches_no_type_is_named():
    found, _ = make_plan(situation([node("a")], prices={"discounts": {"m55": 9, "c5": 9}}))
    assert [each for each in found.warnings if "discounts" in each] == [
        "prices.discounts has m55, which matches no type in the catalogue."
    ]


def test_a_node_of_unknown_price_is_counted_apart():
    items = [node("a"), node("b", instance_type="z9.huge"), *workload("web", ["a", "b"], cpu="3")]
    bill = Bill.today(Prices(situation(items)))
    assert bill.monthly_saving(bill.after(["a", "b"])) == 140.16
    assert (plan(items).cost.unpriced_nodes, plan(items).cost.hourly_before) == (1, 0.192)


@pytest.mark.parametrize("spot", "ab")
@pytest.mark.parametrize("replace", [False, True])
def test_the_on_demand_twin_goes_first_even_with_more_pods(spot, replace):
    other = "b" if spot == "a" else "a"
    items = [node(spot, labels=SPOT, group="spot"), node(other)]
    items += workload("web", [spot, *[other] * 5], cpu="600m", memory="2Gi")
    found = plan(items, replace=replace)
    assert other in retired(found)
    assert replace or retired(found) == [other]
    assert found.cost.spot_nodes_at_on_demand_price == 1


@pytest.mark.parametrize("advise", [lambda given: make_plan(given)[0], advise_groups, divide_bill])
def test_only_a_bill_that_leaves_commitments_out_says_so(advise):
    warning = "This account has 1 Savings Plan."
    items = [node("a"), *workload("web", ["a"])]
    for commitments in ([], [{"kind": "compute", "hourly": 0.1, "discount": 28}]):
        given = situation(items, commitments=commitments)
        given = replace(given, catalog=given.catalog.model_copy(update={"warnings": (warning,)}))
        assert (warning in advise(given).warnings) == (not commitments)
