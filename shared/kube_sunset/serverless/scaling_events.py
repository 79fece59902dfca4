"""What events said about a cluster: `node_events` writes it, and `analyze` reads it."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from kube_sunset.aws.table import DynamoTable
from kube_sunset.model.cloud import Departure
from kube_sunset.model.launches import FailedLaunch
from kube_sunset.model.memory import GroupMemory, Memory
from kube_sunset.model.messages import WatchedCluster

Scaling = Literal["last_scale_up", "last_scale_down", "last_failed_scale_down"]

_INTERRUPTED = "interrupted"
_RECLAIMED = "reclaimed"
_FAILED_LAUNCH = "failed_launch"
# A rebalance notice may come well before the interruption, or with none.
_INTERRUPTION_LASTS = timedelta(hours=2)
# After that the instance's state tells, and one that was only stopped may be back.
_RECLAIM_LASTS = timedelta(minutes=10)
_SCALING_LASTS = timedelta(days=7)


@dataclass(frozen=True)
class ScalingEvents:
    interrupted: tuple[str, ...]
    scalings: tuple[tuple[str, str, datetime], ...]
    failed_launches: tuple[FailedLaunch, ...]
    departures: dict[str, Departure]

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


def record_reclaim(
    table: DynamoTable, cluster: WatchedCluster, instance_id: str, moment: datetime
) -> None:
    key = f"{_RECLAIMED}#{instance_id}"
    table.advance(partition(cluster), key, moment, moment + _RECLAIM_LASTS)


def record_failed_launch(table: DynamoTable, cluster: WatchedCluster, failure: FailedLaunch) -> str:
    """Return its key, which is the same for each retry of the launch."""
    key = f"{_FAILED_LAUNCH}#{failure.model_dump_json(exclude={'at'})}"
    table.advance(partition(cluster), key, failure.at, failure.until)
    return key


def read_scaling_events(
    table: DynamoTable, cluster: WatchedCluster, now: datetime
) -> ScalingEvents:
    interrupted, scalings, failed, going = [], [], [], {}
    for key, moment in table.moments(partition(cluster), now).items():
        what, _, name = key.partition("#")
        if what == _INTERRUPTED:
            interrupted.append(name)
        elif what == _RECLAIMED:
            message = f"EC2 gave two minutes' notice of spot instance {name} at {moment:%T} UTC."
            going[name] = Departure(message=message)
        elif what == _FAILED_LAUNCH:
            failed.append(FailedLaunch(**json.loads(name), at=moment))
        else:
            scalings.append((what, name, moment))
    return ScalingEvents(tuple(interrupted), tuple(scalings), tuple(failed), going)
