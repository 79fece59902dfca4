import pytest

from kube_sunset.explain.conditional import conditional_savings
from kube_sunset.pricing.bill import Bill
from kube_sunset.pricing.prices import Prices
from tests.replacements.builders import SPOT, bundled, with_spot_prices
from tests.support.objects import node, situation, workload

WEB = workload("web", ["a"])


def savings(found):
    savings = conditional_savings(found, found.cluster.nodes, Bill.today(Prices(found)))
    return {each.kind: each.monthly_saving for each in savings}


def test_arm64_is_priced_by_the_cheapest_type_that_is_as_large():
    found = bundled([node("a"), node("b"), *WEB])
    assert savings(found) == {"arm64": pytest.approx(2 * (0.192 - 0.154) * 730)}


def test_a_burstable_twin_must_sustain_as_much_cpu():
    found = bundled([node("a"), *WEB], replacements={"allow_burstable": True})
    assert savings(found) == {"arm64": pytest.approx((0.192 - 0.154) * 730)}
    assert "arm64" in savings(bundled([node("a", instance_type="t3.xlarge"), *WEB]))


def test_arm64_respects_the_denied_families():
    found = bundled([node("a"), *WEB], replacements={"deny_families": ["m6g"]})
    assert savings(found) == {"arm64": pytest.approx((0.192 - 0.1632) * 730, abs=0.01)}


@pytest.mark.parametrize(
    "fields",
    [
        {"labels": {"kubernetes.io/os": "windows"}},
        {"instance_type": "g5.xlarge"},
        {"instance_type": "m6g.xlarge"},
        {"instance_type": "unheard-of"},
    ],
)
def test_nodes_with_no_arm64_twin_save_nothing(fields):
    assert savings(bundled([node("a", **fields), *WEB])) == {}


def test_spot_counts_on_demand_nodes_in_zones_with_a_known_price():
    nodes = [node("a"), node("b", zone="us-east-1b"), node("c", group="spot", labels=SPOT)]
    found = with_spot_prices(situation([*nodes, *WEB]), m5_xlarge=0.092)
    assert savings(found) == {"spot": pytest.approx(73.0)}
