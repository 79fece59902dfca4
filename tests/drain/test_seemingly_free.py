"""Nodes that only look empty, and evictions that only look harmless."""

from dataclasses import replace
from datetime import timedelta

import pytest

from kube_sunset.advisor import make_plan
from kube_sunset.drain.assess import assess_drain
from kube_sunset.drain.assume_ready import assume_ready
from kube_sunset.explain.blockers.fixes import assume_fixed
from kube_sunset.model.reasons import Code
from tests.support import objects as make
from tests.support.data import NOW
from tests.support.objects import node, service, situation, workload


def plan_of(items, **policy):
    return make_plan(situation(items, plan={"replace": False}, **policy))[0]


def volume_on(key, *values):
    required = {"nodeSelectorTerms": [make.node_term(key, "In", *values)]}
    return make.bound_claim("ledger", None, nodeAffinity={"required": required})


@pytest.mark.parametrize(
    ("storage", "blocked"),
    [
        (volume_on(make.HOSTNAME, "a"), True),
        (volume_on("openebs.io/nodeid", "id-7"), True),
        (volume_on(make.HOSTNAME, "a", "b"), False),
        (volume_on(make.ZONE, "us-east-1c"), False),
        ([volume_on(make.HOSTNAME, "a")[1], make.claim("another")], False),
    ],
)
def test_a_bound_volume_that_one_node_alone_has_keeps_it(storage, blocked):
    own = node("a", zone="us-east-1c", labels={"openebs.io/nodeid": "id-7"})
    plan = plan_of([own, node("b"), *workload("web", ["b"], cpu="3"), *storage])
    verdict = next(each for each in plan.nodes if each.name == "a")
    assert (Code.LOCAL_VOLUME in [reason.code for reason in verdict.reasons]) == blocked
    assert (verdict.verdict == "blocked") == blocked


def test_a_released_local_volume_is_named_and_holds_nothing():
    released = volume_on(make.HOSTNAME, "a")[1] | {"status": {"phase": "Released"}}
    report = assess_drain(situation([node("a"), node("b"), released]))
    assert report.blocks["a"] == ()
    assert "pv-default-ledger on a" in report.assumptions[0]


def terminating(kind, seconds, ready=True):
    items = workload("web", ["a", "b"], kind=kind, terminationGracePeriodSeconds=3600)
    items[1]["metadata"]["deletionTimestamp"] = (NOW + timedelta(seconds=seconds)).isoformat()
    return situation([node("a", ready=ready), node("b"), *items])


@pytest.mark.parametrize("kind", ["ReplicaSet", "StatefulSet", "Job"])
def test_a_node_waits_for_a_pod_s_grace_period(kind):
    given = terminating(kind, 600)
    (reason,) = assess_drain(given).blocks["a"]
    assert (reason.code, reason.until) == (Code.SHUTTING_DOWN, NOW + timedelta(seconds=600))
    assert all("a" not in step.retire for step in make_plan(given)[0].steps)
    later = replace(given, cluster=assume_ready(given.cluster, NOW))
    for other in (later, terminating(kind, -1), terminating(kind, 600, ready=False)):
        assert assess_drain(other).blocks["a"] == ()


def primary_and_replica():
    items = workload("db", ["a", "b"], kind="StatefulSet")
    items[1]["metadata"]["labels"]["role"] = "primary"
    writes = service("writes")
    writes["spec"]["selector"] = {"app": "db", "role": "primary"}
    return [node("a"), node("b"), *items, writes, service("reads", "db"), service("idle")]


def test_a_service_s_last_endpoint_is_an_outage():
    assert assess_drain(situation(primary_and_replica())).only_replicas == {"default/db-0"}
    report = assess_drain(situation(primary_and_replica(), drain={"allow_outages": False}))
    (reason,) = report.blocks["a"]
    assert (reason.code, str(reason.object)) == (Code.ONLY_REPLICA, "Service default/writes")
    assert report.blocks["b"] == ()


def test_a_forbidden_outage_is_priced_and_can_be_accepted():
    items = [node("a"), node("b"), *workload("web", ["a"]), *workload("api", ["b"])]
    given = situation(items, plan={"replace": False}, drain={"allow_outages": False})
    plan = make_plan(given)[0]
    assert plan.steps == ()
    assert plan.blockers[0].monthly_saving > 0
    (step,) = make_plan(assume_fixed(given, [plan.blockers[0].id]))[0].steps
    assert [each.outage for each in step.evict] == [True]


@pytest.mark.parametrize("behind_service", [False, True])
def test_no_batch_takes_every_ready_pod(behind_service):
    items = workload("web", ["a", "a", "b"] if behind_service else ["a", "a"])
    for each in items[1:3]:
        each["metadata"]["labels"]["role"] = "front"
    front = service("front")
    front["spec"]["selector"] = {"role": "front"}
    fixed = make.pod("bare", "b")
    (step,) = plan_of([node("a"), node("b"), fixed, *items, *[front] * behind_service]).steps
    assert [(each.batch, each.outage) for each in step.evict] == [(1, False), (2, False)]
