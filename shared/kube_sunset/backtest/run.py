"""What one run of a backtest found."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from kube_sunset.scheduler.arrays import Amounts, Floats, Ints


@dataclass(frozen=True)
class Pace:
    """The steps of the demand to replay, in strides. Each stride is taken at its busiest step."""

    first: int
    end: int
    stride: int = 1

    @property
    def steps(self) -> range:
        return range(self.first, self.end, self.stride)


@dataclass(frozen=True, eq=False)
class GroupRun:
    # By resource, the mean of what its pods requested.
    requested: Floats
    fewest_nodes: int
    most_nodes: int
    last_nodes: int


@dataclass(frozen=True, eq=False)
class Run:
    # The hosts that ran, and [host, span] of how many nodes of each. A span is an hour or a step.
    hosts: Ints
    nodes: Floats
    span: timedelta
    evictions: int
    outages: int
    waiting_pod_hours: float
    stranded_pod_hours: float
    # By name, of the groups that an autoscaler or a new size had a hand in.
    groups: dict[str, GroupRun]
    work: int

    @property
    def hours(self) -> float:
        return int(self.nodes.shape[1]) * self.span / timedelta(hours=1)


def nodes_by_span(lives: Amounts, edges: Amounts) -> tuple[Ints, Floats]:
    """Return the hosts, and the mean number of each between every two edges, which are seconds."""
    hosts, rows = np.unique(lives[:, 0], return_inverse=True)
    # A node's seconds up to an edge are those since its start, less those since its end.
    started, offsets = np.zeros((2, len(hosts), len(edges) + 1))
    for seconds, sign in ((lives[:, 1], 1), (lives[:, 2], -1)):
        at = rows, np.searchsorted(edges, seconds)
        np.add.at(started, at, sign)
        np.add.at(offsets, at, sign * seconds)
    so_far = started.cumsum(axis=1)[:, :-1] * edges - offsets.cumsum(axis=1)[:, :-1]
    nodes = np.diff(so_far, axis=1) / np.diff(edges)
    ran = nodes.any(axis=1)
    return hosts[ran].astype(np.int32), nodes[ran]
