"""A cluster over days: what people hear, what the digest says, and what `savings` counts."""

import io
import json
import math
import random
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import jsonschema
import pytest
from msgspec import structs

from kube_sunset.model.messages import message_schema
from kube_sunset.service.history_file import history_bytes, parse_history
from tests.aws.rig.moving import MovingCluster, name_of
from tests.aws.small_cluster import CROWD, NOT_SAFE, without
from tests.support.data import NOW
from tests.support.objects import container, hpa, namespace, node, workload

NODE = 140.16
SERVICES = ("web", "api", "search")


def daily_cluster():
    """Twelve nodes that nobody scales, of which the daily peak needs about half."""
    names = [f"n{number:02}" for number in range(12)]
    items = [namespace("kube-system"), *(node(name, group="daily") for name in names)]
    for at, name in enumerate(SERVICES):
        items += [*workload(name, names[at::3], kind="Deployment", cpu="900m"), hpa(name, 2, 7)]
    return MovingCluster(items)


def follow_the_day(cluster, hour, noise):
    for key in cluster.replica_sets():
        cluster.scale(
            key, round(4.5 - 2 * math.cos(hour * math.pi / 12) + noise.uniform(-0.6, 0.6))
        )
    assert cluster.schedule() == 0


def savings(stack, *arguments):
    command = [sys.executable, "-m", "kube_sunset", "savings", "--region", "us-east-1", *arguments]
    return subprocess.run(command, env=stack.environment("admin"), capture_output=True, text=True)


def test_a_week_sends_people_three_messages_at_most_and_savings_counts_what_went(stack):
    cluster, noise, arrived = daily_cluster(), random.Random(1), []
    before = set(map(name_of, cluster.of("Node")))
    for hour in range(0, 7 * 24, 12):
        follow_the_day(cluster, hour, noise)
        stack.cluster.serve(cluster.items, page=100)
        arrived.append(stack.run_at(NOW + timedelta(hours=hour)))
        if hour == 96:
            cluster.carry_out(stack.open_plan()["steps"])
    arrived.append(stack.digest_at(NOW + timedelta(days=7)))

    went = before - set(map(name_of, cluster.of("Node")))
    mails = [mail for inbox in arrived for mail in inbox.mails]
    assert len(mails) == sum(len(inbox.posts) for inbox in arrived) <= 3
    assert [mail.subject.split()[1] for mail in (mails[0], mails[-1])] == ["Save", "Weekly"]
    found = json.loads(savings(stack, "--table", stack.table, "-o", "json").stdout)
    assert len(went) >= 3
    assert sorted(each["name"] for each in found["clusters"][0]["gone"]) == sorted(went)
    assert found["monthly_saving"] == pytest.approx(NODE * len(went))
    assert (found["bill"]["before"], found["bill"]["demand"]) == (pytest.approx(12 * NODE), 0)
    # They were first missed at hour 108, and the last reading is at hour 156.
    assert found["saved"] == pytest.approx(48 * 0.192 * len(went), abs=0.01)
    digest = arrived[-1].message("digest")
    jsonschema.validate(digest, message_schema())
    assert digest["realised_monthly_saving"] == found["monthly_saving"]
    assert digest["monthly_bill_now"] == found["bill"]["after"] < digest["monthly_bill"]


def test_twenty_readings_with_small_changes_send_one_plan_and_no_withdrawal(stack):
    cluster, changes, kinds = daily_cluster(), random.Random(2), []
    for reading in range(20):
        stack.cluster.serve(cluster.items, page=100)
        kinds += stack.run_at(NOW + timedelta(minutes=30 * reading)).kinds
        cluster.change_a_little(changes)

    assert (kinds.count("sunset"), kinds.count("withdrawn")) == (1, 0)


def test_people_still_hear_that_their_plan_is_unsafe_once_programs_have_a_better_one(stack, items):
    spare = [node("d"), *workload("light", ["d"], cpu="500m"), node("e")]
    held = workload("held", ["e"], cpu="3900m", annotations=NOT_SAFE)
    stack.cluster.serve([*items, *spare, *held])
    theirs = stack.run_at(NOW).message("sunset")
    stack.cluster.serve([*items, *spare])
    better = stack.run_at(NOW + timedelta(hours=1))
    stack.cluster.serve([*items, *spare[:-1], *CROWD])

    inbox = stack.run_at(NOW + timedelta(hours=2))

    assert (better.message("sunset")["replaces"], better.mails) == (theirs["advice_id"], [])
    told = [(m["kind"], m["advice_id"]) for m in inbox.messages if m["for_people"]]
    assert told == [("withdrawn", theirs["advice_id"])]


