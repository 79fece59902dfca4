"""Savings Plans and reservations, under which removing a node may save no cash."""

from collections.abc import Callable

from kube_sunset.aws.account import Account, AwsError, aws_errors
from kube_sunset.model.units import counted

_CAVEAT = "Savings are at list prices, and removing a covered node may save no cash."


def commitment_warnings(account: Account) -> tuple[str, ...]:
    """Seeing none proves nothing: an account cannot list what its organisation bought."""
    sources: dict[str, Callable[[Account], str | None]] = {
        "Savings Plans": active_savings_plans,
        "Reserved Instances": active_reservations,
    }
    warnings = []
    for title, describe in sources.items():
        try:
            if found := describe(account):
                warnings.append(f"This account has {found}. {_CAVEAT}")
        except AwsError as error:
            if not error.denied:
                raise
            warnings.append(f"{title} could not be listed ({error.code}). {_CAVEAT}")
    return tuple(warnings)


@aws_errors()
def active_savings_plans(account: Account) -> str | None:
    client = account.client("savingsplans")
    reply = client.describe_savings_plans(states=["active"])
    plans = reply["savingsPlans"]
    while token := reply.get("nextToken"):
        reply = client.describe_savings_plans(states=["active"], nextToken=token)
        plans += reply["savingsPlans"]
    commitments = [
        float(plan["commitment"])
        for plan in plans
        if plan["savingsPlanType"] == "Compute"
        or (plan["savingsPlanType"] == "EC2Instance" and plan.get("region") == account.region)
    ]
    if not commitments:
        return None
    return (
        f"{counted(len(commitments), 'Savings Plan')} committing ${sum(commitments):,.2f} an hour"
    )


@aws_errors()
def active_reservations(account: Account) -> str | None:
    reservations = account.client("ec2").describe_reserved_instances(
        Filters=[{"Name": "state", "Values": ["active"]}]
    )["ReservedInstances"]
    if not reservations:
        return None
    count = sum(reservation["InstanceCount"] for reservation in reservations)
    types = ", ".join(sorted({reservation["InstanceType"] for reservation in reservations}))
    return f"{counted(count, 'Reserved Instance')} in {account.region} ({types})"
