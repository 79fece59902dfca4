"""What becomes of a pod when its node goes. That decides which rules apply to it."""

from datetime import datetime
from enum import Enum, auto

from kube_sunset.model.drain import is_long_terminating
from kube_sunset.model.pod import Pod

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
# These make a successor as soon as a pod starts to terminate.
REPLICA_KINDS = ("ReplicaSet", "ReplicationController")


class Fate(Enum):
    GONE = auto()  # terminating, and either replaced already or given up on
    EXPENDABLE = auto()
    MIRROR = auto()
    DAEMON = auto()
    FINISHES = auto()  # safe-to-evict=on-completion
    VOUCHED_FOR = auto()  # safe-to-evict=true
    MOVES = auto()


LEAVING = (Fate.MOVES, Fate.VOUCHED_FOR)


def fate_of(pod: Pod, now: datetime, cutoff: int | None) -> Fate:
    if pod.deleted and (
        is_long_terminating(pod, now) or (pod.owner and pod.owner.kind in REPLICA_KINDS)
    ):
        return Fate.GONE
    if pod.is_mirror:
        return Fate.MIRROR
    if pod.is_daemon:
        return Fate.DAEMON
    if cutoff is not None and pod.spec.priority is not None and pod.spec.priority < cutoff:
        return Fate.EXPENDABLE
    stated = pod.annotations.get(SAFE_TO_EVICT)
    if stated == "true":
        return Fate.VOUCHED_FOR
    return Fate.FINISHES if stated == "on-completion" else Fate.MOVES
