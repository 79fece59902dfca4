"""The cheapest fleet of whole nodes that holds the pods as a liquid."""

from collections.abc import Sequence

import numpy as np

from kube_sunset.planner.bound.cutting_stock import Cut
from kube_sunset.planner.bound.problem import Bools, Floats, Ints, Problem
from kube_sunset.planner.bound.program import Program

# In a fleet worth more of its cheapest node than this, rounding up adds under one percent.
_MOST_NODES_TO_ROUND = 150
_MOST_HOSTS_TO_BRANCH = 600
_MOST_RIVALRIES = 40


def fleet_bound(problem: Problem, cuts: Sequence[Cut], branches: int) -> float:
    hosts = problem.hosts
    program = Program()
    most = np.where(_superfluous_offers(problem), 0, hosts.most)
    fleet = program.add_columns(hosts.price, hosts.fewest, most)
    for resource in np.flatnonzero(problem.pods.request.any(axis=0)):
        _pour(program, problem, hosts.room[:, resource], problem.pods.request[:, resource])
    _keep_rivals_apart(program, problem)
    for group in np.intersect1d(np.flatnonzero(problem.minimums), hosts.group):
        program.add_row(fleet[hosts.group == group], 1, problem.minimums[group])
    if problem.max_evictions is not None:
        pods_on = np.bincount(problem.pods.home, minlength=len(fleet))
        program.add_row(fleet, pods_on, int(pods_on.sum()) - problem.max_evictions)
    for cut in cuts:
        program.add_row(fleet, cut.worth / cut.needed, 1)

    bound = max(float(hosts.price @ hosts.fewest), program.minimum() or 0)
    prices = hosts.price[(hosts.fewest < hosts.most) & (hosts.price > 0)]
    free_cost = bound - hosts.price @ hosts.fewest
    if not (branches and len(prices)) or free_cost > _MOST_NODES_TO_ROUND * prices.min():
        return bound
    if np.count_nonzero(hosts.fewest < hosts.most) > _MOST_HOSTS_TO_BRANCH:
        return bound
    return max(bound, program.whole_number_bound(_counts(program, problem), branches))


def _superfluous_offers(problem: Problem) -> Bools:
    """Groups that admit the same pods repeat each other's offers, which would double the search."""
    hosts = problem.hosts
    superfluous = np.zeros(len(hosts.price), np.bool_)
    seen = set()
    for offer in np.flatnonzero(hosts.is_offer):
        group = hosts.group[offer] if problem.minimums[hosts.group[offer]] else -1
        key = hosts.region[offer], group, hosts.price[offer], hosts.room[offer].tobytes()
        superfluous[offer] = key in seen
        seen.add(key)
    return superfluous


def _pour(program: Program, problem: Problem, room: Ints, request: Ints) -> None:
    """Let one resource flow from retired nodes to the regions that admit its pods."""
    hosts, pods = problem.hosts, problem.pods
    unit = float(max(room.max(), request.max()))
    reach_of, region_of = np.nonzero(problem.admits)
    flows = program.add_columns(np.zeros(len(reach_of)))
    for reach in np.unique(pods.reach):
        mine = pods.reach == reach
        held = np.bincount(pods.home[mine], request[mine]) / unit
        homes, out = np.flatnonzero(held), flows[reach_of == reach]
        program.add_row(np.r_[homes, out], np.r_[held[homes], np.ones(len(out))], held.sum())
    for region in np.unique(region_of):
        there, into = np.flatnonzero(hosts.region == region), flows[region_of == region]
        program.add_row(np.r_[there, into], np.r_[room[there] / unit, -np.ones(len(into))], 0)


def _keep_rivals_apart(program: Program, problem: Problem) -> None:
    """Each pod that leaves needs a host of its own, with none of its rivals on it."""
    hosts, pods = problem.hosts, problem.pods
    sizes = np.bincount(pods.rivalry + 1)[1:]
    for rivalry in np.argsort(-sizes, kind="stable")[:_MOST_RIVALRIES]:
        if not sizes[rivalry]:
            break
        rivals = pods.rivalry == rivalry
        reaches = np.unique(pods.reach[rivals])
        subsets = [rivals & (pods.reach == reach) for reach in reaches if len(reaches) > 1]
        for subset in (rivals, *subsets):
            slots = problem.admits[pods.reach[subset]].any(axis=0)[hosts.region]
            slots &= (hosts.room >= pods.request[subset].min(axis=0)).all(axis=1)
            slots[pods.home[rivals]] = False
            weights: Floats = np.bincount(pods.home[subset], minlength=len(slots)) + 1.0 * slots
            program.add_row(np.arange(len(slots)), weights, int(subset.sum()))


def _counts(program: Program, problem: Problem) -> Ints:
    """Return the columns that must be whole: offers, and the number of nodes at each price.

    Branching on single nodes proves little, since a node can nearly always stand in for another.
    """
    hosts = problem.hosts
    whole = [np.flatnonzero(hosts.is_offer)]
    free = ~hosts.is_offer & (hosts.fewest < hosts.most)
    for price in np.unique(hosts.price[free]):
        priced = free & (hosts.price == price)
        regions = np.unique(hosts.region[priced])
        parts = [priced & (hosts.region == region) for region in regions if len(regions) > 1]
        for members in map(np.flatnonzero, (priced, *parts)):
            whole.append(program.add_columns([0], 0, len(members)))
            program.add_row(np.r_[members, whole[-1]], np.r_[np.ones(len(members)), -1], 0, 0)
    return np.concatenate(whole)
