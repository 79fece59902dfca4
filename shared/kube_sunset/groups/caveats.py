"""How sure the advice on groups is, and what it takes for granted."""

from collections.abc import Iterator, Sequence

from kube_sunset.backtest.backtester import Backtester
from kube_sunset.backtest.settings import THRESHOLD, flag_value
from kube_sunset.backtest.stock import POOL_SCALERS
from kube_sunset.groups.trial import Trial
from kube_sunset.model.configuration import AdvisedGroup, RealNodes
from kube_sunset.model.duration import duration_text
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import counted, listed
from kube_sunset.pricing.caveats import outside_use
from kube_sunset.scheduler.arrays import Mask

# Beyond this many percent, the backtest does not describe the cluster.
_MOST_GAP = 10
_LEAST_DAYS = 3
_NAMED = 3


def confidence_of(today: Trial, real: RealNodes | None) -> tuple[bool, str]:
    """Say whether a backtest's saving may be stated, and why."""
    if not (history := today.backtester.demand.history):
        return False, (
            "There is no history, so this is one moment only, after a peak that is estimated. "
            "Give --prometheus or --history for a backtest."
        )
    if real is None:
        return False, "The history has no nodes, so the backtest could not be checked against them."
    side = "above" if real.gap_percent > 0 else "below"
    gap = f"The backtest of today's configuration is {abs(real.gap_percent):.1f}% {side} what ran"
    gap += " at list prices" * bool(today.backtester.prices.commitments)
    if abs(real.gap_percent) > _MOST_GAP:
        return False, (
            f"{gap}, which is too far for a precise saving. The groups or their settings may have "
            "changed meanwhile, or something that is not modelled holds or removes nodes."
        )
    if round(history.days, 1) < _LEAST_DAYS:
        return False, f"{gap}, but {history.days:.1f} days are too few for a precise saving."
    if (days := round(min(today.runs[0].hours / 24, history.days), 1)) < _LEAST_DAYS:
        return False, (
            f"{gap}, but only the day of the peak was replayed, which is too little for a precise "
            "saving. Raise --effort."
        )
    return True, f"{gap}, over {days:.1f} days of history."


def warnings_of(today: Trial, after: Trial, groups: Sequence[AdvisedGroup]) -> Iterator[str]:
    backtester = after.backtester
    scalers = {spec.scaled_by for spec in after.configuration.groups}
    if not scalers.isdisjoint(POOL_SCALERS):
        yield (
            "The model of Karpenter has been compared with the real one only where it settles at "
            "one moment, and not yet over days."
        )
    if unread := [g.name for g in groups if g.scaled_by in POOL_SCALERS and not g.node_pool]:
        yield (
            f"No NodePool was read for {listed(unread, _NAMED)}, so it is assumed to allow the "
            "types that a plan may add, and no change to it is advised."
        )
    if today.stranded_pod_hours >= 1:
        yield (
            f"With today's configuration, pods are left with no node to add for "
            f"{today.stranded_pod_hours:,.0f} pod-hours. A maximum may be too low, or no group "
            "that has a node now suits them."
        )
    yield from _of_daemons(backtester, groups)
    yield from _of_exposed_pods(today, after)
    new = [g for g in groups if g.status == "new" and g.scaled_by not in POOL_SCALERS]
    if alone := [group.name for group in new if not group.fallback_types]:
        yield (
            f"No other permitted type has the shape of that of {listed(alone, _NAMED)}, so a "
            "shortage of it at EC2 would stop the group from growing."
        )
    if spot := [group.name for group in new if group.capacity_type == "spot"]:
        yield f"With one type, the spot nodes of {listed(spot, _NAMED)} may be reclaimed together."
    staying, drain = {group.name for group in groups}, backtester.held.drain
    going = (g for name, g in backtester.situation.groups.items() if name not in staying)
    if held := [node.name for group in going for node in group.nodes if drain.blocks[node.name]]:
        yield (
            f"Pods hold {counted(len(held), 'node')} of the groups that go "
            f"({listed(held, _NAMED)}). `kube-sunset explain NODE` says what to do first."
        )


