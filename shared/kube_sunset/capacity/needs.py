"""A demand as linear conditions on a fleet, which is the form that the search and the bound take.

Pods that only some hosts admit must fit in those hosts, however the others are placed. That is
necessary and not sufficient: the scheduler's events decide.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from kube_sunset.capacity.scenario import MOST_PODS_FOR_EVERY_ORDER, Demand, Scenario
from kube_sunset.scheduler.arrays import CPU, MEMORY, Amounts, Floats, Ints, Mask, positions
from kube_sunset.scheduler.constraints import NO_RIVALS
from kube_sunset.scheduler.simulation import Simulation

# Of the sets of hosts that pods are confined to, the busiest are taken.
_MOST_SETS = 8
# The scheduler fills nodes evenly, so each is left with a gap that a large pod does not fit.
# The gap is taken to be this share of the request below which this share of the load lies.
_GAP_SHARE, _LARGE_QUANTILE = 0.25, 0.95
# The scheduler spreads most pods over zones, and fills a small zone that a hard spread then needs.
# So each zone must have this share of an even part.
_EVEN_ENOUGH, _EVEN_IF_LARGE = 0.95, 1.0


@dataclass(frozen=True)
class Need:
    """The `weights` of a fleet's hosts must add up to `at_least`."""

    weights: Floats
    at_least: float
    scenario: Scenario
    # The demand or the event that it comes from.
    name: str
    # What it counts, as the simulation numbers resources. None if it counts nodes.
    resource: int | None = None
    # A scenario has shown it, so it holds even if today's fleet has less.
    proven: bool = False

    def raised(self, share: float) -> "Need":
        return replace(self, at_least=self.at_least * (1 + share))


def needs_of(
    scenario: Scenario, demand: Demand, pods: Mask, hosts: Mask, *, exact: bool = False
) -> Iterator[Need]:
    """For these pods on these hosts. Unless it is `exact`, each host is taken to waste a little."""
    simulation = scenario.simulation
    constraints = simulation.constraints
    running = positions(demand.running & pods)
    if not len(running):
        return
    hosts = hosts & usable_hosts(simulation) & (constraints.zone != demand.lost_zone)
    requests = simulation.requests[running]
    evenness = _EVEN_ENOUGH if len(running) <= MOST_PODS_FOR_EVERY_ORDER else _EVEN_IF_LARGE
    if exact:
        requests = np.minimum(requests, simulation.occupied(running))
    for admitting, confined in _confinements(simulation, running, hosts):
        asked = requests[confined]
        room = np.where(admitting[:, None], simulation.host_room, 0.0)
        total = asked.sum(axis=0)
        if not exact:
            room = room - _GAP_SHARE * _large(asked)
        surging = (
            np.zeros(len(asked), np.bool_)
            if demand.surging is None
            else demand.surging[running[confined]]
        )
        total = total + asked[surging].max(axis=0, initial=0)
        if demand.loses_node:
            total = total + total / max(admitting[: len(simulation.cluster.nodes)].sum(), 1)
        even = np.unique(
            constraints.zone[: len(simulation.cluster.nodes)][
                admitting[: len(simulation.cluster.nodes)]
            ]
        )
        if exact or len(even) < 2 or not constraints.spreads_over_zones[running[confined]].any():
            even = even[:0]
        for resource in np.flatnonzero(total).tolist():
            weights = room[:, resource].clip(0, total[resource])
            yield Need(weights, float(total[resource]), scenario, demand.name, resource)
            for zone in even if resource in (CPU, MEMORY) else ():
                share = evenness * float(total[resource]) / len(even)
                yield Need(
                    weights * (constraints.zone == zone), share, scenario, demand.name, resource
                )
        rivalries = constraints.rivalry[running[confined]]
        if (rivalries != NO_RIVALS).any():
            counts = np.bincount(rivalries + 1) + (np.bincount(rivalries + 1, surging) > 0)
            count = counts[1:].max() + demand.loses_node
            yield Need(admitting.astype(np.float64), float(count), scenario, demand.name)


def usable_hosts(simulation: Simulation) -> Mask:
    nodes = simulation.open[: len(simulation.cluster.nodes)]
    return np.concatenate([nodes, np.ones(len(simulation.offers), np.bool_)])


def _confinements(simulation: Simulation, pods: Ints, hosts: Mask) -> Iterator[tuple[Mask, Mask]]:
    """Yield sets of hosts, each with the pods that can run nowhere else."""
    constraints = simulation.constraints
    reaches, reach_of = np.unique(constraints.reach[pods], return_inverse=True)
    present = np.isin(range(constraints.admits.shape[1]), constraints.node_class[hosts])
    sets, set_of_reach = np.unique(
        constraints.admits[reaches] & present, axis=0, return_inverse=True
    )
    set_of = set_of_reach.ravel()[reach_of]
    # A pod may run on a node that would not admit it today, and it then asks nothing of the others.
    where = simulation.where[pods]
    misplaced = (where >= 0) & ~constraints.admits[
        constraints.reach[pods], constraints.node_class[where]
    ]
    counted = sets[set_of].any(axis=1) & ~misplaced
    load = np.bincount(set_of, simulation.requests[pods, 0] + 1.0)
    busiest = sets[np.argsort(-load, kind="stable")[:_MOST_SETS]]
    for chosen in np.unique([*busiest, sets.any(axis=0)], axis=0):
        if (confined := ~(sets & ~chosen).any(axis=1)[set_of] & counted).any():
            yield chosen[constraints.node_class] & hosts, confined


def _large(requests: Amounts) -> Floats:
    large = np.zeros(requests.shape[1])
    for resource in (CPU, MEMORY):
        amounts = requests[:, resource]
        large[resource] = np.quantile(
            amounts, _LARGE_QUANTILE, weights=amounts + 1, method="inverted_cdf"
        )
    return large
