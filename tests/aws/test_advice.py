"""When advice is sent, kept, replaced and withdrawn."""

import json
import subprocess
import sys
import time

import pytest

from tests.aws.rig.estate import instance_id, make_estate
from tests.aws.small_cluster import CROWD, ITEMS, without
from tests.support.objects import namespace, node, resource, workload

NOTHING = ([], [], [])


def retired(message):
    return [each["name"] for each in message["nodes"]]


def ledger(stack):
    return [(i["status"], i["nodes_advised"], i["nodes_gone"]) for i in stack.items("advice#")]


def test_a_schedule_event_ends_in_advice_and_the_same_state_sends_none(stack):
    inbox = stack.run()

    assert inbox.kinds == ["sunset", "eviction"]
    assert retired(inbox.message("sunset")) == ["b"]
    assert inbox.message("sunset")["attributes"] == {
        "kind": "sunset",
        "schema_version": "1",
        "cluster": "shop",
        "region": "us-east-1",
        "account": "123456789012",
        "monthly_saving": "140.16",
        "for_people": "true",
    }
    evictions = inbox.message("eviction")["evictions"]
    assert [(each["name"], each["to"], each["step"]) for each in evictions] == [("web-0", "a", 1)]
    assert [mail.subject for mail in inbox.mails] == ["kube-sunset: Save $140 a month on shop"]
    assert [post["text"] for post in inbox.posts] == ["Save $140 a month on shop"]
    for text in (inbox.mails[0].text, json.dumps(inbox.posts)):
        assert "Costliest blockers" in text
        assert "default/base is annotated" in text
    assert stack.run() == NOTHING
    assert ledger(stack) == [("open", "1", "0")]


def test_the_unneeded_clock_runs_from_one_run_to_the_next(stack):
    stack.write("config/policy.toml", '[groups.general]\nunneeded_time = "1s"')

    assert stack.run() == NOTHING
    time.sleep(2)
    assert retired(stack.run().message("sunset")) == ["b"]


@pytest.mark.parametrize(("min_size", "kinds"), [(2, ["sunset", "eviction"]), (3, [])])
def test_a_self_managed_cluster_keeps_its_auto_scaling_groups_minimum(stack, min_size, kinds):
    name = f"own-{min_size}"
    stack.cluster.serve(make_estate(stack.client, name, ITEMS, managed=False, min_size=min_size))
    server = {"server": stack.cluster.url, "certificate-authority": str(stack.certificate)}
    config = {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": server}],
        "users": [{"name": name, "user": {"token": "stored"}}],
    }
    stack.client("secretsmanager").create_secret(
        Name=f"kube-sunset/kubeconfig/{name}", SecretString=json.dumps(config)
    )
    stack.write("config/clusters.txt", f"shop@{name}")

    assert stack.run().kinds == kinds
    assert set(stack.cluster.tokens) == {"stored"}


def test_advice_below_the_minimum_saving_is_stored_and_not_sent(stack):
    stack.write("config/policy.toml", "[prices.discounts]\nm5 = 90")

    assert stack.run() == NOTHING
    stored = [call.path for call in stack.gateway.calls if call.path.endswith("/plan.json")]
    plan = json.loads(stack.read(stored[0].split("/", 2)[2]))
    assert plan["cost"]["monthly_saving"] == pytest.approx(14.02, abs=0.01)


def test_a_clusters_own_settings_take_the_place_of_the_shared_ones(stack):
    stack.write("config/policy.toml", "not TOML at all")
    stack.write("config/123456789012/us-east-1/shop.toml", "[prices.discounts]\nm5 = 50")

    assert stack.run().message("sunset")["monthly_saving"] == 70.08


def test_advice_that_has_become_unsafe_is_withdrawn_once(stack, items):
    advice = stack.run().message("sunset")
    stack.cluster.serve(items + CROWD)

    inbox = stack.run()

    assert inbox.kinds == ["withdrawn"]
    assert inbox.message("withdrawn")["advice_id"] == advice["advice_id"]
    assert "web-0" in inbox.mails[0].text
    assert [post["text"] for post in inbox.posts] == ["Advice withdrawn on shop"]
    assert stack.run() == NOTHING
    assert ledger(stack) == [("withdrawn", "1", "0")]


def test_a_node_about_to_be_interrupted_is_no_destination(stack, items):
    stack.run()
    detail = {"instance-id": instance_id(items, "a"), "instance-action": "terminate"}
    stack.put_event("aws.ec2", "EC2 Spot Instance Interruption Warning", detail)

    assert stack.settle().kinds == ["withdrawn"]
    delays = [c.arguments["DelaySeconds"] for c in stack.gateway.calls if c.service == "sqs"]
    assert 0 < delays[-1] <= 16


def test_a_plan_being_carried_out_stands_and_the_ledger_sees_its_node_go(stack, items):
    stack.run()
    cordoned = node("b", unschedulable=True)
    cordoned["spec"]["providerID"] = f"aws:///us-east-1a/{instance_id(items, 'b')}"
    moved = [*without(items, "b", "web", "web-0"), *workload("web", ["a"], cpu="1")]

    stack.cluster.serve([*moved, cordoned])
    assert stack.run() == NOTHING
    stack.cluster.serve(moved)
    assert stack.run() == NOTHING

    assert ledger(stack) == [("done", "1", "1")]
    assert stack.items("advice#")[0]["monthly_cost_gone"] == "140.16"


