"""`apply --terminate` on a real control plane and moto's server."""

import boto3
import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError
from moto.server import ThreadedMotoServer

from tests.apply.live import cli, cordoned, marked, saved
from tests.apply.plans import addition, plan_of
from tests.support.objects import node, workload

TERMINATE = "TerminateInstanceInAutoScalingGroup"


@pytest.fixture(scope="module")
def endpoint():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


def simulated(decision):
    return {"EvaluationResults": [{"EvalDecision": decision}]}


def refused(code):
    return ClientError({"Error": {"Code": code, "Message": ""}}, "that")


@pytest.fixture
def answers(monkeypatch):
    """By operation, what comes before moto's own answers. It has no IAM simulator."""
    due, call = {}, BaseClient._make_api_call

    def answer(client, operation, arguments):
        if not due.get(operation):
            is_simulation = operation == "SimulatePrincipalPolicy"
            return simulated("allowed") if is_simulation else call(client, operation, arguments)
        if isinstance(reply := due[operation].pop(0), Exception):
            raise reply
        return reply

    monkeypatch.setattr(BaseClient, "_make_api_call", answer)
    return due


@pytest.fixture
def scaling(endpoint, answers, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    return boto3.Session().client("autoscaling")


def members(scaling, name):
    [group] = scaling.describe_auto_scaling_groups(AutoScalingGroupNames=[name])[
        "AutoScalingGroups"
    ]
    return group["DesiredCapacity"], sorted(each["InstanceId"] for each in group["Instances"])


def launch(scaling, name, size, minimum=0, **fields):
    """Return the nodes `name-0`, `name-1`... of a new Auto Scaling group."""
    scaling.create_launch_configuration(
        LaunchConfigurationName=name, ImageId="ami-12c6146b", InstanceType="m5.xlarge"
    )
    scaling.create_auto_scaling_group(
        AutoScalingGroupName=name,
        LaunchConfigurationName=name,
        MinSize=minimum,
        MaxSize=9,
        DesiredCapacity=size,
        AvailabilityZones=["us-east-1a"],
    )
    nodes = [node(f"{name}-{index}", **fields) for index in range(size)]
    for each, instance_id in zip(nodes, members(scaling, name)[1], strict=True):
        each["spec"]["providerID"] = f"aws:///us-east-1a/{instance_id}"
    return nodes


def apply(plane, nodes, retired, folder, *flags):
    plane.load([*nodes, *workload("web", [nodes[0]["metadata"]["name"]])])
    plan = plan_of(nodes, [{"cordon": retired, "retire": retired}])
    return cli(plane, "apply", saved(plan, folder), "--yes", *flags)


def names(plane):
    return [each["metadata"]["name"] for each in plane.list("Node")]


def test_it_shrinks_the_group_of_each_node_and_no_other(plane, scaling, tmp_path):
    nodes = [
        *launch(scaling, "general", 3),
        *launch(scaling, "own", 2, group=None),
        *launch(scaling, "other", 2, group="other"),
        node("pooled", group=None, labels={"karpenter.sh/nodepool": "default"}),
        node("stray", group=None),
    ]
    before = {name: members(scaling, name) for name in ("general", "own", "other")}
    retired = ["general-1", "own-0", "pooled", "stray"]

    assert apply(plane, nodes, retired, tmp_path).returncode == 0
    assert {name: members(scaling, name) for name in before} == before
    assert cordoned(plane) == set(retired)

    result = cli(plane, "apply", tmp_path / "plan.json", "--yes", "--terminate")
    assert result.returncode == 0, result.stderr
    assert members(scaling, "general") == (2, before["general"][1][::2])
    assert members(scaling, "own") == (1, before["own"][1][1:])
    assert members(scaling, "other") == before["other"]
    assert names(plane) == ["general-0", "general-2", "other-0", "other-1", "own-1", "stray"]
    assert "The saving starts when they are removed" in result.stdout


def test_it_skips_what_would_take_a_group_below_its_minimum(plane, scaling, tmp_path):
    nodes = launch(scaling, "small", 3, minimum=2)
    result = apply(plane, nodes, ["small-1", "small-2"], tmp_path, "--terminate", "--strict")
    assert (result.returncode, cordoned(plane), members(scaling, "small")[0]) == (1, set(), 3)
    assert "nothing was changed, because Auto Scaling group small would fall" in result.stderr

    result = cli(plane, "apply", tmp_path / "plan.json", "--yes", "--terminate")
    assert result.returncode == 4
    assert "Skipped small-2: Auto Scaling group small would fall below" in result.stdout
    assert members(scaling, "small")[0] == 2
    assert (names(plane), cordoned(plane)) == (["small-0", "small-2"], set())


@pytest.mark.parametrize("growing", ["shrinks", "grows"])
def test_a_group_s_maximum_stops_it_before_the_first_change(plane, scaling, tmp_path, growing):
    names = {role: f"{role}-when-it-{growing}" for role in ("shrinks", "grows")}
    nodes = [each for name in names.values() for each in launch(scaling, name, 2, group=name)]
    scaling.update_auto_scaling_group(AutoScalingGroupName=names[growing], MaxSize=2)
    going = [f"{names['shrinks']}-1"]
    plane.load([*nodes, *workload("web", going * 2)])
    step = {"add": [addition(node_group=names[growing])], "cordon": going, "retire": going}
    path = saved(plan_of(nodes, [step]), tmp_path)
    result = cli(plane, "apply", path, "--yes", "--terminate", "--timeout=1s")
    assert (result.returncode, cordoned(plane), marked(plane)) == (1, set(), set())
    assert f"group {names[growing]} would pass its maximum of 2 instances" in result.stderr


def test_a_missing_right_in_aws_stops_it_before_the_first_cordon(plane, scaling, answers, tmp_path):
    answers["SimulatePrincipalPolicy"] = [simulated("implicitDeny")]
    result = apply(plane, launch(scaling, "denied", 2), ["denied-1"], tmp_path, "--terminate")
    assert (result.returncode, cordoned(plane)) == (1, set())
    assert f"IAM does not allow autoscaling:{TERMINATE} on denied" in result.stderr


def test_expired_aws_credentials_are_waited_out(plane, scaling, answers, tmp_path):
    answers["SimulatePrincipalPolicy"] = [refused("AccessDenied")]
    answers[TERMINATE] = [refused("ExpiredToken"), refused("Throttling")]
    result = apply(plane, launch(scaling, "late", 2), ["late-1"], tmp_path, "--terminate")
    assert (result.returncode, answers[TERMINATE]) == (0, [])
    assert f"the right to autoscaling:{TERMINATE} was not checked" in result.stdout
    assert (members(scaling, "late")[0], names(plane)) == (1, ["late-0"])


def test_the_wrong_account_is_noticed_before_the_first_cordon(plane, scaling, tmp_path):
    result = apply(plane, [node("a"), node("b")], ["b"], tmp_path, "--terminate")
    assert (result.returncode, cordoned(plane)) == (2, set())
    assert "is --profile that of the cluster's account?" in result.stderr
