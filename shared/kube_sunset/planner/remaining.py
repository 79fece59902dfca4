"""What is left of a plan, judged from a fresh reading of the cluster alone."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.node import MANAGED_GROUP, NODE_POOL, Node
from kube_sunset.model.plan import PLACEHOLDER_PREFIX, Addition, Eviction, NodeVerdict, Plan, Step
from kube_sunset.model.pod import Pod
from kube_sunset.model.requests import PODS

# The API server cuts `generateName` to this length, and adds five characters.
_LONGEST_STEM = 58
# By this age a node has every DaemonSet pod that it will get.
_DAEMONS_CREATED = timedelta(minutes=2)


@dataclass(frozen=True)
class Remaining:
    cluster: Cluster
    # Every step of the plan, without the nodes that joined or went and the pods that moved.
    steps: tuple[Step, ...]
    # The nodes to retire that are still there.
    retiring: Mapping[str, Node]
    # Pods that are leaving, and the newest pod of each workload that has lost one.
    in_transit: tuple[Pod, ...]


def find_remaining(
    plan: Plan, cluster: Cluster, now: datetime, repaired: Sequence[Step] | None = None
) -> Remaining:
    """With `repaired`, it is what is left of those steps, which took the place of the plan's."""
    survivors = surviving_nodes(plan, cluster)
    joined = _joined(plan, cluster, survivors, now)
    if repaired is not None:
        plan = plan.model_copy(update={"steps": tuple(repaired)})
    step_of = {name: i for name, i in _retirement_steps(plan).items() if name in survivors}

    due: dict[str, tuple[int, Eviction]] = {}
    done: dict[tuple[str, str], list[tuple[int, Eviction]]] = defaultdict(list)
    leaving = []
    for index, step in enumerate(plan.steps):
        for eviction in step.evict:
            pod = cluster.pod_by_key.get(eviction.key)
            there = pod and pod.node_name in step_of and eviction.node in ("", pod.node_name)
            if pod and there and not pod.deleted:
                due[pod.key] = index, eviction
                continue
            leaving += [pod] if pod and there else []
            for stem in (eviction.name, _stem(eviction.name)):
                done[eviction.namespace, stem].append((index, eviction))

    # After an uncordon, or a restart, a listed pod's successor may be on a node that is to go.
    newest: dict[tuple[str, str], Pod] = {}
    replaced: set[str] = set()
    for lineage, pod in _successors(cluster, done):
        rivals = (newest.get(lineage, pod), pod)
        newest[lineage] = max(rivals, key=lambda each: (_age_order(each), not each.ready))
        if pod.node_name in step_of and pod.key not in due:
            for index, eviction in done[lineage]:
                if eviction.key not in replaced:
                    replaced.add(eviction.key)
                    same_node = pod.node_name == eviction.node
                    due[pod.key] = index if same_node else step_of[pod.node_name], eviction
                    break

    order = {each.key: n for n, each in enumerate(e for step in plan.steps for e in step.evict)}
    evictions = defaultdict(list)
    for key, (index, eviction) in sorted(due.items(), key=lambda item: order[item[1][1].key]):
        pod = cluster.pod_by_key[key]
        now_true = {"name": pod.name, "uid": pod.uid, "node": pod.node_name}
        to = joined.get(eviction.to, eviction.to)
        evictions[index].append(eviction.model_copy(update={**now_true, "to": to}))
    retirements = defaultdict(list)
    for name, index in step_of.items():
        retirements[index].append(name)
    steps = (
        step.model_copy(
            update={
                "add": tuple(each for each in step.add if each.name not in joined),
                "cordon": tuple(name for name in step.cordon if name in step_of),
                "evict": tuple(evictions[index]),
                "retire": tuple(retirements[index]),
            }
        )
        for index, step in enumerate(plan.steps)
    )
    retiring = {name: survivors[name] for name in step_of}
    return Remaining(cluster, tuple(steps), retiring, (*leaving, *newest.values()))


