"""The runbook's copies of groups, against botocore's models of AWS's requests and replies."""

import pytest

from kube_sunset.report.runbook.adding import additions
from tests.apply.aws_cli import AwsCli, model, operation
from tests.apply.plans import addition, plan_of
from tests.apply.scripts import run_runbook
from tests.support.data import ROOT
from tests.support.objects import node

MANAGED, PLAIN = "managed-group", "auto-scaling-group"
HINT = "k8s.io/cluster-autoscaler/node-template/"
TAGS = {"team": "a b", f"{HINT}label/role": "web"}
STALE_TAGS = {
    "aws:cloudformation:stack-name": "x",
    "alpha.eksctl.io/nodegroup-name": "general",
    f"{HINT}resources/cpu": "4",
    f"{HINT}label/eks.amazonaws.com/nodegroup": "general",
}
# The input fields that are not copied as they are. The manual gives the reason for each.
NOT_COPIED = {
    PLAIN: """AutoScalingGroupName MinSize MaxSize DesiredCapacity DesiredCapacityType Tags
        LaunchTemplate MixedInstancesPolicy LaunchConfigurationName InstanceId Operator
        VPCZoneIdentifier AvailabilityZones AvailabilityZoneIds SkipZonalShiftValidation
        LifecycleHookSpecificationList TrafficSources""",
    MANAGED: """nodegroupName scalingConfig subnets instanceTypes tags launchTemplate
        warmPoolConfig clientRequestToken""",
}


def filled(shape):
    """Return a value in which every field is set."""
    if shape.type_name == "structure":
        return {name: filled(member) for name, member in shape.members.items()}
    if shape.type_name == "list":
        return [filled(shape.member)]
    text = shape.name.ljust(shape.metadata.get("min", 0), "x")
    return {"string": text, "map": {"k": "v"}, "boolean": True}.get(shape.type_name, 7)


class Account(AwsCli):
    """An account in which every field is set. Moto drops most of them."""

    def __init__(self, asg=None, nodegroup=None, template=None):
        def full(name):
            return filled(model("autoscaling").shape_for(name))

        self.asg = full("AutoScalingGroup") | {
            "LaunchConfigurationName": None,
            "Operator": None,
            "MixedInstancesPolicy": None,
            "CapacityReservationSpecification": {"CapacityReservationPreference": "none"},
            "VPCZoneIdentifier": "subnet-a, subnet-b",
            "AvailabilityZones": ["us-east-1a"],
            "TrafficSources": [{"Identifier": t, "Type": t} for t in ("elbv2", "vpc-lattice")],
            "Tags": [
                full("TagDescription") | {"Key": key, "Value": value}
                for key, value in (TAGS | STALE_TAGS).items()
            ],
            **(asg or {}),
        }
        self.nodegroup = filled(model("eks").shape_for("Nodegroup")) | {
            "clusterName": "prod",
            "launchTemplate": None,
            "tags": TAGS | STALE_TAGS,
            **(nodegroup or {}),
        }
        self.hook, self.template, self.written = full("LifecycleHook"), template or {}, {}

    def reply(self, service, action, request):
        if not action.startswith("describe"):
            self.written.setdefault(action, []).append(request)
        name = request.get("nodegroupName")
        resources = {"autoScalingGroups": [{"name": f"eks-{name}"}]}
        is_copy = "copy" in str(request.get("AutoScalingGroupNames"))
        hooks = [self.hook | {"LifecycleHookName": each} for each in ("Terminate-LC-Hook", "drain")]
        return {
            "AutoScalingGroups": [self.asg | ({"DesiredCapacity": 0} if is_copy else {})],
            "nodegroup": self.nodegroup | {"resources": resources},
            "cluster": {"version": "String"},
            "Subnets": [
                {"SubnetId": f"subnet-{z}", "AvailabilityZone": f"us-east-1{z}"} for z in "ab"
            ],
            "LaunchTemplateVersions": [{"LaunchTemplateData": self.template}],
            "LaunchTemplate": {"LaunchTemplateId": "lt-copy"},
            "LifecycleHooks": hooks,
            "NotificationConfigurations": [{"TopicARN": "t", "NotificationType": n} for n in "xy"],
            "ScalingPolicies": [{"PolicyName": "cpu"}],
        }

    def run(self, owner, new_group="copy", **fields):
        added = addition(instance_type="c6a.large", new_group=new_group, **fields)
        step = additions(plan_of([node("a")], [{"add": [added]}], owner=owner))[added.name]
        return self.paste(step.definitions, *step.commands)

    def created(self, owner, **fields):
        result = self.run(owner, **fields)
        assert (result.returncode, result.stderr) == (0, "")
        self.printed = result.stdout
        (request,) = self.written["create-nodegroup" if owner == MANAGED else f"create-{PLAIN}"]
        return request


