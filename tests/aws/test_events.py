"""From events to few analyses, and to one piece of advice."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from kube_sunset.aws.account import AwsError
from kube_sunset.serverless.events import Event, EventRouter
from kube_sunset.serverless.settings import EventSettings
from tests.aws.rig.estate import instance_id, make_estate
from tests.aws.rig.stack import OTHER_ACCOUNT, aws_event
from tests.aws.small_cluster import ITEMS

STATE_CHANGE = "EC2 Instance State-change Notification"


def state_change(instance, state="running", **envelope):
    return aws_event("aws.ec2", STATE_CHANGE, {"instance-id": instance, "state": state}, **envelope)


def scaling_event(stack, items, detail_type, **envelope):
    instance = instance_id(items, "a")
    found = stack.client("autoscaling").describe_auto_scaling_instances(InstanceIds=[instance])
    group = found["AutoScalingInstances"][0]["AutoScalingGroupName"]
    detail = {"AutoScalingGroupName": group, "EC2InstanceId": instance}
    return aws_event("aws.autoscaling", detail_type, detail, **envelope)


def group_memory(stack):
    return stack.items("state")[0]["document"]["memory"]["groups"]["general"]


def test_an_ec2_event_ends_in_advice_and_the_same_state_sends_none(stack, items):
    detail = {"instance-id": instance_id(items, "c"), "state": "running"}
    stack.put_event("aws.ec2", STATE_CHANGE, detail)
    inbox = stack.settle()

    assert (inbox.kinds, len(inbox.mails), len(inbox.posts)) == (["sunset", "eviction"], 1, 1)
    assert group_memory(stack)["last_scale_up"]
    assert stack.run() == ([], [], [])


def test_200_events_of_one_scale_up_ask_for_one_analysis(stack, items):
    launch = scaling_event(stack, items, "EC2 Instance Launch Successful")
    events = [launch | {"id": f"launch-{number}"} for number in range(180)]
    events += [state_change(instance_id(items, "a")) for _ in range(20)]

    outcomes = [stack.deliver("NodeEventsFunction", event).result for event in events]

    assert outcomes == ["Requested"] + ["Debounced"] * 199
    assert len(stack.requests()) == 1
    (send,) = (call for call in stack.gateway.calls if call.service == "sqs")
    assert send.arguments["DelaySeconds"] in (300, 301)
    assert sum(call.service == "autoscaling" for call in stack.gateway.calls) <= 2


def test_foreign_instances_cost_one_call_at_most(stack, items):
    launched = stack.client("ec2").run_instances(ImageId="ami-0", MinCount=1, MaxCount=1)
    ours = instance_id(items, "a")
    events = [
        state_change(launched["Instances"][0]["InstanceId"]),
        state_change("i-0000000000000dead"),
        state_change(ours, region="eu-north-1"),
        state_change(ours, account="999999999999"),
        state_change(ours, "pending"),
    ]

    assert {stack.deliver("NodeEventsFunction", event).result for event in events} == {"Dropped"}
    made = [call.name for call in stack.gateway.calls if call.service != "s3"]
    assert made == ["ec2:DescribeInstances"] * 2


def test_a_throttled_look_up_drops_only_what_the_next_reading_shows(stack, items, monkeypatch):
    """Runs in this process, where botocore's pauses can be skipped."""
    name = "NodeEventsFunction"
    variables = stack.functions[name].properties["Variables"] | stack.environment(name)
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda seconds: None)
    codes = {"ec2": "RequestLimitExceeded", "autoscaling": "Throttling"}
    stack.gateway.before = lambda call: codes.get(call.service)
    router, instance = EventRouter(EventSettings()), instance_id(items, "a")

    def route(event):
        return router.route(Event.model_validate(event), datetime.now(UTC))

    assert route(state_change(instance, "terminated")) == "Dropped"
    assert route(scaling_event(stack, items, "EC2 Instance Launch Successful")) == "Dropped"
    with pytest.raises(AwsError, match="Throttling"):
        route(scaling_event(stack, items, "EC2 Instance Terminate Unsuccessful"))
    notice = "EC2 Spot Instance Interruption Warning"
    with pytest.raises(AwsError, match="RequestLimitExceeded"):
        route(aws_event("aws.ec2", notice, {"instance-id": instance}))


def test_a_failed_scale_down_holds_advice_back_and_a_late_event_does_not_shorten_that(stack, items):
    now = datetime.now(UTC).replace(microsecond=0)
    for moment in (now, now - timedelta(hours=1)):
        kind = "EC2 Instance Terminate Unsuccessful"
        stack.deliver(
            "NodeEventsFunction", scaling_event(stack, items, kind, time=moment.isoformat())
        )

    assert stack.settle() == ([], [], [])
    assert datetime.fromisoformat(group_memory(stack)["last_failed_scale_down"]) == now


def test_a_failed_launch_is_said_on_its_group_once_and_holds_no_advice_back(stack, items):
    outcomes = []
    for _ in range(2):
        event = scaling_event(stack, items, "EC2 Instance Launch Unsuccessful")
        event["detail"] |= {
            "StatusMessage": "Could not launch On-Demand Instances. InsufficientInstanceCapacity",
            "Details": {"Availability Zone": "us-east-1a", "Subnet ID": "subnet-1"},
        }
        outcomes.append(stack.deliver("NodeEventsFunction", event).result)

    inbox = stack.settle()

    assert outcomes == ["Requested", "Debounced"]
    ((failure,),) = (group["failed_launches"] for group in inbox.message("sunset")["groups"])
    assert (failure["zone"], failure["reason"]) == ("us-east-1a", "capacity")
    assert "general failed to launch a node in us-east-1a" in inbox.mails[0].text
    assert group_memory(stack)["last_scale_up"] is None


