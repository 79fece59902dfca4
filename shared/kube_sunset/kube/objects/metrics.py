"""What metrics.k8s.io says that a node or a pod uses now."""

from datetime import datetime

from kube_sunset.kube.objects.base import KubeObject, Time, Wire, check_time
from kube_sunset.kube.objects.pool import Pool
from kube_sunset.kube.objects.resources import Quantities, milli_ceilings
from kube_sunset.model.requests import CPU, MEMORY

# Millicores and bytes, and when they were measured.
Reading = tuple[tuple[int, int], datetime | None]


def _total(usages: list[Quantities | None], at: datetime | None) -> Reading | None:
    """Return None if a part is missing."""
    check_time(at)
    amounts = [milli_ceilings(each) for each in usages]
    if not (amounts and all(CPU in each and MEMORY in each for each in amounts)):
        return None
    cpu, memory = (sum(each[name] for each in amounts) for name in (CPU, MEMORY))
    return (cpu, memory // 1000), at


class NodeMetrics(KubeObject):
    timestamp: Time | None = None
    usage: Quantities | None = None

    def record(self, pool: Pool) -> Reading | None:
        return _total([self.usage], self.timestamp)


class ContainerMetrics(Wire):
    usage: Quantities | None = None


class PodMetrics(KubeObject):
    timestamp: Time | None = None
    containers: list[ContainerMetrics] | None = None

    def record(self, pool: Pool) -> Reading | None:
        return _total([each.usage for each in self.containers or ()], self.timestamp)
