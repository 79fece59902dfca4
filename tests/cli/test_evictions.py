"""`evictions` as a person runs it, with usage from metrics.k8s.io."""

import json
import subprocess
import sys

import pytest

from kube_sunset.model.messages import BatchMessage
from kube_sunset.service.stored_files import read_plan_or_evictions
from tests.eviction.hot_clusters import measured_pair
from tests.support import objects


def at(minute):
    return f"2026-12-02T00:{minute:02}:00Z"


def test_the_table_and_the_json_say_which_pod_goes_where_and_why(cli, dump):
    flags = (*dump(measured_pair()), "--sustained", "0")
    out = cli("evictions", *flags).out
    assert out.startswith("Move 1 pod off 1 node, in 1 batch.\nUsage is from metrics.k8s.io.")
    assert "default/web-0 (memory): from a to b" in out and "That leaves 55%." in out
    advice = cli("evictions", *flags, "-o", "json").json
    [[move]] = advice["batches"]
    assert advice["schema_version"] == 1
    assert (
        move.items()
        >= {
            "namespace": "default",
            "name": "web-0",
            "node": "a",
            "to": "b",
            "scope": "memory",
            "reason": "Node a uses 95% of its memory. This pod uses 4Gi.",
        }.items()
    )


def test_the_queue_lasts_in_the_state_that_plan_shares(cli, dump, tmp_path):
    state = ("--state", tmp_path / "state.json", "-o", "json")

    def advice(minute, gib=4):
        return cli("evictions", *dump(measured_pair(gib), at(minute)), *state).json

    assert advice(0)["batches"] == []
    assert advice(10)["released"] == [0]
    assert cli("plan", *dump(measured_pair(), at(11)), *state).code == 0
    clocks = json.loads(state[1].read_text())["groups"]
    again = advice(12)
    assert (again["released"], again["batches"][0][0]["status"]) == ([], "kept")
    assert [each["name"] for each in advice(13, gib=1)["withdrawn"]] == ["web-0"]
    assert clocks and json.loads(state[1].read_text())["groups"] == clocks


def measured_at(minute):
    return [each | {"timestamp": at(minute)} for each in measured_pair()]


def test_one_reading_that_is_read_twice_is_still_a_spike(cli, dump, tmp_path):
    def batches(read, run):
        flags = (*dump(measured_at(read), at(run)), "--state", tmp_path / "state.json")
        return len(cli("evictions", *flags, "-o", "json").json["batches"])

    assert [batches(0, 0), batches(0, 12), batches(10, 12)] == [0, 0, 1]


def test_old_readings_give_no_advice_that_apply_would_take_for_fresh(cli, dump):
    advice = cli("evictions", *dump(measured_at(0), at(16)), "--sustained", "0", "-o", "json").json
    assert (advice["usage"], advice["batches"]) == ("requests", [])
    assert f"are of {at(0)}, which is too long ago" in advice["warnings"][-1]


@pytest.mark.parametrize("flags", [(), ("--anonymize",)])
def test_a_snapshot_keeps_the_readings(cli, dump, tmp_path, flags):
    from_dump, copy = dump(measured_at(0))[:2], tmp_path / "copy.json.gz"
    with copy.open("wb") as out:
        command = [sys.executable, "-m", "kube_sunset", "snapshot", *from_dump, *flags]
        subprocess.run(command, stdout=out, check=True)
    flags = ("--snapshot", copy, "--sustained", "0", "-o", "json", "--now")
    assert cli("evictions", *flags, at(30)).json["usage"] == "requests"
    advice = cli("evictions", *flags, at(1)).json
    assert [(each["share"], each["share_after"]) for each in advice["pressure"]] == [(0.95, 0.55)]


@pytest.mark.parametrize(("value", "cause"), [("2h", "only the last 30m"), ("soon", "duration")])
def test_a_bad_duration_is_refused(cli, dump, value, cause):
    assert cause in cli("evictions", *dump(measured_pair()), "--sustained", value).refusal


def test_advice_is_not_taken_for_a_plan(cli, dump, tmp_path):
    (tmp_path / "advice.json").write_text(
        cli("evictions", *dump(measured_pair()), "-o", "json").out
    )
    assert "not a plan" in cli("show", tmp_path / "advice.json").refusal


@pytest.fixture
def batch(cli, dump, tmp_path):
    advice = cli("evictions", *dump(measured_pair()), "--sustained", "0", "-o", "json")
    (tmp_path / "batch.json").write_text(advice.out)
    return tmp_path / "batch.json"


@pytest.mark.parametrize("flag", ["--terminate", "--strict", "--max-evictions=1"])
def test_apply_refuses_a_flag_that_is_for_plans(cli, batch, flag):
    assert "are for a plan" in cli("apply", batch, flag).refusal


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"schema_version": 2}, "Upgrade"), ({"batches": [[{"name": "x"}]]}, "batches.0.0.namespace")],
)
def test_apply_refuses_advice_that_it_cannot_read(cli, batch, change, cause):
    batch.write_text(json.dumps(json.loads(batch.read_text()) | change))
    assert cause in cli("apply", batch).refusal


def test_a_message_of_the_stack_gives_the_same_moves(cli, batch):
    advice = read_plan_or_evictions(batch)
    message = BatchMessage(
        id="1",
        advice_id="1",
        cluster={"account": "1", "region": "us-east-1", "name": "prod"},
        generated_at=advice.generated_at,
        summary="",
        document={"bucket": "runs", "key": "evictions.json"},
        cordons=advice.cordons,
        batches=advice.batches * 2,
        queued=0,
    )
    batch.write_text(message.model_dump_json())
    read = read_plan_or_evictions(batch)
    assert (read.due, read.generated_at) == (advice.due * 2, advice.generated_at)
    batch.write_text(message.model_copy(update={"truncated": True}).model_dump_json())
    assert "truncated" in cli("apply", batch).refusal


def test_the_batches_of_an_interrupted_node_are_not_said_to_wait(cli, dump):
    going = objects.node("a")
    going["spec"]["taints"].append(objects.taint("aws-node-termination-handler/spot-itn"))
    out = cli("evictions", *dump([going, objects.node("b"), *objects.workload("web", "aaaa")])).out
    assert "Batch 2, released now" in out and "Each batch waits" not in out
