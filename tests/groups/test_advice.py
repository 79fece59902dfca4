"""What `groups` advises, and how sure it says that it is."""

from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from kube_sunset.advisor import advise_groups, make_plan
from kube_sunset.backtest.settings import BALANCE, THRESHOLD
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.frozen import FrozenMap
from kube_sunset.model.history import PastWorkload, RequestPeriod
from kube_sunset.model.search_budget import SearchBudget
from tests.backtest.days import ZONES, autoscaler, recorded, with_past
from tests.backtest.runs import scaled
from tests.replacements.builders import SPOT, bundled, karpenter_node, node_pool
from tests.support import objects as k8s
from tests.support.data import DATA, read_items

QUICK = {"effort": 0.05, "demand": "peak"}
# Three days on which each node holds one pod, so that what ran is not in doubt.
STEADY = {"web": [6] * 72}
NAMES = [f"n{index}" for index in range(6)]


def six_nodes(instance_type="m5.xlarge", labels=None, **spec):
    nodes = [
        k8s.node(name, zone=ZONES[at % 3], instance_type=instance_type, labels=labels)
        for at, name in enumerate(NAMES)
    ]
    spec = {"cpu": "3500m", "memory": "12Gi"} | spec
    return [*nodes, *k8s.workload("web", NAMES, kind="Deployment", **spec), *autoscaler()]


def advice_for(items, replicas=STEADY, plan=None, **policy):
    return advise_groups(scaled(items, replicas, plan=QUICK | (plan or {}), **policy))


def test_a_cheaper_type_replaces_a_group_and_flags_that_save_nothing_stay():
    advice = advice_for(six_nodes())
    [group] = advice.groups
    assert (group.name, group.like, group.status) == ("general-m6a-xlarge", "general", "new")
    assert (group.zones, group.per_zone, group.min_size) == (tuple(ZONES), False, 3)
    assert (group.nodes_now, group.max_size, advice.removed_groups) == (6, 12, ("general",))
    assert group.fallback_types == ("m5.xlarge", "m6i.xlarge")
    assert (advice.real.gap_percent, advice.changed_flags) == (0, {})
    assert advice.monthly_saving == pytest.approx(6 * (0.192 - 0.1728) * 730, abs=0.01)
    assert [each.monthly_saving for each in advice.changes] == [advice.monthly_saving]
    assert {(each.real_nodes, each.backtest_nodes) for each in advice.series} == {(6, 6)}


def test_a_hard_zone_spread_gets_a_group_in_each_zone():
    advice = advice_for(six_nodes(topologySpreadConstraints=[k8s.spread("web", k8s.ZONE)]))
    assert [each.zones for each in advice.groups[0].node_groups] == [(zone,) for zone in ZONES]
    assert advice.changed_flags == {BALANCE: "true"}


def test_known_sizes_are_carried_over():
    [group] = advice_for(six_nodes(), groups={"general": {"min_size": 4, "max_size": 30}}).groups
    assert (group.min_size, group.max_size, group.sizes_known) == (4, 30, True)


def test_a_higher_threshold_is_advised_where_it_frees_nodes():
    advice = advise_groups(recorded("defaults", plan=QUICK | {"max_new_groups": 0})[0])
    assert {each.status for each in advice.groups} == {"unchanged"}
    assert float(advice.changed_flags[THRESHOLD]) > 0.5
    assert advice.after.evictions > advice.now.evictions
    assert advice.monthly_saving > 0


@pytest.mark.parametrize(
    ("items", "note"),
    [
        (six_nodes(nodeSelector={k8s.GROUP: "general"}), "in a group of another name"),
        (six_nodes(labels=SPOT), ""),
        (six_nodes("m6a.xlarge"), ""),
    ],
)
def test_a_group_keeps_its_type(items, note):
    [group] = advice_for(items).groups
    assert group.status == "unchanged" and note in group.note


def test_the_new_type_suits_a_workload_that_did_not_run():
    small = six_nodes("m5.2xlarge", cpu="1500m", memory="2Gi", affinity=k8s.apart("web"))
    assert advice_for(small).groups[0].instance_type == "c6a.large"
    monthly = k8s.cron_job("close-books", "@monthly", cpu="6", memory="24Gi")
    assert advice_for([*small, monthly]).groups[0].instance_type == "m6a.2xlarge"


def test_a_reserved_family_is_kept():
    reservation = {"kind": "reserved", "type": "m5.xlarge", "count": 6, "discount": 40}
    advice = advice_for(six_nodes(), commitments=[reservation])
    assert (advice.changes, advice.monthly_saving) == ((), 0)
    assert advice.monthly_bill_now == pytest.approx(6 * 0.192 * 0.6 * 730, abs=0.01)


