"""Split a cluster into partitions that share no pods, rules or groups, and can be planned apart."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kube_sunset.capacity.needs import Need
from kube_sunset.planner import tuning
from kube_sunset.planner.problem import Problem
from kube_sunset.scheduler.arrays import NOWHERE, PODS, Amounts, Floats, Ints, Mask, ints, positions
from kube_sunset.scheduler.simulation import Simulation


@dataclass(frozen=True)
class Partition:
    problem: Problem
    nodes: Ints
    candidates: Ints
    # The movable pods of the candidates.
    pods: Ints
    offers: Ints
    # By pod of the simulation, whether it runs on these nodes or would.
    members: Mask

    @property
    def simulation(self) -> Simulation:
        return self.problem.simulation

    @cached_property
    def bill(self) -> float:
        return float(self.problem.node_prices[self.nodes].sum())

    @cached_property
    def destinations(self) -> Ints:
        return self.nodes[self.simulation.open[self.nodes]]

    @cached_property
    def offer_hosts(self) -> Ints:
        return len(self.simulation.cluster.nodes) + self.offers

    @cached_property
    def covered(self) -> Floats:
        """[row of the cover, candidate or offer]: how much less of it is used with each."""
        prices = self.problem.cover.prices
        return np.hstack([prices[:, self.candidates], -prices[:, self.offer_hosts]])

    @cached_property
    def homes(self) -> Ints:
        """For each pod, the position of its node among the candidates."""
        position = np.zeros(len(self.problem.node_prices), dtype=np.int32)
        position[self.candidates] = range(len(self.candidates))
        return position[self.simulation.home[self.pods]]

    @cached_property
    def requests(self) -> Amounts:
        return self.simulation.requests[self.pods]

    @cached_property
    def offer_room(self) -> Amounts:
        return self.simulation.offer_room[self.offers]

    @cached_property
    def typical_node(self) -> Floats:
        """Its allocatable cpu and memory."""
        typical: Floats = np.median(self.simulation.allocatable[:2, self.nodes], axis=1)
        return typical

    @cached_property
    def needs(self) -> list[Need]:
        """What the scenarios ask of it."""
        hosts = np.zeros(len(self.simulation.host_room), np.bool_)
        hosts[self.nodes] = hosts[self.offer_hosts] = True
        return self.problem.capacity.needs(self.members, hosts)

    @cached_property
    def hardest_first(self) -> Ints:
        """Positions in `pods`. A pod is as hard to place as it is large, and harder the fewer
        nodes it may use. Small pods go last, since they fill any gap.
        """
        simulation, constraints = self.simulation, self.simulation.constraints
        size = self.requests / np.maximum(simulation.allocatable[:, self.nodes].mean(axis=1), 1)
        size[:, PODS] = 0
        counts = np.bincount(
            constraints.node_class[self.nodes], minlength=constraints.admits.shape[1]
        )
        share = (constraints.admits @ counts)[constraints.reach[self.pods]] / len(self.nodes)
        share = np.where(constraints.tied_to_zone[self.pods], share / 2, share)
        share = np.where(constraints.keeps_apart[self.pods], share / 2, share)
        difficulty = (size.max(axis=1) + size[:, :2].mean(axis=1)) / np.sqrt(share + 0.01)
        return ints(np.argsort(-difficulty, kind="stable"))

    def leaving(self, retired: Ints) -> Ints:
        """Like `hardest_first`, for the pods of these nodes."""
        order = self.hardest_first
        return order[np.isin(self.candidates, retired)[self.homes[order]]]

    def worth(self, amounts: Amounts) -> Floats:
        """Dollars an hour for the cpu and memory of each row, at this partition's average price."""
        weights = np.array([1 / 1000, 1 / tuning.BYTES_PER_CORE])
        capacity = self.simulation.allocatable[:2, self.nodes].sum(axis=1) @ weights
        worth: Floats = amounts[..., :2] @ weights * self.bill / max(capacity, 1e-9)
        return worth

    def without_offers(self) -> "Partition":
        return replace(self, offers=self.offers[:0])

    def without_stuck_nodes(self) -> "Partition":
        """Drop the candidates that have a pod which no present node would take."""
        home = self.simulation.home
        stuck = home[self.pods[~self.simulation.have_other_places(self.pods)]]
        return replace(
            self,
            candidates=self.candidates[~np.isin(self.candidates, stuck)],
            pods=self.pods[~np.isin(home[self.pods], stuck)],
        )


def split(problem: Problem) -> list[Partition]:
    """Return the partitions that have a candidate."""
    if not len(problem.candidates):
        return []
    simulation, home = problem.simulation, problem.simulation.home
    constraints, count = simulation.constraints, simulation.node_count
    pods = problem.movable[np.isin(home[problem.movable], problem.candidates)]
    # In a scenario any pod may move or arrive.
    linking = positions(~simulation.dies_with_node) if problem.capacity else pods
    label = np.arange(len(constraints.node_class))
    # By pod, one host of its partition.
    host = home.copy()

    def join(hosts: Ints) -> None:
        labels = np.unique(label[hosts[hosts != NOWHERE]])
        if len(labels) > 1:
            label[np.isin(label, labels)] = labels[0]

    reaches = constraints.reach[linking]
    for reach in np.unique(reaches):
        alike = linking[reaches == reach]
        admitting = positions(constraints.hosts_for(alike[0]))
        join(np.concatenate([admitting, home[alike]]))
        host[alike[home[alike] == NOWHERE]] = admitting[0] if len(admitting) else NOWHERE
    for name, group in problem.situation.groups.items():
        offers = [count + i for i, offer in enumerate(simulation.offers) if offer.group == name]
        join(ints([*simulation.nodes_named(node.name for node in group.nodes), *offers]))
    if problem.situation.policy.plan.max_evictions is not None or len(problem.cover.excess):
        label[:] = 0
    if len(np.unique(label[problem.candidates])) > 1:
        for related in constraints.counted_by_rules(linking):
            join(host[related])
    label_of_pod = np.where(host == NOWHERE, NOWHERE, label[host])
    return [
        Partition(
            problem,
            nodes=positions(label[:count] == each),
            candidates=problem.candidates[label[problem.candidates] == each],
            pods=pods[label_of_pod[pods] == each],
            offers=positions(label[count:] == each),
            members=label_of_pod == each,
        )
        for each in np.unique(label[problem.candidates])
    ]
