"""The stack's eviction queue: batches, withdrawals, and the answer to an interruption."""

import json
from datetime import UTC, datetime, timedelta

import jsonschema
import pytest

from kube_sunset.model.messages import message_schema
from tests.aws.rig.estate import instance_id, make_estate
from tests.aws.rig.stack import aws_event
from tests.aws.small_cluster import without
from tests.eviction.hot_clusters import CRITICAL, measured_pair
from tests.support.data import NOW
from tests.support.objects import namespace, node, workload

NOTICE = "EC2 Spot Instance Interruption Warning"


@pytest.fixture
def pair(stack, items):
    """Nodes `a` and `b`, with five pods on `b`, and no plan to be had."""
    stack.write("config/policy.toml", "[plan]\nmax_evictions = 0")
    nodes = [each for each in without(items, "c") if each["kind"] in ("Namespace", "Node")]
    served = [*nodes, *workload("dns", "b", **CRITICAL), *workload("web", "abbbb", cpu="200m")]
    stack.cluster.serve(served, page=100)
    return served


def notice(items, name="b", kind=NOTICE):
    return aws_event("aws.ec2", kind, {"instance-id": instance_id(items, name)})


def moves(message):
    return [[(m["name"], m["to"], m["scope"]) for m in batch] for batch in message["batches"]]


def under_pressure(items, name="b"):
    hot = json.loads(json.dumps(next(i for i in items if i["metadata"]["name"] == name)))
    hot["status"]["conditions"].append({"type": "MemoryPressure", "status": "True"})
    return [*without(items, name), hot]


def test_an_interruption_gives_force_batches_though_an_analysis_holds_the_lock(stack, pair):
    stack.leave_lock(600)
    stack.put_event("aws.ec2", NOTICE, notice(pair)["detail"])

    inbox = stack.settle()

    batch = inbox.message("batch")
    jsonschema.validate(batch, message_schema())
    listed = [move for each in moves(batch) for move in each]
    assert {move[1:] for move in listed} == {("a", "force")}
    assert (len(listed), listed[-1][0], batch["queued"]) == (5, "dns-0", 0)
    assert [each["node"] for each in batch["cordons"]] == ["b"]
    assert (inbox.kinds, inbox.mails, inbox.posts, stack.failed) == (["batch"], [], [], [])
    assert not {"evictions", "steps"} & batch.keys()
    assert json.loads(stack.read(batch["document"]["key"]))["batches"] == batch["batches"]
    first = next(call.arguments for call in stack.gateway.calls if call.service == "sqs")
    assert first["QueueUrl"].endswith("urgentqueue") and first["DelaySeconds"] <= 3


def test_later_runs_neither_repeat_nor_withdraw_an_interruptions_batch(stack, pair):
    stack.deliver("NodeEventsFunction", notice(pair))

    assert stack.settle().kinds == ["batch"]
    assert stack.run().kinds == []


def test_a_reading_from_before_the_notice_does_not_withdraw_its_batch(stack, pair):
    stack.deliver("NodeEventsFunction", notice(pair))
    stack.settle()
    for item in stack.items("reclaimed#") + stack.items("state"):
        key = {"pk": {"S": item["pk"]}, "sk": {"S": item["sk"]}}
        stack.client("dynamodb").delete_item(TableName=stack.table, Key=key)
    now = datetime.now(UTC)

    assert stack.run_at(now - timedelta(minutes=1)).kinds == []
    assert stack.run_at(now + timedelta(minutes=1)).kinds == ["batch_withdrawn"]


def test_an_interruption_waits_two_seconds_at_a_time_for_the_queues_own_lock(stack, pair):
    stack.leave_lock(60, "evictions#v1#")
    stack.deliver("NodeEventsFunction", notice(pair))
    assert stack.settle().kinds == []
    delays = [
        call.arguments["DelaySeconds"] for call in stack.gateway.calls if call.service == "sqs"
    ]
    stack.leave_lock(-60, "evictions#v1#")

    assert (delays[-1], stack.settle().kinds) == (2, ["batch"])


