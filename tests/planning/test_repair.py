"""Planning the rest of an approved plan again, its batches, and advice that stays put."""

from collections import Counter
from dataclasses import replace
from datetime import timedelta
from functools import cache
from itertools import pairwise
from random import Random

import pytest

from benchmarks.clusters.manifests import manifests
from benchmarks.clusters.shapes import shaped_clusters
from kube_sunset.advisor import make_plan
from kube_sunset.model.memory import Memory
from kube_sunset.model.node import CORDONED_BY, DRAINED_BY
from kube_sunset.model.plan import Cash, Cost, KeptRoom, PeakReplicas, Step
from kube_sunset.model.reasons import Code, ObjectRef, Reason
from kube_sunset.planner.approval import Approval
from kube_sunset.planner.batches import Wait, next_batch
from kube_sunset.planner.giving_back import needed_back
from kube_sunset.planner.recheck import check_steps, kind_of
from kube_sunset.planner.repair import repair
from tests.apply.plans import addition, evict, plan_of
from tests.planning.changes import after_a_change
from tests.planning.plans import added, plan, retired
from tests.support import objects as k8s
from tests.support.data import NOW

SWAPPING = {"replace": True, "priced_blockers": 0, "effort": 0.1}


@cache
def big_pods():
    """A swap that is packed tightly."""
    items = [*manifests(dict(shaped_clusters(2))["big-pods-1"])]
    return items, plan(items, **SWAPPING)


def draining(nodes, *names):
    steps = [{"cordon": [name], "retire": [name]} for name in names]
    return Approval.of(plan_of(nodes, steps))


def batch_of(approval, items, **policy):
    situation = k8s.situation(items, **policy)
    return next_batch(repair(approval, situation, tainted=True).solution, situation)


@pytest.mark.parametrize("seed", range(2))
def test_a_tight_swap_survives_small_changes_within_what_was_approved(seed):
    (items, approved), random = big_pods(), Random(seed)
    for _ in range(4):
        items = after_a_change(items, random)
    approval, situation = replace(Approval.of(approved), most_outages=9), k8s.situation(items)

    rest = repair(approval, situation)

    assert len(rest.retiring) >= 0.8 * len(retired(approved)) > 10
    assert {*rest.retiring, *rest.skipped} == {*retired(approved)}
    assert Counter(map(kind_of, added(rest))) <= Counter(map(kind_of, added(approved)))
    check = check_steps(replace(situation, seed=99), rest.steps)
    assert (check.faults, check.unlisted) == ((), ())


def test_a_node_is_skipped_for_each_limit():
    nodes = [k8s.node(name) for name in "abc"]
    items = [*nodes, *k8s.workload("web", ["a", "a", "c"]), *k8s.workload("lone", ["b"])]

    def skipped(**limits):
        rest = repair(replace(draining(nodes, "a", "b"), **limits), k8s.situation(items))
        return {name: reasons[0].code for name, reasons in rest.skipped.items()}

    assert skipped() == {"b": Code.ONLY_REPLICA}
    assert skipped(most_outages=1) == {}
    assert skipped(most_outages=1, most_evictions=1) == {"a": Code.EVICTION_LIMIT}


def test_a_limit_that_puts_the_saving_out_of_reach_is_no_lack_of_room():
    nodes = [*map(k8s.node, "ab"), *(k8s.node(name, instance_type="m5.2xlarge") for name in "cd")]
    web = k8s.workload("web", ["a", "a", "a", "b", "d"])
    big = k8s.workload("big", ["c", "d"], cpu="6")

    def rest(**limits):
        approval = replace(draining(nodes, "c", "b", "a"), **limits)
        return repair(approval, k8s.situation([*nodes, *web, *big]))

    assert rest().is_short_of_room
    limited = rest(most_evictions=2)
    assert {why[0].code for why in limited.skipped.values()} == {
        Code.EVICTION_LIMIT,
        Code.ROOM_NEEDED,
    }
    assert not (limited.holds or limited.is_short_of_room)


