"""Which pods `evictions` names in one run, and where it says they land."""

from dataclasses import replace
from datetime import timedelta

import pytest

from kube_sunset.advisor import advise_evictions
from kube_sunset.model.cloud import CloudFacts, Departure
from tests.eviction.hot_clusters import CRITICAL, RECLAIMED, named, node, passed_over, with_usage
from tests.support.data import NOW
from tests.support.objects import budget, pod, situation, taint, workload


def advice_on(items, **usage):
    return advise_evictions(with_usage(items, **usage))[0]


def hot_pair(**web):
    return [node("a"), node("b"), *workload("web", "aaa", memory="2Gi", **web)]


HOT = {"web-0": 3, "web-1": 3, "web-2": 3.5}


def test_the_reclaimed_pod_goes_and_the_critical_one_is_listed():
    items = [
        node("a"),
        node("b"),
        *workload("api", "a", memory="2Gi"),
        *workload("dns", "a", memory="2Gi", **CRITICAL),
        *workload("etl", "a", memory="2Gi", annotations=RECLAIMED, priority=9000),
    ]
    advice = advice_on(items, memory={"api-0": 3, "dns-0": 4, "etl-0": 2.5})
    assert named(advice) == [[("etl-0", "b", "memory")]]
    assert (advice.moves[0].places, advice.cordons) == (1, ())
    assert "critical pod, with priority 2000000000" in passed_over(advice)["dns-0"]
    assert [(each.share, each.share_after) for each in advice.pressure] == [(0.95, 0.7)]


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        # One large pod among equals, and not the two small ones that sort before it.
        ({"p-0": 0.6, "p-1": 0.6, "p-2": 2, "low-0": 0.1, "top-0": 6.2}, ["p-2"]),
        # The lower priority goes first, where its leaving counts.
        ({"p-0": 0.6, "p-1": 0.3, "p-2": 0.3, "low-0": 0.6, "top-0": 7.7}, ["low-0", "p-0"]),
        # Out of the heat is enough where cool is out of reach.
        ({"p-0": 0.6, "p-1": 0.1, "p-2": 0.1, "low-0": 0.1, "top-0": 8.6}, ["p-0"]),
        ({"p-0": 0.1, "p-1": 0.1, "p-2": 0.1, "low-0": 0.1, "top-0": 9.1}, []),
    ],
)
def test_as_few_pods_move_as_bring_relief(use, expected):
    items = [
        node("a"),
        node("b"),
        *workload("p", "aaa", priority=10),
        *workload("low", "a", priority=1),
        *workload("top", "a", memory="4Gi", **CRITICAL),
    ]
    assert [move.name for move in advice_on(items, memory=use).moves] == expected


@pytest.mark.parametrize("steps", [(1, 1, 9), (1, 9, 9), (9, 9, 1)])
def test_a_spike_moves_nothing(steps):
    advice = advice_on(hot_pair(), memory={"web-0": steps, "web-1": 1})
    assert not advice.batches and not advice.pressure


def test_cpu_is_a_scope_of_its_own_and_one_move_serves_both():
    cpu = {"web-0": 1200, "web-1": 1200, "web-2": 1400}
    assert named(advice_on(hot_pair(), cpu=cpu)) == [[("web-0", "b", "cpu")]]
    both = advice_on(hot_pair(), cpu=cpu, memory=HOT)
    assert named(both) == [[("web-0", "b", "memory")]]
    assert [each.outcome for each in both.pressure] == ["relieved", "relieved"]


def test_a_pod_that_must_go_for_cpu_spares_the_one_that_memory_would_take():
    advice = advice_on(hot_pair(), cpu={"web-0": 100, "web-1": 1800, "web-2": 1900}, memory=HOT)
    assert named(advice) == [[("web-1", "b", "memory")]]


def test_a_pod_that_would_return_needs_a_cordon():
    items = [node("a"), node("b"), *workload("web", "a"), *workload("hog", "a", **CRITICAL)]
    items += workload("idle", "bb", cpu="1", memory="4Gi")
    advice = advice_on(items, memory={"web-0": 3, "hog-0": 6.5})
    assert named(advice) == [[("web-0", "b", "memory")]] and advice.moves[0].cordon
    [cordon] = advice.cordons
    assert (cordon.node, cordon.temporary) == ("a", True) and "successor" in cordon.lift


