"""The runbook's new groups, made on moto's server and read back from it."""

from collections import Counter

import pytest
from botocore.exceptions import ClientError

from kube_sunset.model.plan import Step
from kube_sunset.planner.groups import final_groups
from kube_sunset.report.runbook.adding import additions
from tests.apply.aws_cli import AwsCli
from tests.apply.plans import addition, plan_of
from tests.aws.rig.moto_server import Moto
from tests.support.objects import node
from tests.support.old_group import HEALTH, HOOK, MANAGED, PLAIN, OldGroup, clients_of


@pytest.fixture(scope="module")
def moto():
    with Moto() as server:
        yield clients_of(server.url)


class Account(OldGroup, AwsCli):
    """Moto, with one old group. What moto lacks is done here as AWS's guide describes it.

    Moto also starts every instance in a group's first zone, so the zones are kept here.
    """

    def __init__(self, clients, owner, *, refuses_launches=False, full_zone=None):
        super().__init__(clients, owner)
        self.refuses_launches, self.full_zone = refuses_launches, full_zone
        self.zones, self.rebalanced = [], False

    def reply(self, service, action, request):
        if action == "describe-notification-configurations":
            return {"NotificationConfigurations": []}
        if action == "launch-instances":
            return self._launch(request["AutoScalingGroupName"], *request["AvailabilityZones"])
        reply = getattr(self.clients[service], action.replace("-", "_"))(**request)
        if action == "create-nodegroup":
            self.make_asg(self.new, request["subnets"], request["scalingConfig"]["maxSize"])
        elif action == "set-desired-capacity":
            self._started(
                min(sorted(self.asg(self.new)["AvailabilityZones"]), key=self.zones.count)
            )
        elif action == "describe-auto-scaling-groups":
            for group in reply["AutoScalingGroups"]:
                for instance, zone in zip(group["Instances"], self.zones, strict=False):
                    instance["AvailabilityZone"] = zone
        return reply

    def _launch(self, name, zone):
        group = self.asg(self.new)
        if self.refuses_launches or zone not in group["AvailabilityZones"]:
            raise ClientError({}, "LaunchInstances")
        if zone == self.full_zone:
            return {"Instances": [], "Errors": [{"ErrorMessage": "No capacity."}]}
        size = group["DesiredCapacity"] + 1
        assert size <= group["MaxSize"]
        self.scaling.set_desired_capacity(AutoScalingGroupName=name, DesiredCapacity=size)
        self._started(zone)
        return {"Instances": [{"InstanceIds": ["i-1"]}]}

    def _started(self, zone):
        self.zones.append(zone)
        group = self.asg(self.new)
        counts = [self.zones.count(each) for each in group["AvailabilityZones"]]
        self.rebalanced |= max(counts) - min(counts) > 1 and not group["SuspendedProcesses"]

    def add(self, zones):
        """Run the commands of a plan that adds a node in each of these zones, in one group."""
        fields = {"node_group": self.old, "new_group": self.new, "instance_type": "c6a.large"}
        added = [addition(f"new-{n}", zone=f"us-east-1{z}", **fields) for n, z in enumerate(zones)]
        plan = plan_of([node("a", group=self.old)], [], owner=self.owner, name=self.old)
        steps = (Step(add=added),)
        final = final_groups(plan.nodes, steps)
        found = additions(plan.model_copy(update={"steps": steps, "final_groups": final})).values()
        commands = [line for each in found for line in (*each.commands, *each.afterwards)]
        return self.paste("set -e", *{each.definitions for each in found}, *commands)


@pytest.mark.parametrize("owner", [PLAIN, MANAGED])
def test_one_true_copy_spans_the_zones_and_gets_its_nodes_in_each(moto, owner):
    account = Account(moto, owner)
    result = account.add("bbacc")
    assert (result.returncode, result.stderr) == (0, "")

    assert Counter(zone[-1] for zone in account.zones) == {"a": 1, "b": 2, "c": 2}
    copy = account.asg(account.new)
    assert set(copy["VPCZoneIdentifier"].split(",")) == {account.subnets[z] for z in "abc"}
    assert (copy["DesiredCapacity"], copy["MaxSize"], len(copy["Instances"])) == (5, 5, 5)
    assert (account.rebalanced, copy["SuspendedProcesses"]) == (False, [])

    assert copy["TargetGroupARNs"] == [account.target_group]
    assert copy["LoadBalancerNames"] == [account.old]
    assert {name: copy[name] for name in HEALTH} == HEALTH
    assert {tag["Key"]: tag["Value"] for tag in copy["Tags"]} == {"team": "a b"}
    name = copy["AutoScalingGroupName"]
    (hook,) = account.scaling.describe_lifecycle_hooks(AutoScalingGroupName=name)["LifecycleHooks"]
    assert hook["LifecycleTransition"] == HOOK["LifecycleTransition"]
    targets = moto["elbv2"].describe_target_health(TargetGroupArn=account.target_group)
    assert len(targets["TargetHealthDescriptions"]) == 5

    if owner == PLAIN:
        overrides = copy["MixedInstancesPolicy"]["LaunchTemplate"]["Overrides"]
        assert [each["InstanceType"] for each in overrides] == ["c6a.large"]
        return
    old, new = account.nodegroup(account.old), account.nodegroup(account.new)
    same = ("labels", "taints", "tags", "version", "releaseVersion", "nodeRole", "amiType")
    assert [new[name] for name in same] == [old[name] for name in same]
    (version,) = moto["ec2"].describe_launch_template_versions(
        LaunchTemplateId=new["launchTemplate"]["id"]
    )["LaunchTemplateVersions"]
    data = version["LaunchTemplateData"]
    assert (data["InstanceType"], data["KeyName"]) == ("c6a.large", "k")


@pytest.mark.parametrize(
    ("zones", "state", "started", "reason"),
    [
        ("abc", {"refuses_launches": True}, "abc", None),
        ("ba", {"refuses_launches": True}, "a", "in us-east-1a, and the plan needs us-east-1b"),
        ("aab", {"refuses_launches": True}, "a", "would grow in an emptier zone"),
        ("ab", {"full_zone": "us-east-1b"}, "a", "in us-east-1b: No capacity."),
    ],
)
def test_a_node_is_in_its_zone_or_the_script_stops(moto, zones, state, started, reason):
    account = Account(moto, PLAIN, **state)
    result = account.add(zones)
    assert "".join(zone[-1] for zone in account.zones) == started
    assert result.returncode == bool(reason)
    assert (reason or "") in result.stderr


@pytest.mark.parametrize(
    ("zones", "lacks", "reason"),
    [("ae", (), "has no subnet in us-east-1e"), ("ab", ("launch-instances",), "Update it")],
)
def test_a_group_that_could_not_be_filled_is_not_created(moto, zones, lacks, reason):
    account = Account(moto, PLAIN)
    account.lacks = lacks
    result = account.add(zones)
    assert (result.returncode, reason in result.stderr) == (1, True)
    found = account.scaling.describe_auto_scaling_groups(AutoScalingGroupNames=[account.new])
    assert found["AutoScalingGroups"] == []