def test_no_precise_saving_is_claimed_if_the_backtest_is_far_from_what_ran():
    situation = scaled(six_nodes(), STEADY, plan=QUICK)
    nodes = situation.history.nodes
    twice = (*nodes, *(structs.replace(node, name=f"old-{node.name}") for node in nodes))
    advice = advise_groups(replace(situation, history=replace(situation.history, nodes=twice)))
    assert (advice.real.gap_percent, advice.monthly_saving) == (-50, None)
    assert [each.monthly_saving for each in advice.changes] == [None]
    assert "50.0% below what ran" in advice.confidence


def test_with_no_history_it_has_one_moment():
    advice = advice_for(six_nodes(), None)
    assert (advice.basis, advice.monthly_saving, advice.series) == ("moment", None, ())
    assert "one moment only" in advice.confidence
    assert advice.monthly_bill_after < advice.monthly_bill_now


def test_a_fixed_pool_gets_the_plans_sizes_and_what_an_autoscaler_would_save():
    items = six_nodes("m5.2xlarge")
    situation = with_past(k8s.situation(items, plan=QUICK), {"web": ([2] * 20 + [8] * 4) * 7})
    advice, plan = advise_groups(situation), make_plan(situation)[0]
    sizes = {each.name: (each.min_size, each.max_size) for each in advice.groups}
    assert sizes == {each.name: (each.size, each.size) for each in plan.final_groups if each.size}
    assert advice.monthly_saving == pytest.approx(plan.cost.monthly_saving, abs=0.02)
    assert 0 < advice.autoscaler_monthly_saving < advice.monthly_bill_after


def test_a_node_pool_gains_families_and_loses_none():
    family = "karpenter.k8s.aws/instance-family"
    items = [karpenter_node(name) for name in NAMES] + six_nodes()[6:]
    pool = node_pool((family, "In", "m5"), ("karpenter.k8s.aws/instance-cpu", "Lt", "5"))
    [group] = advice_for([*items, pool]).groups
    allowed = {each.key: each.values for each in group.node_pool.requirements}
    assert (group.status, allowed["karpenter.k8s.aws/instance-cpu"]) == ("changed", ("5",))
    assert {"m5", "m6a"} <= {*allowed[family]}


def test_a_deadline_gives_what_was_found_so_far():
    advice = advise_groups(scaled(six_nodes(), STEADY, plan=QUICK), SearchBudget(limit=0))
    assert (advice.changes, advice.warnings[-1]) == ((), "The deadline cut the search short.")


def test_a_plans_overview_has_a_first_look():
    plan = make_plan(scaled(six_nodes(), STEADY, plan=QUICK))[0]
    lever = next(each for each in plan.overview.levers if each.name == "groups")
    assert lever.monthly_saving == pytest.approx(6 * (0.192 - 0.1728) * 730, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("scaler", ["cluster-autoscaler", "karpenter"])
def test_on_any_small_cluster_the_advice_is_no_dearer_and_strands_no_more(scaler):
    for path in sorted([*DATA.glob("cases/*.json.gz"), *DATA.glob("field/*.json.gz")]):
        settings = {"plan": QUICK | {"effort": 0.0005}, "scale_down": {"scaled_by": scaler}}
        advice = advise_groups(bundled(read_items(path), **settings))
        assert advice.monthly_bill_after <= advice.monthly_bill_now, path.name
        assert advice.after.stranded_pod_hours <= advice.now.stranded_pod_hours, path.name


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ([k8s.node("a", instance_type="unheard-of")], "no node has a known price"),
        ([karpenter_node("a"), node_pool(("size", "Near", "1"))], "invalid operator 'Near'"),
    ],
)
def test_what_cannot_be_backtested_is_refused(items, message):
    with pytest.raises(BadInputError, match=message):
        advise_groups(k8s.situation(items))


def test_a_deleted_workload_does_not_tie_a_dedicated_group_to_its_name():
    own = k8s.taint("pool", "web")
    items = six_nodes(labels={"pool": "web"}, tolerations=[own])
    for node in items[:6]:
        node["spec"]["taints"] = [own]
    situation = scaled(items, STEADY, plan=QUICK)
    history, small = situation.history, FrozenMap({"cpu": 100})
    gone = PastWorkload("default", "Deployment", "gone", (RequestPeriod(0, small),), ("n0",))
    replicas = np.vstack([history.replicas, [1] * 71 + [0]]).astype(np.uint16)
    history = replace(history, workloads=(*history.workloads, gone), replicas=replicas)
    assert advise_groups(replace(situation, history=history)).removed_groups == ("general",)
