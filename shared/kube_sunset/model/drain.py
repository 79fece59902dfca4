"""What the drain rules found."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from kube_sunset.model.pod import Pod
from kube_sunset.model.reasons import Reason
from kube_sunset.model.workloads import Budget


@dataclass(frozen=True)
class DrainReport:
    # For every node, the pods that must leave before it can go, the held ones too.
    leaving: Mapping[str, tuple[Pod, ...]]
    # For every node, all that its pods hold it by.
    holds: Mapping[str, tuple[Reason, ...]]
    # By pod key; pods that no budget matches are left out.
    budgets: Mapping[str, tuple[Budget, ...]]
    # Keys of pods that are their workload's only Ready replica.
    only_replicas: frozenset[str] = frozenset()
    # Keys of pods that are below the priority cutoff. They are not in `leaving`.
    expendable: frozenset[str] = frozenset()
    warnings: tuple[str, ...] = ()
    # What the rules took for granted.
    assumptions: tuple[str, ...] = ()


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
