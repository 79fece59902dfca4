"""What `sam build` made, under awslambdaric, against moto and a real control plane."""

import base64
import gzip
import json
import shlex
import subprocess
import sys

import jsonschema
import pytest

from kube_sunset.kube.client import connect
from kube_sunset.kube.live import read_live
from layers import build as layer_build
from tests.aws.demo import install, show
from tests.aws.rig.estate import make_estate
from tests.aws.rig.iam import allows, listed
from tests.aws.rig.outside import SECRET_KEY, TOKEN_PREFIX, Webhook
from tests.aws.rig.runtime import sam, sam_build
from tests.aws.rig.stack import OTHER_ACCOUNT, Stack, aws_event
from tests.aws.rig.template import Template
from tests.aws.small_cluster import ITEMS
from tests.support.api import url
from tests.support.data import ROOT, SHAPES
from tests.support.tools import tool

# Lambda allows 250 MiB for a function with its layers.
BUDGET_MIB = {"CoreLayer": 55, "AnalysisLayer": 175}
# Used by Lambda on a function's behalf, and never by its code.
LAMBDAS_OWN = {
    "logs": {"logs:CreateLogStream", "logs:PutLogEvents"},
    "queue polling": {"sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"},
    "dead letters": {"sqs:SendMessage"},
    "network interfaces": {
        "ec2:CreateNetworkInterface",
        "ec2:DescribeNetworkInterfaces",
        "ec2:DeleteNetworkInterface",
        "ec2:AssignPrivateIpAddresses",
        "ec2:UnassignPrivateIpAddresses",
    },
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return sam_build(tmp_path_factory.mktemp("sam") / "build")


@pytest.fixture(scope="module")
def deployed(built, module_plane, tmp_path_factory):
    vpc = {"SubnetIds": "subnet-1,subnet-2", "SecurityGroupIds": "sg-1"}
    with Stack(tmp_path_factory.mktemp("stack"), built, **vpc) as stack:
        install(stack, module_plane)
        stack.gateway.instance_types = SHAPES
        stack.write("config/policy.toml", "[plan]\neffort = 0.1\npriced_blockers = 1")
        yield stack


@pytest.fixture(scope="module")
def first_advice(deployed):
    deployed.fire_schedule("RefreshCatalogFunction")
    return deployed.run()


@pytest.fixture(scope="module")
def fleet_advice(deployed, first_advice, module_plane):
    """Adds a cluster in another account, and the first again through a kubeconfig."""
    far = make_estate(deployed.other_account_client, "far", ITEMS)
    deployed.watch("far")
    deployed.cluster.serve(far)
    config = json.loads(module_plane.kubeconfig_for("stored", ["kube-sunset-readers"]).read_text())
    authority = base64.b64encode(module_plane.ca_file.read_bytes()).decode()
    server = {"server": module_plane.endpoint, "certificate-authority-data": authority}
    config["clusters"][0]["cluster"] = server
    deployed.client("secretsmanager").create_secret(
        Name="kube-sunset/kubeconfig/own", SecretString=json.dumps(config)
    )
    quick = "[plan]\neffort = 0.01\npriced_blockers = 0\nreplace = false"
    deployed.write(f"config/{deployed.template.account}/us-east-1/self-managed.toml", quick)
    deployed.write("config/clusters.txt", f"{OTHER_ACCOUNT}/us-east-1/far\nself-managed@own")
    return deployed.run(), config["users"][0]["user"]["token"]


def assert_compiled_for(python, folder):
    """Each module has bytecode that this Python loads whatever the file times, and no other."""
    ask = "import sys, importlib.util as u; print(sys.implementation.cache_tag, *u.MAGIC_NUMBER)"
    tag, *magic = subprocess.check_output([python, "-c", ask], text=True).split()
    wanted = {path.parent / f"__pycache__/{path.stem}.{tag}.pyc" for path in folder.rglob("*.py")}
    unchecked_hash = b"\1\0\0\0"

    assert set(folder.rglob("*.pyc")) == wanted
    assert {path.read_bytes()[:8] for path in wanted} == {bytes(map(int, magic)) + unchecked_hash}


@pytest.mark.slow
def test_the_template_passes_sams_linter():
    sam("validate", "--lint")


@pytest.mark.parametrize("layer", BUDGET_MIB)
def test_a_layer_is_precompiled_and_within_its_budget(built, layer):
    files = [path for path in (built.parent / layer).rglob("*") if path.is_file()]

    assert sum(path.stat().st_size for path in files) / 2**20 < BUDGET_MIB[layer]
    assert_compiled_for(sys.executable, built.parent / layer)


@pytest.mark.slow
def test_bytecode_is_the_runtimes_whichever_python_builds(tmp_path, monkeypatch):
    monkeypatch.setattr(layer_build, "CACHE", tmp_path / "cache")
    runtime = Template(ROOT / "template.yaml").functions()["AnalyzeFunction"]["Runtime"]
    small = {pin for pin in layer_build.pins() if pin.startswith("jmespath==")}

    for layer in ("built", "from-the-cache"):
        layer_build.add_dependencies(small, tmp_path / layer)
        assert_compiled_for(tool(runtime), tmp_path / layer)


def test_the_schedule_ends_in_an_email_a_slack_post_and_sqs_messages(
    deployed, first_advice, capsys
):
    schema = json.loads((ROOT / "docs/schemas/message-v1.json").read_text())
    advice, (mail,), (post,) = (
        first_advice.message("sunset"),
        first_advice.mails,
        first_advice.posts,
    )

    assert first_advice.kinds == ["sunset", "eviction"]
    for message in first_advice.messages:
        jsonschema.validate(message, schema)
    assert advice["monthly_saving"] > 1000
    for text in (mail.text, json.dumps(post)):
        assert advice["nodes"][0]["name"] in text
        assert advice["report"]["key"] in text
    assert deployed.read(advice["report"]["key"]).lower().startswith(b"<!doctype html>")
    show(first_advice)
    assert mail.text in capsys.readouterr().out


def test_the_printed_command_makes_the_same_plan_offline(deployed, first_advice, tmp_path):
    advice = first_advice.message("sunset")
    prefix = shlex.split(advice["download"])[4].split("/", 3)[3]
    for stored in deployed.client("s3").list_objects_v2(Bucket=deployed.bucket, Prefix=prefix)[
        "Contents"
    ]:
        (tmp_path / stored["Key"].rpartition("/")[2]).write_bytes(deployed.read(stored["Key"]))

    command = [sys.executable, "-m", "kube_sunset", *shlex.split(advice["reproduce"])[1:]]
    again = subprocess.check_output([*command, "-o", "json"], cwd=tmp_path)

    assert json.loads(again) == json.loads((tmp_path / "plan.json").read_text())
    assert json.loads(again)["steps"] == advice["steps"]
    assert b"managedFields" not in gzip.decompress((tmp_path / "snapshot.json.gz").read_bytes())


def test_other_accounts_and_kubeconfigs_work_and_an_unchanged_cluster_sends_nothing(fleet_advice):
    inbox, _ = fleet_advice

    advised = {m["cluster"]["name"] for m in inbox.messages}
    assert (advised, len(inbox.mails)) == ({"far", "self-managed"}, 2)


def test_the_cluster_role_reads_no_secret_and_changes_nothing(module_plane, deployed):
    def may(verb, resource):
        attributes = {"verb": verb, "resource": resource.partition("/")[0]}
        attributes["subresource"] = resource.partition("/")[2]
        spec = {"user": "x", "groups": ["kube-sunset-readers"], "resourceAttributes": attributes}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return module_plane.must("POST", path, {"spec": spec})["status"]["allowed"]

    assert may("list", "pods")
    refused = [
        ("list", "secrets"),
        ("list", "configmaps"),
        ("patch", "nodes"),
        ("create", "pods/eviction"),
    ]
    assert not any(may(*each) for each in refused)


def test_the_cluster_role_reads_the_autoscalers_status_wherever_it_is(module_plane, deployed):
    data = {"status": "time: 2026-12-02 00:00:00 +0000 UTC\nnodeGroups:\n- name: general\n"}
    status = {"metadata": {"name": "cluster-autoscaler-status"}, "data": data}
    path = "/api/v1/namespaces/default/configmaps"
    module_plane.must("POST", path, status)

    cluster = read_live(connect(module_plane.kubeconfig_for("x", ["kube-sunset-readers"]), None))

    module_plane.must("DELETE", f"{path}/cluster-autoscaler-status")
    assert cluster.autoscaler_status.groups == {"general"}


def test_ec2_events_repair_a_plan_after_one_opt_out_and_withdraw_it_after_many(
    deployed, first_advice, fleet_advice, module_plane
):
    advice = first_advice.message("sunset")
    opt_out = {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}

    def after_opting_out(nodes):
        for node in nodes:
            patch = {"metadata": {"annotations": opt_out}}
            module_plane.must("PATCH", url("Node", name=node["name"]), patch)
        detail = {"instance-id": nodes[0]["instance_id"], "state": "running"}
        kind = "EC2 Instance State-change Notification"
        deployed.deliver("NodeEventsFunction", aws_event("aws.ec2", kind, detail, id="same"))
        return deployed.settle()

    repaired = after_opting_out(advice["nodes"][:1])
    withdrawn = after_opting_out(advice["nodes"])

    repair = repaired.message("sunset")
    assert advice["nodes"][0]["name"] not in [each["name"] for each in repair["nodes"]]
    assert (repair["repairs"], repaired.mails) == (advice["advice_id"], [])
    assert withdrawn.message("withdrawn")["advice_id"] == repair["advice_id"]
    assert len(withdrawn.mails) == len(withdrawn.posts) == 1


def test_every_call_is_allowed_and_every_allowed_action_is_called(deployed, fleet_advice):
    (group,) = deployed.other_account_client("autoscaling").describe_auto_scaling_groups()[
        "AutoScalingGroups"
    ]
    launch = {"AutoScalingGroupName": group["AutoScalingGroupName"]}
    rebalance = {"instance-id": "i-0000000000000dead"}
    for account in (OTHER_ACCOUNT, deployed.template.account):
        for event in (
            aws_event("aws.autoscaling", "EC2 Instance Launch Successful", launch),
            aws_event("aws.ec2", "EC2 Instance Rebalance Recommendation", rebalance),
        ):
            assert not deployed.deliver("NodeEventsFunction", event | {"account": account}).failed
    deployed.requests()
    deployed.gateway.billing.buy_plan(1)
    assert not deployed.fire_schedule("RefreshCatalogFunction").failed
    deployed.client("s3").delete_object(Bucket=deployed.bucket, Key="config/clusters.txt")
    assert not deployed.fire_schedule("SendDigestFunction").failed
    lambdas_own = set().union(*LAMBDAS_OWN.values())

    assert len(deployed.gateway.policies) == 6
    for role, statements in deployed.gateway.policies.items():
        calls = [call for call in deployed.gateway.calls if call.principal == role]
        needs = {need for call in calls for need in call.needs()}
        assert [need for need in needs if not allows(statements, need)] == []
        granted = {action for statement in statements for action in listed(statement["Action"])}
        assert granted - {need.action for need in needs} <= lambdas_own, role


def test_no_secret_is_logged(deployed, fleet_advice):
    log = deployed.log.read_text()

    assert '"message":"Analysed"' in log
    for secret in (Webhook.PATH, TOKEN_PREFIX, SECRET_KEY, fleet_advice[1]):
        assert secret not in log
