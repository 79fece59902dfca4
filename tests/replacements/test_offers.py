from collections import Counter

import pytest
from pydantic import ValidationError

from kube_sunset.drain.assess import assess_drain
from kube_sunset.model.cloud import CloudFacts, CloudGroup
from kube_sunset.model.instance_name import parse_instance_name
from kube_sunset.model.policy.tables import ReplacementSettings
from kube_sunset.model.selectors import Taint
from kube_sunset.planner.offers import replacement_offers
from tests.replacements.builders import (
    SPOT,
    ZONE_A,
    bundled,
    karpenter_node,
    node_pool,
    with_spot_prices,
)
from tests.support.data import cluster_path, read_items
from tests.support.objects import (
    INSTANCE_TYPE,
    node,
    node_term,
    situation,
    taint,
    workload,
)

WEB = workload("web", ["a"])
LARGE = node("a", instance_type="m5.24xlarge")


def offers(found):
    return replacement_offers(found, assess_drain(found))


def types(found):
    return {offer.instance_type for offer in offers(found).offers}


def families(found):
    return {parse_instance_name(name).family for name in types(found)}


def test_dominated_types_are_left_out_and_the_groups_own_is_kept():
    found = situation([LARGE, *WEB])
    assert families(found) == {"c6a", "m6a", "r6a", "m5"}
    assert [name for name in types(found) if name.startswith("m5")] == ["m5.24xlarge"]


def test_the_bundled_table_gives_a_few_ordinary_types_per_group_and_zone():
    found = bundled(read_items(cluster_path("lumpy")))
    per_place = Counter((offer.group, offer.zone) for offer in offers(found).offers)
    assert len(per_place) == 9
    assert all(15 <= count <= 32 for count in per_place.values())
    for name in map(parse_instance_name, types(found)):
        assert name.category in "cmr"
        assert name.generation >= 5
        assert not (name.is_flex or name.is_metal)
        assert found.catalog.types[f"{name.family}.{name.size}"].arch == "amd64"


@pytest.mark.parametrize(("cpu", "offered"), [("20m", True), ("500m", False)])
def test_a_dearer_type_with_more_pod_slots_is_offered_only_for_small_pods(cpu, offered):
    found = bundled([LARGE, *workload("web", ["a"], cpu=cpu)])
    assert any(name.startswith("m8i") for name in types(found)) == offered


def test_no_replace_gives_no_offers():
    assert not types(situation([LARGE, *WEB], plan={"replace": False}))


def test_a_type_that_a_pod_selects_survives_the_pruning():
    wanted = node_term(INSTANCE_TYPE, "In", "m5.24xlarge", "m6i.large")
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [wanted]}}
    picky = workload("web", ["a"], affinity={"nodeAffinity": required})
    assert "m6i.large" in types(situation([LARGE, *picky]))


def test_a_type_is_not_offered_if_a_pod_shuns_a_label_that_cannot_be_foretold():
    key = "karpenter.k8s.aws/instance-network-bandwidth"
    terms = {"nodeSelectorTerms": [node_term(key, "NotIn", "750")]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    items = [karpenter_node("a", labels={key: "1250"}), *workload("web", ["a"], affinity=affinity)]
    assert types(situation(items)) == {"m5.xlarge"}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"allow_families": [" C6i "]}, {"c6i"}),
        ({"allow_families": ["r*"], "deny_families": ["r6a", "r5"]}, {"r6i"}),
        ({"deny_generations": [6]}, {"c5", "m5", "r5"}),
        ({"allow_generations": [6]}, {"c6a", "m6a", "r6a"}),
    ],
)
def test_settings_allow_and_deny_families_and_generations(settings, expected):
    assert families(situation([LARGE, *WEB], replacements=settings)) == expected


def test_settings_allow_and_deny_sizes():
    settings = {"allow_sizes": ["large", "xlarge"], "deny_sizes": ["large"]}
    found = situation([LARGE, *WEB], replacements=settings)
    assert types(found) == {"c6a.xlarge", "m6a.xlarge", "r6a.xlarge"}