def test_no_pod_is_named_that_the_scheduler_would_put_where_it_is_too_warm():
    # By requests b is the emptier, so the scheduler passes the cool c by.
    items = [*hot_pair(), node("c"), *workload("liar", "bb"), *workload("idle", "cc", cpu="1")]
    advice = advice_on(items, memory=HOT | {"liar-0": 7})
    assert not advice.batches
    assert passed_over(advice)["web-0"] == "It could land on b, which would not stay cool."
    assert advice.pressure[0].remedies == (
        "Raise the memory request of ReplicaSet default/liar, which is too low: it requests 128Mi "
        "and uses 7Gi.",
        "Raise the memory request of ReplicaSet default/web, which is too low: it requests 2Gi "
        "and uses 3584Mi.",
        "Add one more node to group general, for default/web-2.",
    )


def test_a_tie_is_admitted_and_each_of_its_nodes_must_stay_cool():
    empty = [f"n{number:02}" for number in range(60)]
    items = [*map(node, empty), node("a"), *workload("web", "aaa", memory="2Gi")]
    items += workload("agent", empty, kind="DaemonSet")
    [move] = advice_on(items, memory=HOT).moves
    assert (move.places, len(move.may_land_on), move.may_land_on[0]) == (60, 10, move.to)
    for warm in range(0, 60, 12):
        assert not advice_on(items, memory=HOT | {f"agent-{warm}": 7}).batches


def test_two_hot_nodes_do_not_overfill_one_cool_one():
    items = [*hot_pair(), node("c"), *workload("api", "ccc", memory="2Gi")]
    items += workload("base", "bb")
    use = HOT | {"api-0": 3, "api-1": 3, "api-2": 3.4, "base-0": 4}
    advice = advice_on(items, memory=use)
    assert named(advice) == [[("web-0", "b", "memory")]]
    assert [(each.node, each.outcome) for each in advice.pressure] == [
        ("a", "relieved"),
        ("c", "stuck"),
    ]


def test_budgets_and_drain_rules_hold():
    advice = advice_on([*hot_pair(), budget("web", allowed=0)], memory=HOT)
    assert not advice.batches and "allows 0 disruptions" in passed_over(advice)["web-0"]
    items = [node("a"), node("b"), pod("bare", "a", memory="5Gi"), budget("web", allowed=1)]
    items += workload("web", "aaa")
    advice = advice_on(items, memory={"bare": 8, "web-0": 0.5, "web-1": 0.5, "web-2": 0.4})
    assert named(advice) == [[("web-0", "b", "memory")], [("web-1", "b", "memory")]]
    assert "bare" in passed_over(advice)


def test_without_usage_it_goes_by_conditions_and_says_so():
    items = [node("b"), *workload("web", "aaa", memory="3200Mi")]
    packed, _ = advise_evictions(situation([node("a"), *items]))
    assert not packed.batches and "conditions and requests" in packed.warnings[0]
    short, _ = advise_evictions(situation([node("a", pressure=True), *items]))
    assert named(short) == [[("web-0", "b", "memory")]]
    items = [node("a", pressure=True), node("b"), *workload("web", "aa", cpu=None, memory=None)]
    assert len(advise_evictions(situation(items))[0].moves) == 1


def test_old_usage_is_not_used():
    late = replace(with_usage(hot_pair(), memory=HOT), now=NOW + timedelta(hours=1))
    advice, _ = advise_evictions(late)
    assert (advice.usage, advice.batches) == ("requests", ())


def going_cluster(**first):
    return [
        node("a", **first),
        node("b"),
        *workload("web", "aa"),
        *workload("dns", "a", **CRITICAL),
        *workload("huge", "a", memory="7Gi"),
        *workload("full", "b", memory="7Gi"),
        *workload("agent", "ab", kind="DaemonSet"),
        *workload("held", "a"),
        budget("held", allowed=0),
    ]


