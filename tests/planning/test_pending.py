"""Pods that have no node yet, or are about to need one."""

import pytest

from kube_sunset.planner.recheck import check_steps
from tests.planning.plans import PINNED, codes, plan, retired
from tests.support.objects import node, situation, taint, workload

NOT_READY = taint("node.kubernetes.io/not-ready")
LONG_AGO = "2026-12-01T09:00:00Z"


def test_each_pending_pod_says_why_it_waits_and_only_one_with_room_is_given_it():
    items = [node("a"), *workload("small", [None]), *workload("huge", [None], cpu="64")]
    found = plan(items)
    assert [(each.pod, each.has_room) for each in found.pending] == [
        ("default/huge-0", False),
        ("default/small-0", True),
    ]
    assert "too little cpu" in found.pending[0].reason
    assert "Pending pods that are given room first: default/small-0." in found.warnings


def new_node(minutes_old, **fields):
    made = node("new", **fields)
    made["metadata"]["creationTimestamp"] = f"2026-12-01T23:{60 - minutes_old}:00Z"
    return made


@pytest.mark.parametrize(
    ("starting", "asks", "waits"),
    [
        (new_node(2, ready=False, taints=[NOT_READY]), {}, True),
        (new_node(2, taints=[taint("example.com/warming-up")]), {}, True),
        (new_node(2), {"limits": {"nvidia.com/gpu": "1"}}, True),
        (new_node(2, taints=[NOT_READY]), {"nodeSelector": {"label-to-come": "x"}}, True),
        (new_node(40, ready=False, taints=[NOT_READY]), {}, False),
        (new_node(2, taints=[NOT_READY]), {"nodeSelector": {"kubernetes.io/arch": "arm64"}}, False),
        (new_node(2, taints=[NOT_READY]), {"memory": "1Ti"}, False),
    ],
)
def test_a_starting_node_stays_for_a_pod_that_may_be_waiting_for_it(starting, asks, waits):
    items = [node("a"), starting, *workload("web", ["a"], cpu="3")]
    found = plan(items + workload("job", [None], cpu="3", **asks))
    assert codes(found, "new") == ["NodeStarting"] * waits
    assert ("new" in retired(found)) != waits


def with_dead_node(kind, cpu="3"):
    stuck = workload("db", ["dead"], kind=kind, cpu=cpu, ready=False)
    stuck[-1]["metadata"]["deletionTimestamp"] = LONG_AGO
    dead = node("dead", ready=False, taints=[taint("node.kubernetes.io/unreachable")])
    return [dead, node("full", annotations=PINNED), *workload("web", ["full"], cpu="3"), *stuck]


@pytest.mark.parametrize(
    ("kind", "kept"), [("StatefulSet", ["b"]), ("Job", ["b"]), ("ReplicaSet", [])]
)
def test_a_dead_nodes_pods_keep_their_room_unless_they_were_replaced_already(kind, kept):
    found = plan([*with_dead_node(kind), node("b")])
    assert [name for name in ("b", "dead") if name not in retired(found)] == kept
    assert codes(found, "b") == ["KeptForReturningPods"] * len(kept)


@pytest.mark.parametrize(("cpu", "drained"), [("400m", 2), ("1500m", 0)])
def test_no_drain_takes_that_room_and_the_dead_node_goes_last(cpu, drained):
    items = [*with_dead_node("StatefulSet"), node("b"), node("c"), node("d")]
    items += workload("small", ["c", "d"], cpu=cpu)
    found = plan(items)
    assert len(retired(found)) == 1 + drained
    assert found.steps[-1].retire == ("dead",)
    assert check_steps(situation(items), found.steps).faults == ()