@pytest.mark.parametrize(
    ("owner", "service", "action"),
    [(PLAIN, "autoscaling", "create-auto-scaling-group"), (MANAGED, "eks", "create-nodegroup")],
)
def test_each_field_is_copied_or_has_a_reason_in_the_manual(owner, service, action):
    account = Account()
    request, written = account.created(owner), account.written
    old = account.asg if owner == PLAIN else account.nodegroup
    copied = {name for name, value in request.items() if old.get(name) == value}
    others = set(operation(service, action).input_shape.members) - copied
    assert others == set(NOT_COPIED[owner].split())
    manual = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    assert [name for name in others if f"`{name}`" not in manual] == []

    if owner == MANAGED:
        assert (request["tags"], request["instanceTypes"]) == (TAGS, ["c6a.large"])
        assert request["subnets"] == ["subnet-a"]
        for call, field in [("s", "LoadBalancerNames"), ("-target-groups", "TargetGroupARNs")]:
            assert written[f"attach-load-balancer{call}"][0][field] == account.asg[field]
        (updated,) = written["update-auto-scaling-group"]
        assert updated.pop("AutoScalingGroupName") == "eks-copy"
        assert updated == {name: account.asg[name] for name in updated}
        assert {"HealthCheckType", "HealthCheckGracePeriod", "MaxInstanceLifetime"} <= set(updated)
    else:
        assert request["VPCZoneIdentifier"] == "subnet-a"
        overrides = request["MixedInstancesPolicy"]["LaunchTemplate"]["Overrides"]
        assert overrides == [{"InstanceType": "c6a.large"}]
    tags = written.get("create-or-update-tags", [request])[0]["Tags"]
    assert {tag["Key"]: tag["Value"] for tag in tags} == TAGS

    to = {"AutoScalingGroupName": "copy" if owner == PLAIN else "eks-copy"}
    hooks = written["put-lifecycle-hook"]
    assert len(hooks) == (2 if owner == PLAIN else 1)
    hook_fields = operation("autoscaling", "put-lifecycle-hook").input_shape.members
    hook = {name: account.hook[name] for name in hook_fields}
    assert hooks[-1] == hook | to | {"LifecycleHookName": "drain"}
    for call, fields in {
        "attach-traffic-sources": {"TrafficSources": account.asg["TrafficSources"][1:]},
        "put-notification-configuration": {"TopicARN": "t", "NotificationTypes": ["x", "y"]},
        "suspend-processes": {"ScalingProcesses": ["XmlStringMaxLen255"]},
        "set-desired-capacity": {"DesiredCapacity": 1},
    }.items():
        assert written[call] == [to | fields]
    assert written["enable-metrics-collection"][0]["Metrics"] == ["XmlStringMaxLen255"]
    assert list(written)[-1] == "set-desired-capacity"
    assert "scaling policies of general are not copied" in account.printed
    assert "warm pool of general is not copied" in account.printed