def test_duplicate_and_late_events_cause_one_analysis(stack):
    event = aws_event("aws.scheduler", "Scheduled Event", "{}")
    late = event | {"time": (datetime.now(UTC) - timedelta(hours=5)).isoformat()}
    for each in (event, event, late):
        stack.fire_schedule(event=each)

    inbox = stack.settle()

    assert (inbox.kinds, len(inbox.mails), len(inbox.posts)) == (["sunset", "eviction"], 1, 1)
    assert sum(call.name == "eks:DescribeCluster" for call in stack.gateway.calls) == 1


def test_concurrent_requests_give_one_piece_of_advice(stack):
    stack.fire_schedule()
    (request,) = stack.requests()
    rivals, outcomes = [stack.sandbox("AnalyzeFunction")], []

    def race(call):
        """The second function starts while the first is in the middle of its run."""
        if call.name == "eks:DescribeCluster" and rivals:
            with ThreadPoolExecutor(1) as pool:
                outcomes.append(pool.submit(rivals.pop().invoke, request).result())

    stack.gateway.before = race
    stack.deliver("AnalyzeFunction", request)
    inbox = stack.settle()

    assert outcomes == [(False, {"batchItemFailures": []})]
    assert (inbox.kinds, len(inbox.mails), len(inbox.posts)) == (["sunset", "eviction"], 1, 1)
    assert [each in stack.log.read_text() for each in ("Postponed", "AlreadyAnswered")] == [
        True
    ] * 2


@pytest.mark.parametrize(("expires_in", "kinds"), [(60, []), (-60, ["sunset", "eviction"])])
def test_a_lock_holds_until_it_expires(stack, expires_in, kinds):
    stack.leave_lock(expires_in)

    assert stack.run().kinds == kinds
    assert len(stack.requests()) == (not kinds)


@pytest.mark.parametrize(("minutes_old", "queued"), [(14, 1), (16, 0)])
def test_a_request_is_postponed_only_if_the_holder_may_be_older(stack, minutes_old, queued):
    stack.leave_lock(60)
    due = (datetime.now(UTC) - timedelta(minutes=minutes_old)).isoformat()
    stack.fire_schedule(event=aws_event("aws.events", "Scheduled Event", {}, time=due))

    stack.settle()

    assert (len(stack.requests()), stack.failed) == (queued, [])
    assert [call.operation for call in stack.gateway.calls if call.service == "dynamodb"] == [
        "PutItem"
    ]


def test_a_run_that_has_lost_its_lock_writes_and_sends_nothing(stack):
    def steal(call):
        if call.name == "eks:DescribeCluster":
            key = {"pk": {"S": stack.items("lock")[0]["pk"]}, "sk": {"S": "lock"}}
            stack.client("dynamodb").put_item(
                TableName=stack.table, Item=key | {"holder": {"S": "x"}}
            )

    stack.gateway.before = steal
    stack.fire_schedule()

    assert stack.settle() == ([], [], [])
    assert [item["holder"] for item in stack.items()] == ["x"]


def test_the_schedule_fans_out_to_100_clusters_and_a_mistyped_one_holds_up_none(stack):
    names = [f"{OTHER_ACCOUNT}/eu-west-1/cluster-{number}" for number in range(99)]
    stack.write(
        "config/clusters.txt", "\ufeff# the fleet\r\nnot/a/cluster\r\n" + "\r\n".join(names)
    )

    outcome = stack.fire_schedule()

    assert "'not/a/cluster' is not a cluster" in outcome.result["errorMessage"]
    bodies = [json.loads(request["Records"][0]["body"]) for request in stack.requests()]
    assert len({body["cluster"]["name"] for body in bodies}) == 100


def test_a_cluster_that_fails_in_a_batch_holds_up_no_other(stack):
    far = make_estate(lambda name: stack.other_account_client(name, "eu-west-1"), "far", ITEMS)
    stack.watch("far")
    stack.cluster.serve(far)
    stack.write("config/clusters.txt", f"missing {OTHER_ACCOUNT}/eu-west-1/far")
    stack.fire_schedule()
    records = {
        json.loads(record["body"])["cluster"]["name"]: record
        for request in stack.requests()
        for record in request["Records"]
    }
    garbled = records["far"] | {"messageId": "garbled", "body": "{"}

    outcome = stack.deliver(
        "AnalyzeFunction", {"Records": [records["missing"], garbled, records["far"]]}
    )

    failures = [failure["itemIdentifier"] for failure in outcome.result["batchItemFailures"]]
    assert failures == [records["missing"]["messageId"], "garbled"]
    advice = stack.settle().message("sunset")
    assert advice["cluster"] == {"account": OTHER_ACCOUNT, "region": "eu-west-1", "name": "far"}
    facts = json.loads(stack.read(advice["document"]["key"].replace("plan.json", "cloud.json")))
    assert (len(facts["instances"]), facts["groups"]["general"]["max_size"]) == (3, 6)
    assert '"AnalysisFailed":[1.0,1.0]' in stack.log.read_text()
