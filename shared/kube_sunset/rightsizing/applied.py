"""The cluster as it would be with new requests, and the pods that would then have no room."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from kube_sunset.model.admission import Quota, quota_usage
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.frozen import FrozenMap
from kube_sunset.model.history import RequestPeriod, WorkloadKey
from kube_sunset.model.pod import Pod, PodSpec
from kube_sunset.model.requests import requested, requested_now
from kube_sunset.model.rightsizing import UnfitPod
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import amount_text
from kube_sunset.model.workloads import Controller
from kube_sunset.rightsizing.resize import Resize
from kube_sunset.scheduler.rejections import find_rejections
from kube_sunset.scheduler.simulation import Simulation


def with_resizes(situation: Situation, resizes: Sequence[Resize]) -> tuple[Situation, int]:
    """Return the situation after the rollouts, and how many pods are left Pending.

    Every pod keeps its node if it can. The history is as it would have been with the new sizes.
    """
    cluster, history = situation.cluster, situation.history
    assert history
    specs: dict[str, PodSpec] = {}
    by_owner: dict[WorkloadKey, Resize] = {}
    scalers, workloads, replicas = {}, [*history.workloads], history.replicas
    if any(each.replicas is not None for each in resizes):
        replicas = replicas.copy()
    for each in resizes:
        applied = {spec: each.applied(spec) for spec in {pod.spec for pod in each.pods}}
        specs |= {pod.key: applied[pod.spec] for pod in each.pods}
        by_owner[each.key] = each
        by_owner |= {(p.namespace, p.owner.kind, p.owner.name): each for p in each.pods if p.owner}
        if each.scaler and each.scaling:
            metrics = [*each.scaler.metrics]
            for new in each.scaling:
                metrics[new.metric] = replace(
                    metrics[new.metric], target_utilization=new.target_after
                )
            scalers[each.scaler] = replace(each.scaler, metrics=tuple(metrics))
        if each.replicas is not None:
            replicas[each.row] = each.replicas
        # Past pods may have asked for more than the template, by what webhooks added.
        old, now = requested(each.spec), requested(each.applied(each.spec))
        if periods := workloads[each.row].periods:
            last = periods[-1].requests
            asked = {n: max(last.get(n, 0) - old.get(n, 0), 0) + now[n] for n in now}
            period = RequestPeriod(0, FrozenMap(last | asked))
            workloads[each.row] = replace(workloads[each.row], periods=(period,))

    def rolled_out(controller: Controller) -> Controller:
        resize = by_owner.get((controller.namespace, controller.kind, controller.name))
        if resize is None or controller.template is None:
            return controller
        return replace(controller, template=resize.applied(controller.template))

    patched = dataclasses.replace(
        cluster,
        controllers=tuple(map(rolled_out, cluster.controllers)),
        horizontal_autoscalers=tuple(scalers.get(h, h) for h in cluster.horizontal_autoscalers),
        quotas=_with_use(cluster, specs),
    )
    resized, stranded = _with_pods(patched, specs)
    past = dataclasses.replace(
        history, workloads=tuple(workloads), replicas=replicas, containers=()
    )
    return dataclasses.replace(situation, cluster=resized, history=past), stranded


def _with_use(cluster: Cluster, specs: Mapping[str, PodSpec]) -> tuple[Quota, ...]:
    changes: dict[str, Counter[tuple[PodSpec, PodSpec]]] = defaultdict(Counter)
    for key, spec in specs.items() if cluster.quotas else ():
        pod = cluster.pod_by_key[key]
        changes[pod.namespace][pod.spec, spec] += 1

    def recounted(quota: Quota) -> Quota:
        used = dict(quota.used)
        for both, count in changes[quota.namespace].items():
            for sign, spec in zip((-count, count), both, strict=True):
                for name in used if quota.covers(spec) else ():
                    used[name] += sign * quota_usage(spec, "").get(name, 0)
        return replace(quota, used=FrozenMap(used))

    return tuple(map(recounted, cluster.quotas))


def with_specs(cluster: Cluster, specs: Mapping[str, PodSpec]) -> tuple[Cluster, int]:
    """Return the cluster with what its VPAs recommend, and how many pods are left Pending."""
    changed = {key: replace(cluster.pod_by_key[key], spec=spec) for key, spec in specs.items()}
    controllers = _with_templates(cluster, changed)
    return _with_pods(dataclasses.replace(cluster, controllers=controllers, autoscalers=()), specs)


def _with_pods(cluster: Cluster, specs: Mapping[str, PodSpec]) -> tuple[Cluster, int]:
    changed = {
        key: replace(cluster.pod_by_key[key], spec=spec, statuses=(), resizing=())
        for key, spec in specs.items()
    }
    resized = dataclasses.replace(
        cluster, pods=tuple(changed.get(pod.key, pod) for pod in cluster.pods)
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
        (owner.kind, pod.namespace, owner.name, container.name): container.milli_requests
        for pod in changed.values()
        for owner in (pod.owner, cluster.workload_of(pod))
        if owner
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
    now = requested_now(pod)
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
    home, now = simulation.node_index[pod.node_name], requested_now(pod)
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
