"""Types that are not worth searching: dearer than another, and no better for these pods."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice

from kube_sunset.model.pod import Pod
from kube_sunset.model.requests import CPU, requested

# Allocatable cpu, memory and pods.
Shape = tuple[int, int, int]

# Variants of one size differ by a few percent, in what the kubelet reserves.
_MUCH_LARGER = 1.1
_DAEMON_SLOTS = 10
_PODS_SAMPLED = 500


def typical_cpu(pods_by_node: Iterable[Sequence[Pod]]) -> float:
    pods = list(islice(chain.from_iterable(pods_by_node), _PODS_SAMPLED))
    return sum(requested(pod.spec).get(CPU, 0) for pod in pods) / max(1, len(pods))


def is_dominated(shape: Shape, cheaper: Sequence[Shape], pod_cpu: float) -> bool:
    """Pod slots count only as far as pods of half the typical size could fill them."""
    cpu, memory, pods = shape
    useful = min(pods, _DAEMON_SLOTS + 2 * cpu / pod_cpu) if pod_cpu else pods
    least_cpu, least_memory, least_pods = (n / _MUCH_LARGER for n in (cpu, memory, useful))
    return any(
        other[0] >= least_cpu and other[1] >= least_memory and other[2] >= least_pods
        for other in reversed(cheaper)
    )
