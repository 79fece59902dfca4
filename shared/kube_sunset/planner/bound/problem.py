"""The relaxed problem that the bound is taken from.

A *host* is a node or an offer. A plan pays for the hosts that it keeps or adds, and the pods of
each node that it retires must fit in the room of those hosts. Pods on kept nodes stay put.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]


@dataclass(frozen=True)
class Hosts:
    price: Floats
    # [host, resource]: what is free for pods that move. Cpu and memory come first.
    room: Ints
    # How often it is in the final fleet: exactly once, at most once, or any number of times.
    fewest: Floats
    most: Floats
    # Hosts of one region admit the same pods.
    region: Ints
    # The position of its group among `Problem.minimums`, or -1.
    group: Ints

    @property
    def is_offer(self) -> Bools:
        return np.isinf(self.most)


@dataclass(frozen=True)
class Pods:
    """The pods that leave if their node is retired."""

    home: Ints
    # [pod, resource]: what its successor asks for.
    request: Ints
    # A row of `Problem.admits`.
    reach: Ints
    # Pods with the same number cannot share a node. -1 where there is no such rule.
    rivalry: Ints


@dataclass(frozen=True)
class Problem:
    hosts: Hosts
    pods: Pods
    # [reach, region]: whether such a pod may run there.
    admits: Bools
    # The fewest hosts of each group.
    minimums: Ints
    max_evictions: int | None = None


def independent_parts(problem: Problem) -> list[Problem]:
    """Split a problem where no pod and no group links its regions.

    Each part then rounds up to whole nodes by itself, which a search of the whole would need
    far more branches to prove.
    """
    hosts, pods = problem.hosts, problem.pods
    links = problem.admits.copy()
    links[pods.reach, hosts.region[pods.home]] = True
    links = links[np.unique(pods.reach)]
    part = np.arange(links.shape[1])
    by_group = [hosts.region[hosts.group == group] for group in np.flatnonzero(problem.minimums)]
    for regions in (*map(np.flatnonzero, links), *by_group):
        if len(regions):
            part[np.isin(part, part[regions])] = part[regions[0]]
    host_part = part[hosts.region]
    return [_part(problem, host_part == each) for each in np.unique(host_part)]


def _part(problem: Problem, chosen: Bools) -> Problem:
    hosts, pods = problem.hosts, problem.pods
    moving = chosen[pods.home]
    regions, region = np.unique(hosts.region[chosen], return_inverse=True)
    reaches, reach = np.unique(pods.reach[moving], return_inverse=True)
    return Problem(
        Hosts(
            hosts.price[chosen],
            hosts.room[chosen],
            hosts.fewest[chosen],
            hosts.most[chosen],
            region,
            hosts.group[chosen],
        ),
        Pods(
            (np.cumsum(chosen) - 1)[pods.home[moving]],
            pods.request[moving],
            reach,
            pods.rivalry[moving],
        ),
        problem.admits[np.ix_(reaches, regions)],
        problem.minimums,
        problem.max_evictions,
    )
