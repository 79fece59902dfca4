"""A node group on moto's server, with what a copy of it must keep."""

from itertools import count

import boto3

MANAGED, PLAIN = "managed-group", "auto-scaling-group"
ROLE = "arn:aws:iam::123456789012:role/nodes"
HEALTH = {"HealthCheckType": "ELB", "HealthCheckGracePeriod": 77}
HOOK = {"LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING", "HeartbeatTimeout": 900}
_NUMBERS = count()


def clients_of(url):
    services = ("autoscaling", "ec2", "eks", "elb", "elbv2")
    return {name: boto3.client(name, endpoint_url=url) for name in services}


class OldGroup:
    """It spans zones a to d. A managed one is in a cluster of its own name."""

    def __init__(self, clients, owner):
        self.clients, self.owner = clients, owner
        self.scaling, self.eks = clients["autoscaling"], clients["eks"]
        self.old = f"old-{next(_NUMBERS)}"
        self.new = f"{self.old}-copy"
        subnets = clients["ec2"].describe_subnets()["Subnets"]
        self.subnets = {each["AvailabilityZone"][-1]: each["SubnetId"] for each in subnets}
        self._make_old_group(subnets[0]["VpcId"], [self.subnets[zone] for zone in "abcd"])

    def _make_old_group(self, vpc, subnets):
        name = self.old
        self.template = self.clients["ec2"].create_launch_template(
            LaunchTemplateName=name,
            LaunchTemplateData={"ImageId": "ami-0", "InstanceType": "m5.xlarge", "KeyName": "k"},
        )["LaunchTemplate"]["LaunchTemplateId"]
        self.target_group = self.clients["elbv2"].create_target_group(
            Name=name, Protocol="HTTP", Port=80, VpcId=vpc
        )["TargetGroups"][0]["TargetGroupArn"]
        self.clients["elb"].create_load_balancer(
            LoadBalancerName=name,
            Listeners=[{"Protocol": "tcp", "LoadBalancerPort": 80, "InstancePort": 80}],
            AvailabilityZones=["us-east-1a"],
        )
        if self.owner == MANAGED:
            self.eks.create_cluster(name=name, roleArn=ROLE, resourcesVpcConfig={})
            self.eks.create_nodegroup(
                clusterName=name,
                nodegroupName=name,
                nodeRole=ROLE,
                subnets=subnets,
                version=self.eks.describe_cluster(name=name)["cluster"]["version"],
                launchTemplate={"id": self.template, "version": "1"},
                labels={"role": "web"},
                taints=[{"key": "only", "value": "web", "effect": "NO_SCHEDULE"}],
                tags={"team": "a b"},
            )
        self.make_asg(
            name,
            subnets,
            4,
            TargetGroupARNs=[self.target_group],
            LoadBalancerNames=[name],
            Tags=[{"Key": "team", "Value": "a b", "PropagateAtLaunch": True}],
            **HEALTH,
        )
        self.scaling.put_lifecycle_hook(
            AutoScalingGroupName=self.asg_name(name), LifecycleHookName="drain", **HOOK
        )

    def make_asg(self, group, subnets, most, **fields):
        self.scaling.create_auto_scaling_group(
            AutoScalingGroupName=self.asg_name(group),
            LaunchTemplate={"LaunchTemplateId": self.template, "Version": "1"},
            VPCZoneIdentifier=",".join(subnets),
            MinSize=0,
            MaxSize=most,
            **fields,
        )

    def nodegroup(self, name):
        return self.eks.describe_nodegroup(clusterName=self.old, nodegroupName=name)["nodegroup"]

    def asg_name(self, group):
        if self.owner == PLAIN:
            return group
        return self.nodegroup(group)["resources"]["autoScalingGroups"][0]["name"]

    def asg(self, group):
        found = self.scaling.describe_auto_scaling_groups(
            AutoScalingGroupNames=[self.asg_name(group)]
        )
        return found["AutoScalingGroups"][0]
