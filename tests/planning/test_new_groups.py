"""A plan creates no more node groups than a team would own."""

from collections import Counter
from random import Random

import pytest

from kube_sunset.advisor import make_plan
from tests.planning.plans import added, plan, retired
from tests.support import objects as k8s

ZONES = [f"us-east-1{letter}" for letter in "abc"]


def oversized(**spec):
    items = [k8s.node(zone[-1], instance_type="m5.8xlarge", zone=zone) for zone in ZONES]
    return items + k8s.workload("web", [*"abc"], cpu="1", **spec)


def created(result):
    return {each.name: each.zones for each in result.final_groups if each.name != each.like}


def test_a_new_group_spans_its_zones():
    result = plan(oversized(), replace=True)
    assert created(result) == {"general-c6a-large": dict.fromkeys(ZONES, 1)}
    assert {each.new_group for each in added(result)} == {"general-c6a-large"}
    assert (result.final_groups[0].name, result.final_groups[0].size) == ("general", 0)


def test_a_high_limit_gives_a_group_for_each_zone():
    result = plan(oversized(), replace=True, max_new_groups=100)
    assert created(result) == {f"general-c6a-large-{zone}": {zone: 1} for zone in ZONES}


def test_with_a_limit_of_none_only_the_groups_own_type_is_added():
    result = plan(oversized(), replace=True, max_new_groups=0)
    assert (created(result), len(retired(result))) == ({}, 2)


@pytest.mark.parametrize(
    ("spec", "groups"), [({}, 1), ({"topologySpreadConstraints": [k8s.spread("web", k8s.ZONE)]}, 3)]
)
def test_cluster_autoscaler_gets_a_group_for_each_zone_if_pods_need_that(spec, groups):
    scaled = {"general": {"scaled_by": "cluster-autoscaler"}}
    assert len(created(plan(oversized(**spec), scaled, replace=True))) == groups


@pytest.mark.parametrize("seed", range(6))
def test_any_plan_keeps_the_limit_and_even_zones(seed):
    random, items = Random(seed), []
    for index in range(9):
        name, group = f"n{index}", random.choice(["one", "two"])
        items.append(k8s.node(name, instance_type="m5.4xlarge", zone=ZONES[index % 3], group=group))
        cpu, memory = random.choice([("3", "2Gi"), ("500m", "12Gi"), ("1", "4Gi")])
        items += k8s.workload(f"app{index}", [name] * random.randint(1, 4), cpu=cpu, memory=memory)
    most = 1 + seed % 2
    result = plan(items, replace=True, max_new_groups=most)
    new = [each for each in result.final_groups if each.name != each.like]
    assert new
    assert max(Counter(each.like for each in new).values()) <= most
    for group in new:
        zones = {node.zone for node in result.nodes if node.node_group == group.like}
        sizes = [group.zones.get(zone, 0) for zone in zones]
        assert max(sizes) - min(sizes) <= 1


def test_a_few_much_larger_nodes_are_warned_of():
    names = [f"n{index}" for index in range(8)]
    items = [k8s.node(name, instance_type="m5.large") for name in names]
    items += k8s.workload("web", names, cpu="1")
    settings = {"plan": {"effort": 0.1}, "replacements": {"allow_sizes": ["4xlarge"]}}
    result = make_plan(k8s.situation(items, **settings))[0]
    assert any("is 100% of the cpu left to general" in each for each in result.warnings)
    assert not any("of the cpu left" in each for each in plan(oversized(), replace=True).warnings)
