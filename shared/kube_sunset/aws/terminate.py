"""Shrinks an Auto Scaling group by one named instance. Only `apply --terminate` calls it."""

from collections.abc import Mapping
from dataclasses import dataclass

from kube_sunset.aws.account import Account, aws_errors

TERMINATE = "autoscaling:TerminateInstanceInAutoScalingGroup"


@dataclass(frozen=True)
class Membership:
    group: str
    desired_size: int
    min_size: int
    terminating: bool
    max_size: int
    arn: str
    tags: Mapping[str, str]


@aws_errors()
def membership(account: Account, instance_id: str) -> Membership | None:
    """Return None for an instance that no Auto Scaling group of this account and region has."""
    client = account.client("autoscaling")
    found = client.describe_auto_scaling_instances(InstanceIds=[instance_id])
    for instance in found["AutoScalingInstances"]:
        name = instance["AutoScalingGroupName"]
        groups = client.describe_auto_scaling_groups(AutoScalingGroupNames=[name])
        for group in groups["AutoScalingGroups"]:
            terminating = instance["LifecycleState"].startswith("Terminat")
            return Membership(
                name,
                group["DesiredCapacity"],
                group["MinSize"],
                terminating,
                group["MaxSize"],
                group["AutoScalingGroupARN"],
                {tag["Key"]: tag["Value"] for tag in group.get("Tags", ())},
            )
    return None


@aws_errors()
def may_terminate(account: Account, member: Membership) -> bool | None:
    """Auto Scaling has no dry run, so IAM's simulator is asked. None if it cannot tell."""
    caller = account.caller()
    if ":assumed-role/" in caller:
        caller = account.look_up_role(caller.split("/")[1])
    context = {"aws:RequestedRegion": account.region} | {
        f"{prefix}:ResourceTag/{key}": value
        for prefix in ("aws", "autoscaling")
        for key, value in member.tags.items()
    }
    [result] = account.client("iam").simulate_principal_policy(
        PolicySourceArn=caller,
        ActionNames=[TERMINATE],
        ResourceArns=[member.arn],
        ContextEntries=[
            {"ContextKeyName": key, "ContextKeyValues": [value], "ContextKeyType": "string"}
            for key, value in context.items()
        ],
    )["EvaluationResults"]
    if result["EvalDecision"] == "allowed":
        return True
    # The simulator is known to misjudge an organisation's policies that have conditions.
    by_organisation = result.get("OrganizationsDecisionDetail", {}).get("AllowedByOrganizations")
    return None if result.get("MissingContextValues") or by_organisation is False else False


@aws_errors()
def terminate(account: Account, instance_id: str) -> None:
    """Without the decrement, the group would start a replacement."""
    account.client("autoscaling").terminate_instance_in_auto_scaling_group(
        InstanceId=instance_id, ShouldDecrementDesiredCapacity=True
    )
