"""What a cluster ran in the past, by workload, in steps of equal length."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from kube_sunset.model.frozen import Record, Resources
from kube_sunset.model.plan import HistorySource


class RequestPeriod(Record, frozen=True):
    """What one pod asked for, from a step until the next period."""

    first_step: int
    # Cpu in millicores and everything else in whole units.
    requests: Resources


class PastWorkload(Record, frozen=True):
    """The topmost owner of some pods, as `Cluster.workload_of` names it. It may be gone now."""

    namespace: str
    kind: str
    name: str
    # Empty if they are unknown.
    periods: tuple[RequestPeriod, ...] = ()
    # A few of the nodes that its pods ran on, the latest first.
    nodes: tuple[str, ...] = ()


class PastNode(Record, frozen=True):
    """One stretch of a node's life. What is unknown is empty."""

    name: str
    first_step: int
    end_step: int
    allocatable: Resources
    group: str = ""
    instance_type: str = ""
    zone: str = ""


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

    @property
    def days(self) -> float:
        """How much time it has data for."""
        return int(self.observed.sum()) * self.step / timedelta(days=1)

    def time_of(self, step: int) -> datetime:
        return self.start + step * self.step