def test_a_saving_that_comes_and_goes_is_told_once_unless_each_is_asked_for(stack, items):
    def subjects(**settings):
        stack.forget()
        for hour, extra in enumerate(([], CROWD, [], CROWD)):
            stack.cluster.serve(items + extra, page=100)
            inbox = stack.run_at(NOW + timedelta(hours=hour), **settings)
            assert ("withdrawn" if extra else "sunset") in inbox.kinds
            yield from (mail.subject.split()[1] for mail in inbox.mails)

    assert list(subjects()) == ["Save", "Advice"]
    assert list(subjects(notify="each")) == ["Save", "Advice"] * 2


def test_the_digest_tells_the_fleets_trend_and_the_best_things_to_do_once(stack, items):
    stack.write("config/clusters.txt", "silent")
    stack.run_at(NOW)
    first = stack.digest_at(NOW + timedelta(hours=1))
    stack.cluster.serve([*without(items, "b", "web", "web-0"), *workload("web", ["a"], cpu="1")])
    for hours in (1, 168):
        stack.run_at(NOW + timedelta(hours=hours))

    second = stack.digest_at(NOW + timedelta(hours=169))

    text = first.mails[0].text
    story = ["The bill", "retire:", "swap:", "requests:", "groups:", "blockers:", "1. shop, retire"]
    assert sorted(story, key=text.index) == story
    assert "123456789012/us-east-1/silent" in text
    assert first.posts[0]["text"].startswith("Weekly digest: $420 a month, $")
    assert "33% below the $420" in second.mails[0].text
    assert second.message("digest")["saved"] == pytest.approx(167 * 0.192, abs=0.01)
    assert stack.digest_at(NOW + timedelta(hours=169)) == ([], [], [])


def test_the_advice_on_groups_waits_for_a_history_and_comes_once_a_week(stack):
    command = container("cluster-autoscaler", command=["./cluster-autoscaler"])
    scaler = workload("cluster-autoscaler", ["a"], kind="Deployment", containers=[command])
    served = [namespace("kube-system"), *(node(name, group="daily") for name in "abc"), *scaler]
    stack.cluster.serve(served + workload("web", "abc", kind="Deployment", cpu="3"), page=100)
    stack.gateway.instance_types = ["m5.xlarge", "c6a.xlarge"]
    policy = "plan.effort = 0.05; plan.priced_blockers = 0"

    def run(day):
        return stack.run_at(NOW + timedelta(days=day), policy=policy, notify="each")

    inboxes = {0: run(0)}
    key = "history/123456789012/us-east-1/shop/runs.history"
    hour = parse_history(io.BytesIO(stack.read(key)), key)
    days = replace(
        hour,
        observed=hour.observed.repeat(72),
        replicas=hour.replicas.repeat(72, axis=1),
        nodes=tuple(structs.replace(each, end_step=72) for each in hour.nodes),
    )
    stack.client("s3").put_object(Bucket=stack.bucket, Key=key, Body=history_bytes(days))
    inboxes |= {day: run(day) for day in (3, 9, 10)}

    assert [day for day, inbox in inboxes.items() if "groups" in inbox.kinds] == [3, 10]
    message, text = inboxes[3].message("groups"), inboxes[3].mails[-1].text
    jsonschema.validate(message, message_schema())
    new = next(each for each in message["groups"]["groups"] if each["status"] == "new")
    assert new["instance_type"].startswith("c6a.")
    assert len(message["code"]) == 2
    for stored in (message["document"], message["report"], *message["code"]):
        assert new["instance_type"].encode() in stack.read(stored["key"])
    assert message["changes"][0]["summary"] in text and message["report_link"] in text


def test_savings_finds_the_table_by_the_stack_and_says_what_is_wrong(stack):
    stack.run_at(NOW)
    outputs = {"Resources": {}, "Outputs": {"TableName": {"Value": stack.table}}}
    stack.client("cloudformation").create_stack(
        StackName="kube-sunset", TemplateBody=json.dumps(outputs)
    )

    shown, mistyped = savings(stack, "--cluster", "shop"), savings(stack, "--cluster", "hop")

    assert "Advised: 1 node to retire, in 1 plan." in shown.stdout
    assert mistyped.returncode == 2
    assert "no cluster hop. It has 123456789012/us-east-1/shop." in mistyped.stderr
