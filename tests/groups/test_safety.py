"""What the advice on groups must not break, and what it has to warn of."""

from dataclasses import replace

import pytest
from msgspec import structs

from kube_sunset.advisor import advise_groups, make_plan
from kube_sunset.model.cloud import CloudFacts, CloudGroup
from kube_sunset.model.stated_configuration import StatedConfiguration
from tests.backtest.days import ZONES, autoscaler
from tests.backtest.runs import scaled
from tests.groups.odd_clusters import odd_situation
from tests.groups.test_advice import NAMES, QUICK, STEADY, advice_for, six_nodes
from tests.replacements.builders import SPOT, karpenter_node, node_pool
from tests.support import objects as k8s

FAMILY, CATEGORY = (f"karpenter.k8s.aws/instance-{fact}" for fact in ("family", "category"))
ONLY_M5 = FAMILY, "In", "m5"


def in_pool(*requirements, labels=None, **spec):
    nodes = [karpenter_node(name, labels=labels) for name in NAMES]
    return [*nodes, *six_nodes()[6:], node_pool(*requirements, **spec)]


def requirements_of(advice):
    return {(r.key, r.operator): {*r.values} for r in advice.groups[0].node_pool.requirements}


def warned(advice, text):
    return any(text in each for each in advice.warnings)


@pytest.mark.parametrize(
    ("key", "today", "gained"),
    [
        (FAMILY, ("m5", "m7g", "g5", "m99"), "m6a"),
        (k8s.INSTANCE_TYPE, ("m5.xlarge", "g5.12xlarge"), "m6a.xlarge"),
        ("karpenter.k8s.aws/instance-cpu-manufacturer", ("intel", "aws"), "amd"),
    ],
)
def test_a_node_pool_keeps_the_types_that_it_does_not_run_now(key, today, gained):
    bound = "karpenter.k8s.aws/instance-generation", "Gt"
    after = requirements_of(advice_for(in_pool((key, "In", *today), (*bound, "4"))))
    assert after.keys() == {(key, "In"), bound}
    assert after[key, "In"] >= {*today, gained}


def test_a_further_category_brings_no_denied_family():
    items = in_pool((CATEGORY, "In", "r"))
    for node in items[:6]:
        node["metadata"]["labels"][k8s.INSTANCE_TYPE] = "r5.xlarge"
    after = requirements_of(advice_for(items, replacements={"deny_families": ["m6i"]}))
    assert "m" in after[CATEGORY, "In"] and after[FAMILY, "NotIn"] == {"m6i"}


def test_a_pool_of_reserved_capacity_keeps_its_types():
    reserved = {"karpenter.sh/capacity-type": "reserved"}
    assert advice_for(in_pool(ONLY_M5, labels=reserved)).changes == ()


@pytest.mark.parametrize(
    ("items", "selector", "is_lost"),
    [
        (six_nodes(), {k8s.GROUP: "general"}, True),
        (six_nodes(), {k8s.INSTANCE_TYPE: "m5.xlarge"}, True),
        (in_pool(ONLY_M5), {k8s.INSTANCE_TYPE: "m5.xlarge"}, True),
        (six_nodes(), {"kubernetes.io/os": "linux"}, False),
    ],
)
def test_a_daemon_set_that_would_miss_the_new_nodes_is_named(items, selector, is_lost):
    agent = k8s.workload("agent", NAMES, kind="DaemonSet", cpu="10m", nodeSelector=selector)
    advice = advice_for([*items, *agent])
    assert advice.changes and warned(advice, "DaemonSet default/agent") == is_lost


@pytest.mark.parametrize("annotations", [None, {"karpenter.sh/do-not-disrupt": "true"}])
def test_a_pod_that_karpenter_would_evict_for_good_is_named(annotations):
    bare = k8s.pod("by-hand", "n0", annotations=annotations)
    advice = advice_for([*in_pool(ONLY_M5), bare])
    assert advice.changes and warned(advice, "(default/by-hand)") == (annotations is None)


def test_a_full_fixed_group_is_no_home_for_a_workload_that_did_not_run():
    small = six_nodes("m5.2xlarge", cpu="1500m", memory="2Gi", affinity=k8s.apart("web"))
    system = k8s.node("s", group="system", instance_type="m5.2xlarge")
    db = k8s.workload("db", ["s"], cpu="7", nodeSelector={k8s.GROUP: "system"})
    monthly = k8s.cron_job("close-books", "@monthly", cpu="6", memory="24Gi")
    advice = advice_for([*small, system, *db, monthly], groups={"system": {"scaled_by": "nobody"}})
    assert advice.groups[0].instance_type == "m6a.2xlarge"


def test_two_groups_are_not_each_removed_in_favour_of_the_other():
    kinds = [{"group": "a", "instance_type": "r5.xlarge"}, {"group": "b"}]
    nodes = [k8s.node(name, **kinds[at % 2]) for at, name in enumerate(NAMES)]
    spot = k8s.node("s", group="spot", instance_type="m6a.xlarge", labels=SPOT)
    items = [*nodes, spot, *six_nodes()[6:-2], *autoscaler({"expander": "priority"})]
    assert advice_for(items, plan={"max_new_groups": 0}).removed_groups == ("a",)


@pytest.mark.parametrize("source", ["history", "aws"])
def test_a_group_keeps_its_type_while_one_of_its_zones_has_no_node(source):
    subnets = CloudGroup(name="general", free_addresses=dict.fromkeys([*ZONES, "us-east-1d"], 900))
    cloud = CloudFacts(groups={"general": subnets}) if source == "aws" else None
    situation = scaled(six_nodes(), STEADY, plan=QUICK, cloud=cloud)
    if source == "history":
        nodes = situation.history.nodes
        gone = structs.replace(nodes[0], name="gone", zone="us-east-1d", end_step=1)
        situation = replace(situation, history=replace(situation.history, nodes=(*nodes, gone)))
    [group] = advise_groups(situation).groups
    assert group.status == "unchanged" and "us-east-1d" in group.note


def test_a_pool_with_no_node_is_said_to_stay():
    advice = advice_for([*six_nodes(), node_pool(ONLY_M5)])
    assert any("no node now (pool)" in each for each in advice.assumptions)


def test_a_minimum_holds_as_much_on_nodes_of_four_times_the_size():
    items = six_nodes("m5.large", cpu="1", memory="1Gi")
    advice = advice_for(
        items, groups={"general": {"min_size": 20}}, replacements={"allow_sizes": ["2xlarge"]}
    )
    [group] = advice.groups
    assert (group.instance_type, group.min_size) == ("m6a.2xlarge", 5)


def test_one_replayed_day_gives_no_precise_saving():
    advice = advice_for(six_nodes(), {"web": [6] * 24 * 14}, plan={"effort": 1e-6})
    assert (advice.history_days, advice.monthly_saving) == (1, None)
    assert "Raise --effort" in advice.confidence


def test_a_plan_takes_steps_of_more_than_a_day():
    situation = odd_situation(159)
    assert situation.history.step.days and make_plan(situation)[0].cost.passing_hourly_saving


@pytest.mark.parametrize("seed", range(20))
def test_odd_clusters_get_advice_that_strands_no_more_and_can_be_backtested(seed):
    situation = odd_situation(seed)
    advice = advise_groups(situation)
    assert advice.after.stranded_pod_hours <= advice.now.stranded_pod_hours + 0.1
    own = StatedConfiguration.model_validate_json(advice.model_dump_json())
    again = advise_groups(situation, own=own)
    assert [g.name for g in again.groups] == [g.name for g in advice.groups]