def test_a_misspelt_family_is_reported_and_a_type_is_no_family():
    found = situation([LARGE, *WEB], replacements={"deny_families": ["m6z"]})
    assert "deny_families has m6z" in offers(found).warnings[0]
    with pytest.raises(ValidationError):
        ReplacementSettings(deny_families=["m5.large"])


@pytest.mark.parametrize(
    ("own", "settings", "present", "absent"),
    [
        ("m5.xlarge", {}, "c6a", "t3a"),
        ("m5.xlarge", {"allow_burstable": True}, "t3a", "t2"),
        ("t3.xlarge", {}, "t3a", "t4g"),
        ("m5d.4xlarge", {}, "m5ad", "m6a"),
        ("i3.4xlarge", {}, "i3", "m5ad"),
        ("g5.4xlarge", {}, "g5", "g4dn"),
        ("g5.4xlarge", {"allow_accelerators": True}, "g4dn", "m6a"),
        ("m6g.4xlarge", {}, "c6g", "c6a"),
    ],
)
def test_special_hardware_follows_the_group_or_the_settings(own, settings, present, absent):
    arch = {"kubernetes.io/arch": "arm64" if own.startswith("m6g") else "amd64"}
    live = node("a", instance_type=own, labels=arch, pods=250)
    found = families(bundled([live, *WEB], replacements=settings))
    assert present in found
    assert absent not in found


def test_a_type_that_its_zone_lacks_gives_way_to_the_next_best():
    cloud = CloudFacts(offerings={ZONE_A: ("m6i.large", "c5.large")})
    assert types(situation([LARGE, *WEB], cloud=cloud)) == {"m6i.large", "c5.large"}


def test_a_type_needs_addresses_in_its_subnet():
    group = CloudGroup(name="general", managed=True, free_addresses={ZONE_A: 40})
    found = offers(bundled([LARGE, *WEB], cloud=CloudFacts(groups={"general": group})))
    assert found.offers
    assert all(offer.addresses <= 40 for offer in found.offers)
    assert "too few addresses" in found.warnings[0]


def test_a_node_pool_limits_types_zones_and_sizes():
    pool = node_pool(
        ("karpenter.k8s.aws/instance-cpu-manufacturer", "In", "intel"),
        ("karpenter.k8s.aws/instance-generation", "Gt", "5"),
        ("karpenter.k8s.aws/instance-category", "NotIn", "c", "r"),
        ("topology.kubernetes.io/zone", "In", ZONE_A),
        limits={"cpu": "12"},
    )
    nodes = [karpenter_node("a"), karpenter_node("b", zone="us-east-1b")]
    found = offers(situation([pool, *nodes, *WEB])).offers
    assert [(o.instance_type, o.zone) for o in found] == [
        ("m6i.large", ZONE_A),
        ("m6i.xlarge", ZONE_A),
    ]


def test_a_spot_group_is_offered_prices_of_the_same_kind_as_its_own():
    found = situation([node("a", labels=SPOT), *WEB])

    def prices(priced):
        return {offer.instance_type: offer.hourly_price for offer in offers(priced).offers}

    assert prices(with_spot_prices(found, m6a_large=0.03))["m6a.large"] == 0.0864
    known = with_spot_prices(found, m5_xlarge=0.07, m6a_large=0.03)
    assert prices(known) == {"m6a.large": 0.03, "m5.xlarge": 0.07}


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([node("a", group=None)], "is known to launch"),
        ([node("a", labels={"kubernetes.io/os": "windows"})], "Windows"),
        ([karpenter_node("a", "reserved")], "reserved"),
        ([karpenter_node("a"), karpenter_node("b", "spot")], "spot prices are unknown"),
    ],
)
def test_a_group_that_cannot_be_modelled_gets_a_warning_and_no_offer(nodes, cause):
    found = offers(situation([*nodes, *WEB]))
    assert not found.offers
    assert cause in found.warnings[0]


CAPACITY = "karpenter.sh/capacity-type"
AWS = "karpenter.k8s.aws/instance-"


def in_pool(pool, capacity="on-demand", **fields):
    return [pool, karpenter_node("a", capacity, instance_type="m5.24xlarge", **fields), *WEB]


