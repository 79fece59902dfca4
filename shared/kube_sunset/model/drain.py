"""What the drain rules found."""

from collections.abc import Mapping
from dataclasses import dataclass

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
    # Keys of pods that need no destination, under the cluster-autoscaler preset.
    expendable: frozenset[str] = frozenset()
    warnings: tuple[str, ...] = ()
