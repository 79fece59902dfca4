import subprocess
import sys

import pytest

from kube_sunset.serverless.doctor import check_own_access
from tests.aws.rig.stack import OTHER_ACCOUNT
from tests.aws.rig.template import ACCOUNT


def doctor(environment, *arguments):
    command = [sys.executable, "-m", "kube_sunset", "doctor", "--region", "us-east-1", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done.returncode, done.stdout


def test_a_healthy_stack_passes_and_nobody_gets_a_message(stack):
    stack.cluster.script["resourcequotas"] = [403]  # as under the first release's role

    code, output = doctor(stack.environment("admin"), "--stack", "sunset")

    assert (code, "FAILED" in output) == (0, False), output
    assert "Cluster 123456789012/us-east-1/shop" in output
    assert "Optional, and not allowed: list resourcequotas" in output
    assert stack.settle() == ([], [], [])


def test_each_fault_of_a_stack_comes_with_its_fix(stack):
    stack.write("config/clusters.txt", f"{OTHER_ACCOUNT}/us-east-1/far what?")
    denied = ("sns:Publish", "ec2:DescribeSubnets", "sts:AssumeRole", "pricing:GetProducts")
    stack.gateway.before = lambda call: call.name in denied and "AccessDenied"
    stack.cluster.script["poddisruptionbudgets"] = [403]

    code, output = doctor(stack.environment("admin"), "--stack", "sunset")

    assert code == 1
    for expected in (
        "FAILED sns:Publish",
        "Allow ec2:DescribeSubnets to arn:aws:iam::123456789012:role/sunset-analyzerole",
        "AWS refused GetProducts",
        "'what?' is not a cluster",
        "FAILED list poddisruptionbudgets.policy",
        "kubectl apply -f deploy/cluster-role.yaml",
        f"Deploy deploy/reader-role.yaml in the account {OTHER_ACCOUNT}",
    ):
        assert expected in output


def test_a_cluster_that_does_not_know_the_caller_gets_the_access_entry_command(stack):
    stack.cluster.script["nodes"] = [401, 401]

    code, output = doctor(stack.environment("admin"), "--cluster", "shop")

    assert code == 1
    assert output.count("FAILED") == 1
    assert "aws eks create-access-entry --region us-east-1 --cluster-name shop" in output


@pytest.mark.parametrize(
    ("path", "name", "may_look_up", "granted_to"),
    [
        ("/teams/platform/", "ops", True, "role/teams/platform/ops,"),
        ("/teams/platform/", "dev", False, "to the role dev,"),
        (
            "/aws-reserved/sso.amazonaws.com/eu-west-2/",
            "AWSReservedSSO_Read_Only_0123456789abcdef",
            True,
            "to the Identity Center permission set Read_Only,",
        ),
    ],
)
def test_a_role_is_named_with_its_path(stack, monkeypatch, path, name, may_look_up, granted_to):
    arn = f"arn:aws:iam::{ACCOUNT}:role{path}{name}"
    stack.client("iam").create_role(RoleName=name, Path=path, AssumeRolePolicyDocument="{}")
    session = stack.client("sts").assume_role(RoleArn=arn, RoleSessionName="me@example.com")
    for variable, value in stack.environment(session["Credentials"]["AccessKeyId"]).items():
        monkeypatch.setenv(variable, value)
    denied = {"ec2:DescribeSubnets"} | (set() if may_look_up else {"iam:GetRole"})
    stack.gateway.before = lambda call: call.name in denied and "AccessDenied"
    stack.cluster.script["nodes"] = [401, 401]

    report = check_own_access("shop", None, None, "us-east-1", None)

    fixes = " ".join(each.fix or "" for _, findings in report for each in findings)
    looked_up = f'"$(aws iam get-role --role-name {name} --query Role.Arn --output text)"'
    assert f"--principal-arn {arn if may_look_up else looked_up} " in fixes
    assert granted_to in fixes


def test_with_no_credentials_and_no_kubeconfig_both_are_named(stack, tmp_path):
    environment = stack.environment("") | {"AWS_SECRET_ACCESS_KEY": "", "HOME": str(tmp_path)}

    code, output = doctor(environment)

    assert code == 1
    assert "FAILED credentials" in output
    assert "FAILED the kubeconfig" in output
