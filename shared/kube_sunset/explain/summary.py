"""The parts of a plan that describe it: its warnings, its Pending pods, and its cluster."""

from collections.abc import Collection, Iterator, Sequence

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.plan import ClusterRef, Contents, GroupSummary, PendingPod, Replicas, Step
from kube_sunset.model.reasons import Code
from kube_sunset.model.requests import CPU, MEMORY, requested_now
from kube_sunset.model.scalers import cluster_autoscaler_sign
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import listed
from kube_sunset.planner.problem import Problem
from kube_sunset.planner.solution import Solution
from kube_sunset.pricing.caveats import price_warnings
from kube_sunset.scheduler.arrays import NOWHERE
from kube_sunset.scheduler.rejections import why_no_place
from kube_sunset.scheduler.simulation import Simulation

_NAMED = 5
_PENDING_EXPLAINED = 200
_MUCH_LARGER, _LARGE_SHARE = 2.5, 0.2


def assumptions_of(solution: Solution) -> tuple[str, ...]:
    offers = solution.problem.simulation.offers
    notes = (note for step in solution.steps for each in step.add for note in offers[each].notes)
    problem = solution.problem
    found = [*problem.drain.assumptions, *problem.selection.assumptions, *notes]
    if {Code.PEAK, Code.SURVIVAL} <= {each.code for each in problem.capacity.scenarios}:
        found.append(
            "The room for --survive is for today's pods. A loss at the peak is not covered."
        )
    return tuple(dict.fromkeys(found))


def warnings_of(
    solution: Solution, steps: Sequence[Step], pending: Sequence[PendingPod]
) -> tuple[str, ...]:
    situation = solution.problem.situation
    warnings = [
        *situation.cluster.warnings,
        *situation.cloud.warnings,
        *map(str, situation.failed_launches),
        *(situation.history.warnings if situation.history else ()),
        *price_warnings(solution.problem.prices),
        *_unknown_instances(situation),
        *solution.problem.drain.warnings,
        *solution.problem.selection.warnings,
        *solution.problem.capacity.warnings,
        *solution.problem.offers.warnings,
        *large_nodes(situation, steps),
        *assumptions_of(solution),
    ]
    if outages := [each.key for step in steps for each in step.evict if each.outage]:
        warnings.append(
            "Evicting the last Ready pod of a workload or a Service is a short outage, and the "
            f"plan has {len(outages):,}: {listed(outages, _NAMED)}."
        )
    for has_room, text in ((True, "are given room first"), (False, "have no node to go to")):
        if keys := [each.pod for each in pending if each.has_room == has_room]:
            warnings.append(f"Pending pods that {text}: {listed(keys, _NAMED)}.")
    return tuple(dict.fromkeys(warnings))


def large_nodes(situation: Situation, steps: Sequence[Step]) -> Iterator[str]:
    """Warn where the cheapest fleet is a few nodes that are much larger than today's."""
    retired = {name for step in steps for name in step.retire}
    added = [each for step in steps for each in step.add]
    for name in sorted({each.node_group for each in added}):
        old = {n.name: n.allocatable.get(CPU, 0) for n in situation.groups[name].nodes}
        new = [(a.allocatable.get(CPU, 0), a.instance_type) for a in added if a.node_group == name]
        (cpu, largest), kept = max(new), sum(old[each] for each in old.keys() - retired)
        share = cpu / max(kept + sum(size for size, _ in new), 1)
        is_larger = cpu > _MUCH_LARGER * max(old.values())
        if is_larger and share > _LARGE_SHARE and situation.policy.plan.survive == "none":
            yield (
                f"One new {largest} is {share:.0%} of the cpu left to {name}, and no room is kept "
                "for its loss. Pass --survive node, or set replacements.deny_sizes."
            )


