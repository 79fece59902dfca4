import pytest

from tests.planning.plans import PINNED, added, codes, evicted, half_empty, plan, retired
from tests.support import objects as k8s

ZONES = ("us-east-1a", "us-east-1b", "us-east-1c")


def oversized(name, zone="us-east-1a", pods=1):
    node = k8s.node(name, instance_type="m5.4xlarge", zone=zone)
    return [node, *k8s.workload(f"on-{name}", [name] * pods, cpu=f"{1000 // pods}m")]


@pytest.mark.parametrize(("limit", "nodes"), [(0, 0), (3, 1), (4, 2), (100, 4)])
def test_max_evictions_gives_the_best_plan_within_it(limit, nodes):
    result = plan(half_empty(6, pods_each=2), max_evictions=limit)
    assert (len(retired(result)), len(evicted(result))) == (nodes, 2 * nodes)
    if nodes < 4:
        kept = next(node.name for node in result.nodes if node.verdict == "keep")
        assert "EvictionLimitReached" in codes(result, kept)


@pytest.mark.parametrize(("headroom", "left"), [(0, 2), (40, 3), (55, 4), (90, 6)])
def test_headroom_keeps_that_share_of_the_pool_free(headroom, left):
    assert 6 - len(retired(plan(half_empty(6), headroom=headroom))) == left


def test_a_group_stops_at_its_minimum():
    result = plan(half_empty(6), groups={"general": {"min_size": 4}})
    kept = next(node.name for node in result.nodes if node.verdict == "blocked")
    assert (len(retired(result)), codes(result, kept)) == (2, ["NodeGroupMinSizeReached"])


def test_a_swap_never_takes_a_group_past_its_maximum():
    assert len(added(plan(oversized("a"), {"general": {"max_size": 2}}, replace=True))) == 1
    assert added(plan(oversized("a"), {"general": {"max_size": 1}}, replace=True)) == []


def test_a_group_at_its_maximum_gains_a_node_once_it_has_lost_one():
    items = [*oversized("a"), k8s.node("idle", instance_type="m5.4xlarge")]
    result = plan(items, {"general": {"max_size": 2}}, replace=True)
    assert [(step.retire, len(step.add)) for step in result.steps] == [(("idle",), 0), (("a",), 1)]


def test_a_swap_leaves_the_group_a_node_in_each_zone():
    items = [each for index, zone in enumerate(ZONES) for each in oversized(f"n{index}", zone)]
    result = plan(items, replace=True)
    assert sorted((each.zone, each.instance_type) for each in added(result)) == [
        (zone, "c6a.large") for zone in ZONES
    ]


def test_one_node_may_give_way_to_several():
    apart = k8s.apart("web")
    items = [k8s.node("a", instance_type="m5.8xlarge")]
    items += k8s.workload("web", ["a"], cpu="1", affinity=apart)
    items += k8s.workload("rival", ["a"], cpu="1", labels={"app": "web"})
    result = plan(items, replace=True)
    assert [each.instance_type for each in added(result)] == ["c6a.large"] * 2
    assert (result.cost.peak_extra_nodes, result.cost.peak_extra_hourly) == (2, 0.153)


def test_min_saving_drops_a_swap_but_not_a_retirement():
    # The swap saves $504.80 a month for 10 evictions.
    assert len(added(plan(oversized("a", pods=10), replace=True, min_saving=45))) == 1
    assert added(plan(oversized("a", pods=10), replace=True, min_saving=55)) == []
    assert len(retired(plan(half_empty(2), replace=True, min_saving=10_000))) == 1


def test_a_pod_that_selects_its_group_or_type_keeps_its_node():
    for key, value in ((k8s.GROUP, "general"), (k8s.INSTANCE_TYPE, "m5.4xlarge")):
        items = [k8s.node("a", instance_type="m5.4xlarge")]
        items += k8s.workload("web", ["a"], nodeSelector={key: value})
        assert retired(plan(items, replace=True)) == []


def test_spot_nodes_do_not_stand_in_for_on_demand_ones():
    spot = {"eks.amazonaws.com/capacityType": "SPOT"}
    items = [*oversized("a"), k8s.node("s", group="spot", labels=spot, annotations=PINNED)]
    items += k8s.workload("filler", ["s"], cpu="3800m")
    assert {each.node_group for each in added(plan(items, replace=True))} == {"general"}


def test_room_kept_for_survival_is_not_called_headroom():
    sizes = ["large", "large", "xlarge", "xlarge", "2xlarge", "4xlarge"]
    items = [k8s.node(f"n{index}", instance_type=f"m5.{size}") for index, size in enumerate(sizes)]
    items += k8s.workload("web", ["n0", "n5"], cpu="1500m") + k8s.workload("cron", ["n5"])
    result = plan(items, survive="node", effort=0.05)
    assert {code for node in result.nodes for code in codes(result, node.name)} == {
        "KeptForSurvival"
    }