def _of_daemons(backtester: Backtester, groups: Sequence[AdvisedGroup]) -> Iterator[str]:
    for group in groups:
        before = group.node_pool_before
        is_wider = (
            before and group.node_pool and before.requirements != group.node_pool.requirements
        )
        for pod in (
            backtester.stock.lost_daemons(group) if group.status == "new" or is_wider else ()
        ):
            yield (
                f"DaemonSet {pod.key} runs on every node of {group.like}, by a label that new "
                f"nodes of {group.name} may lack. Widen its selector first."
            )


def _of_exposed_pods(today: Trial, after: Trial) -> Iterator[str]:
    """An autoscaler that moves more pods spares only those that its own rules protect."""
    backtester, flags = after.backtester, after.configuration.cluster_autoscaler_flags
    held, groups, specs = backtester.held, backtester.situation.groups, after.configuration.groups
    pools = {s.like for s in specs if s.node_pool and s != backtester.present.get(s.name)}
    scaled = {s.like for s in specs if s.scaled_by == "cluster-autoscaler"}

    def warn(names: set[str], spared: Mask, autoscaler: str, annotation: str) -> Iterator[str]:
        if pods := held.exposed((node for name in names for node in groups[name].nodes), spared):
            yield (
                f"{autoscaler} will move more pods, and does not spare {counted(len(pods), 'pod')} "
                f"that a plan would not evict ({listed(pods, _NAMED)}). First give them the "
                f"annotation {annotation}, which may lower the saving."
            )

    if pools:
        yield from warn(pools, held.by_karpenter, "Karpenter", "karpenter.sh/do-not-disrupt=true")
    before = today.configuration.cluster_autoscaler_flags
    if scaled and float(flag_value(flags, THRESHOLD)) > float(flag_value(before, THRESHOLD)):
        annotation = "cluster-autoscaler.kubernetes.io/safe-to-evict=false"
        yield from warn(scaled, held.by_cluster_autoscaler(flags), "Cluster Autoscaler", annotation)


def _without_nodes(situation: Situation) -> list[str]:
    cluster, groups = situation.cluster, situation.groups
    running = {pool.name for g in groups.values() if (pool := g.node_pool(cluster.node_pools))}
    pools = {pool.name for pool in cluster.node_pools} - running
    return sorted(pools | (situation.cloud.groups.keys() - groups.keys()))


def assumptions_of(backtester: Backtester, groups: Sequence[AdvisedGroup]) -> Iterator[str]:
    situation = backtester.situation
    scaled = [group for group in groups if group.scaled_by == "cluster-autoscaler"]
    if unread := sorted({group.like for group in scaled if not group.sizes_known}):
        yield (
            f"The sizes of {listed(unread, _NAMED)} were not read, so no maximum is taken to "
            "bind. The maximums given are twice the backtest's peak."
        )
    if any(group.scaled_by != "nobody" for group in groups):
        empty = _without_nodes(situation)
        names = f" ({listed(empty, _NAMED)})" if empty else ""
        yield f"A group with no node now{names} is neither backtested nor listed. Keep it as it is."
        wait = duration_text(situation.policy.backtest.node_start_time)
        yield f"EC2 always has the instance that is asked for, and a node starts in {wait}."
        yield "Rollouts, spot interruptions and expiring nodes are not replayed."
    if any(len(group.zones) > 1 and not group.per_zone for group in scaled):
        yield "A group that spans zones is taken to launch a node in the zone that pods need."
    if any(group.status == "new" for group in groups):
        yield "A new group has the labels, taints, disk and kubelet settings of the one it is like."
    if backtester.prices.commitments:
        yield outside_use(backtester.prices, hour_by_hour=bool(backtester.demand.history))
