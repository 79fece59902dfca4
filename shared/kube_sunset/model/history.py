"""What a cluster ran in the past, by workload, in steps of equal length."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from datetime import datetime, timedelta
from functools import cache

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.frozen import Record, Resources
from kube_sunset.model.plan import HistorySource
from kube_sunset.model.pod import Pod

# Namespace, kind and name.
WorkloadKey = tuple[str, str, str]
MOST_REPLICAS = 2**16 - 1
NODES_KEPT = 3
# Pods whose own controller is of another kind share one nameless row for each namespace and kind.
NAMED_KINDS = ("DaemonSet", "ReplicaSet", "ReplicationController", "StatefulSet")
_CODES_PER_E = 512


def workload_key(cluster: Cluster, pod: Pod) -> WorkloadKey:
    """Name the row that counts a pod."""
    owner = pod.owner
    if owner is None:
        return pod.namespace, "Pod", ""
    if owner.kind in ("ReplicaSet", "Job"):
        between = cluster.controller(pod.namespace, owner)
        above = between.owner if between else None
        if above and (owner.kind == "ReplicaSet" or above.kind == "CronJob"):
            return pod.namespace, above.kind, above.name
    return pod.namespace, owner.kind, owner.name if owner.kind in NAMED_KINDS else ""


class RequestPeriod(Record, frozen=True):
    """What one pod asked for, from a step until the next period."""

    first_step: int
    # Cpu in millicores and everything else in whole units.
    requests: Resources


class PastWorkload(Record, frozen=True):
    """The owner of some pods, as `workload_key` names it. It may be gone now.

    A row with no name holds a namespace's bare pods, its Jobs that have no CronJob, or its pods
    of one other kind of owner. Its periods have the mean of their requests.
    """

    namespace: str
    kind: str
    name: str
    # Empty if they are unknown.
    periods: tuple[RequestPeriod, ...] = ()
    # A few of the nodes that its pods ran on, the latest first.
    nodes: tuple[str, ...] = ()

    @property
    def key(self) -> WorkloadKey:
        return self.namespace, self.kind, self.name


class PastNode(Record, frozen=True):
    """One stretch of a node's life. What is unknown is empty."""

    name: str
    first_step: int
    end_step: int
    allocatable: Resources
    group: str = ""
    instance_type: str = ""
    zone: str = ""


class PastContainer(Record, frozen=True):
    """One container of a workload, over all its replicas. Sizes are known to the hour."""

    # An index into `History.workloads`.
    workload: int
    name: str
    # What `pack_usage` made, and `History.usage_of` reads.
    packed: bytes
    requests: tuple[RequestPeriod, ...] = ()
    limits: tuple[RequestPeriod, ...] = ()
    # The step at which each image came into use.
    images: tuple[tuple[int, str], ...] = ()


@dataclass(frozen=True, eq=False)
class Usage:
    """A container by step: millicores and bytes, rounded up by at most 0.2%. NaN is unknown."""

    cpu_total: NDArray[np.float64]
    # Of the busiest replica.
    cpu_max: NDArray[np.float64]
    # The highest working set of any replica at any scrape.
    memory_max: NDArray[np.float64]
    # Of the most throttled replica.
    throttled_percent: NDArray[np.float64]
    # The rest are counts. This one is of the replicas in `cpu_total`.
    measured: NDArray[np.float64]
    restarts: NDArray[np.float64]
    memory_kills: NDArray[np.float64]
    pod_starts: NDArray[np.float64]


USAGE_SERIES = tuple(each.name for each in fields(Usage))


def usage_codes(values: NDArray[np.float64]) -> NDArray[np.uint16]:
    """Put amounts on a logarithmic scale, on which 0 is unknown."""
    codes = np.ceil(np.log1p(values.clip(0, 1e18)) * _CODES_PER_E) + 1
    return np.asarray(np.nan_to_num(codes), np.uint16)


@cache
def _amounts() -> NDArray[np.float64]:
    """What each code stands for."""
    return np.append(np.nan, np.expm1(np.arange(2**16 - 1) / _CODES_PER_E))


