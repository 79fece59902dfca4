"""The parts of a plan that describe it: its cost, its warnings, and whose cluster it is for."""

from collections.abc import Iterator, Sequence

from kube_sunset.model.plan import ClusterRef, GroupSummary, Step
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import listed
from kube_sunset.planner.decision import Decision
from kube_sunset.planner.groundwork import Groundwork
from kube_sunset.pricing.bill import Bill
from kube_sunset.pricing.caveats import price_warnings

_NAMED = 5
_AUTOSCALERS = ("cluster-autoscaler", "karpenter")


def monthly_saving(ground: Groundwork, decision: Decision) -> float:
    simulation, bill = ground.simulation, Bill.today(ground.prices)
    added = (simulation.offers[offer] for stage in decision.stages for offer in stage.add)
    return bill.monthly_saving(bill.after(map(simulation.node_name, decision.retired), added))


def assumptions_of(ground: Groundwork, decision: Decision) -> tuple[str, ...]:
    offers = ground.simulation.offers
    notes = (note for stage in decision.stages for each in stage.add for note in offers[each].notes)
    return tuple(dict.fromkeys([*ground.drain.assumptions, *ground.selection.assumptions, *notes]))


def warnings_of(ground: Groundwork, decision: Decision, steps: Sequence[Step]) -> tuple[str, ...]:
    situation = ground.situation
    warnings = [
        *situation.cluster.warnings,
        *situation.catalog.warnings,
        *situation.cloud.warnings,
        *price_warnings(ground.prices),
        *_unknown_instances(situation),
        *ground.drain.warnings,
        *ground.selection.warnings,
        *ground.survival.warnings,
        *ground.offers.warnings,
        *assumptions_of(ground, decision),
    ]
    if outages := [each.key for step in steps for each in step.evict if each.outage]:
        warnings.append(
            f"Evicting a workload's only Ready replica is a short outage, and the plan has "
            f"{len(outages):,}: {listed(outages, _NAMED)}."
        )
    if pending := [pod.key for pod in situation.cluster.pending_pods]:
        warnings.append(f"Room goes first to the Pending pods: {listed(pending, _NAMED)}.")
    return tuple(dict.fromkeys(warnings))


def _unknown_instances(situation: Situation) -> Iterator[str]:
    nodes = situation.cluster.nodes
    if unnamed := [
        n.name for n in nodes if n.name in situation.group_by_node and not n.instance_id
    ]:
        yield f"No EC2 instance is known for {listed(unnamed, _NAMED)}."


def group_summaries(situation: Situation) -> tuple[GroupSummary, ...]:
    pools = {pool.name: pool.consolidation for pool in situation.cluster.node_pools}
    return tuple(
        GroupSummary(
            consolidation=pools.get(group.name)
            if group.owner in ("karpenter", "auto-mode")
            else None,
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