def _retirement_steps(plan: Plan) -> dict[str, int]:
    """Return the step in which each node goes.

    A node that is yet to be added is modelled on a live one of its group and zone. So the last
    of those stays, drained, until no later step adds another.
    """
    step_of = {name: index for index, step in enumerate(plan.steps) for name in step.retire}
    last_added: dict[tuple[str | None, str | None], int] = {
        (each.node_group, each.zone): index
        for index, step in enumerate(plan.steps)
        for each in step.add
    }
    alike = defaultdict(list)
    for node in plan.nodes:
        alike[node.node_group, node.zone].append(node.name)
    for place, added in last_added.items():
        if alike[place] and all(step_of.get(name, added) < added for name in alike[place]):
            last = max(alike[place], key=step_of.__getitem__)
            between = plan.steps[step_of[last] + 1 : added + 1]
            if not any(step.needs_retired_gone for step in between):
                step_of[last] = added
    return step_of


def _stem(pod_name: str) -> str:
    return pod_name[: min(pod_name.rfind("-") + 1 or _LONGEST_STEM, _LONGEST_STEM)]


def _successors(
    cluster: Cluster, done: Mapping[tuple[str, str], object]
) -> Iterator[tuple[tuple[str, str], Pod]]:
    """A StatefulSet's successor has the same name. Any other's starts with its owner's."""
    for pod in cluster.pods:
        if pod.owner and not pod.deleted and not pod.dies_with_node:
            keeps_name = pod.owner.kind == "StatefulSet"
            stem = pod.name if keeps_name else f"{pod.owner.name}-"[:_LONGEST_STEM]
            if (pod.namespace, stem) in done:
                yield (pod.namespace, stem), pod


def _age_order(each: Pod | Node) -> float:
    return each.created.timestamp() if each.created else 0


def _joined(
    plan: Plan, cluster: Cluster, survivors: Mapping[str, Node], now: datetime
) -> dict[str, str]:
    """Return the real node of each addition that has one. The earliest node goes to the first."""
    newcomers = sorted((n for n in cluster.nodes if n.name not in survivors), key=_age_order)
    joined = {}
    for addition in (addition for step in plan.steps for addition in step.add):
        names = (None, addition.node_group, addition.new_group)
        for node in newcomers:
            group = node.labels.get(NODE_POOL) or node.labels.get(MANAGED_GROUP)
            alike = (node.instance_type, node.zone) == (addition.instance_type, addition.zone)
            if alike and group in names and _is_serving(node, addition, cluster, now):
                joined[addition.name] = node.name
                newcomers.remove(node)
                break
    return joined


def _is_serving(node: Node, addition: Addition, cluster: Cluster, now: datetime) -> bool:
    pods = cluster.pods_by_node[node.name]
    daemons = [pod for pod in pods if pod.is_daemon]
    settled = node.created is not None and now - node.created > _DAEMONS_CREATED
    # A node that is in use has joined, though a DaemonSet's pod may be restarting on it.
    is_in_use = settled and any(pod.ready and not pod.dies_with_node for pod in pods)
    return (
        node.is_ready
        and not (node.unschedulable or node.deleted)
        and not any(pod.owner is None and pod.name.startswith(PLACEHOLDER_PREFIX) for pod in pods)
        and (is_in_use or all(pod.ready for pod in daemons))
        and (settled or len(daemons) >= addition.requested.get(PODS, 0))
    )


def surviving_nodes(plan: Plan, cluster: Cluster) -> dict[str, Node]:
    """Return the plan's nodes that are still there. EC2 reuses addresses, and so node names."""
    found = ((verdict, cluster.node_by_name.get(verdict.name)) for verdict in plan.nodes)
    return {node.name: node for verdict, node in found if node and _is_same(verdict, node)}


def _is_same(verdict: NodeVerdict, node: Node) -> bool:
    return verdict.uid in ("", node.uid) and verdict.instance_id in (None, node.instance_id)
