"""What template.yaml and deploy/ promise."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from kube_sunset.kube.kinds import KIND_BY_NAME
from kube_sunset.model.errors import BadInputError
from kube_sunset.serverless.fleet import parse_target
from tests.aws.rig.iam import listed
from tests.aws.rig.stack import PARAMETERS
from tests.aws.rig.template import Template
from tests.support.data import ROOT

TEMPLATE = Template(ROOT / "template.yaml", **PARAMETERS)


def test_the_cluster_role_lists_the_kinds_that_are_read_and_no_other():
    role, binding = yaml.safe_load_all((ROOT / "deploy/cluster-role.yaml").read_text())
    granted = {
        (group, resource, verb)
        for rule in role["rules"]
        if rule.get("resourceNames") != ["cluster-autoscaler-status"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }
    (entry,) = TEMPLATE.resources("AWS::EKS::AccessEntry").values()

    assert granted == {(kind.group, kind.plural, "list") for kind in KIND_BY_NAME.values()}
    assert [subject["name"] for subject in binding["subjects"]] == entry["KubernetesGroups"]


def test_each_function_has_its_own_role_which_changes_no_instance_group_or_cluster():
    roles = [function["Role"] for function in TEMPLATE.functions().values()]
    statements = [each for role in roles for each in TEMPLATE.statements()[role]]
    actions = {action for statement in statements for action in listed(statement["Action"])}

    assert len(set(roles)) == 5
    assert not any("*" in action for action in actions)
    compute = [each for each in actions if each.startswith(("ec2:", "autoscaling:", "eks:"))]
    assert compute and all(":Describe" in action for action in compute)


def test_what_is_stored_is_encrypted_private_and_expires():
    (bucket,) = TEMPLATE.resources("AWS::S3::Bucket").values()
    (table,) = TEMPLATE.resources("AWS::DynamoDB::Table").values()

    assert bucket["BucketEncryption"] and table["SSESpecification"]["SSEEnabled"]
    assert list(bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4
    assert [rule["Prefix"] for rule in bucket["LifecycleConfiguration"]["Rules"]] == [
        "runs/",
        "history/",
    ]
    assert table["TimeToLiveSpecification"] == {"AttributeName": "expires", "Enabled": True}
    assert all(q["SqsManagedSseEnabled"] for q in TEMPLATE.resources("AWS::SQS::Queue").values())
    assert all(t["KmsMasterKeyId"] for t in TEMPLATE.resources("AWS::SNS::Topic").values())
    logs = TEMPLATE.resources("AWS::Logs::LogGroup").values()
    assert [group["RetentionInDays"] for group in logs] == ["30"] * 5


def test_every_failure_ends_in_a_queue_that_has_an_alarm():
    requests = TEMPLATE.resources("AWS::SQS::Queue")["RequestQueue"]
    functions = TEMPLATE.functions()
    timeout = functions.pop("AnalyzeFunction")["Timeout"]
    ends = {function["DeadLetterQueue"]["TargetArn"] for function in functions.values()}
    ends.add(requests["RedrivePolicy"]["deadLetterTargetArn"])
    alarms = TEMPLATE.resources("AWS::CloudWatch::Alarm").values()

    watched = {a["Dimensions"][0]["Value"] for a in alarms if a.get("Namespace") == "AWS/SQS"}
    assert {arn.rpartition(":")[2] for arn in ends} == watched
    assert requests["VisibilityTimeout"] > timeout


def test_other_accounts_forward_the_events_that_the_stack_takes():
    where = {"StackAccountId": "123456789012", "StackRegion": "us-east-1"}
    rule = Template(ROOT / "deploy/forward-events.yaml", **where).resources("AWS::Events::Rule")
    triggers = TEMPLATE.functions()["NodeEventsFunction"]["Events"].values()
    patterns = [each["Properties"]["Pattern"] for each in triggers if each["Type"] != "Schedule"]

    taken = [kind for pattern in patterns for kind in pattern["detail-type"]]
    assert rule["Forward"]["EventPattern"]["detail-type"] == taken


def test_the_templates_for_other_accounts_pass_the_linter():
    paths = [ROOT / "deploy" / name for name in ("reader-role.yaml", "forward-events.yaml")]

    assert subprocess.run([Path(sys.executable).with_name("cfn-lint"), *paths]).returncode == 0


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("prod", ("111111111111/us-east-1/prod", None)),
        ("us-gov-west-1/prod", ("111111111111/us-gov-west-1/prod", None)),
        ("222222222222/eu-west-1/a.b@legacy", ("222222222222/eu-west-1/a.b", "legacy")),
        ("arn:aws:eks:eu-west-1:222222222222:cluster/prod", ("222222222222/eu-west-1/prod", None)),
    ],
)
def test_the_ways_to_name_a_cluster(entry, expected):
    target = parse_target(entry, "111111111111", "us-east-1")

    assert (str(target), target.kubeconfig) == expected


@pytest.mark.parametrize("entry", ["", "../prod", "222222222222/prod", "prod@", "$(id)"])
def test_what_is_not_a_cluster_is_refused(entry):
    with pytest.raises(BadInputError, match="is not a cluster"):
        parse_target(entry, "111111111111", "us-east-1")
