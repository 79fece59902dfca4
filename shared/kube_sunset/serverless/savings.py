"""Reading the ledger: what was advised, what was done, and how the bill moved."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from math import fsum
from typing import Any

from kube_sunset.aws.table import DynamoTable
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.messages import WatchedCluster
from kube_sunset.model.savings import (
    BillMovement,
    ClusterSavings,
    GoneNode,
    PlanOutcome,
    Savings,
    SavingsTotals,
)
from kube_sunset.model.units import listed
from kube_sunset.pricing.amounts import known_total, monthly
from kube_sunset.serverless import ledger
from kube_sunset.serverless.ledger import Day, LedgerEntry, Reading


def read_savings(table: DynamoTable, name: str | None, since: datetime | None) -> Savings:
    """`name` is NAME, REGION/NAME or ACCOUNT/REGION/NAME. Without it, every cluster is read."""
    found = []
    for key in _partitions(table, name):
        account, region, own_name = key.removeprefix(ledger.CLUSTER_PREFIX).split("/")
        cluster = WatchedCluster(account=account, region=region, name=own_name)
        days = ledger.read_days(table, key, ledger.LEDGER_DAYS)
        found.append(cluster_savings(cluster, ledger.read_entries(table, key, None), days, since))
    parts = [each.model_dump(include=set(SavingsTotals.model_fields)) for each in found]
    return Savings(**_summed(parts), clusters=found)


def _partitions(table: DynamoTable, name: str | None) -> list[str]:
    keys = table.partitions(ledger.CLUSTER_PREFIX, ledger.STATE_KEY)
    if not keys:
        raise BadInputError(f"The table {table.name} has no record of any cluster yet.")
    names = [key.removeprefix(ledger.CLUSTER_PREFIX) for key in keys]
    chosen = [k for k, own in zip(keys, names, strict=True) if f"/{own}".endswith(f"/{name}")]
    if name and not chosen:
        raise BadInputError(f"The ledger has no cluster {name}. It has {listed(names, 5)}.")
    return chosen if name else keys


def _summed(parts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    columns = {key: [part[key] for part in parts] for key in parts[0]}
    return {
        key: _summed(values) if isinstance(values[0], dict) else round(sum(values), 2)
        for key, values in columns.items()
    }


def cluster_savings(
    cluster: WatchedCluster,
    entries: Sequence[LedgerEntry],
    days: Sequence[Day],
    since: datetime | None = None,
) -> ClusterSavings:
    """The period starts with the last reading before the day of `since`."""
    entries = sorted(entries, key=lambda entry: entry.advice_id)
    gone = _gone_nodes(entries, days[0].opening.at if days else None)
    days = [day for day in days if not since or day.closing.at.date() >= since.date()]
    blank = Reading(at=datetime.min.replace(tzinfo=UTC))
    first, last = (days[0].opening, days[-1].closing) if days else (blank, blank)
    start = since and since.replace(hour=0, minute=0, second=0, microsecond=0)
    gone = [node for node in gone if not start or node.gone_at >= start]
    credited = Counter(node.advice_id for node in gone)
    plans = [
        each
        for each in entries
        if not start
        or each.advised_at >= start
        or each.status == "open"
        or credited[each.advice_id]
    ]
    net_share = {each.advice_id: _net_share(each) for each in plans}
    return ClusterSavings(
        cluster=cluster,
        since=first.at if days else None,
        until=last.at if days else None,
        monthly_saving=monthly(last.saving - first.saving),
        earlier_monthly_saving=monthly(first.saving),
        saved=round(last.dollars_saved - first.dollars_saved, 2),
        estimated_monthly_saving=monthly(
            fsum(
                (node.hourly_price or 0) * net_share[node.advice_id]
                for node in gone
                if node.counted == "estimated"
            )
        ),
        open_monthly_saving=fsum(each.monthly_saving for each in plans if each.status == "open"),
        bill=_movement(first, last),
        nodes_advised=len({(node.name, node.uid) for each in plans for node in each.nodes}),
        nodes_retired=len(gone),
        nodes_added=last.nodes_added - first.nodes_added,
        nodes_before=first.nodes,
        nodes_after=last.nodes,
        unpriced_nodes=last.unpriced_nodes,
        requested_cores_before=round(first.requested_cores, 2),
        requested_cores_after=round(last.requested_cores, 2),
        plans=[
            PlanOutcome(
                **each.model_dump(include={"advice_id", "advised_at", "status", "monthly_saving"}),
                nodes=len(each.nodes),
                nodes_gone=credited[each.advice_id],
            )
            for each in plans
        ],
        gone=gone,
    )


def _gone_nodes(entries: Sequence[LedgerEntry], first_reading: datetime | None) -> list[GoneNode]:
    """Return each node once, for the last plan that named it."""
    found = {}
    for entry in entries:
        for node in entry.nodes:
            if node.gone_at:
                measured = first_reading and node.gone_at > first_reading
                counted = "measured" if measured else "estimated"
                found[node.name, node.uid] = GoneNode(
                    **node.model_dump(),
                    advice_id=entry.advice_id,
                    counted="passing" if node.node_group in entry.undone_groups else counted,
                )
    return sorted(found.values(), key=lambda node: (node.gone_at, node.name))


def _net_share(entry: LedgerEntry) -> float:
    """What a plan saved of its nodes' price. The first release recorded no replacement."""
    lasting = (node for node in entry.nodes if node.node_group not in entry.undone_groups)
    gross = monthly(known_total(node.hourly_price for node in lasting))
    return entry.monthly_saving / gross if gross else 0.0


def _movement(first: Reading, last: Reading) -> BillMovement:
    return BillMovement(
        before=monthly(first.bill),
        retired=monthly(first.retired - last.retired),
        replacements=monthly(last.replacements - first.replacements),
        came_back=monthly(last.came_back - first.came_back),
        demand=monthly(last.demand - first.demand),
        prices=monthly(last.prices - first.prices),
        commitments=monthly((last.bill - last.list_bill) - (first.bill - first.list_bill)),
        after=monthly(last.bill),
    )
