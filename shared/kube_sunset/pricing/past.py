"""The nodes that a history saw, as far as their groups and prices can be told."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np

from kube_sunset.model.history import History, PastNode
from kube_sunset.model.requests import CPU, MEMORY
from kube_sunset.pricing.commitments import Hours, Instance
from kube_sunset.pricing.prices import Prices

# Nodes of one type differ slightly in memory.
_SAME_MEMORY = 0.02
# That of a control-plane or hybrid node. No real group has this name.
_NO_GROUP = "(none)"


@dataclass(frozen=True)
class KnownNode:
    node: PastNode
    # Empty, or None, if it cannot be told.
    group: str
    instance: Instance | None


def past_nodes(prices: Prices, history: History) -> Iterator[KnownNode]:
    """Where labels were not recorded, a node is taken to be like the present ones of its size."""
    situation = prices.situation
    present, by_name = situation.group_by_node, situation.cluster.node_by_name
    examples = {
        (present[node.name].name, situation.instance_type(node) or ""): node
        for node in situation.cluster.nodes
        if node.name in present
    }
    for past in history.nodes:
        if node := by_name.get(past.name):
            if not node.is_fargate:
                own = present[node.name].name if node.name in present else _NO_GROUP
                yield KnownNode(past, own, prices.instances[node.name])
            continue
        if past.name.startswith("fargate"):
            continue
        memory = past.allocatable.get(MEMORY, 0)
        alike = [
            key
            for key, node in examples.items()
            if past.group in ("", key[0])
            and node.allocatable.get(CPU) == past.allocatable.get(CPU)
            and abs(node.allocatable.get(MEMORY, 0) - memory) <= _SAME_MEMORY * memory
        ]
        groups, types = ({key[part] for key in alike} for part in (0, 1))
        group = past.group or (min(groups) if len(groups) == 1 else "")
        name = past.instance_type or (min(types) if len(types) == 1 else "")
        members = situation.groups[group].nodes if group in situation.groups else ()
        is_spot = 2 * sum(map(situation.is_spot, members)) > len(members)
        price = prices.of_type(name, past.zone, spot=is_spot)
        is_linux = not (members and members[0].os == "windows")
        instance = Instance(name, past.zone, price, is_spot, is_linux) if price else None
        yield KnownNode(past, group, instance)


def by_hour(values: Hours, step: timedelta) -> Hours:
    """The means of each hour of [..., step]. Longer steps stay as they are."""
    starts = np.arange(0, values.shape[-1], max(timedelta(hours=1) // step, 1))
    means: Hours = np.add.reduceat(values, starts, axis=-1) / np.diff([*starts, values.shape[-1]])
    return means


def usage_by_hour(nodes: Iterable[KnownNode], history: History) -> dict[Instance, Hours]:
    """How many of each priced instance ran, in the hours that the history has data for."""
    running: dict[Instance, Hours] = defaultdict(lambda: np.zeros(len(history.observed)))
    for each in nodes:
        if each.instance:
            running[each.instance][each.node.first_step : each.node.end_step] += 1
    return {key: by_hour(row[history.observed], history.step) for key, row in running.items()}


def swing_of(prices: Prices) -> Mapping[Instance, Hours]:
    """How many more instances than now the autoscaled groups had, in each past hour."""
    situation = prices.situation
    scaled = [group for group in situation.groups.values() if group.scaled_by != "nobody"]
    history = situation.history
    if not (scaled and history and history.nodes) or situation.policy.plan.demand == "now":
        return {}
    names, nodes = {"", *(group.name for group in scaled)}, [*past_nodes(prices, history)]
    observed = history.observed.copy()
    observed[: _replaced_until(nodes, situation.groups)] = False
    if not observed.any():
        return {}
    own = (each for each in nodes if each.group in names)
    past = usage_by_hour(own, replace(history, observed=observed))
    now = Counter(filter(None, (prices.instances[n.name] for group in scaled for n in group.nodes)))
    none = np.zeros_like(next(iter(past.values()), np.zeros(0)))
    return {each: past.get(each, none) - now[each] for each in {*past, *now}} if len(none) else {}


def _replaced_until(nodes: Sequence[KnownNode], present: Collection[str]) -> int:
    """The step at which the last group went that a present one seems to have replaced, or 0."""
    births: dict[str, int] = {}
    deaths: dict[str, int] = {}
    for each in nodes:
        if each.group in present:
            births[each.group] = min(
                births.get(each.group, each.node.first_step), each.node.first_step
            )
        elif each.group not in ("", _NO_GROUP):
            deaths[each.group] = max(deaths.get(each.group, 0), each.node.end_step)
    newest = max(births.values(), default=0)
    earlier = {each.group for each in nodes if each.node.first_step < newest}
    return max((end for name, end in deaths.items() if name in earlier), default=0)
