"""What metrics.k8s.io says that a node or a pod uses now."""

from kube_sunset.kube.objects.base import KubeObject, Wire
from kube_sunset.kube.objects.pool import Pool
from kube_sunset.kube.objects.resources import Quantities, milli_ceilings
from kube_sunset.model.requests import CPU, MEMORY


def _total(usages: list[Quantities | None]) -> tuple[int, int] | None:
    """Return millicores and bytes, unless a part is missing."""
    amounts = [milli_ceilings(each) for each in usages]
    if not (amounts and all(CPU in each and MEMORY in each for each in amounts)):
        return None
    return sum(each[CPU] for each in amounts), sum(each[MEMORY] for each in amounts) // 1000


class NodeMetrics(KubeObject):
    usage: Quantities | None = None

    def record(self, pool: Pool) -> tuple[int, int] | None:
        return _total([self.usage])


class ContainerMetrics(Wire):
    usage: Quantities | None = None


class PodMetrics(KubeObject):
    containers: list[ContainerMetrics] | None = None

    def record(self, pool: Pool) -> tuple[int, int] | None:
        return _total([each.usage for each in self.containers or ()])
