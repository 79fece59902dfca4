"""Placing pods by hand, to learn whether a packing exists. The scheduler has no say in it."""

from collections.abc import Iterator

import numpy as np

from kube_sunset.model.node import ZONE
from kube_sunset.scheduler.arrays import NOWHERE, Ints, Mask, positions
from kube_sunset.scheduler.kernel.native import call
from kube_sunset.scheduler.simulation import Simulation

_EXAMPLES_PER_ZONE = 3


def empty_node(
    simulation: Simulation, node: int, pods: Ints, hosts: Ints | None = None, choices: int = 0
) -> Iterator[int]:
    """Cordon a node and move these pods off it, yielding each one that finds no place.

    Each goes to the tightest of the first `choices` of the `hosts` that take it: by default, of
    all open nodes. A pod that is yielded is left lifted, and the caller may place it.
    """
    if simulation.present[node]:
        simulation.cordon(node)
    hosts = positions(simulation.open) if hosts is None else hosts[simulation.open[hosts]]
    while len(pods):
        simulation._note_places(pods)
        arguments = pods, len(pods), hosts, len(hosts), choices or len(hosts)
        if (moved := call("pack_pods", simulation._world, *arguments)) < len(pods):
            yield int(pods[moved])
        pods = pods[moved + 1 :]


def pods_to_fill(simulation: Simulation, node: int, pods: Ints, urgent: int, waste: float) -> Ints:
    """Choose among unmoved pods those that fill a node well, the earlier ones by preference.

    The first `urgent` are taken whenever they fit. The others leave the share `waste` free.
    """
    chosen, homes = np.empty((2, len(pods)), dtype=np.int32)
    tied, zone_key = (
        simulation.constraints.tied_to_zone,
        simulation._compiled.tables.label_key(ZONE),
    )
    arguments = node, pods, len(pods), min(urgent, len(pods)), waste, tied, zone_key, chosen, homes
    count = call("choose_pods", simulation._world, *arguments)
    taken: Ints = chosen[:count].copy()
    return taken


def of_uncertain_zone(simulation: Simulation, pods: Ints, nodes: Ints) -> Ints:
    """Return the pods that cannot count on returning to their own zone of these nodes."""
    zones = simulation.constraints.zone[nodes]
    examples = np.concatenate([nodes[zones == z][:_EXAMPLES_PER_ZONE] for z in np.unique(zones)])
    pods = pods[simulation.constraints.tied_to_zone[pods]]
    if (simulation.where[pods] == NOWHERE).any():
        raise ValueError("Only a pod that is on a node has a zone to return to.")
    uncertain: Mask = np.zeros(len(pods), dtype=np.bool_)
    arguments = pods, len(pods), examples, len(examples), uncertain
    call("find_uncertain_zones", simulation._world, *arguments)
    return pods[uncertain]