def test_a_going_node_loses_every_pod_that_may_be_evicted_with_the_protected_last():
    cluster = situation(going_cluster())
    instance = cluster.cluster.nodes[0].instance_id
    advice, _ = advise_evictions(replace(cluster, cloud=CloudFacts(interrupted=(instance,))))
    assert named(advice) == [
        [("huge-0", None, "force"), ("web-0", "b", "force")],
        [("web-1", "b", "force")],
        [("dns-0", "b", "force")],
    ]
    assert advice.moves[-1].protected and advice.released == (0, 1, 2)
    assert [(each.node, each.temporary) for each in advice.cordons] == [("a", False)]
    assert [*passed_over(advice)] == ["held-0"]

    at_risk = CloudFacts(interrupted=(instance,), departures={})
    assert not advise_evictions(replace(cluster, cloud=at_risk))[0].batches
    retired = CloudFacts(departures={instance: Departure(message="Soon.", is_imminent=False)})
    assert advise_evictions(replace(cluster, cloud=retired))[0].released == (0,)


@pytest.mark.parametrize("key", ["karpenter.sh/disrupted", "aws-node-termination-handler/spot-itn"])
def test_a_taint_can_tell_that_a_node_is_going(key):
    advice, _ = advise_evictions(situation(going_cluster(taints=[taint(key)])))
    assert {move.scope for move in advice.moves} == {"force"} and key in advice.moves[0].reason


def test_one_move_a_round_frees_a_node_that_may_be_retired():
    items = [*map(node, "abc"), *workload("web", "abcc")]
    [move] = advice_on(items).moves
    assert (move.name, move.scope) == ("web-0", "soft") and "$140 a month" in move.reason
    assert not advice_on(items, groups={"general": {"min_size": 3}}).batches
    assert not advice_on(items, eviction={"soft": False}).batches
    assert not advice_on(items, memory={"web-0": 5, "web-1": 5, "web-2": 5}).batches


def test_no_pod_is_moved_to_an_empty_node_to_free_its_own():
    items = [*map(node, "abc"), *workload("web", "abb")]
    assert not advice_on(items).batches
    assert named(advice_on([each for each in items if each != node("c")])) == [
        [("web-0", "b", "soft")]
    ]


def test_a_pod_that_a_cordon_cannot_keep_away_is_not_named():
    anywhere = {"tolerations": [{"operator": "Exists"}]}
    going = [node("a", taints=[taint("karpenter.sh/disrupted")]), *hot_pair(**anywhere)[1:]]
    for items in (hot_pair(**anywhere), going):
        advice = advice_on(items, memory=HOT)
        assert not advice.batches and "could return" in passed_over(advice)["web-0"]


def test_a_round_names_a_limited_number_of_pods_with_the_imminent_first(monkeypatch):
    monkeypatch.setattr("kube_sunset.eviction.forced._MOST_PODS", 2)
    later = taint("aws-node-termination-handler/scheduled-maintenance")
    items = [node("a", taints=[later]), node("b", taints=[taint("karpenter.sh/disrupted")])]
    advice = advice_on([*items, *workload("web", "aabb")])
    assert {(move.node, move.to) for move in advice.moves} == {("b", None)}
    assert "1 going node wait" in advice.warnings[0] and "room for 2 pods" in advice.warnings[1]


@pytest.mark.parametrize(("request_", "to", "cordons"), [("1Gi", "c", "ab"), ("7Gi", "b", "a")])
def test_a_forced_pod_is_kept_off_a_hot_node_unless_no_other_has_room(request_, to, cordons):
    items = [node("a", taints=[taint("karpenter.sh/disrupted")]), node("b"), node("c")]
    items += [*workload("web", "a", memory=request_), *workload("idle", "c", memory="4Gi")]
    advice = advice_on([*items, *workload("hog", "b", **CRITICAL)], memory={"hog-0": 9.5})
    assert named(advice) == [[("web-0", to, "force")]]
    assert [each.node for each in advice.cordons] == [*cordons]
