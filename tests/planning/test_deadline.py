"""A search that is cut short, at any point, still gives a checked plan."""

from datetime import timedelta

import pytest

from kube_sunset.advisor import make_plan
from kube_sunset.model.memory import Memory
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.planner.recheck import check_steps
from tests.planning.plans import added, half_empty, plan, retired
from tests.support import objects as k8s
from tests.support.data import NOW, cluster_path, read_items


def test_a_deadline_gives_a_checked_plan_that_its_work_limit_repeats():
    items, calls = read_items(cluster_path("lumpy")), iter(range(100))
    hurried = plan(items, work=SearchBudget(out_of_time=lambda: next(calls) >= 4))
    assert hurried.search.cut_short
    assert hurried.cost.monthly_saving > 0
    assert check_steps(k8s.situation(items), hurried.steps).faults == ()
    assert plan(items, work=SearchBudget(limit=hurried.search.work_done)) == hurried


def test_with_no_time_at_all_every_node_says_so():
    result = plan(half_empty(3), work=SearchBudget(out_of_time=lambda: True))
    assert {reason.code for node in result.nodes for reason in node.reasons} == {"SearchCutShort"}


@pytest.mark.parametrize("strategy", ["all-at-once", "one-by-one"])
def test_a_packing_stops_between_two_nodes(strategy):
    hurried = plan(half_empty(9), work=SearchBudget(limit=2), strategy=strategy)
    assert hurried.search.cut_short
    assert 0 < len(retired(hurried)) < len(retired(plan(half_empty(9), strategy=strategy)))


@pytest.mark.parametrize("limit", [2, 3, 4, 6])
def test_a_draft_in_hand_is_still_trimmed_to_survive(limit):
    hurried = plan(half_empty(30), work=SearchBudget(limit=limit), survive="node")
    assert hurried.search.cut_short
    assert len(retired(hurried)) >= 15


def at(minutes, items, memory, limit=None, replace=False):
    settings = {"replace": replace, "priced_blockers": 0, "effort": 0.02}
    now = NOW + timedelta(minutes=minutes)
    return make_plan(
        k8s.situation(items, now=now, memory=memory, plan=settings), SearchBudget(limit=limit)
    )


def test_a_search_that_is_cut_short_resets_no_clock():
    _, memory = at(0, half_empty(6), Memory())
    assert len(memory.unneeded_since) == 4
    assert at(5, half_empty(6), memory, limit=0)[1].unneeded_since == memory.unneeded_since


def test_a_search_that_is_cut_short_still_resets_the_clock_of_a_full_node():
    _, memory = at(0, half_empty(6), Memory())
    full = half_empty(6)
    for index in range(6):
        full += k8s.workload(f"more{index}", [f"n{index}"], cpu="2500m")
    assert not at(5, full, memory, limit=0)[1].unneeded_since


def test_part_of_a_swap_buys_no_node_that_stays_empty():
    names = [f"n{index:02}" for index in range(12)]
    items = [k8s.node(name, instance_type="m5.8xlarge") for name in names]
    for name in names:
        items += k8s.workload(f"app-{name}", [name], cpu="17", memory="8Gi")
    since = {name: NOW + timedelta(minutes=10 * (name >= "n08")) for name in names}
    hurried, _ = at(11, items, Memory(unneeded_since=since), limit=3, replace=True)
    landings = {each.to for step in hurried.steps for each in step.evict}
    assert set() < {each.name for each in added(hurried)} <= landings


def test_nodes_that_have_waited_go_once_the_first_search_has_found_them():
    items = half_empty(6)
    _, memory = at(0, items, Memory())
    *ripe, young = memory.unneeded_since
    since = dict.fromkeys(ripe, NOW) | {young: NOW + timedelta(minutes=10)}
    memory = memory.model_copy(update={"unneeded_since": since})
    whole, _ = at(11, items, memory)
    assert sorted(retired(whole)) == ripe
    for limit in range(whole.search.work_done):
        hurried, _ = at(11, items, memory, limit)
        if any(node.verdict == "waiting" for node in hurried.nodes):
            assert set() < set(retired(hurried)) <= set(ripe), limit