def pack_usage(codes: Mapping[str, NDArray[np.uint16]], steps: int) -> bytes:
    """High and low bytes go apart, where they compress better."""
    table = np.zeros((steps, len(USAGE_SERIES)), "<u2")
    for name, series in codes.items():
        table[:, USAGE_SERIES.index(name)] = series
    return zlib.compress(table.view(np.uint8).T.tobytes(), 3)


def distinct_periods(periods: Iterable[RequestPeriod]) -> tuple[RequestPeriod, ...]:
    """Drop the periods that change nothing. Of two that start together, the later one counts."""
    kept: list[RequestPeriod] = []
    for period in {each.first_step: each for each in periods}.values():
        if not kept or kept[-1].requests != period.requests:
            kept.append(period)
    return tuple(kept)


@dataclass(frozen=True, eq=False)
class RecentUsage:
    """What single pods used in the last few steps, which tells whether a node is hot."""

    # Unlike a history's steps, these end at the moment of reading.
    end: datetime
    pods: tuple[str, ...]
    # [pod, cpu or memory, step]: each step's mean, in millicores and bytes. NaN is unknown.
    amounts: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class History:
    source: HistorySource
    start: datetime
    step: timedelta
    # By step, whether the source has data. The other steps are unknown, and never zero.
    observed: NDArray[np.bool_]
    workloads: tuple[PastWorkload, ...]
    # [workload, step]: the replicas that it wanted, which leaves out a rollout's extra pods.
    replicas: NDArray[np.uint16]
    nodes: tuple[PastNode, ...] = ()
    cluster_uid: str = ""
    # What the source lacked.
    warnings: tuple[str, ...] = ()
    # Empty unless usage was asked for.
    containers: tuple[PastContainer, ...] = ()
    # How many steps their usage was packed with, where the history has been cut since.
    packed_steps: int | None = None
    recent: RecentUsage | None = None

    @property
    def days(self) -> float:
        """How much time it has data for."""
        return int(self.observed.sum()) * self.step / timedelta(days=1)

    def time_of(self, step: int) -> datetime:
        return self.start + step * self.step

    @property
    def end(self) -> datetime:
        return self.time_of(len(self.observed) - 1)

    def codes_of(self, container: PastContainer) -> NDArray[np.uint16]:
        """[series, step], as `usage_codes` gave them."""
        size = 2 * len(USAGE_SERIES) * (self.packed_steps or len(self.observed))
        try:
            raw = zlib.decompressobj().decompress(container.packed, size)
        except zlib.error:
            raw = b""
        if len(raw) != size:
            raise BadInputError(f"the history is corrupt at the usage of {container.name!r}")
        planes = np.frombuffer(raw, np.uint8).reshape(len(USAGE_SERIES), 2, -1)
        codes = np.asarray(planes[:, 0] | planes[:, 1].astype(np.uint16) << 8, np.uint16)
        return codes[:, : len(self.observed)]

    def usage_of(self, container: PastContainer) -> Usage:
        values = _amounts().take(self.codes_of(container))
        counts = values[USAGE_SERIES.index("measured") :]
        np.floor(counts, out=counts)
        return Usage(*values)

    def until(self, moment: datetime) -> "History":
        """Leave out the steps after a moment."""
        steps = max((moment - self.start) // self.step + 1, 0)
        if steps >= len(self.observed):
            return self

        def earlier(periods: tuple[RequestPeriod, ...]) -> tuple[RequestPeriod, ...]:
            return tuple(each for each in periods if each.first_step < steps)

        return replace(
            self,
            observed=self.observed[:steps],
            replicas=self.replicas[:, :steps],
            workloads=tuple(structs.replace(w, periods=earlier(w.periods)) for w in self.workloads),
            nodes=tuple(
                structs.replace(node, end_step=min(node.end_step, steps))
                for node in self.nodes
                if node.first_step < steps
            ),
            containers=tuple(
                structs.replace(
                    each,
                    requests=earlier(each.requests),
                    limits=earlier(each.limits),
                    images=tuple(image for image in each.images if image[0] < steps),
                )
                for each in self.containers
            ),
            packed_steps=self.packed_steps or len(self.observed),
        )
