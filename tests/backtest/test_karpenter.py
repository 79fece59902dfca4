"""The model of Karpenter."""

import pytest

from kube_sunset.advisor import advise_groups
from tests.backtest.runs import backtest, scaled
from tests.replacements.builders import karpenter_node, node_pool
from tests.support import objects as k8s
from tests.support.data import FIGURES, cluster_path, read_items

M5 = ("karpenter.k8s.aws/instance-family", "In", "m5")
FADING = {"web": [12] * 6 + [1] * 18}


def pool_of(replicas=FADING, **spec):
    pods = k8s.workload("web", ["a"], kind="Deployment", cpu="1")
    return scaled([karpenter_node("a"), node_pool(M5, **spec), *pods], replicas)


def test_it_launches_the_cheapest_allowed_type_that_holds_the_pods():
    pods = k8s.workload("web", [], kind="Deployment", cpu="6")
    situation = scaled([karpenter_node("a"), node_pool(M5), *pods], {"web": [1] * 24})
    assert backtest(situation).launched == {"m5.2xlarge"}


@pytest.mark.parametrize(
    ("spec", "shrinks"),
    [
        ({}, True),
        ({"disruption": {"consolidationPolicy": "WhenEmpty"}}, False),
        ({"disruption": {"consolidateAfter": "Never"}}, False),
        ({"disruption": {"consolidateAfter": "30h"}}, False),
        ({"disruption": {"budgets": [{"nodes": "0"}]}}, False),
        ({"annotations": {"karpenter.sh/do-not-disrupt": "true"}}, False),
    ],
)
def test_what_keeps_it_from_replacing_a_node_with_a_smaller_one(spec, shrinks):
    items = [karpenter_node("a", instance_type="m5.4xlarge")]
    items += k8s.workload("web", ["a"], cpu="1", annotations=spec.pop("annotations", None))
    launched = backtest(scaled([*items, node_pool(M5, **spec)])).launched
    assert launched == ({"m5.large"} if shrinks else set())


def test_over_a_day_it_follows_the_demand():
    run, nodes, _ = backtest(pool_of())
    assert (nodes[-1], run.stranded_pod_hours) == (1, 0)
    assert run.groups["pool"].requested[0] == pytest.approx(1000 * sum(FADING["web"]) / 24)


def test_a_limit_strands_pods():
    situation = pool_of({"web": [1, 2, 4, 8, 16, 32] * 4}, limits={"cpu": "4"})
    assert backtest(situation).run.stranded_pod_hours > 50


def test_it_settles_on_shop_where_the_real_one_did():
    situation = k8s.situation(
        read_items(cluster_path("shop")), scale_down={"scaled_by": "karpenter"}
    )
    advice = advise_groups(situation)
    real = float(FIGURES["shop"]["karpenter"]) * 730
    assert advice.monthly_bill_now == pytest.approx(real, rel=0.1)
    assert any("not yet over days" in each for each in advice.warnings)