def test_a_rebalance_recommendation_forces_nothing(stack, pair):
    stack.deliver("NodeEventsFunction", notice(pair, kind="EC2 Instance Rebalance Recommendation"))

    assert (stack.settle().kinds, stack.failed) == ([], [])


def test_pressure_gives_one_batch_and_its_passing_a_withdrawal(stack, pair):
    stack.cluster.serve(under_pressure(pair), page=100)
    batch = stack.run_at(NOW).message("batch")
    again = stack.run_at(NOW + timedelta(minutes=30))
    stack.cluster.serve(pair, page=100)

    passed = stack.run_at(NOW + timedelta(minutes=60))

    jsonschema.validate(passed.message("batch_withdrawn"), message_schema())
    withdrawn = passed.message("batch_withdrawn")["withdrawn"]
    assert [[(each["name"], "a", "memory") for each in withdrawn]] == moves(batch)
    assert "has passed" in withdrawn[0]["reason"]
    assert (again.kinds, passed.kinds, passed.mails) == ([], ["batch_withdrawn"], [])
    assert stack.run_at(NOW + timedelta(minutes=90)).kinds == []


def test_one_hot_reading_of_the_metrics_api_moves_nothing_and_a_second_does(stack, pair):
    stack.cluster.serve([namespace("kube-system"), *measured_pair()])

    first, second = (stack.run_at(NOW + timedelta(minutes=m)) for m in (0, 30))

    assert "batch" not in first.kinds
    assert [move[1:] for move in moves(second.message("batch"))[0]] == [("b", "memory")]


@pytest.mark.parametrize(("passes", "kinds"), [(False, ["batch"]), (True, ["batch_withdrawn"])])
def test_a_batch_that_could_not_be_sent_goes_out_only_if_it_still_holds(stack, pair, passes, kinds):
    stack.cluster.serve(under_pressure(pair), page=100)
    stack.gateway.before = lambda call: "InjectedFailure" if call.service == "sns" else None
    stack.fire_schedule()
    assert stack.settle().kinds == []
    stack.gateway.reset()
    if passes:
        stack.cluster.serve(pair, page=100)

    assert (stack.retry().kinds, stack.failed) == (kinds, [])


def test_a_scheduled_retirement_is_released_a_batch_at_a_time(stack, pair):
    stack.gateway.billing.instance_events = [
        (instance_id(pair, "a"), "instance-retirement", "[Canceled] Degraded hardware"),
        (instance_id(pair, "b"), "instance-retirement", "Degraded hardware"),
    ]
    first = stack.run_at(NOW).message("batch")
    (gone,) = ([name for name, *_ in batch] for batch in moves(first))
    successors = workload("web", "a" * 9, cpu="200m")[-len(gone) :]
    stack.cluster.serve([*without(pair, *gone), *successors], page=100)

    second = stack.run_at(NOW + timedelta(minutes=30)).message("batch")

    assert "on or after 2027-01-09" in first["batches"][0][0]["reason"]
    assert first["queued"] == 5 - len(gone) > second["queued"]
    assert not {name for name, *_ in moves(second)[0]} & {*gone}


def test_an_instance_that_is_terminated_behind_the_clusters_back_is_going(stack):
    bare = [namespace("kube-system"), *map(node, "ab"), *workload("web", "ab")]
    served = make_estate(stack.client, "ending", bare)
    stack.watch("ending")
    stack.cluster.serve(served)
    stack.client("ec2").stop_instances(InstanceIds=[instance_id(served, "b")])

    batch = stack.run_at(NOW, "ending").message("batch")

    assert moves(batch) == [[("web-1", "a", "force")]]


def test_a_role_that_may_not_see_scheduled_events_gives_a_warning(stack):
    stack.gateway.before = lambda c: (
        c.operation == "DescribeInstanceStatus" and "UnauthorizedOperation"
    )

    assert "allow ec2:DescribeInstanceStatus" in stack.run().mails[0].text
