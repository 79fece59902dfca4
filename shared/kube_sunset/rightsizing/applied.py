"""The cluster as it would be with new requests, and the pods that would then have no room."""

import dataclasses
from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.pod import Pod, PodSpec
from kube_sunset.model.requests import held, requested
from kube_sunset.model.rightsizing import UnfitPod
from kube_sunset.model.units import amount_text
from kube_sunset.model.workloads import Controller
from kube_sunset.scheduler.rejections import find_rejections
from kube_sunset.scheduler.simulation import Simulation


def with_specs(cluster: Cluster, specs: Mapping[str, PodSpec]) -> tuple[Cluster, int]:
    """Return the resized cluster, and how many of its pods are left Pending for want of room."""
    changed = {
        key: replace(cluster.pod_by_key[key], spec=spec, statuses=(), resizing=())
        for key, spec in specs.items()
    }
    resized = dataclasses.replace(
        cluster,
        pods=tuple(changed.get(pod.key, pod) for pod in cluster.pods),
        controllers=_with_templates(cluster, changed),
        autoscalers=(),
    )
    grown = [
        pod
        for key, pod in sorted(changed.items())
        if not pod.dies_with_node and grows(cluster.pod_by_key[key], pod.spec)
    ]
    moves = _rehouse(resized, grown) if grown else {}
    pods = tuple(moves.get(pod.key, pod) for pod in resized.pods)
    return dataclasses.replace(resized, pods=pods), sum(not p.node_name for p in moves.values())


def _with_templates(cluster: Cluster, changed: Mapping[str, Pod]) -> tuple[Controller, ...]:
    """Successors come from the template, so it must not take them back to the old size."""
    requests = {
        (pod.owner.kind, pod.namespace, pod.owner.name, container.name): container.milli_requests
        for pod in changed.values()
        if pod.owner
        for container in pod.spec.containers
    }
    owners = {key[:3] for key in requests}

    def resize(controller: Controller) -> Controller:
        owner = (controller.kind, controller.namespace, controller.name)
        if controller.template is None or owner not in owners:
            return controller
        containers = tuple(
            replace(each, milli_requests=requests.get((*owner, each.name), each.milli_requests))
            for each in controller.template.containers
        )
        return replace(controller, template=replace(controller.template, containers=containers))

    return tuple(map(resize, cluster.controllers))


def _rehouse(cluster: Cluster, grown: list[Pod]) -> dict[str, Pod]:
    """Schedule again the pods that have outgrown their node, and return them by key."""
    simulation = Simulation(cluster)
    homeless = []
    for pod in grown:
        node = cluster.node_by_name.get(pod.node_name)
        if node and not node.is_fargate:
            position, home = simulation.pod_index[pod.key], simulation.node_index[node.name]
            over = simulation.free[:, home] < 0
            if (over & (simulation.request(position) > 0)).any():
                simulation.lift(position)
                homeless.append((position, pod))
    moves = {}
    for position, pod in homeless:
        scores = np.where(simulation.usable, simulation.scores(position), -1)
        if scores[best := int(scores.argmax())] >= 0:
            simulation.place(position, best)
            moves[pod.key] = replace(pod, node_name=simulation.node_name(best))
        else:
            moves[pod.key] = replace(pod, node_name="", phase="Pending", ready=False)
    return moves


def grows(pod: Pod, spec: PodSpec) -> bool:
    now = held(pod)
    return any(amount > now.get(name, 0) for name, amount in requested(spec).items())


def unfit_pods(cluster: Cluster, specs: Mapping[str, PodSpec]) -> tuple[UnfitPod, ...]:
    """Judge each pod alone, with all the others as they are now."""
    growing = {key: spec for key, spec in specs.items() if grows(cluster.pod_by_key[key], spec)}
    if not growing:
        return ()
    simulation = Simulation(cluster, successors=growing)
    unfit = []
    for key, spec in sorted(growing.items()):
        pod = cluster.pod_by_key[key]
        node = cluster.node_by_name.get(pod.node_name)
        # Fargate makes a node for each pod, of the size that it asks for.
        if node and not node.is_fargate and (why := _obstacle(simulation, pod, spec)):
            size = (f"{amount_text(*each)} {each[0]}" for each in sorted(requested(spec).items()))
            message = f"It would ask for {', '.join(size)}: {why}"
            unfit.append(UnfitPod(namespace=pod.namespace, name=pod.name, message=message))
    return tuple(unfit)


def _obstacle(simulation: Simulation, pod: Pod, spec: PodSpec) -> str | None:
    home, now = simulation.node_index[pod.node_name], held(pod)
    free = simulation.free[:, home]
    room = dict(zip(simulation.resources, free.tolist(), strict=True))
    if all(
        amount - now.get(name, 0) <= max(room.get(name, 0), 0)
        for name, amount in requested(spec).items()
    ):
        return None
    if pod.dies_with_node:
        return f"it can run only on {pod.node_name}, which lacks the room."
    position = simulation.pod_index[pod.key]
    with simulation.tentatively():
        simulation.lift(position)
        if (simulation.feasible(position) & simulation.usable).any():
            return None
        return str(find_rejections(simulation, position))
