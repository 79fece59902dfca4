"""One harmless call for each permission that reading a cluster or its prices needs."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from kube_sunset.aws import commitments, facts, ownership, prices
from kube_sunset.aws.account import Account, AwsError, aws_errors

Probes = dict[str, Callable[[], object]]

_NOTHING = "kube-sunset-doctor"


def node_probes(account: Account, eks_cluster: str | None) -> Probes:
    probes: Probes = {
        "ec2:DescribeInstances": lambda: ownership.owner_of_instance(account, _NOTHING),
        "ec2:DescribeInstanceStatus": aws_errors()(
            lambda: account.client("ec2").describe_instance_status(MaxResults=5)
        ),
        "ec2:DescribeSubnets": lambda: facts.describe_subnets(account, [_NOTHING]),
        "ec2:DescribeInstanceTypeOfferings": lambda: facts.describe_offerings(
            account, [f"{account.region}a"]
        ),
        "autoscaling:DescribeAutoScalingGroups": lambda: ownership.owner_of_group(
            account, _NOTHING
        ),
    }
    if eks_cluster:
        probes["eks:DescribeNodegroup"] = lambda: facts.describe_managed_groups(
            account, eks_cluster, [_NOTHING]
        )
    return probes


def price_probes(account: Account) -> Probes:
    now = datetime.now(UTC)
    probes: Probes = {
        "pricing:GetProducts": lambda: next(prices.list_products(account), None),
        "ec2:DescribeInstanceTypes": lambda: next(prices.describe_shapes(account), None),
        "ec2:DescribeSpotPriceHistory": lambda: next(prices.list_spot_changes(account, now), None),
        "ec2:DescribeReservedInstances": lambda: commitments.active_reservations(account),
        "savingsplans:DescribeSavingsPlans": lambda: commitments.active_savings_plans(account),
    }
    return {action: aws_errors()(probe) for action, probe in probes.items()}


def expect_invalid(call: Callable[[], object]) -> None:
    """Probe a call that would send something, by giving it an argument that AWS must refuse."""
    try:
        call()
    except AwsError as error:
        if not error.code.startswith("InvalidParameter"):
            raise


@aws_errors()
def invoke(account: Account, function: str, payload: str) -> Any:
    reply = account.client("lambda").invoke(FunctionName=function, Payload=payload)
    result = json.load(reply["Payload"])
    if "FunctionError" in reply:
        raise AwsError(f"{function} failed: {result.get('errorMessage')}", "FunctionError")
    return result
