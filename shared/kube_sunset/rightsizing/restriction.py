"""How many of one controller's pods may be disturbed at once."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from kube_sunset.model.autoscaling import VerticalAutoscaler
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.pod import Owner, Pod
from kube_sunset.model.policy.rightsizing import RightsizingSettings
from kube_sunset.model.units import counted

_STATED_SCALE = ("ReplicaSet", "StatefulSet", "ReplicationController", "DaemonSet")


def is_pending(pod: Pod) -> bool:
    return pod.phase == "Pending"


@dataclass
class _Replicas:
    name: str
    configured: int
    running: int
    tolerance: int
    # Why none of them may be touched.
    untouchable: str | None
    taken: int = 0


class Restriction:
    """The restriction of one autoscaler, which counts its pods by their direct controller."""

    def __init__(
        self,
        cluster: Cluster,
        autoscaler: VerticalAutoscaler,
        pods: Iterable[Pod],
        settings: RightsizingSettings,
    ) -> None:
        by_owner = defaultdict(list)
        for pod in pods:
            if pod.owner:
                by_owner[pod.owner].append(pod)
        required = autoscaler.min_replicas or settings.min_replicas
        self._replicas: dict[Owner | None, _Replicas] = {
            owner: _count(cluster, owner, live, required, settings.eviction_tolerance)
            for owner, live in by_owner.items()
        }

    def refusal(self, pod: Pod) -> str | None:
        """Return why the pod may not be taken now, or None if it may."""
        replicas = self._replicas[pod.owner]
        if replicas.untouchable or is_pending(pod):
            return replicas.untouchable
        must_run = replicas.configured - replicas.tolerance
        lone_turn = (
            replicas.tolerance == replicas.taken == 0 and replicas.running == replicas.configured
        )
        if replicas.running - replicas.taken > must_run or lone_turn:
            return None
        return (
            f"{replicas.name} has {replicas.running} of {replicas.configured} pods running and "
            f"{replicas.taken} chosen already, and may have {max(replicas.tolerance, 1)} down."
        )

    def take(self, pod: Pod) -> None:
        self._replicas[pod.owner].taken += not is_pending(pod)


def _count(
    cluster: Cluster, owner: Owner, live: list[Pod], required: int, tolerance: float
) -> _Replicas:
    name = f"{owner.kind} {owner.name}"
    configured, untouchable = len(live), None
    if owner.kind in _STATED_SCALE:
        controller = cluster.controller(live[0].namespace, owner)
        configured = (controller.replicas or 0) if controller else 0
        if not configured:
            untouchable = f"{name} has 0 replicas." if controller else f"{name} was not found."
    if len(live) < required:
        untouchable = f"{name} has {counted(len(live), 'live pod')}, and minReplicas is {required}."
    running = sum(not is_pending(pod) for pod in live)
    return _Replicas(name, configured, running, int(configured * tolerance), untouchable)
