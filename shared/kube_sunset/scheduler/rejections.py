"""Why a pod fits nowhere: how many nodes each filter excluded, and the nearest miss."""

from dataclasses import dataclass

import numpy as np

from kube_sunset.model.reasons import Code, ObjectRef, Reason
from kube_sunset.model.units import amount_text, counted
from kube_sunset.scheduler.arrays import Mask
from kube_sunset.scheduler.kernel.native import call
from kube_sunset.scheduler.plugins import node_resources, node_unschedulable
from kube_sunset.scheduler.plugins.node_volume_limits import SLOTS, NodeVolumeLimits
from kube_sunset.scheduler.rules import Kind
from kube_sunset.scheduler.simulation import Simulation


@dataclass(frozen=True)
class Rejections:
    """A node counts under every plugin that refuses it. A cordoned one counts only as that."""

    by_plugin: dict[str, int]
    # For each plugin, what the nodes that it refuses have, such as "too little cpu".
    objections: dict[str, str]
    # The node that came closest and what it lacks, or "" if no node is open.
    nearest: str
    feasible: int

    def __str__(self) -> str:
        parts = [
            f"{counted(count, 'node')} {'has' if count == 1 else 'have'} {self.objections[plugin]}"
            for plugin, count in self.by_plugin.items()
            if plugin != node_unschedulable.NAME
        ]
        sentence = "; ".join(parts) or "no other node takes pods"
        return f"{sentence}. {self.nearest}" if self.nearest else f"{sentence}."


def find_rejections(simulation: Simulation, pod: int) -> Rejections:
    compiled = simulation._compiled
    position = int(simulation.class_of[pod])
    tolerant = simulation.constraints.tolerates_cordon[pod]
    considered = simulation.present if tolerant else simulation.schedulable
    feasible = simulation.feasible(pod)
    judged = considered & ~feasible

    request = simulation.request(pod)[:, None]
    short: Mask = (request > 0) & (request > simulation.free) & judged
    is_slot = np.array([name.startswith(SLOTS) for name in simulation.resources])
    lacking = [name for name, row in zip(simulation.resources, short, strict=True) if row.any()]
    refused = {
        node_unschedulable.NAME: simulation.present & ~considered,
        **{name: mask & judged for name, mask in plugin_refusals(simulation, pod).items()},
        node_resources.NAME: short[~is_slot].any(axis=0),
        NodeVolumeLimits.name: short[is_slot].any(axis=0),
    }
    refused = {name: mask for name, mask in refused.items() if mask.any()}
    pods = compiled.classes.all[position]
    objections = {p.name: p.objection(pods) for p in compiled.plugins if p.name in refused}
    resources = " or ".join(_plain(name) for name in lacking if not name.startswith(SLOTS))
    objections |= {
        node_unschedulable.NAME: "a cordon",
        node_resources.NAME: f"too little {resources} free",
        NodeVolumeLimits.name: "no volume attachment slot free",
    }
    return Rejections(
        by_plugin={name: int(mask.sum()) for name, mask in refused.items()},
        objections={name: objections[name] for name in refused},
        nearest=_nearest_miss(simulation, pod, judged, short, refused, objections),
        feasible=int(feasible.sum()),
    )


def _plain(resource: str) -> str:
    return "room for pods" if resource == "pods" else resource


def plugin_refusals(simulation: Simulation, pod: int) -> dict[str, Mask]:
    """By plugin, the nodes that it refuses whatever room they have."""
    compiled = simulation._compiled
    pods = compiled.classes.all[simulation.class_of[pod]]
    filters = compiled.filters(pods.position)
    passed = np.zeros(
        (simulation._world.count("most_filters"), simulation.node_count), dtype=np.bool_
    )
    call("judge_rules", simulation._world, pod, passed)
    profile = compiled.profile[simulation.hosts]
    refusals = {}
    for plugin in compiled.plugins:
        own = [filters.index(r) for r in plugin.rules(pods) if r.kind < Kind.SHARED_VOLUME]
        admitted = compiled.tables.mask_row(plugin.mask(pods))[profile]
        refusals[plugin.name] = ~(admitted & passed[own].all(axis=0))
    return refusals


def _nearest_miss(
    simulation: Simulation,
    pod: int,
    judged: Mask,
    short: Mask,
    refused: dict[str, Mask],
    objections: dict[str, str],
) -> str:
    if not judged.any():
        return ""
    request = simulation.request(pod)
    rules = {
        name: mask
        for name, mask in refused.items()
        if name not in (node_resources.NAME, NodeVolumeLimits.name, node_unschedulable.NAME)
    }
    missing = (request[:, None] - simulation.free) / np.maximum(request[:, None], 1)
    # A broken rule is further from a fit than any shortage, and a label or a taint further still.
    distance = np.where(short, np.minimum(missing, 1), 0).sum(axis=0)
    distance += sum(mask * len(request) for mask in rules.values())
    distance += ~simulation.static_mask(pod) * len(request) * len(rules)
    node = int(np.where(judged, distance, np.inf).argmin())
    faults = [objections[name] for name, mask in rules.items() if mask[node]]
    faults += [
        f"{amount_text(name, max(0, simulation.free[row, node]))} {name} free "
        f"of the {amount_text(name, request[row])} needed"
        for row, name in enumerate(simulation.resources)
        if short[row, node]
    ]
    faults = faults or ["room that a nominated pod is about to take"]
    return f"The nearest miss is {simulation.node_name(node)}, with {' and '.join(faults)}."


def why_no_place(simulation: Simulation, pod: int) -> str:
    """Say why a lifted pod was given no node."""
    rejections = find_rejections(simulation, pod)
    if not rejections.feasible:
        return str(rejections)
    if (simulation.feasible(pod) & simulation.open).any():
        return "it fits only near pods that its affinity requires and that are terminating."
    return "it fits only on nodes that are not ready or are going away."


def no_place(simulation: Simulation, pod: int, when: str = "") -> Reason:
    record = simulation.pods[pod]
    return Reason(
        code=Code.NO_PLACE,
        message=f"Pod {record.key} fits on no other node{when}: {why_no_place(simulation, pod)}",
        object=ObjectRef(kind="Pod", namespace=record.namespace, name=record.name),
        pod=record.key,
    )
