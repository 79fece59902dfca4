from datetime import timedelta

import pytest

from kube_sunset.apply.checking import refuse_other_cluster
from kube_sunset.kube.snapshot import cluster_from_objects
from kube_sunset.model.errors import BadInputError
from kube_sunset.planner.remaining import find_remaining
from tests.apply.plans import addition, evict, plan_of
from tests.support.data import NOW
from tests.support.objects import node, pod, workload

NODES = [node("a"), node("b"), node("c")]
WEB, WEB_0, WEB_1 = workload("web", ["a", "b"])
STEPS = [
    {"cordon": ["a", "b"], "evict": [evict("web-0", "a")], "retire": ["a"]},
    {"evict": [evict("web-1", "b")], "retire": ["b"]},
]


def left(items, steps=STEPS, now=NOW):
    return find_remaining(plan_of(NODES, steps), cluster_from_objects(items), now)


def successor(suffix, on):
    return pod(f"web-{suffix}", on, owner=WEB)


@pytest.mark.parametrize(
    ("pods", "evictions"),
    [
        ([WEB_0, WEB_1], [["web-0"], ["web-1"]]),
        ([successor("xxxxx", "c"), WEB_1], [[], ["web-1"]]),
        ([successor("xxxxx", "a"), WEB_1], [["web-xxxxx"], ["web-1"]]),
        ([successor("xxxxx", "b"), WEB_1], [[], ["web-xxxxx", "web-1"]]),
        # More replicas than the plan knows are not successors.
        ([WEB_0, WEB_1, successor("xxxxx", "a")], [["web-0"], ["web-1"]]),
        ([successor("xxxxx", "a"), successor("yyyyy", "a"), WEB_1], [["web-xxxxx"], ["web-1"]]),
        ([*workload("other", ["a"]), WEB_1], [[], ["web-1"]]),
    ],
)
def test_a_successor_on_a_node_that_goes_takes_the_place_of_its_pod(pods, evictions):
    steps = left([*NODES, WEB, *pods]).steps
    assert [[each.name for each in step.evict] for step in steps] == evictions


def test_a_node_with_the_same_name_and_another_instance_is_left_alone():
    reborn = node("a")
    reborn["spec"]["providerID"] = "aws:///us-east-1a/i-0123"
    first = left([reborn, *NODES[1:], WEB, WEB_0, WEB_1]).steps[0]
    assert (first.cordon, first.evict, first.retire) == (("b",), (), ())


@pytest.mark.parametrize(
    ("newcomer", "joined"),
    [
        ([node("n")], True),
        ([node("n", group=None)], True),
        ([node("n", zone="us-east-1b")], False),
        ([node("n", instance_type="c6a.large")], False),
        ([node("n", group="other")], False),
        ([node("n", ready=False)], False),
        ([node("n"), pod("kube-sunset-new-1", "n")], False),
        ([node("n"), *workload("cni", ["n"], kind="DaemonSet", ready=False)], False),
    ],
)
def test_an_added_node_has_joined_when_one_like_it_is_serving(newcomer, joined):
    steps = [{"add": [addition("new-1")]}, {"add": [addition("new-2")]}]
    found = left([*NODES, WEB, WEB_0, *newcomer], steps).steps
    assert [len(step.add) for step in found] == [0 if joined else 1, 1]


def test_a_young_node_is_given_time_for_its_daemons_to_be_created():
    items, steps = [*NODES, WEB, WEB_0, node("n")], [{"add": [addition(requested={"pods": 1})]}]
    created = cluster_from_objects(items).nodes[-1].created
    assert left(items, steps, created + timedelta(seconds=5)).steps[0].add
    assert not left(items, steps, created + timedelta(minutes=5)).steps[0].add


def test_a_plan_with_no_cluster_uid_is_known_by_its_nodes():
    plan = plan_of(NODES, STEPS)
    refuse_other_cluster(plan, cluster_from_objects([node("c"), pod("p", "c")]))
    with pytest.raises(BadInputError, match="none of its nodes is here"):
        refuse_other_cluster(plan, cluster_from_objects([node("z"), pod("p", "z")]))


def test_the_last_node_of_a_zone_stays_until_nothing_more_is_modelled_on_it():
    steps = [{"retire": ["a", "b"]}, {"retire": ["c"]}, {"add": [addition()]}]
    assert [step.retire for step in left([*NODES, WEB_0], steps).steps] == [("a", "b"), (), ("c",)]
    steps[2]["add"] = [addition(zone="us-east-1b")]
    assert [step.retire for step in left([*NODES, WEB_0], steps).steps] == [("a", "b"), ("c",), ()]


def test_a_node_that_is_in_use_is_not_asked_for_again_while_a_daemon_restarts():
    daemon = workload("logs", ["n"], kind="DaemonSet", ready=False)
    items = [*NODES, node("n"), WEB, successor("xxxxx", "n"), *daemon]
    assert not left(items, [{"add": [addition()]}]).steps[0].add
