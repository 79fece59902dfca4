"""The cheapest fleet of whole nodes that would hold the pods if they were divisible."""

from collections.abc import Sequence

import numpy as np

from kube_sunset.planner.bound.cutting_stock import Cut
from kube_sunset.planner.bound.relaxation import Covering
from kube_sunset.planner.linear_program import NO_HEURISTICS, LinearProgram, Positions
from kube_sunset.scheduler.arrays import Amounts, Floats, Mask

# In a fleet worth more of its cheapest node than this, rounding up adds under one percent.
_MOST_NODES_TO_ROUND = 150
_MOST_HOSTS_TO_BRANCH = 600
_MOST_RIVALRIES = 40
_GAP = 0.0005


def fleet_bound(covering: Covering, cuts: Sequence[Cut], branches: int) -> float:
    hosts = covering.hosts
    program = LinearProgram(NO_HEURISTICS)
    most = np.where(_superfluous_offers(covering), 0, hosts.most)
    fleet = program.add_columns(hosts.price, hosts.fewest, most)
    for resource in np.flatnonzero(covering.pods.request.any(axis=0)):
        _add_flows(program, covering, hosts.room[:, resource], covering.pods.request[:, resource])
    _keep_rivals_apart(program, covering)
    for group in np.intersect1d(np.flatnonzero(covering.minimums), hosts.group):
        program.add_row(fleet[hosts.group == group], 1, covering.minimums[group])
    if covering.max_evictions is not None:
        pods_on = np.bincount(covering.pods.home, minlength=len(fleet))
        program.add_row(fleet, pods_on, int(pods_on.sum()) - covering.max_evictions)
    for meets in hosts.meets.T:
        program.add_row(fleet, meets, 1)
    for cut in cuts:
        program.add_row(fleet, cut.worth / cut.needed, 1)

    bound = max(float(hosts.price @ hosts.fewest), program.minimum() or 0)
    prices = hosts.price[(hosts.fewest < hosts.most) & (hosts.price > 0)]
    free_cost = bound - hosts.price @ hosts.fewest
    if not (branches and len(prices)) or free_cost > _MOST_NODES_TO_ROUND * prices.min():
        return bound
    if np.count_nonzero(hosts.fewest < hosts.most) > _MOST_HOSTS_TO_BRANCH:
        return bound
    return max(bound, program.whole_bound(_counts(program, covering), branches, _GAP))


def _superfluous_offers(covering: Covering) -> Mask:
    """Groups that admit the same pods repeat each other's offers, which would double the search."""
    hosts = covering.hosts
    superfluous = np.zeros(len(hosts.price), np.bool_)
    seen = set()
    for offer in np.flatnonzero(hosts.is_offer):
        group = hosts.group[offer] if covering.minimums[hosts.group[offer]] else -1
        key: tuple[object, ...] = (
            hosts.node_class[offer],
            group,
            hosts.price[offer],
            hosts.room[offer].tobytes(),
        )
        key += (hosts.meets[offer].tobytes(),)
        superfluous[offer] = key in seen
        seen.add(key)
    return superfluous


def _add_flows(program: LinearProgram, covering: Covering, room: Amounts, request: Amounts) -> None:
    """Let one resource flow from retired nodes to the node classes that admit its pods."""
    hosts, pods = covering.hosts, covering.pods
    unit = float(max(room.max(), request.max()))
    reach_of, node_class_of = np.nonzero(covering.admits)
    flows = program.add_columns(np.zeros(len(reach_of)))
    for reach in np.unique(pods.reach):
        mine = pods.reach == reach
        held = np.bincount(pods.home[mine], request[mine]) / unit
        homes, out = np.flatnonzero(held), flows[reach_of == reach]
        program.add_row(np.r_[homes, out], np.r_[held[homes], np.ones(len(out))], held.sum())
    for node_class in np.unique(node_class_of):
        there, into = (
            np.flatnonzero(hosts.node_class == node_class),
            flows[node_class_of == node_class],
        )
        program.add_row(np.r_[there, into], np.r_[room[there] / unit, -np.ones(len(into))], 0)


def _keep_rivals_apart(program: LinearProgram, covering: Covering) -> None:
    """Each pod that leaves needs a host of its own, with none of its rivals on it."""
    hosts, pods = covering.hosts, covering.pods
    sizes = np.bincount(pods.rivalry + 1)[1:]
    for rivalry in np.argsort(-sizes, kind="stable")[:_MOST_RIVALRIES]:
        if not sizes[rivalry]:
            break
        rivals = pods.rivalry == rivalry
        reaches = np.unique(pods.reach[rivals])
        subsets = [rivals & (pods.reach == reach) for reach in reaches if len(reaches) > 1]
        for subset in (rivals, *subsets):
            slots = covering.admits[pods.reach[subset]].any(axis=0)[hosts.node_class]
            slots &= (hosts.room >= pods.request[subset].min(axis=0)).all(axis=1)
            slots[pods.home[rivals]] = False
            weights: Floats = np.bincount(pods.home[subset], minlength=len(slots)) + 1.0 * slots
            program.add_row(np.arange(len(slots)), weights, int(subset.sum()))


def _counts(program: LinearProgram, covering: Covering) -> Positions:
    """Return the columns that must be whole: offers, and the number of nodes at each price.

    Branching on single nodes proves little, since a node can nearly always stand in for another.
    """
    hosts = covering.hosts
    whole: list[Positions] = [np.flatnonzero(hosts.is_offer)]
    free = ~hosts.is_offer & (hosts.fewest < hosts.most)
    for price in np.unique(hosts.price[free]):
        priced = free & (hosts.price == price)
        node_classes = np.unique(hosts.node_class[priced])
        parts = [
            priced & (hosts.node_class == node_class)
            for node_class in node_classes
            if len(node_classes) > 1
        ]
        for members in map(np.flatnonzero, (priced, *parts)):
            whole.append(program.add_columns([0], 0, len(members)))
            program.add_row(np.r_[members, whole[-1]], np.r_[np.ones(len(members)), -1], 0, 0)
    return np.concatenate(whole)
