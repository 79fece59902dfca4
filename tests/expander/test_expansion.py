import random
from dataclasses import replace

import pytest

from kube_sunset.expander.expansion import expand
from kube_sunset.model.cloud import CloudFacts, CloudGroup
from kube_sunset.service.catalog_file import read_catalog
from tests.replacements.builders import karpenter_node, node_pool
from tests.support.objects import (
    ZONE,
    apart,
    bound_claim,
    node,
    pod,
    situation,
    spread,
    taint,
    workload,
)

TYPES = {"small": "m5.large", "medium": "m5.xlarge", "large": "m5.2xlarge"}


def fleet(size=10, **types):
    groups = [*(types or TYPES).items()]
    return [
        node(f"n{index}", group=group, instance_type=kind)
        for index in range(size)
        for group, kind in [groups[index % len(groups)]]
    ]


def full(nodes):
    """Take every node's memory, so that no Pending pod has room already."""
    return nodes + [
        pod(f"filler-{name}", name, cpu=None, memory=each["status"]["allocatable"]["memory"])
        for each in nodes
        for name in [each["metadata"]["name"]]
    ]


def pending(count=3, name="web", cpu="1", memory="2Gi", **spec):
    return workload(name, [None] * count, cpu=cpu, memory=memory, **spec)


def advice(items, **policy):
    return expand(situation(items, **policy))


def sizes(expansion):
    return [(each.node_group, each.node_count) for each in expansion.options]


def test_groups_are_ranked_at_ec2_prices():
    found = advice(full(fleet()) + pending())
    assert sizes(found) == [("medium", 1), ("small", 3), ("large", 1)]
    best, stabiliser = found.options[0], 0.0187578984375
    assert best.score == pytest.approx((0.192 + stabiliser) / (3 * 0.042066 + stabiliser))
    assert (found.left_over, found.fit_already, found.preferred_cpus) == ((), (), 4)
    assert "Grow medium by 1 m5.xlarge node for 3 of 3" in found.message


def test_with_nothing_pending_there_is_a_message():
    found = advice([*fleet(), pod("gated", schedulingGates=[{"name": "wait"}])])
    assert (found.message, found.options) == ("No pod is waiting for a node.", ())


def test_daemonsets_take_their_room_on_each_new_node():
    nodes = fleet(1, medium="m5.xlarge")
    agents = workload("agent", ["n0"], kind="DaemonSet", cpu="1", memory=None)
    assert sizes(advice(full(nodes) + pending())) == [("medium", 1)]
    assert sizes(advice(full(nodes) + agents + pending())) == [("medium", 2)]


def test_pods_are_packed_by_memory_descending():
    items = pending(2, "a", "100m", "5Gi") + pending(2, "b", "100m", "9Gi")
    assert sizes(advice(full(fleet(1, medium="m5.xlarge")) + items)) == [("medium", 2)]


def test_a_group_stops_at_its_maximum_and_the_rest_is_left_over():
    limits = {"small": {"max_size": 4}, "medium": {"max_size": 4}, "large": {"max_size": 3}}
    found = advice(full(fleet()) + pending(5), groups=limits)
    assert sizes(found) == [("medium", 1)]
    assert found.options[0].pods_left_over == 2
    assert [each.pod for each in found.left_over] == ["default/web-3", "default/web-4"]
    assert [(each.node_group, each.reason) for each in found.skipped] == [
        ("large", "It is at its maximum size of 3."),
        ("small", "It is at its maximum size of 4."),
    ]


def test_every_pod_left_over_says_why():
    extra = [
        pod("picky", nodeSelector={"eks.amazonaws.com/nodegroup": "large"}),
        pod("huge", cpu="100"),
        pod("foreign", schedulerName="volcano"),
    ]
    found = advice(full(fleet()) + pending() + extra)
    reasons = {each.pod: each.reason for each in found.left_over}
    assert len(reasons) == 3
    assert "m5.2xlarge in large" in reasons["default/picky"]
    assert "100000m cpu" in reasons["default/huge"]
    assert "volcano" in reasons["default/foreign"]


