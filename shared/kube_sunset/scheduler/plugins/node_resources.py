"""NodeResourcesFit and NodeResourcesBalancedAllocation: what a pod takes of a node.

The kernel holds the comparison and both scores, which need nothing but these amounts.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.frozen import EMPTY, Resources
from kube_sunset.model.pod import PodSpec
from kube_sunset.model.requests import CPU, MEMORY, PODS, scored
from kube_sunset.scheduler.tables import Numbering, Tables

NAME = "NodeResourcesFit"


def scores_balance_change(cluster: Cluster) -> bool:
    """From 1.36 on, BalancedAllocation scores the change in balance that a pod makes."""
    return (cluster.minor_version or 0) >= 36


def scored_on_arrival(cluster: Cluster, spec: PodSpec) -> Resources:
    """LeastAllocated of 1.34 overlooks the pod-level requests of the pod that it is placing."""
    overlooked = (cluster.minor_version or 0) <= 34
    return scored(replace(spec, pod_milli_requests=EMPTY) if overlooked else spec)


class AmountRows:
    """Numbers each distinct demand. A row is the requests, then LeastAllocated's two amounts."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._rows: Numbering[tuple[Resources, Resources, tuple[tuple[str, int], ...]]]
        self._rows = Numbering()

    def row(self, requests: Resources, scored: Resources, slots: Mapping[str, int]) -> int:
        return self._rows((requests, scored, tuple(slots.items())))

    def table(self) -> list[list[int]]:
        """Also numbers every resource that a row mentions."""
        demands = [{**asked, **dict(slots), PODS: 1} for asked, _, slots in self._rows.values]
        for name in sorted({name for demand in demands for name in demand}):
            self._tables.resources(name)
        names = self._tables.resources.values
        return [
            [*(demand.get(name, 0) for name in names), scored.get(CPU, 0), scored.get(MEMORY, 0)]
            for demand, (_, scored, _) in zip(demands, self._rows.values, strict=True)
        ]
