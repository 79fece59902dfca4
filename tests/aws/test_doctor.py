import subprocess
import sys

from tests.aws.rig.stack import OTHER_ACCOUNT


def doctor(environment, *arguments):
    command = [sys.executable, "-m", "kube_sunset", "doctor", "--region", "us-east-1", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done.returncode, done.stdout


def test_a_healthy_stack_passes_and_nobody_gets_a_message(stack):
    code, output = doctor(stack.environment("admin"), "--stack", "sunset")

    assert (code, "FAILED" in output) == (0, False), output
    assert "Cluster 123456789012/us-east-1/shop" in output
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


def test_with_no_credentials_and_no_kubeconfig_both_are_named(stack, tmp_path):
    environment = stack.environment("") | {"AWS_SECRET_ACCESS_KEY": "", "HOME": str(tmp_path)}

    code, output = doctor(environment)

    assert code == 1
    assert "FAILED credentials" in output
    assert "FAILED the kubeconfig" in output
