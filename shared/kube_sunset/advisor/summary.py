"""The parts of a plan that describe it: its cost, its warnings, and whose cluster it is for."""

from collections.abc import Iterator, Sequence

from kube_sunset.advisor.decision import Decision
from kube_sunset.advisor.groundwork import Groundwork
from kube_sunset.model.plan import ClusterRef, Cost, GroupSummary, Step
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import HOURS_PER_MONTH, counted, listed

_NAMED = 5
_AUTOSCALERS = ("cluster-autoscaler", "karpenter")


def hourly_saving(ground: Groundwork, decision: Decision) -> float:
    simulation, prices = ground.simulation, ground.situation.price_by_node
    retired = sum(prices[simulation.node_name(node)] or 0 for node in decision.retired)
    added = (simulation.offers[offer] for stage in decision.stages for offer in stage.add)
    return retired - sum(offer.hourly_price for offer in added)


def cost_of(
    situation: Situation, steps: Sequence[Step], saving: float, bound: float | None
) -> Cost:
    before = sum(price or 0 for price in situation.price_by_node.values())
    nodes, hourly, peak_nodes, peak_hourly = 0, 0.0, 0, 0.0
    for step in steps:
        peak_nodes = max(peak_nodes, nodes + len(step.add))
        peak_hourly = max(peak_hourly, hourly + sum(add.hourly_price or 0 for add in step.add))
        nodes += len(step.add) - len(step.retire)
        hourly -= step.hourly_saving
    return Cost(
        hourly_before=round(before, 6),
        hourly_after=abs(round(before - saving, 6)),
        hourly_lower_bound=bound,
        monthly_saving=round(saving * HOURS_PER_MONTH, 2),
        peak_extra_nodes=peak_nodes,
        peak_extra_hourly=round(peak_hourly, 6),
        basis=_basis(situation),
    )


def _basis(situation: Situation) -> str:
    catalog = situation.catalog
    own_file = catalog.source not in ("bundled", "aws")
    return "".join(
        [
            f"prices from {catalog.source}" if own_file else "list prices",
            f" for {catalog.region}" if catalog.region else "",
            f" as of {catalog.as_of}" if catalog.as_of else "",
            ", less your discounts" if situation.policy.prices.discounts else "",
        ]
    )


def warnings_of(ground: Groundwork, decision: Decision, steps: Sequence[Step]) -> tuple[str, ...]:
    situation, offers = ground.situation, ground.simulation.offers
    warnings = [
        *situation.cluster.warnings,
        *situation.catalog.warnings,
        *situation.cloud.warnings,
        *_price_warnings(situation),
        *ground.drain.warnings,
        *ground.selection.warnings,
        *ground.survival.warnings,
        *ground.offers.warnings,
        *(note for stage in decision.stages for each in stage.add for note in offers[each].notes),
    ]
    if outages := [each.key for step in steps for each in step.evict if each.outage]:
        warnings.append(
            f"Evicting a workload's only Ready replica is a short outage, and the plan has "
            f"{len(outages):,}: {listed(outages, _NAMED)}."
        )
    if pending := [pod.key for pod in situation.cluster.pending_pods]:
        warnings.append(f"Room goes first to the Pending pods: {listed(pending, _NAMED)}.")
    return tuple(dict.fromkeys(warnings))


def _price_warnings(situation: Situation) -> Iterator[str]:
    nodes, prices, catalog = situation.cluster.nodes, situation.price_by_node, situation.catalog
    if unpriced := [node for node in nodes if prices[node.name] is None]:
        types = sorted({situation.instance_type(node) or "no instance type" for node in unpriced})
        yield (
            f"The price of {counted(len(unpriced), 'node')} is unknown "
            f"({listed(types, _NAMED)}), and is left out of the totals."
        )
    priced = [node for node in nodes if prices[node.name] is not None]
    if (
        regions := sorted({node.region for node in priced} - {"", catalog.region})
        if catalog.region
        else ()
    ):
        yield f"The prices are for {catalog.region}, not for {listed(regions, _NAMED)}."
    spot = [
        node
        for node in priced
        if situation.is_spot(node)
        and node.zone not in catalog.types[situation.instance_type(node) or ""].spot_hourly_usd
    ]
    if spot:
        yield f"The higher on-demand price stands in for {counted(len(spot), 'spot node')}."
    if windows := [node for node in priced if node.os == "windows"]:
        yield f"The Linux price stands in for {counted(len(windows), 'Windows node')}."
    if unnamed := [
        n.name for n in nodes if n.name in situation.group_by_node and not n.instance_id
    ]:
        yield f"No EC2 instance is known for {listed(unnamed, _NAMED)}."


def group_summaries(situation: Situation) -> tuple[GroupSummary, ...]:
    return tuple(
        GroupSummary(
            name=group.name,
            owner=group.owner,
            size=group.size,
            min_size=group.min_size,
            max_size=group.max_size,
            auto_scaling_groups=group.cloud.auto_scaling_groups if group.cloud else (),
            rebalances_zones="AZRebalance" not in group.cloud.suspended_processes
            if group.cloud
            else None,
        )
        for group in situation.groups.values()
    )


def cluster_ref(situation: Situation) -> ClusterRef:
    cluster = situation.cluster
    seen = {name for name in _AUTOSCALERS for each in cluster.controllers if name in each.name}
    if any(group.owner in ("karpenter", "auto-mode") for group in situation.groups.values()):
        seen.add("karpenter")
    return ClusterRef(
        name=situation.cloud.cluster_name,
        region=situation.cloud.region or next((n.region for n in cluster.nodes if n.region), None),
        uid=cluster.uid,
        autoscalers=tuple(sorted(seen)),
    )
