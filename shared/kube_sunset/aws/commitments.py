"""An account's Savings Plans and reservations, and the usage that shares them."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import date, datetime, timedelta
from math import fsum
from typing import Any

from pydantic import AwareDatetime, Field

from kube_sunset.aws.account import Account, AwsError, aws_errors
from kube_sunset.model.frozen import Document
from kube_sunset.model.policy.commitments import Commitment
from kube_sunset.model.units import counted

Description = Mapping[str, Any]

_CAVEAT = "Savings leave them out, and removing a covered node may save no cash."
_RATE_SUFFIXES = {"RunInstances": "", "RunInstances:0002": "/windows"}
# Cost Explorer also reports the usage that SageMaker and Database plans cover.
_COMPUTE_SERVICES = re.compile("Compute Cloud|EC2|Lambda|Container|Kubernetes|Fargate")
_DAYS_AVERAGED = 7
# A little under a day, so that a daily run asks every day.
_SPEND_LASTS = timedelta(hours=20)


class EligibleSpend(Document):
    """What a Compute plan could cover in the whole account, at on-demand prices."""

    schema_version: int = 1
    read_at: AwareDatetime
    hourly: float = Field(ge=0)

    def is_fresh(self, now: datetime) -> bool:
        return timedelta() <= now - self.read_at < _SPEND_LASTS


class Purchases(Document):
    """What applies in one region. An account cannot list what its organisation bought."""

    schema_version: int = 1
    commitments: tuple[Commitment, ...] = ()
    eligible: EligibleSpend | None = None
    warnings: tuple[str, ...] = ()

    @property
    def has_compute_plan(self) -> bool:
        return any(each.kind == "compute" for each in self.commitments)


def read_purchases(
    account: Account, cost_explorer: Callable[[], EligibleSpend] | None
) -> Purchases:
    """What the role may not read is a warning. `cost_explorer` is called only where it matters."""
    commitments, warnings, eligible = list[Commitment](), list[str](), None
    sources: dict[str, Callable[[], list[Commitment]]] = {
        "Savings Plans": lambda: list(_savings_plans(account, warnings)),
        "Reserved Instances": lambda: _reservations(account),
    }
    for title, read in sources.items():
        try:
            commitments += read()
        except AwsError as error:
            warnings.append(f"{title} could not be listed ({_denial(error)}). {_CAVEAT}")
    if cost_explorer and any(each.kind == "compute" for each in commitments):
        try:
            eligible = cost_explorer()
        except AwsError as error:
            warnings.append(f"Cost Explorer was not read, so use elsewhere is left out. {error}")
    return Purchases(commitments=commitments, eligible=eligible, warnings=warnings)


def commitment_warnings(account: Account) -> tuple[str, ...]:
    """For a catalogue, whose prices know of no commitment."""
    sources = {"Savings Plans": active_savings_plans, "Reserved Instances": active_reservations}
    warnings = []
    for title, describe in sources.items():
        try:
            if found := describe(account):
                warnings.append(f"This account has {found}. {_CAVEAT}")
        except AwsError as error:
            warnings.append(f"{title} could not be listed ({_denial(error)}). {_CAVEAT}")
    return tuple(warnings)


def _denial(error: AwsError) -> str:
    if not error.denied:
        raise error
    return error.code


def active_savings_plans(account: Account) -> str | None:
    if not (plans := _describe_plans(account)):
        return None
    hourly = fsum(float(plan["commitment"]) for plan in plans)
    return f"{counted(len(plans), 'Savings Plan')} committing ${hourly:,.2f} an hour"


def active_reservations(account: Account) -> str | None:
    if not (reservations := _describe_reservations(account)):
        return None
    count = sum(reservation["InstanceCount"] for reservation in reservations)
    types = ", ".join(sorted({reservation["InstanceType"] for reservation in reservations}))
    return f"{counted(count, 'Reserved Instance')} in {account.region} ({types})"


@aws_errors()
def read_eligible_spend(account: Account, now: datetime) -> EligibleSpend:
    """AWS charges $0.01 for this call. Its figures lag by a day."""
    end = now.date() - timedelta(days=1)
    period = {"Start": str(end - timedelta(days=_DAYS_AVERAGED)), "End": str(end)}
    rows = account.client("ce").get_savings_plans_coverage(
        TimePeriod=period, GroupBy=[{"Type": "DIMENSION", "Key": "SERVICE"}], MaxResults=100
    )["SavingsPlansCoverages"]
    total = fsum(
        float(row["Coverage"]["TotalCost"])
        for row in rows
        if _COMPUTE_SERVICES.search(" ".join(row["Attributes"].values()))
    )
    return EligibleSpend(read_at=now, hourly=max(total, 0) / (24 * _DAYS_AVERAGED))


@aws_errors()
def on_demand_instances(account: Account) -> dict[str, tuple[str, str, bool]]:
    """Return by ID the type, the zone and whether it runs Linux, of all that run in the region."""
    running = [{"Name": "instance-state-name", "Values": ["running"]}]
    reservations = account.pages(
        "ec2",
        "describe_instances",
        "Reservations",
        Filters=running,
        IncludeManagedResources=True,
        PaginationConfig={"PageSize": 1000},
    )
    return {
        each["InstanceId"]: (
            each["InstanceType"],
            each["Placement"]["AvailabilityZone"],
            each.get("Platform", "").lower() != "windows",
        )
        for reservation in reservations
        for each in reservation["Instances"]
        if each.get("InstanceLifecycle") not in ("spot", "capacity-block")
    }


def _savings_plans(account: Account, warnings: list[str]) -> Iterator[Commitment]:
    for plan in _describe_plans(account):
        name, is_compute = plan["savingsPlanId"][:8], plan["savingsPlanType"] == "Compute"
        if plan.get("currency", "USD") != "USD" or not (rates := _rates(account, plan)):
            warnings.append(f"Savings Plan {name} has no dollar rates here, and is left out.")
            continue
        yield Commitment(
            kind="compute" if is_compute else "instance",
            family=None if is_compute else plan["ec2InstanceFamily"],
            hourly=float(plan["commitment"]),
            ends=date.fromisoformat(plan["end"][:10]),
            name=name,
            rates=rates,
        )


def _describe_plans(account: Account) -> list[Description]:
    return [
        plan
        for plan in _listed(account, "describe_savings_plans", "savingsPlans", states=["active"])
        if plan["savingsPlanType"] == "Compute"
        or (plan["savingsPlanType"] == "EC2Instance" and plan.get("region") == account.region)
    ]


def _rates(account: Account, plan: Description) -> dict[str, float]:
    wanted = {"region": [account.region], "tenancy": ["shared"], "operation": [*_RATE_SUFFIXES]}
    rates = {}
    for rate in _listed(
        account,
        "describe_savings_plan_rates",
        "searchResults",
        savingsPlanId=plan["savingsPlanId"],
        filters=[{"name": name, "values": values} for name, values in wanted.items()],
        maxResults=1000,
    ):
        name = next((p["value"] for p in rate["properties"] if p["name"] == "instanceType"), None)
        # An unused capacity reservation has a rate of its own.
        if name and "BoxUsage" in rate["usageType"] and float(rate["rate"]) > 0:
            rates[name + _RATE_SUFFIXES[rate["operation"]]] = float(rate["rate"])
    return dict(sorted(rates.items()))


def _listed(account: Account, operation: str, field: str, **arguments: Any) -> Iterator[Any]:
    """botocore has no paginators for Savings Plans."""
    while True:
        with aws_errors():
            reply = getattr(account.client("savingsplans"), operation)(**arguments)
        yield from reply[field]
        if not reply.get("nextToken"):
            return
        arguments["nextToken"] = reply["nextToken"]


def _reservations(account: Account) -> list[Commitment]:
    """Only those that a Linux node of shared tenancy can use."""
    return [
        Commitment(
            kind="reserved",
            type=each["InstanceType"],
            count=each["InstanceCount"],
            hourly=round(each["InstanceCount"] * _hourly_fee(each), 6),
            zone=each["AvailabilityZone"] if each["Scope"] == "Availability Zone" else None,
            ends=each["End"].date(),
            name=each["ReservedInstancesId"][:8],
        )
        for each in _describe_reservations(account)
        if each["InstanceCount"]
        and each["ProductDescription"].startswith("Linux/UNIX")
        and (each["InstanceTenancy"], each["CurrencyCode"]) == ("default", "USD")
    ]


def _hourly_fee(reservation: Description) -> float:
    upfront = reservation["FixedPrice"] * 3600 / reservation["Duration"]
    recurring = fsum(each["Amount"] for each in reservation.get("RecurringCharges", ()))
    return float(upfront + reservation["UsagePrice"] + recurring)


@aws_errors()
def _describe_reservations(account: Account) -> list[Description]:
    active = [{"Name": "state", "Values": ["active"]}]
    return [*account.client("ec2").describe_reserved_instances(Filters=active)["ReservedInstances"]]
