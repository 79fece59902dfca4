"""What `apply` has against advice once the cluster has changed."""

import pytest

from kube_sunset.advisor import advise_evictions
from kube_sunset.planner.eviction_check import objections
from tests.eviction.hot_clusters import CRITICAL, node, with_usage
from tests.eviction.random_heat import random_heat
from tests.support.objects import budget, situation, taint, workload

HELD = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}


def cluster(*more, b=None, places="aaa", **web):
    return [node("a"), b or node("b"), *workload("web", places, memory="2Gi", **web), *more]


def against(advice, items):
    cordons = [each.node for each in advice.cordons]
    return [why for _, why in objections(situation(items), advice.moves, cordons)]


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        (cluster(), None),
        (cluster(places="baa"), None),
        (cluster(budget("web", allowed=0)), None),
        (cluster(node("c")), "land on c"),
        (cluster(b=node("b", pressure=True)), "land on b"),
        (cluster(b=node("b", unschedulable=True)), "land on a"),
        (cluster(annotations=HELD), "safe-to-evict"),
        (cluster(**CRITICAL), "critical"),
        (cluster(places="a", cpu="3"), "only Ready pod"),
    ],
)
def test_a_move_for_pressure_must_be_as_it_was(items, cause):
    use = {"web-0": 3, "web-1": 3, "web-2": 3.5}
    advice, _ = advise_evictions(with_usage(cluster(), use))
    assert [cause in why for why in against(advice, items)] == [True] * bool(cause)


@pytest.mark.parametrize(("sign", "held"), [("spot-itn", 0), ("scheduled-maintenance", 2)])
def test_a_pod_with_no_room_is_evicted_only_if_its_node_goes_soon(sign, held):
    items = [node("a", taints=[taint(f"aws-node-termination-handler/{sign}")])]
    items += workload("web", "aa")
    advice, _ = advise_evictions(situation(items))
    assert len(advice.moves) == 2
    assert against(advice, items) == ["No other node has room for it."] * held


def test_fresh_advice_meets_no_objection():
    for seed in range(30):
        heat = random_heat(seed, going=seed % 4 == 0)
        advice, _ = advise_evictions(with_usage(heat.items(), heat.memory, heat.cpu))
        assert against(advice, heat.items()) == [], seed