def test_a_materially_better_plan_replaces_the_open_one(stack, items):
    first = stack.run().message("sunset")
    stack.cluster.serve(without(items, "large", "large-0"))

    second = stack.run().message("sunset")

    assert (sorted(retired(second)), second["replaces"]) == (["b", "c"], first["advice_id"])
    assert ledger(stack) == [("replaced", "1", "0"), ("open", "2", "0")]


def test_a_node_that_goes_is_credited_to_each_plan_in_a_write_of_its_own(stack, items):
    stack.run()
    stack.cluster.serve(without(items, "large", "large-0"))
    stack.run()
    stack.cluster.serve(without(items, "large", "large-0", "b", "web", "web-0"))
    stack.gateway.reset()

    assert stack.run() == NOTHING

    assert ledger(stack) == [("replaced", "1", "1"), ("open", "2", "1")]
    writes = [call for call in stack.gateway.calls if call.operation == "TransactWriteItems"]
    # The check of the lock, with the state, the books and the day, and then with one entry.
    assert [len(call.arguments["TransactItems"]) for call in writes] == [4, 2, 2]


def test_advice_that_can_no_longer_be_checked_is_withdrawn_and_given_afresh(stack):
    stored = stack.run().message("sunset")["document"]
    stack.client("s3").delete_object(Bucket=stored["bucket"], Key=stored["key"])

    assert stack.run().kinds == ["withdrawn", "sunset", "eviction"]


def test_a_cluster_made_again_under_its_name_is_credited_with_nothing(stack, items):
    stack.run()
    reborn = namespace("kube-system")
    reborn["metadata"]["uid"] = "another"
    stack.cluster.serve([reborn, *without(items, "kube-system", "b", "web", "web-0")])

    assert stack.run().kinds == ["withdrawn"]
    assert ledger(stack) == [("withdrawn", "1", "0")]


def test_pending_pods_give_machines_expansion_advice_once(stack, items):
    stack.cluster.serve(items + workload("waiting", [None, None], cpu="3"))

    inbox = stack.run()

    best = inbox.message("expand")["expansion"]["options"][0]
    assert (best["node_group"], best["node_count"]) == ("general", 2)
    assert inbox.message("expand")["attributes"]["for_people"] == "false"
    assert len(inbox.mails) == len(inbox.posts) == inbox.kinds.count("sunset")
    assert stack.run() == NOTHING


def test_right_sizing_that_frees_a_node_is_told_to_people_once(stack, items):
    sizes = {"containerName": "app", "target": {"cpu": "200m"}, "upperBound": {"cpu": "300m"}}
    autoscaler = resource(
        "autoscaling.k8s.io/v1",
        "VerticalPodAutoscaler",
        "large",
        "default",
        spec={
            "targetRef": {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "large"},
            "updatePolicy": {"updateMode": "Off"},
        },
        status={"recommendation": {"containerRecommendations": [sizes]}},
    )
    stack.cluster.serve([*without(items, "b", "web", "web-0"), autoscaler])

    inbox = stack.run()

    assert inbox.message("rightsize")["monthly_saving"] == 140.16
    assert "default/large-0: app cpu 3500m -> 200m" in inbox.mails[-1].text
    assert len(inbox.posts) == 1
    assert stack.run() == NOTHING


def test_a_run_that_meets_its_deadline_stores_a_plan_that_its_command_repeats(stack, tmp_path):
    stack.fire_schedule()
    (request,) = stack.requests()

    # Lambda would end the run. Here it goes on, and finds its time used up.
    stack.deliver("AnalyzeFunction", request, seconds=0.001)

    assert not stack.failed
    for call in (call for call in stack.gateway.calls if call.name == "s3:PutObject"):
        (tmp_path / call.path.rpartition("/")[2]).write_bytes(
            stack.read(call.path.split("/", 2)[2])
        )
    stored = json.loads((tmp_path / "plan.json").read_text())
    arguments = (tmp_path / "reproduce.txt").read_text().split()[1:]
    assert stored["search"]["cut_short"]
    assert "--work-limit" in arguments
    command = [sys.executable, "-m", "kube_sunset", *arguments, "-o", "json"]
    assert json.loads(subprocess.check_output(command, cwd=tmp_path)) == stored


def test_an_annotation_stays_text_in_every_message(stack, items):
    hostile = {"karpenter.sh/do-not-disrupt": "<!channel> *now*\nSubject: gotcha"}
    held = workload("held", ["c"], cpu="10m", annotations=hostile)
    stack.cluster.serve([*without(items, "large", "large-0"), *held])

    inbox = stack.run()

    posted = json.dumps(inbox.posts)
    assert "&lt;!channel&gt;" in posted
    assert "<!channel>" not in posted
    assert "<!channel>" in inbox.mails[0].text
    assert not any(line.lstrip().startswith("Subject") for line in inbox.mails[0].text.splitlines())
