"""Which cluster and node group an instance or an Auto Scaling group belongs to, by its tags."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kube_sunset.aws.account import Account, aws_errors

ASG_TAG = "aws:autoscaling:groupName"
MANAGED_GROUP_TAG = "eks:nodegroup-name"
_GROUP_TAGS = ("karpenter.sh/nodepool", "eks:kubernetes-node-pool-name", MANAGED_GROUP_TAG, ASG_TAG)
_CLUSTER_TAGS = ("eks:cluster-name", "aws:eks:cluster-name", "eks:eks-cluster-name")
_CLUSTER_PREFIX = "kubernetes.io/cluster/"
_FILTER_VALUES = 200
_GROUP_NAMES = 50


@dataclass(frozen=True)
class Owner:
    clusters: frozenset[str]
    group: str | None


def tags_of(resource: Mapping[str, Any]) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value", "") for tag in resource.get("Tags", ())}


def describe_instances(account: Account, ids: Iterable[str]) -> Iterator[dict[str, Any]]:
    """Uses a filter, since one unknown ID fails a call that names its instances."""
    for batch in batches(sorted(ids), _FILTER_VALUES):
        for reservation in account.pages(
            "ec2",
            "describe_instances",
            "Reservations",
            Filters=[{"Name": "instance-id", "Values": batch}],
            IncludeManagedResources=True,
        ):
            yield from reservation["Instances"]


def describe_groups(account: Account, names: Iterable[str]) -> Iterator[dict[str, Any]]:
    for batch in batches(sorted(names), _GROUP_NAMES):
        yield from account.pages(
            "autoscaling",
            "describe_auto_scaling_groups",
            "AutoScalingGroups",
            AutoScalingGroupNames=batch,
        )


@aws_errors()
def owner_of_instance(account: Account, instance_id: str) -> Owner:
    return _owner(tags_of(next(describe_instances(account, [instance_id]), {})))


@aws_errors()
def owner_of_group(account: Account, name: str) -> Owner:
    return _owner(tags_of(next(describe_groups(account, [name]), {})) | {ASG_TAG: name})


def _owner(tags: Mapping[str, str]) -> Owner:
    clusters = {tags[key] for key in _CLUSTER_TAGS if key in tags}
    clusters |= {key[len(_CLUSTER_PREFIX) :] for key in tags if key.startswith(_CLUSTER_PREFIX)}
    return Owner(frozenset(clusters), next((tags[key] for key in _GROUP_TAGS if key in tags), None))


def batches(values: Sequence[str], size: int) -> Iterator[Sequence[str]]:
    return (values[start : start + size] for start in range(0, len(values), size))
