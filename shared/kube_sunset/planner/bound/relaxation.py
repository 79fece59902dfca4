"""The covering problem that the bound is taken from. What it leaves out can only lower the bound.

A plan pays for the hosts that it keeps or adds, and the pods of each node that it retires must
fit in the room of those hosts. Pods on kept nodes stay put.
"""

from dataclasses import dataclass

import numpy as np

from kube_sunset.capacity.needs import Need
from kube_sunset.planner.linear_program import Positions
from kube_sunset.planner.problem import Problem
from kube_sunset.scheduler.arrays import Amounts, Floats, Mask, positions
from kube_sunset.scheduler.constraints import NO_RIVALS
from kube_sunset.scheduler.simulation import Simulation


@dataclass(frozen=True)
class Hosts:
    price: Floats
    # [host, resource]: what is free for pods that move. Cpu and memory come first.
    room: Amounts
    # How often it is in the final fleet: exactly once, at most once, or any number of times.
    fewest: Floats
    most: Floats
    # Hosts of one node class admit the same pods.
    node_class: Amounts
    # The position of its group among `Covering.minimums`, or -1.
    group: Amounts
    # [host, need]: the share of each of the scenarios' needs that it meets.
    meets: Floats

    @property
    def is_offer(self) -> Mask:
        return np.isinf(self.most)


@dataclass(frozen=True)
class Pods:
    """The pods that leave if their node is retired."""

    home: Amounts
    # [pod, resource]: what its successor asks for.
    request: Amounts
    # A row of `Covering.admits`.
    reach: Amounts
    # Pods with the same number cannot share a node. -1 where there is no such rule.
    rivalry: Amounts


@dataclass(frozen=True)
class Covering:
    hosts: Hosts
    pods: Pods
    # [reach, node class]: whether such a pod may run there.
    admits: Mask
    # The fewest hosts of each group.
    minimums: Amounts
    max_evictions: int | None = None


def independent_parts(covering: Covering) -> list[Covering]:
    """Split a problem where no pod and no group links its node classes.

    Each part then rounds up to whole nodes by itself, which a search of the whole would need
    far more branches to prove.
    """
    hosts, pods = covering.hosts, covering.pods
    links = covering.admits.copy()
    links[pods.reach, hosts.node_class[pods.home]] = True
    links = links[np.unique(pods.reach)]
    part = np.arange(links.shape[1])
    by_group = [
        hosts.node_class[hosts.group == group] for group in np.flatnonzero(covering.minimums)
    ]
    by_need = [hosts.node_class[meets > 0] for meets in hosts.meets.T]
    for node_classes in (*map(np.flatnonzero, links), *by_group, *by_need):
        if len(node_classes):
            part[np.isin(part, part[node_classes])] = part[node_classes[0]]
    host_part = part[hosts.node_class]
    return [_part(covering, host_part == each) for each in np.unique(host_part)]


def _part(covering: Covering, chosen: Mask) -> Covering:
    hosts, pods = covering.hosts, covering.pods
    moving = chosen[pods.home]
    node_classes, node_class = np.unique(hosts.node_class[chosen], return_inverse=True)
    reaches, reach = np.unique(pods.reach[moving], return_inverse=True)
    return Covering(
        Hosts(
            hosts.price[chosen],
            hosts.room[chosen],
            hosts.fewest[chosen],
            hosts.most[chosen],
            node_class,
            hosts.group[chosen],
            hosts.meets[chosen][:, hosts.meets[chosen].any(axis=0)],
        ),
        Pods(
            (np.cumsum(chosen) - 1)[pods.home[moving]],
            pods.request[moving],
            reach,
            pods.rivalry[moving],
        ),
        covering.admits[np.ix_(reaches, node_classes)],
        covering.minimums,
        covering.max_evictions,
    )


# Limits on the size of the program. The rarest selectors are dropped to stay within them.
_MOST_REACHES = 512
_MOST_FLOWS = 4000


def covering_of(problem: Problem) -> Covering:
    situation, simulation = problem.situation, problem.simulation
    nodes, offers = situation.cluster.nodes, simulation.offers
    moving = problem.movable[np.isin(simulation.home[problem.movable], problem.candidates)]
    reach, admits, node_class = _reaches(simulation, moving)
    groups = {name: position for position, name in enumerate(situation.groups)}
    node_groups = [situation.group_by_node.get(node.name) for node in nodes]
    must_stay = ~np.isin(range(len(nodes)), problem.candidates)
    everyone = np.ones(len(simulation.pods), np.bool_)
    needs = problem.capacity.needs(everyone, np.ones(len(node_class), np.bool_), exact=True)
    hosts = Hosts(
        price=np.array(
            [price or 0.0 for price in problem.prices.by_node.values()]
            + [offer.hourly_price for offer in offers]
        ),
        room=_rooms(simulation),
        fewest=np.r_[must_stay, np.zeros(len(offers))],
        most=np.array([1] * len(nodes) + [np.inf] * len(offers), float),
        node_class=node_class,
        group=np.array(
            [groups[group.name] if group else -1 for group in node_groups]
            + [groups[offer.group] for offer in offers]
        ),
        meets=np.array([_share_met(need, len(nodes)) for need in needs])
        .reshape(-1, len(node_class))
        .T,
    )
    rivalry = np.unique([NO_RIVALS, *simulation.constraints.rivalry[moving]], return_inverse=True)[
        1
    ]
    pods = Pods(
        simulation.home[moving].astype(np.int64),
        simulation.requests[moving],
        reach,
        rivalry[1:] - 1,
    )
    minimums = [
        max(0, len(group.nodes) - max(0, group.size - group.min_size))
        for group in situation.groups.values()
    ]
    limit = situation.policy.plan.max_evictions
    return Covering(hosts, pods, admits, np.array(minimums, np.int64), limit)


def _share_met(need: Need, nodes: int) -> Floats:
    """Doing nothing is always allowed, so no need is greater than what today's nodes have."""
    wanted = min(need.at_least, need.weights[:nodes].sum())
    return need.weights / wanted if wanted else np.zeros_like(need.weights)


def _rooms(simulation: Simulation) -> Amounts:
    free = simulation.free.T.copy()
    ending = positions(simulation.terminating & (simulation.home >= 0))
    np.add.at(free, simulation.home[ending], simulation.occupied(ending))
    free[~simulation.usable] = 0
    if not (simulation.constraints.tolerates_cordon & ~simulation.dies_with_node).any():
        free[~simulation.schedulable] = 0
    rooms = np.r_[free, simulation.offer_room]
    # No host needs more room than all pods ask for, and a limit that is absent is a huge number.
    clipped: Amounts = np.clip(rooms, 0, simulation.requests.sum(axis=0))
    return clipped


def _reaches(simulation: Simulation, moving: Positions) -> tuple[Amounts, Mask, Amounts]:
    """Return the reach of each pod, what each reach admits, and the node class of each host."""
    constraints = simulation.constraints
    distinct, reach, counts = np.unique(constraints.reach[moving], False, True, True)
    commonest = np.argsort(-counts, kind="stable")
    rank = np.argsort(commonest)[reach]
    anywhere = np.ones(constraints.admits.shape[1], np.bool_)
    kept = min(len(distinct), _MOST_REACHES)
    while True:
        rows = [*constraints.admits[distinct[commonest[:kept]]], anywhere]
        admits, node_class = np.unique(rows, axis=1, return_inverse=True)
        if admits.sum() <= _MOST_FLOWS:
            return np.minimum(rank, kept), admits, node_class.reshape(-1)[constraints.node_class]
        kept //= 2
