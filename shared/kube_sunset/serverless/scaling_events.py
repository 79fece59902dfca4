"""What events said about a cluster: `node_events` writes it, and `analyze` reads it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from kube_sunset.aws.table import DynamoTable
from kube_sunset.model.memory import GroupMemory, Memory
from kube_sunset.model.messages import WatchedCluster

Scaling = Literal["last_scale_up", "last_scale_down", "last_failed_scale_down"]

_INTERRUPTED = "interrupted"
# A rebalance notice may come well before the interruption, or with none.
_INTERRUPTION_LASTS = timedelta(hours=2)
_SCALING_LASTS = timedelta(days=7)


@dataclass(frozen=True)
class ScalingEvents:
    interrupted: tuple[str, ...]
    scalings: tuple[tuple[str, str, datetime], ...]

    def added_to(self, memory: Memory) -> Memory:
        groups = dict(memory.groups)
        for scaling, name, moment in self.scalings:
            group = groups.get(name, GroupMemory())
            latest = max(moment, getattr(group, scaling) or moment)
            groups[name] = group.model_copy(update={scaling: latest})
        return memory.model_copy(update={"groups": groups})


def partition(cluster: WatchedCluster) -> str:
    return f"events#v1#{cluster}"


def record_scaling(
    table: DynamoTable, cluster: WatchedCluster, scaling: Scaling, group: str, moment: datetime
) -> None:
    table.advance(partition(cluster), f"{scaling}#{group}", moment, moment + _SCALING_LASTS)


def record_interruption(
    table: DynamoTable, cluster: WatchedCluster, instance_id: str, moment: datetime
) -> None:
    key = f"{_INTERRUPTED}#{instance_id}"
    table.advance(partition(cluster), key, moment, moment + _INTERRUPTION_LASTS)


def read_scaling_events(
    table: DynamoTable, cluster: WatchedCluster, now: datetime
) -> ScalingEvents:
    interrupted, scalings = [], []
    for key, moment in table.moments(partition(cluster), now).items():
        what, _, name = key.partition("#")
        if what == _INTERRUPTED:
            interrupted.append(name)
        else:
            scalings.append((what, name, moment))
    return ScalingEvents(tuple(interrupted), tuple(scalings))
