"""What EKS, EC2 and Auto Scaling know about a cluster's nodes."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from kube_sunset.aws import departures
from kube_sunset.aws.account import Account, AwsError, aws_errors
from kube_sunset.aws.ownership import (
    ASG_TAG,
    MANAGED_GROUP_TAG,
    describe_groups,
    describe_instances,
    tags_of,
)
from kube_sunset.model.cloud import CloudFacts, CloudGroup, CloudInstance
from kube_sunset.model.node import MANAGED_GROUP, Node
from kube_sunset.model.units import counted

Description = Mapping[str, Any]
_AUTOSCALER_TAGS = "k8s.io/cluster-autoscaler/"


@aws_errors()
def read_facts(account: Account, name: str, nodes: Sequence[Node], *, on_eks: bool) -> CloudFacts:
    ids = {node.instance_id for node in nodes if node.instance_id}
    described = list(describe_instances(account, ids))
    instances = {each["InstanceId"]: _instance(each) for each in described}
    in_use = {node.labels[MANAGED_GROUP] for node in nodes if MANAGED_GROUP in node.labels}
    managed = describe_managed_groups(account, name, in_use) if on_eks else []
    scaling_names = {each.auto_scaling_group for each in instances.values()} - {None}
    scaling_names.update(*map(_scaling_names, managed))
    scaling = {
        group["AutoScalingGroupName"]: group
        for group in describe_groups(account, filter(None, scaling_names))
    }
    subnet_ids = {subnet for group in managed for subnet in group.get("subnets", ())}
    subnets = describe_subnets(account, subnet_ids.union(*map(_subnet_ids, scaling.values())))

    groups = [_managed_group(group, scaling, subnets) for group in managed]
    taken = {scaling_name for group in groups for scaling_name in group.auto_scaling_groups}
    # Where EKS was not asked, a managed group is known by the tag on its Auto Scaling group.
    others = defaultdict(list)
    for key in sorted(scaling.keys() - taken):
        others[tags_of(scaling[key]).get(MANAGED_GROUP_TAG, key)].append(scaling[key])
    groups = [_scaling_group(key, parts, subnets) for key, parts in others.items()] + groups
    unknown = sorted(ids - instances.keys())
    warnings = [
        f"EC2 in {account.region} does not know {counted(len(unknown), 'instance')} "
        f"of this cluster, such as {first}."
        for first in unknown[:1]
    ]
    going = dict(departures.under_way(described, scaling.values()))
    try:
        going |= departures.scheduled(account, instances.keys() - going.keys())
    except AwsError as error:
        # The first release's role for other accounts lacks this right.
        if not error.denied:
            raise
        warnings.append("Scheduled retirements are unknown: allow ec2:DescribeInstanceStatus.")
    return CloudFacts(
        cluster_name=name,
        region=account.region,
        groups={group.name: group for group in sorted(groups, key=lambda group: group.name)},
        instances=dict(sorted(instances.items())),
        offerings=describe_offerings(account, {node.zone for node in nodes if node.zone}),
        departures=dict(sorted(going.items())),
        warnings=warnings,
    )


@aws_errors()
def describe_managed_groups(
    account: Account, cluster: str, names: Collection[str]
) -> list[Description]:
    found = []
    for name in sorted(names):
        try:
            with aws_errors():
                eks = account.client("eks")
                reply = eks.describe_nodegroup(clusterName=cluster, nodegroupName=name)
        except AwsError as error:
            # The nodes of a deleted group outlive it for a moment.
            if error.code != "ResourceNotFoundException":
                raise
        else:
            found.append(reply["nodegroup"])
    return found


@aws_errors()
def describe_subnets(account: Account, ids: Collection[str]) -> dict[str, Description]:
    if not ids:
        return {}
    filters = [{"Name": "subnet-id", "Values": sorted(ids)}]
    subnets = account.pages("ec2", "describe_subnets", "Subnets", Filters=filters)
    return {subnet["SubnetId"]: subnet for subnet in subnets}


@aws_errors()
def describe_offerings(account: Account, zones: Collection[str]) -> dict[str, tuple[str, ...]]:
    if not zones:
        return {}
    types = defaultdict(set)
    for offering in account.pages(
        "ec2",
        "describe_instance_type_offerings",
        "InstanceTypeOfferings",
        LocationType="availability-zone",
        Filters=[{"Name": "location", "Values": sorted(zones)}],
    ):
        types[offering["Location"]].add(offering["InstanceType"])
    return {zone: tuple(sorted(types[zone])) for zone in sorted(types)}


def _instance(instance: Description) -> CloudInstance:
    tags = tags_of(instance)
    return CloudInstance(
        instance_type=instance["InstanceType"],
        group=tags.get(MANAGED_GROUP_TAG) or tags.get(ASG_TAG),
        auto_scaling_group=tags.get(ASG_TAG),
        spot=instance.get("InstanceLifecycle") == "spot",
    )


def _scaling_names(managed: Description) -> list[str]:
    return [group["name"] for group in managed.get("resources", {}).get("autoScalingGroups", ())]


def _subnet_ids(scaling: Description) -> list[str]:
    return [each.strip() for each in scaling.get("VPCZoneIdentifier", "").split(",") if each]


def _free_addresses(ids: Collection[str], subnets: Mapping[str, Description]) -> dict[str, int]:
    free: dict[str, int] = defaultdict(int)
    for subnet in (subnets[each] for each in ids if each in subnets):
        free[subnet["AvailabilityZone"]] += subnet["AvailableIpAddressCount"]
    return dict(sorted(free.items()))


def _scaling_group(
    name: str, parts: Sequence[Description], subnets: Mapping[str, Description]
) -> CloudGroup:
    policies = [part.get("MixedInstancesPolicy", {}) for part in parts]
    overrides = [
        o for each in policies for o in each.get("LaunchTemplate", {}).get("Overrides", ())
    ]
    strategies = {
        each.get("InstancesDistribution", {}).get("OnDemandAllocationStrategy") for each in policies
    }
    tags = {key: value for part in parts for key, value in tags_of(part).items()}
    suspended = {each["ProcessName"] for part in parts for each in part["SuspendedProcesses"]}
    return CloudGroup(
        name=name,
        managed=MANAGED_GROUP_TAG in tags,
        auto_scaling_groups=[part["AutoScalingGroupName"] for part in parts],
        desired_size=sum(part["DesiredCapacity"] for part in parts),
        min_size=sum(part["MinSize"] for part in parts),
        max_size=sum(part["MaxSize"] for part in parts),
        instance_types=tuple(
            dict.fromkeys(each["InstanceType"] for each in overrides if "InstanceType" in each)
        ),
        launches_in_order=len(parts) <= 1
        and "lowest-price" not in strategies
        and not any("InstanceRequirements" in each for each in overrides),
        # The facts are stored, and other tags may hold anything.
        tags={key: tags[key] for key in sorted(tags) if key.startswith(_AUTOSCALER_TAGS)},
        suspended_processes=sorted(suspended),
        free_addresses=_free_addresses(set().union(*map(_subnet_ids, parts)), subnets),
    )


def _managed_group(
    managed: Description, scaling: Mapping[str, Description], subnets: Mapping[str, Description]
) -> CloudGroup:
    parts = [scaling[name] for name in _scaling_names(managed) if name in scaling]
    beneath = _scaling_group(managed["nodegroupName"], parts, subnets)
    sizes = managed["scalingConfig"]
    return beneath.model_copy(
        update={
            "managed": True,
            # Autoscalers resize the Auto Scaling group, and EKS learns of it later.
            "desired_size": beneath.desired_size if parts else sizes["desiredSize"],
            "min_size": max(sizes["minSize"], beneath.min_size or 0),
            "max_size": sizes["maxSize"],
            "instance_types": tuple(managed.get("instanceTypes") or beneath.instance_types),
            "free_addresses": _free_addresses(managed.get("subnets", ()), subnets),
        }
    )
