"""The specs that pods get when they are created again under their autoscaler."""

from collections.abc import Callable

from msgspec.structs import replace

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.frozen import FrozenMap
from kube_sunset.model.pod import Container, Pod, PodSpec
from kube_sunset.rightsizing.capping import Capping, Recommendations
from kube_sunset.rightsizing.matching import Controlled, controlled_pods
from kube_sunset.scheduler.successor import successor_spec

# From a container's request and its target to its next request.
_Choice = Callable[[int, int], int]


def resized_successors(cluster: Cluster) -> dict[str, PodSpec]:
    """Return, by pod key, the successors that VPA's webhook will make larger.

    The webhook acts in every mode but `Off`. It fails open, so a plan counts on no shrinking.
    """
    controlled = [each for each in controlled_pods(cluster) if each[0].mode != "Off"]

    def from_template(pod: Pod) -> PodSpec:
        return successor_spec(pod, cluster.controller(pod.namespace, pod.owner))

    return _changed_specs(cluster, controlled, from_template, max)


def recommended_specs(cluster: Cluster) -> dict[str, PodSpec]:
    """Return, by pod key, the specs that differ once every recommendation is applied."""
    return _changed_specs(
        cluster, controlled_pods(cluster), lambda pod: pod.spec, lambda _, target: target
    )


def _changed_specs(
    cluster: Cluster, controlled: Controlled, spec_of: Callable[[Pod], PodSpec], choose: _Choice
) -> dict[str, PodSpec]:
    capping = Capping(cluster.limit_ranges)
    changed = {}
    for autoscaler, pods in controlled:
        resized: dict[PodSpec, PodSpec] = {}
        for pod in pods:
            if (spec := spec_of(pod)) not in resized:
                resized[spec] = _resized(spec, capping.apply(autoscaler, spec.containers), choose)
            if resized[spec] != spec:
                changed[pod.key] = resized[spec]
    return changed


def _resized(spec: PodSpec, recommendations: Recommendations, choose: _Choice) -> PodSpec:
    def resize(container: Container) -> Container:
        if container.name not in recommendations:
            return container
        requests = dict(container.milli_requests)
        for resource, target in recommendations[container.name].target.items():
            requests[resource] = choose(requests.get(resource, 0), target)
        return replace(container, milli_requests=FrozenMap(requests))

    return replace(spec, containers=tuple(map(resize, spec.containers)))