def test_taints_and_anti_affinity_hold_on_new_nodes():
    nodes = [node("a", group="open"), node("b", group="closed", taints=[taint("dedicated")])]
    found = advice(full(nodes) + pending(affinity=apart("web")))
    assert sizes(found) == [("open", 3)]
    assert [each.node_group for each in found.skipped] == ["closed"]


def test_new_nodes_go_where_volumes_and_spread_need_them():
    nodes = full([node(zone, zone=f"us-east-1{zone}") for zone in "abc"])
    stateful = bound_claim("data", "us-east-1c") + pending(1, claims=["data"])
    assert advice(nodes + stateful).options[0].zones == {"us-east-1c": 1}
    even = pending(topologySpreadConstraints=[spread("web", ZONE)])
    assert advice(nodes + even).options[0].zones == {f"us-east-1{zone}": 1 for zone in "abc"}


def test_a_type_that_no_group_has_is_ranked_as_a_new_group():
    settings = {"new_group_types": ["c5.xlarge", "m6g.xlarge", "z9.huge"]}
    today = situation(full(fleet(medium="m5.xlarge")) + pending(), expander=settings)
    found = expand(replace(today, catalog=read_catalog(None)))
    old, new = found.options
    assert (old.exists, new.exists, new.instance_type) == (True, False, "c5.xlarge")
    assert new.score == pytest.approx(2 * new.ratio)
    assert [each.reason for each in found.skipped] == [
        "The type is arm64, and the group is amd64.",
        "The price of z9.huge is unknown.",
    ]


def test_the_rates_and_the_preferred_size_are_settings():
    settings = {"preferred_cpus": 8, "cpu_rate": 1, "memory_rate": 0}
    best = advice(full(fleet()) + pending(), expander=settings).options[0]
    assert (best.node_group, best.total_pod_price) == ("large", pytest.approx(3))


def test_groups_that_cannot_be_priced_or_modelled_are_skipped():
    cloud = CloudFacts(groups={"idle": CloudGroup(name="idle", desired_size=0)})
    found = advice(full(fleet(1, odd="z9.huge")) + pending(), cloud=cloud)
    assert [each.node_group for each in found.skipped] == ["idle", "odd"]
    assert found.message == "No node group can be grown for the 3 Pending pods."
    assert len(found.left_over) == 3


def test_pods_that_have_room_already_are_pointed_out():
    found = advice(fleet(1, small="m5.large") + pending())
    assert found.fit_already == ("default/web-0",)
    assert "already have room for 1" in found.message


@pytest.mark.parametrize("seed", range(5))
def test_shuffled_input_gives_identical_advice(seed):
    rng = random.Random(seed)
    items = full(fleet())
    for name in "abcd":
        items += pending(rng.randint(1, 4), name, rng.choice("123"), rng.choice(["2Gi", "6Gi"]))
    assert advice(rng.sample(items, len(items))) == advice(items)


def test_a_pool_grows_only_within_its_limits():
    items = [node_pool(limits={"cpu": "9"}), *full([karpenter_node("a")]), *pending(9)]
    assert [option.node_count for option in advice(items).options] == [1]


def test_a_pool_that_would_not_launch_the_type_is_skipped_with_the_reason():
    for pool, reason in (
        (node_pool(replicas=1), "static"),
        (node_pool(limits={"cpu": "7"}), "limits"),
        (node_pool(("karpenter.k8s.aws/instance-generation", "Gte", "6")), "requirements"),
    ):
        found = advice([pool, *full([karpenter_node("a")]), *pending()])
        assert not found.options
        assert reason in found.skipped[0].reason


def test_a_group_that_may_launch_several_types_is_grown_as_its_smallest():
    nodes = [node("a"), node("b", instance_type="m5.4xlarge")]
    found = advice([*full(nodes), *pending()])
    assert {o.instance_type: o.exists for o in found.options} == {
        "m5.xlarge": True,
        "m5.4xlarge": False,
    }
