"""Adding the commitments that AWS lists to a situation."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from kube_sunset.aws.account import Account, AwsError, aws_errors
from kube_sunset.aws.commitments import (
    EligibleSpend,
    Purchases,
    on_demand_instances,
    read_eligible_spend,
    read_purchases,
)
from kube_sunset.aws.ownership import describe_instances
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.policy.commitments import Commitment
from kube_sunset.model.situation import Situation
from kube_sunset.pricing.commitments import Instance
from kube_sunset.pricing.outside import left_for_cluster
from kube_sunset.pricing.prices import Prices

# An instance of unknown price still uses its reservation. Taking no more understates a saving.
_UNKNOWN_PRICE = 1e-9
_IDS_ASKED = 20


def with_purchases(situation: Situation, account: Account, purchases: Purchases) -> Situation:
    """`account` is the cluster's own, whose other instances share the commitments."""
    active = [c for c in purchases.commitments if not c.ends or c.ends > situation.now.date()]
    if not active:
        return _told(situation, (), purchases.warnings)
    prices, ours = Prices(situation), {node.instance_id for node in situation.cluster.nodes}
    own, others = Counter[Instance](), Counter[Instance]()
    for name, (instance_type, zone, is_linux) in sorted(on_demand_instances(account).items()):
        price = prices.on_demand(instance_type) or _UNKNOWN_PRICE
        (own if name in ours else others)[
            Instance(instance_type, zone, price, False, is_linux)
        ] += 1
    eligible = purchases.eligible.hourly if purchases.eligible else None
    left = left_for_cluster(active, own, others, eligible, prices.on_demand)
    warnings = [*purchases.warnings]
    if purchases.has_compute_plan and eligible is None:
        warnings.append(
            "Of the use outside the cluster, only the account's instances in this region are "
            "counted. With Cost Explorer, other regions, Fargate and Lambda would be too."
        )
    return _told(situation, left, warnings)


def with_own_credentials(situation: Situation) -> Situation:
    """Unless the settings ask for them, a failure to read the commitments is a warning."""
    settings = situation.policy.prices
    try:
        account = _account_of(situation)
        explorer = partial(_cached_spend, account) if settings.cost_explorer else None
        return with_purchases(situation, account, read_purchases(account, explorer))
    except (AwsError, BadInputError) as error:
        if settings.aws_commitments or settings.cost_explorer:
            raise
        warning = f"Commitments were not read, so savings are at list prices. {error}"
        return _told(situation, (), [warning])


def _told(
    situation: Situation, commitments: Sequence[Commitment], warnings: Sequence[str]
) -> Situation:
    cloud = situation.cloud
    told = {"commitments": tuple(commitments), "warnings": (*cloud.warnings, *warnings)}
    return replace(situation, cloud=cloud.model_copy(update=told))


@aws_errors()
def _account_of(situation: Situation) -> Account:
    """A kubeconfig may sign in with another profile than the environment's."""
    nodes = [node for node in situation.cluster.nodes if node.instance_id and node.region]
    if not nodes:
        raise BadInputError("No node names its EC2 instance and its region.")
    account = Account.from_environment(nodes[0].region)
    ids = [node.instance_id or "" for node in nodes[:_IDS_ASKED]]
    if next(describe_instances(account, ids), None) is None:
        raise BadInputError(
            f"The AWS credentials see none of the cluster's instances in {account.region}: "
            "set AWS_PROFILE to the cluster's account."
        )
    return account


def _cached_spend(account: Account) -> EligibleSpend:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kube-sunset")
    path, now = folder / f"cost-explorer-{account.caller().split(':')[4]}.json", datetime.now(UTC)
    with suppress(OSError, ValidationError):
        if (cached := EligibleSpend.model_validate_json(path.read_bytes())).is_fresh(now):
            return cached
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Opened first, so that nothing is paid for that cannot be kept.
        with path.open("w", encoding="utf-8") as file:
            spend = read_eligible_spend(account, now)
            file.write(spend.model_dump_json())
    except OSError as error:
        raise BadInputError(
            f"{path}: cannot keep Cost Explorer's answer: {error.strerror}. Set XDG_CACHE_HOME."
        ) from error
    return spend