def test_gte_and_lte_include_their_bounds():
    pool = node_pool((AWS + "cpu", "Gte", "4"), (AWS + "cpu", "Lte", "8"))
    assert {name.partition(".")[2] for name in types(situation(in_pool(pool)))} == {
        "xlarge",
        "2xlarge",
    }


@pytest.mark.parametrize(("operator", "has_disk"), [("Exists", True), ("DoesNotExist", False)])
def test_a_pool_may_ask_for_a_local_disk_or_for_none(operator, has_disk):
    pool = node_pool((AWS + "local-nvme", operator), (AWS + "accelerator-name", "DoesNotExist"))
    found = types(bundled(in_pool(pool)))
    assert {parse_instance_name(name).has_local_disk for name in found} == {has_disk}


@pytest.mark.parametrize(
    ("pool", "cause"),
    [
        (node_pool(replicas=1), "static"),
        (node_pool(limits={"memory": "385Gi"}), "limits.memory leaves"),
        (node_pool((AWS + "cpu", "Gt", "2"), (AWS + "family", "In", "zz9")), "instance-family"),
        (node_pool((CAPACITY, "In", "reserved")), "only reserved"),
        (node_pool({"key": AWS + "family", "operator": "Exists", "minValues": 2}), "minValues"),
        (node_pool(limits={"nodes": "1"}), "at its limits"),
        (
            node_pool(limits={"cpu": "500"}) | {"status": {"resources": {"cpu": "500"}}},
            "at its limits",
        ),
    ],
)
def test_a_pool_that_would_not_launch_the_node_gets_no_offer(pool, cause):
    found = offers(situation(in_pool(pool)))
    assert not found.offers
    assert cause in found.warnings[0]


@pytest.mark.parametrize(
    ("allowed", "live", "launched"),
    [
        (["spot", "on-demand"], "on-demand", "on-demand"),
        (["spot", "on-demand"], "spot", "spot"),
        (["spot"], "on-demand", "spot"),
        (["reserved", "on-demand"], "spot", "on-demand"),
    ],
)
def test_the_capacity_type_is_one_that_the_pool_launches(allowed, live, launched):
    found = offers(situation(in_pool(node_pool((CAPACITY, "In", *allowed)), live))).offers
    assert {offer.node.labels[CAPACITY] for offer in found} == {launched}
    warned = any("prefers spot" in note for note in found[0].notes)
    assert warned == ("spot" in allowed and launched == "on-demand")


def test_a_new_node_has_the_templates_labels_and_taints_and_no_startup_taint():
    pool = node_pool(
        ("tier", "In", "gold"),
        ("shard", "In", "1", "2"),
        labels={"team": "new"},
        claim={"taints": [taint("dedicated", "new")], "startupTaints": [taint("warming")]},
    )
    old = {
        "labels": {"team": "old", "shard": "1"},
        "taints": [taint("dedicated", "old"), taint("warming")],
    }
    found = offers(situation(in_pool(pool, **old))).offers[0]
    assert [found.node.labels.get(key) for key in ("team", "tier", "shard")] == [
        "new",
        "gold",
        None,
    ]
    assert "shard" in found.unknown_labels
    assert found.node.taints == (Taint("dedicated", "new"),)


@pytest.mark.parametrize(
    ("cpu", "settings", "expected"),
    [
        ("300m", {}, {"t3a.medium", "t3a.large", "t3a.xlarge"}),
        ("500m", {}, {"t3a.large", "t3a.xlarge"}),
        ("1700m", {}, set()),
        ("1700m", {"allow_burstable": True}, {"t3a.medium", "t3a.large", "t3a.xlarge"}),
    ],
)
def test_a_burstable_type_is_offered_only_within_its_baseline(cpu, settings, expected):
    items = [node("a", instance_type="t3.2xlarge"), *workload("web", ["a"], cpu=cpu)]
    found = types(bundled(items, replacements=settings))
    assert found & {"t3a.medium", "t3a.large", "t3a.xlarge"} == expected


def test_groups_share_their_notes():
    found = offers(situation([node("a", group="one"), node("b", group="two"), *WEB]))
    assert len({note for offer in found.offers for note in offer.notes}) == 1