def pending_pods(problem: Problem) -> tuple[PendingPod, ...]:
    """Each with why it waits today, those that have no node to go to first."""
    simulation, stuck = problem.simulation, set(problem.pending.stuck.tolist())
    why: dict[int, str] = {}
    found = []
    with simulation.tentatively():
        problem.pending.place()
        for pod in sorted(problem.pending.pods.tolist(), key=lambda pod: pod not in stuck):
            reason, alike = "A node has room for it now.", int(simulation.class_of[pod])
            if pod in stuck:
                if alike not in why and len(why) < _PENDING_EXPLAINED:
                    why[alike] = _why_pending(simulation, pod)
                reason = why.get(alike, "It fits on no node.")
            found.append(
                PendingPod(pod=simulation.pods[pod].key, has_room=pod not in stuck, reason=reason)
            )
    return tuple(found)


def _why_pending(simulation: Simulation, pod: int) -> str:
    if simulation.node_of(pod) != NOWHERE:
        return "Other Pending pods may take the only room for it."
    return f"It fits on no node: {why_no_place(simulation, pod)}"


def _unknown_instances(situation: Situation) -> Iterator[str]:
    nodes = situation.cluster.nodes
    if unnamed := [
        n.name for n in nodes if n.name in situation.group_by_node and not n.instance_id
    ]:
        yield (
            f"No EC2 instance is known for {listed(unnamed, _NAMED)}, "
            "so you must remove such a node yourself."
        )


def group_summaries(situation: Situation, undone: Collection[str] = ()) -> tuple[GroupSummary, ...]:
    pools = situation.cluster.node_pools
    return tuple(
        GroupSummary(
            consolidation=pool.consolidation if (pool := group.node_pool(pools)) else None,
            name=group.name,
            owner=group.owner,
            size=group.size,
            min_size=group.min_size,
            max_size=group.max_size,
            failed_launches=[f for f in situation.failed_launches if f.node_group == group.name],
            scaled_by=group.scaled_by,
            saving_lasts=group.name not in undone,
            scaled_by_evidence=group.scaled_by_evidence,
            auto_scaling_groups=group.cloud.auto_scaling_groups if group.cloud else (),
            rebalances_zones="AZRebalance" not in group.cloud.suspended_processes
            if group.cloud
            else None,
        )
        for group in situation.groups.values()
    )


def cluster_ref(situation: Situation) -> ClusterRef:
    cluster = situation.cluster
    scalers = {group.scaled_by for group in situation.groups.values()}
    seen = set()
    # One that runs must be paused for a swap, even if no group can count on it to grow.
    if "cluster-autoscaler" in scalers or cluster_autoscaler_sign(cluster, situation.now):
        seen.add("cluster-autoscaler")
    if scalers & {"karpenter", "auto-mode"} or any(g.is_pool for g in situation.groups.values()):
        seen.add("karpenter")
    return ClusterRef(
        name=situation.cloud.cluster_name,
        region=situation.cloud.region or next((n.region for n in cluster.nodes if n.region), None),
        uid=cluster.uid,
        autoscalers=tuple(sorted(seen)),
    )


def contents_of(cluster: Cluster) -> Contents:
    found: dict[tuple[str, str, int, int, bool], dict[str, str]] = {}
    for pods in cluster.running_alike:
        pod, owner = pods[0], cluster.workload_of(pods[0])
        workload, asked = f"{owner.kind} {owner.name}" if owner else "", requested_now(pod)
        key = pod.namespace, workload, asked.get(CPU, 0), asked.get(MEMORY, 0), pod.dies_with_node
        found.setdefault(key, {}).update((each.name, each.node_name) for each in pods)
    return Contents(
        cpu_m={node.name: node.allocatable.get(CPU, 0) for node in cluster.nodes},
        memory_bytes={node.name: node.allocatable.get(MEMORY, 0) for node in cluster.nodes},
        pods=tuple(
            Replicas(
                namespace=namespace,
                workload=workload,
                cpu_m=cpu,
                memory_bytes=memory,
                dies_with_node=dies,
                nodes=nodes,
            )
            for (namespace, workload, cpu, memory, dies), nodes in found.items()
        ),
    )
