"""What the drain rules found."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from kube_sunset.model.pod import Pod
from kube_sunset.model.reasons import Code, ObjectRef, Reason
from kube_sunset.model.workloads import Budget


@dataclass(frozen=True)
class DrainReport:
    # For every node, the pods that must leave before it can go, the held ones too.
    leaving: Mapping[str, tuple[Pod, ...]]
    # For every node, all that its pods hold it by.
    blocks: Mapping[str, tuple[Reason, ...]]
    # By pod key; pods that no budget matches are left out.
    budgets: Mapping[str, tuple[Budget, ...]]
    # Keys of pods that are their workload's only Ready replica, or a Service's only endpoint.
    only_replicas: frozenset[str] = frozenset()
    # Keys of pods that are below the priority cutoff. They are not in `leaving`.
    expendable: frozenset[str] = frozenset()
    warnings: tuple[str, ...] = ()
    # What the rules took for granted.
    assumptions: tuple[str, ...] = ()
    # By pod key: unwritten budgets, which keep a pod of each workload and Service Ready.
    implied_budgets: Mapping[str, tuple[Budget, ...]] = field(default_factory=dict)

    def batch_budgets(self, pods: Iterable[Pod]) -> dict[str, tuple[Budget, ...]]:
        """Return, by pod key, all that limits how many of these pods may be evicted at once."""
        keys = [pod.key for pod in pods]
        return {key: self.budgets.get(key, ()) + self.implied_budgets.get(key, ()) for key in keys}


@dataclass(frozen=True)
class Finding:
    """What a rule has against a pod, in a form that its replicas share."""

    code: Code
    # Completes "Pod NAMESPACE/NAME ...".
    text: str
    # What must change, if that is not the pod itself.
    object: ObjectRef | None = None
    until: datetime | None = None

    def about(self, pod: Pod) -> Reason:
        return Reason(
            code=self.code,
            message=f"Pod {pod.key} {self.text}.",
            object=self.object or ObjectRef(kind="Pod", namespace=pod.namespace, name=pod.name),
            pod=pod.key,
            until=self.until,
        )


def is_checked(pod: Pod) -> bool:
    """The eviction API consults no budget for a pod that is Pending or already terminating."""
    return pod.phase != "Pending" and pod.deleted is None


def spends(pod: Pod, budget: Budget) -> bool:
    """Return whether evicting the pod takes one from a budget that covers it."""
    if not is_checked(pod):
        return False
    if pod.ready:
        return True
    return not (
        budget.always_allow_unhealthy or budget.current_healthy >= budget.desired_healthy > 0
    )


def is_long_terminating(pod: Pod, now: datetime) -> bool:
    """Cluster Autoscaler gives up on a pod 30 seconds after its grace period."""
    return pod.deleted is not None and (now - pod.deleted).total_seconds() > pod.grace_seconds + 30