def test_a_plan_that_saves_only_cash_does_not_hold_with_every_node_skipped():
    nodes = [k8s.node(name) for name in "ab"]
    cash = Cash(
        hourly_before=1, hourly_after=0.8, list_monthly_saving=-73, commitments=(), assumption=""
    )
    cost = Cost(hourly_before=1, hourly_after=1.1, cash=cash)
    approval = Approval.of(draining(nodes, "a").plan.model_copy(update={"cost": cost}))
    assert approval.is_met(-73, staying=0)
    assert not approval.is_met(0, staying=1)


@pytest.mark.parametrize("joined", [False, True])
def test_a_new_group_that_spans_zones_keeps_its_name_and_zones_when_a_node_is_skipped(joined):
    new = {"instance_type": "c6a.large", "new_group": "general-c6a-large", "hourly_price": 0.08}
    nodes = [k8s.node(name, zone=f"us-east-1{name}") for name in "abc"]
    steps = [
        {"add": [addition(f"new-{n}", zone=f"us-east-1{n}", **new)], "cordon": [n], "retire": [n]}
        for n in "abc"
    ]
    pods = [
        each
        for n in "abc"
        for each in k8s.workload(n, [n], nodeSelector={k8s.ZONE: f"us-east-1{n}"})
    ]
    fresh = [k8s.node("fresh", instance_type="c6a.large", group=new["new_group"])] * joined
    approval = replace(Approval.of(plan_of(nodes, steps)), most_outages=3)
    made = approval.plan.model_copy(update={"steps": tuple(Step(**step) for step in steps)})
    barred = {"b": Reason(code=Code.UNCORDONED, message="")}

    situation = k8s.situation([*nodes, *fresh, *pods])
    rest = repair(replace(approval, plan=made), situation, barred=barred)

    assert (sorted(rest.retiring), [*rest.skipped]) == (["a", "c"], ["b"])
    assert sorted(each.name for each in added(rest)) == ["new-a", "new-c"][joined:]
    assert {each.group for each in rest.additions} == {new["new_group"]}
    assert [each.name for each in rest.additions][2:] == ["new-b"]


def test_the_room_for_the_peak_is_still_kept():
    def cluster(steady):
        web = k8s.workload("web", ["n0", "n1"], kind="Deployment", cpu="1800m")
        other = k8s.workload("other", steady, kind="StatefulSet", cpu="1800m")
        nodes = [k8s.node(f"n{index}") for index in range(6)]
        return [*nodes, *web, *other]

    approved = plan(cluster(["n0", "n1"]), demand="peak")
    grown = k8s.situation(cluster(["n0", "n1", "n2", "n2"]))
    for_now = approved.model_copy(update={"kept_room": None})

    assert not repair(Approval.of(for_now), grown).skipped
    [(reason,)] = repair(Approval.of(approved), grown).skipped.values()
    assert reason.code in (Code.PEAK, Code.ROLLOUT)


def test_no_pod_is_sent_to_a_node_that_may_be_shutting_down():
    def skipped(annotation):
        closed = k8s.node("a", unschedulable=True, annotations={annotation: "plan"})
        nodes = [closed, k8s.node("b", instance_type="m5.2xlarge"), k8s.node("c")]
        items = [*nodes, *k8s.workload("web", ["b", "c"], cpu="3")]
        return [*repair(draining(nodes, "a", "b"), k8s.situation(items)).skipped]

    assert (skipped(CORDONED_BY), skipped(DRAINED_BY)) == (["a"], ["b"])


def test_pending_pods_get_back_only_the_nodes_that_they_need():
    closed = [k8s.node(name, unschedulable=True) for name in "ab"]
    web = k8s.workload("web", ["c", "c", None, None], cpu="1800m")
    small, huge = k8s.workload("small", [None], cpu="10m"), k8s.workload("huge", [None], cpu="9")
    cluster = k8s.situation([*closed, k8s.node("c"), *web, *small, *huge]).cluster
    pending = {pod.key for pod in cluster.pending_pods}
    assert [*needed_back(cluster, "ab", pending, ())] == ["a"]
    assert not needed_back(cluster, "ab", {"default/small-0", "default/huge-0"}, ())
    assert [*needed_back(cluster, "ab", {"default/small-0"}, {"default/small-0"})] == ["a"]


