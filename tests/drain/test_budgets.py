from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kube_sunset.drain.assess import assess_drain
from kube_sunset.drain.budgets import refusal
from kube_sunset.model.pod import Pod, PodSpec
from kube_sunset.model.workloads import Budget
from tests.support.data import NOW
from tests.support.objects import budget, node, pod, situation, workload

UNREADY = {"ready": False}


@pytest.mark.parametrize(
    ("pod_fields", "budgets", "mention"),
    [
        ({}, [], None),
        ({}, [{"disruptions_allowed": 1}], None),
        ({}, [{}], "allows 0"),
        ({}, [{"disruptions_allowed": -1}], "allows -1"),
        ({}, [{"disruptions_allowed": 5, "stale": True}], "out of date"),
        ({}, [{"disruptions_allowed": 5, "disrupted_pods": 2000}], None),
        ({}, [{"disruptions_allowed": 5, "disrupted_pods": 2001}], "2,001"),
        ({}, [{"disruptions_allowed": 5}] * 2, "n/b0, n/b1"),
        ({}, [{"always_allow_unhealthy": True}], "allows 0"),
        ({"phase": "Pending"}, [{}, {}], None),
        ({"deleted": NOW}, [{}, {}], None),
        (UNREADY, [{"always_allow_unhealthy": True, "stale": True}], None),
        (UNREADY, [{"always_allow_unhealthy": True}] * 2, "2 budgets"),
        (UNREADY, [{"current_healthy": 2, "desired_healthy": 2}], None),
        (UNREADY, [{"current_healthy": 1, "desired_healthy": 2}], "1 healthy"),
        (UNREADY, [{"current_healthy": 0, "desired_healthy": 0}], "allows 0"),
    ],
)
def test_refusals_are_those_of_the_eviction_api(pod_fields, budgets, mention):
    covering = [Budget("n", f"b{index}", None, **fields) for index, fields in enumerate(budgets)]
    reason = refusal(Pod("n", "p", PodSpec(), **pod_fields), covering)
    assert mention in reason.message if mention else reason is None


@pytest.mark.parametrize(
    ("fields", "covers"),
    [
        ({}, True),
        ({"selector": {}}, True),
        ({"selector": None}, False),
        ({"app": "other"}, False),
        ({"namespace": "other", "selector": {}}, False),
    ],
)
def test_a_budget_matches_by_namespace_and_selector(fields, covers):
    items = [node("a"), *workload("web", ["a"]), budget("web", **fields)]
    assert ("default/web-0" in assess_drain(situation(items)).budgets) is covers


def test_a_budget_of_one_lets_any_number_of_replicas_go_in_turn():
    items = [node("a"), *workload("web", ["a"] * 3), budget("web", allowed=1, healthy=3)]
    assert assess_drain(situation(items)).blocks["a"] == ()


def with_bare_pods(bare_nodes, replica_nodes, allowed):
    vouched = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}
    bare = [
        pod(f"bare-{index}", name, labels={"app": "web"}, annotations=vouched)
        for index, name in enumerate(bare_nodes)
    ]
    items = [*map(node, "abcd"), *bare, *workload("web", replica_nodes)]
    return assess_drain(situation([*items, budget("web", allowed=allowed, healthy=9)]))


@pytest.mark.parametrize(
    ("bare", "replicas", "allowed", "held"),
    [
        ("a", "", 1, ""),
        ("a", "b", 1, "a"),
        ("a", "b", 2, ""),
        ("ab", "", 1, "b"),
        ("aabc", "", 2, "a"),
    ],
)
def test_pods_with_no_successor_share_what_a_budget_can_lose(bare, replicas, allowed, held):
    holds = with_bare_pods(bare, replicas, allowed).blocks
    assert "".join(name for name in holds if holds[name]) == held


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("abcd", max_size=4), st.text("abcd", max_size=2), st.integers(1, 4))
def test_no_order_of_evictions_runs_out_of_budget(bare, replicas, allowed):
    report = with_bare_pods(bare, replicas, allowed)
    free = [each for name in "abcd" if not report.blocks[name] for each in report.leaving[name]]
    for order in permutations(free):
        left = allowed
        for each in order:
            assert left > 0
            left -= each.owner is None
