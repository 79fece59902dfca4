"""What a pod asks of a node, after `k8s.io/component-helpers/resource` of Kubernetes 1.34.

Results have cpu in millicores and everything else in whole units.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache

from kube_sunset.model.frozen import FrozenMap, Resources
from kube_sunset.model.pod import Container, Pod, PodSpec

CPU = "cpu"
MEMORY = "memory"
PODS = "pods"
EPHEMERAL_STORAGE = "ephemeral-storage"

# What LeastAllocated assumes of a container that names no request, in thousandths.
_SCORING_DEFAULTS = {CPU: 100, MEMORY: 200 * 2**20 * 1000}


def requested(spec: PodSpec) -> Resources:
    """Return what a new pod with this spec is filtered on."""
    return _of_spec(
        spec.containers, spec.init_containers, spec.pod_milli_requests, spec.milli_overhead, False
    )


def scored(spec: PodSpec) -> Resources:
    """Return the requests that LeastAllocated sees, with its defaults for missing ones."""
    return _of_spec(
        spec.containers, spec.init_containers, spec.pod_milli_requests, spec.milli_overhead, True
    )


def requested_now(pod: Pod, *, scoring: bool = False) -> Resources:
    """Return what a pod occupies now, which exceeds its spec while it is being shrunk."""
    spec = pod.spec
    if not pod.statuses:
        return scored(spec) if scoring else requested(spec)
    statuses = {status.name: status for status in pod.statuses}
    infeasible = any(
        c.type == "PodResizePending" and c.reason == "Infeasible" for c in pod.resizing
    )

    def requests_of(container: Container) -> Mapping[str, int]:
        status = statuses.get(container.name)
        resizable = container.sidecar or container in spec.containers
        if status is None or status.milli_requests is None or not resizable:
            return container.milli_requests
        amounts = {} if infeasible else dict(container.milli_requests)
        _raise_to(amounts, status.milli_requests)
        _raise_to(amounts, status.milli_allocated)
        return amounts

    return _total(spec, requests_of, scoring)


@lru_cache(maxsize=1 << 17)
def _of_spec(
    containers: tuple[Container, ...],
    init_containers: tuple[Container, ...],
    pod_level: Resources,
    overhead: Resources,
    scoring: bool,
) -> Resources:
    spec = PodSpec(containers, init_containers, pod_level, overhead)
    return _total(spec, lambda container: container.milli_requests, scoring)


def _total(
    spec: PodSpec, requests_of: Callable[[Container], Mapping[str, int]], scoring: bool
) -> Resources:
    def amounts_of(container: Container) -> Mapping[str, int]:
        amounts = requests_of(container)
        return {**_SCORING_DEFAULTS, **amounts} if scoring else amounts

    total: dict[str, int] = {}
    startup: dict[str, int] = {}
    for container in spec.init_containers:
        if container.sidecar:
            _add(total, amounts_of(container))
        else:
            with_sidecars = dict(total)
            _add(with_sidecars, amounts_of(container))
            _raise_to(startup, with_sidecars)
    for container in spec.containers:
        _add(total, amounts_of(container))
    _raise_to(total, startup)
    for name, amount in spec.pod_milli_requests.items():
        if name in (CPU, MEMORY) or name.startswith("hugepages-"):
            total[name] = amount
    _add(total, spec.milli_overhead)
    return FrozenMap(
        {
            name: milli if name == CPU else -(-milli // 1000)
            for name, milli in total.items()
            if milli
        }
    )


def _add(total: dict[str, int], amounts: Mapping[str, int]) -> None:
    for name, amount in amounts.items():
        total[name] = total.get(name, 0) + amount


def _raise_to(total: dict[str, int], amounts: Mapping[str, int]) -> None:
    for name, amount in amounts.items():
        total[name] = max(total.get(name, 0), amount)
