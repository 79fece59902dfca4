"""Savings Plans and reservations from AWS, in the stack and on the command line."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from kube_sunset.kube.client import connect_with_token
from kube_sunset.kube.live import read_live
from kube_sunset.service import loading
from tests.aws.rig.estate import make_estate
from tests.aws.rig.stack import OTHER_ACCOUNT
from tests.aws.small_cluster import ITEMS
from tests.support.data import NOW

REFRESH = "RefreshCatalogFunction"
# What an m5.xlarge costs a month, and an hour under a plan of 28%.
NODE, RATE = 140.16, 0.192 * 0.72
# No other test has instances there.
REGION = "eu-west-3"


@pytest.fixture(scope="module")
def alone(shared_stack):
    """The small cluster, in an account and region with no other instance."""
    text = json.dumps(ITEMS).replace("us-east-1", REGION)
    return make_estate(lambda name: shared_stack.client(name, REGION), "alone", json.loads(text))


@pytest.fixture
def billing(stack, alone):
    stack.watch("alone")
    stack.cluster.serve(alone, page=100)
    stack.write("config/clusters.txt", f"{REGION}/alone")
    return stack.gateway.billing


@pytest.fixture
def neighbour(stack):
    ec2 = stack.client("ec2", REGION)
    made = ec2.run_instances(ImageId="ami-0", InstanceType="m5.large", MinCount=1, MaxCount=1)
    yield
    ec2.terminate_instances(InstanceIds=[made["Instances"][0]["InstanceId"]])


def advised(stack, **settings):
    """Return the stored plan, which is sent only if it saves something."""
    assert not stack.fire_schedule(REFRESH).failed, stack.log.read_text()
    stack.run_at(NOW, f"{REGION}/alone", **settings)
    *_, path = (call.path for call in stack.gateway.calls if call.path.endswith("/plan.json"))
    return json.loads(stack.read(path.split("/", 2)[2]))


def paid_calls(stack):
    return sum(call.service == "ce" for call in stack.gateway.calls)


def test_only_what_a_savings_plan_leaves_uncovered_is_saved(stack, billing):
    billing.buy_plan(2.5 * RATE)
    billing.buy_plan(50, kind="SageMaker")
    billing.buy_plan(50, kind="EC2Instance", region="us-west-2", ec2InstanceFamily="m5")

    cost = advised(stack)["cost"]

    assert cost["monthly_saving"] == pytest.approx(NODE / 2, abs=0.01)
    assert cost["cash"]["list_monthly_saving"] == NODE
    assert [each["ends"] for each in cost["cash"]["commitments"]] == ["2099-03-01"]


def test_a_reservation_costs_its_share_of_the_upfront_price(stack, billing):
    billing.reserve("m5.xlarge", 3)
    billing.reserve("m5.xlarge", 9, productDescription="Windows")
    billing.reserve("m5.xlarge", 9, instanceTenancy="dedicated")

    plan = advised(stack)

    assert (plan["steps"], plan["cost"]["cash"]["hourly_before"]) == ([], pytest.approx(0.36))
    assert paid_calls(stack) == 0


@pytest.mark.parametrize("kind", ["Compute", "EC2Instance", "reserved"])
def test_another_instance_takes_up_what_the_cluster_frees(stack, billing, neighbour, kind):
    if kind == "reserved":
        billing.reserve("m5.xlarge", 3)
    else:
        billing.buy_plan(3 * RATE, kind=kind, region=REGION, ec2InstanceFamily="m5")

    assert advised(stack)["cost"]["monthly_saving"] == pytest.approx(NODE / 2, abs=0.01)


@pytest.mark.parametrize(("lambdas", "nodes"), [(0.25, 0.25), (100, 1)])
def test_cost_explorer_adds_the_use_elsewhere_and_is_asked_once_a_day(
    stack, billing, lambdas, nodes
):
    billing.buy_plan(3 * RATE)
    billing.eligible = {
        "Amazon Elastic Compute Cloud - Compute": 168 * 3 * 0.192,
        "AWS Lambda": 168 * lambdas * 0.192,
        "Amazon SageMaker": 9000,
    }
    stack.fire_schedule(REFRESH)

    assert advised(stack)["cost"]["monthly_saving"] == pytest.approx(nodes * NODE, abs=0.01)
    assert paid_calls(stack) == 1


@pytest.mark.parametrize(
    ("policy", "nodes"),
    [
        ("prices.aws_commitments = false", 1),
        ('commitments = [{kind = "compute", hourly = 0.24, discount = 50}]', 0.5),
    ],
)
def test_the_policy_parameter_overrules_aws(stack, billing, policy, nodes):
    billing.buy_plan(9)
    quick = stack.functions["AnalyzeFunction"].properties["Variables"]["POLICY"]

    plan = advised(stack, policy=f"{quick}; plan.max_new_groups = 2; {policy}")

    assert plan["cost"]["monthly_saving"] == pytest.approx(nodes * NODE)


def test_an_account_that_does_not_admit_the_refresh_is_a_warning_and_no_failure(stack):
    stack.write("config/clusters.txt", f"{OTHER_ACCOUNT}/us-east-1/far")
    stack.gateway.before = lambda call: call.operation == "AssumeRole" and "AccessDenied"

    assert not stack.fire_schedule(REFRESH).failed
    stored = stack.read(f"catalog/commitments/{OTHER_ACCOUNT}/us-east-1.json")
    assert b"with RefreshCatalogRoleArn" in stored


@pytest.fixture
def plan_command(stack, billing, alone, tmp_path):
    def run(*flags, items=alone):
        (tmp_path / "dump.json").write_text(json.dumps({"kind": "List", "items": items}))
        command = [sys.executable, "-m", "kube_sunset", "plan", "--snapshot", "dump.json", *flags]
        command += ["--no-replace", "--effort", "0.01", "-o", "json"]
        environment = stack.environment("admin") | {"XDG_CACHE_HOME": str(tmp_path)}
        return subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True)

    return run


def test_the_command_pays_only_when_told_to_and_then_once(stack, billing, plan_command):
    billing.buy_plan(2.5 * RATE)
    billing.eligible = {"AWS Lambda": 9000}

    def saving(*flags):
        return json.loads(plan_command(*flags).stdout)["cost"]["monthly_saving"], paid_calls(stack)

    assert saving("--aws-commitments") == (pytest.approx(NODE / 2, abs=0.01), 0)
    assert saving("--cost-explorer") == saving("--cost-explorer") == (NODE, 1)


def test_credentials_of_another_account_are_named_as_the_cause(plan_command):
    done = plan_command("--aws-commitments", items=ITEMS)

    assert (done.returncode, b"set AWS_PROFILE" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("endpoint", "refused", "found"),
    [
        ("https://0A1B.gr7.eu-west-3.eks.amazonaws.com", False, (1, False)),
        ("https://0A1B.gr7.eu-west-3.eks.amazonaws.com", True, (0, True)),
        ("https://kubernetes.example.com", False, (0, False)),
    ],
)
def test_a_live_eks_cluster_is_asked_about_unbidden(
    stack, billing, monkeypatch, endpoint, refused, found
):
    """The endpoint is only a name here: every request goes to the test's own server."""
    billing.buy_plan(1)
    stack.gateway.before = lambda call: refused and "UnauthorizedOperation"
    real = connect_with_token(stack.cluster.url, stack.certificate.read_bytes(), lambda: "token")
    cluster = read_live(SimpleNamespace(endpoint=endpoint, request=real.request))
    monkeypatch.setattr(loading, "load_cluster", lambda *_, **__: cluster)
    for name, value in stack.environment("admin").items():
        monkeypatch.setenv(name, value)

    cloud = loading.load_situation(()).cloud

    assert (len(cloud.commitments), "were not read" in " ".join(cloud.warnings)) == found
