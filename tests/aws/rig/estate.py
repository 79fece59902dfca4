"""A cluster's side of AWS, made in moto: its node groups, Auto Scaling groups and instances."""

import copy
from collections import defaultdict

from tests.support.objects import GROUP, INSTANCE_TYPE, ZONE


def make_estate(client, name, items, *, managed=True, min_size=0, launch=True):
    """Return the items, with the provider IDs of real instances. `client` makes boto3 clients."""
    ec2, eks, scaling = client("ec2"), client("eks"), client("autoscaling")
    items = [copy.deepcopy(item) if item["kind"] == "Node" else item for item in items]
    groups = defaultdict(list)
    for node in (item for item in items if item["kind"] == "Node"):
        labels = node["metadata"]["labels"]
        groups[labels[GROUP] if managed else labels.pop(GROUP)].append(node)
    subnets = [subnet["SubnetId"] for subnet in ec2.describe_subnets()["Subnets"][:3]]
    role = "arn:aws:iam::123456789012:role/nodes"
    if managed:
        eks.create_cluster(name=name, roleArn=role, resourcesVpcConfig={"subnetIds": subnets})
    for group, nodes in groups.items():
        instance_type = nodes[0]["metadata"]["labels"][INSTANCE_TYPE]
        size, scaling_name = len(nodes), f"{name}-{group}"
        tags = {f"kubernetes.io/cluster/{name}": "owned"}
        if managed:
            made = eks.create_nodegroup(
                clusterName=name,
                nodegroupName=group,
                nodeRole=role,
                subnets=subnets,
                instanceTypes=[instance_type],
                scalingConfig={"minSize": min_size, "maxSize": 2 * size, "desiredSize": size},
            )
            scaling_name = made["nodegroup"]["resources"]["autoScalingGroups"][0]["name"]
            tags["eks:nodegroup-name"] = group
        if not launch:
            continue
        scaling.create_launch_configuration(
            LaunchConfigurationName=scaling_name, ImageId="ami-0", InstanceType=instance_type
        )
        scaling.create_auto_scaling_group(
            AutoScalingGroupName=scaling_name,
            LaunchConfigurationName=scaling_name,
            MinSize=min_size,
            MaxSize=2 * size,
            DesiredCapacity=size,
            VPCZoneIdentifier=",".join(subnets),
            Tags=[{"Key": k, "Value": v, "PropagateAtLaunch": True} for k, v in tags.items()],
        )
        described = scaling.describe_auto_scaling_groups(AutoScalingGroupNames=[scaling_name])
        for node, instance in zip(
            nodes, described["AutoScalingGroups"][0]["Instances"], strict=True
        ):
            zone = node["metadata"]["labels"][ZONE]
            node["spec"]["providerID"] = f"aws:///{zone}/{instance['InstanceId']}"
    return items


def instance_id(items, node_name):
    node = next(i for i in items if i["kind"] == "Node" and i["metadata"]["name"] == node_name)
    return node["spec"]["providerID"].rpartition("/")[2]
