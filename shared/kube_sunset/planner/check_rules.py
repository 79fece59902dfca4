"""The part of the final check that needs no scheduler: what may be evicted, retired and added."""

from collections import Counter
from collections.abc import Iterator, Sequence

from kube_sunset.model.reasons import Code
from kube_sunset.planner.groundwork import Groundwork
from kube_sunset.planner.stages import Stage


def broken_rules(ground: Groundwork, stages: Sequence[Stage]) -> list[str]:
    return [*_holds(ground, stages), *_sequence(ground, stages), *_group_sizes(ground, stages)]


def _holds(ground: Groundwork, stages: Sequence[Stage]) -> Iterator[str]:
    """Waiting times are the planner's concern, and a node that is going anyway may be drained."""
    for stage in stages:
        for name in map(ground.simulation.node_name, stage.retire):
            of_pods = ground.drain.holds[name]
            for reason in ground.selection.rejected.get(name, of_pods):
                blocks = reason.code.verdict == "blocked" and reason.code != Code.BEING_DELETED
                if blocks or reason in of_pods:
                    yield f"{name} may not be retired: {reason.message}"


def _sequence(ground: Groundwork, stages: Sequence[Stage]) -> Iterator[str]:
    simulation = ground.simulation
    home, pods = simulation.home.tolist(), simulation.cluster.pods
    to_evict = set(ground.movable.tolist())
    left = Counter(home[pod] for pod in to_evict)
    closed = {node for node, is_open in enumerate(simulation.schedulable) if not is_open}
    for stage in stages:
        closed.update(stage.cordon)
        for pod in stage.evict:
            if pod not in to_evict:
                yield f"{pods[pod].key} may not be evicted, or is evicted twice."
                continue
            if home[pod] not in closed:
                yield f"{pods[pod].key} is evicted from a node that is not cordoned."
            to_evict.remove(pod)
            left[home[pod]] -= 1
        for node in stage.retire:
            if left[node] or node not in closed:
                yield f"{simulation.node_name(node)} is retired before it is cordoned and drained."
    retired = {node for stage in stages for node in stage.retire}
    for node in sorted({node for stage in stages for node in stage.cordon} - retired):
        yield f"{simulation.node_name(node)} is cordoned and never retired."


def _group_sizes(ground: Groundwork, stages: Sequence[Stage]) -> Iterator[str]:
    situation, simulation = ground.situation, ground.simulation
    sizes = {name: max(group.size, len(group.nodes)) for name, group in situation.groups.items()}
    spare = dict(ground.selection.spare)
    for stage in stages:
        for offer in stage.add:
            group = situation.groups[simulation.offers[offer].group]
            sizes[group.name] += 1
            if group.max_size is not None and sizes[group.name] > group.max_size:
                yield f"Group {group.name} would exceed its maximum of {group.max_size}."
        for name in map(simulation.node_name, stage.retire):
            going = any(
                r.code == Code.BEING_DELETED for r in ground.selection.rejected.get(name, ())
            )
            if (owner := situation.group_by_node.get(name)) and not going:
                sizes[owner.name] -= 1
                spare[owner.name] -= 1
                if spare[owner.name] == -1:
                    yield f"Group {owner.name} would fall below its minimum of {owner.min_size}."