def test_a_template_that_names_a_type_is_copied_with_the_new_type():
    template = filled(model("ec2").shape_for("ResponseLaunchTemplateData"))
    for name in ("InstanceRequirements", "CpuOptions", "CapacityReservationSpecification"):
        del template[name]
    del template["NetworkInterfaces"][0]["Ipv6Addresses"]
    own = {"amiType": "CUSTOM", "launchTemplate": {"id": "lt-1", "name": "n", "version": "4"}}
    account = Account(nodegroup=own, template=template)
    request = account.created(MANAGED)
    assert request["launchTemplate"] == {"id": "lt-copy", "version": "1"}
    refused = {"instanceTypes", "diskSize", "remoteAccess", "amiType", "version", "releaseVersion"}
    assert not refused & request.keys()
    del template["MetadataOptions"]["State"]
    changed = {"InstanceType": "c6a.large", "Operator": {"Principal": "String"}}
    assert account.written["create-launch-template"][0]["LaunchTemplateData"] == template | changed


def test_the_label_that_eksctl_drains_by_names_the_copy():
    labels = {"role": "web", "alpha.eksctl.io/nodegroup-name": "general"}
    request = Account(nodegroup={"labels": labels}).created(MANAGED)
    assert request["labels"] == labels | {"alpha.eksctl.io/nodegroup-name": "copy"}


def mixed(**template):
    specification = {"LaunchTemplateSpecification": {"LaunchTemplateId": "lt-1"}}
    distribution = {"OnDemandBaseCapacity": 2, "OnDemandPercentageAboveBaseCapacity": 0}
    policy = {"LaunchTemplate": specification | template, "InstancesDistribution": distribution}
    return {"LaunchTemplate": None, "MixedInstancesPolicy": policy}


def test_the_copy_of_a_mixed_group_buys_what_the_plan_priced():
    policy = Account(mixed()).created(PLAIN, capacity_type="spot")["MixedInstancesPolicy"]
    assert set(policy["InstancesDistribution"].values()) == {0}


@pytest.mark.parametrize(
    ("owner", "state", "reason"),
    [
        (PLAIN, {"asg": {"LaunchConfigurationName": "old"}}, "launch configuration"),
        (PLAIN, {"asg": mixed(Overrides=[{"ImageId": "ami-1"}])}, "images of their own"),
        (PLAIN, {"asg": mixed()}, "mixes spot and on-demand"),
        (PLAIN, {"template": {"CpuOptions": {"CoreCount": 2}}}, "core count"),
        (MANAGED, {"nodegroup": {"version": "1.29"}}, "not on the cluster's version"),
    ],
)
def test_what_cannot_be_copied_stops_it_before_any_change(owner, state, reason):
    account = Account(**state)
    result = account.run(owner)
    assert (result.returncode, account.written) == (1, {})
    assert reason in result.stderr


@pytest.mark.parametrize(("size", "set_to"), [(9, [10]), (None, [])])
def test_a_managed_group_grows_from_its_real_size(size, set_to):
    account = Account({"DesiredCapacity": size}, {"scalingConfig": {"desiredSize": 3}})
    account.run(MANAGED, new_group=None)
    assert [
        call["DesiredCapacity"] for calls in account.written.values() for call in calls
    ] == set_to


def test_nothing_is_drained_if_a_node_does_not_start_in_its_zone(tmp_path):
    aws = """case "$*" in
      *launch-instances*) echo 'No capacity.' ;;
      *'AvailabilityZones[1]'* | *'| AvailabilityZones '*) echo us-east-1a us-east-1b ;;
      *"|| '' --output text" | *'|| `[]` --output text') ;;
      *) echo 3 ;;
    esac"""
    step = {"add": [addition()], "cordon": ["a"], "retire": ["a"]}
    plan = plan_of([node("a")], [step], owner=PLAIN)
    result, calls = run_runbook(plan, tmp_path, recorded={"kubectl": "", "aws": aws})
    assert (result.returncode, calls[-1][2]) == (1, "launch-instances")
    assert b"could not launch an instance in us-east-1a: No capacity." in result.stderr
