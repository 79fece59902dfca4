"""Which pods no node has room for at their recommended size."""

from collections.abc import Mapping

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.pod import Pod, PodSpec
from kube_sunset.model.requests import held, requested
from kube_sunset.model.rightsizing import UnfitPod
from kube_sunset.model.units import amount_text
from kube_sunset.scheduler.rejections import find_rejections
from kube_sunset.scheduler.simulation import Simulation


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
