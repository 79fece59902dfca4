"""Shrinks an Auto Scaling group by one named instance. Only `apply --terminate` calls it."""

from dataclasses import dataclass

from kube_sunset.aws.account import Account, aws_errors


@dataclass(frozen=True)
class Membership:
    group: str
    desired_size: int
    min_size: int
    terminating: bool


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
            return Membership(name, group["DesiredCapacity"], group["MinSize"], terminating)
    return None


@aws_errors()
def terminate(account: Account, instance_id: str) -> None:
    """Without the decrement, the group would start a replacement."""
    account.client("autoscaling").terminate_instance_in_auto_scaling_group(
        InstanceId=instance_id, ShouldDecrementDesiredCapacity=True
    )