@pytest.mark.parametrize(
    ("web", "demand", "codes"),
    [
        (["b", "b"], "now", []),
        (["b", "b", None], "now", [Code.ROOM_NEEDED]),
        (["b", "b"], "peak", [Code.PEAK]),
    ],
)
def test_a_node_that_an_earlier_run_drained_is_not_removed_once_it_is_needed(web, demand, codes):
    nodes = [k8s.node("a", unschedulable=True, annotations={DRAINED_BY: "plan"}), k8s.node("b")]
    workload = ObjectRef(kind="Deployment", namespace="default", name="web")
    peak = PeakReplicas(workload=workload, now=2, peaks=(3,))
    room = KeptRoom(demand=demand, peaks=(None,), workloads=(peak,))
    approved = draining(nodes, "a").plan.model_copy(update={"kept_room": room})
    items = [*nodes, *k8s.workload("web", web, kind="Deployment", cpu="1800m")]
    rest = repair(Approval.of(approved), k8s.situation(items))
    assert [reasons[0].code for reasons in rest.skipped.values()] == codes


def test_a_batch_closes_only_its_own_node_unless_a_pod_ignores_the_taint():
    def batch(**spec):
        nodes = [k8s.node(name) for name in "abc"]
        web = k8s.workload("web", ["a"] * 4 + ["b", "c"], **spec)
        busy = k8s.workload("busy", ["c", "c"], cpu="1")
        return batch_of(draining(nodes, "a", "b"), [*nodes, *web, *busy])

    assert (len(batch().pods), batch().cordon) == (3, ("a",))
    tolerant = [{"operator": "Exists", "effect": "PreferNoSchedule"}]
    assert batch(tolerations=tolerant).cordon == ("a", "b")


def test_a_batch_takes_no_more_than_a_budget_allows():
    nodes, web = [k8s.node("a"), k8s.node("b")], k8s.workload("web", ["a", "a", "a", "b"])
    budget = k8s.budget("web", allowed=2, healthy=4)
    assert len(batch_of(draining(nodes, "a"), [*nodes, *web, budget]).pods) == 2


def test_pods_that_fit_only_in_one_order_go_one_by_one():
    nodes = [k8s.node(name, cpu="4") for name in "abc"]
    sizes = {"large": ("a", "3"), "small": ("a", "1"), "one": ("b", "1"), "three": ("c", "3")}
    pods = [each for n, (on, cpu) in sizes.items() for each in k8s.workload(n, [on], cpu=cpu)]
    evictions = [evict(name, "a", outage=True) for name in ("large-0", "small-0")]
    approval = Approval.of(plan_of(nodes, [{"cordon": ["a"], "evict": evictions, "retire": ["a"]}]))
    assert [pod.name for pod in batch_of(approval, [*nodes, *pods]).pods] == ["large-0"]


def test_the_last_ready_pod_waits_for_one_that_is_starting():
    nodes, web = [k8s.node("a"), k8s.node("b")], k8s.workload("web", ["a", "b"])
    web[-1]["status"]["conditions"] = [{"type": "Ready", "status": "False"}]
    web[-1]["metadata"]["creationTimestamp"] = NOW.isoformat()
    wait = batch_of(draining(nodes, "a"), [*nodes, *web])
    assert isinstance(wait, Wait)
    assert (wait.node, wait.reason.code) == ("a", Code.ONLY_REPLICA)


def test_with_a_state_a_small_change_gives_nearly_the_same_nodes():
    (items, _), random, memory, changes = big_pods(), Random(0), Memory(), []
    for reading in range(4):
        now = NOW + reading * timedelta(minutes=15)
        options = {"plan": SWAPPING, "scale_down": {"unneeded_time": "0s"}}
        advised, memory = make_plan(k8s.situation(items, memory=memory, now=now, **options))
        memory = Memory.model_validate_json(memory.model_dump_json())
        changes.append(Counter([*retired(advised), *map(kind_of, added(advised))]))
        items = after_a_change(items, random)
    assert changes[0].total() > 20
    assert max(((a - b) + (b - a)).total() for a, b in pairwise(changes)) <= 2
