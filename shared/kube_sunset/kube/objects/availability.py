"""Disruption budgets and Services, which say how many pods must stay Ready."""

from sys import intern

from kube_sunset.kube.objects.base import (
    Count,
    Int32,
    Int64,
    KubeObject,
    Strings,
    Time,
    Wire,
    labels_of,
    other_owner_of,
    owner_of,
)
from kube_sunset.kube.objects.pool import Pool
from kube_sunset.kube.objects.selectors import LabelSelector, selector_of
from kube_sunset.model import workloads


class BudgetSpec(Wire):
    selector: LabelSelector | None = None
    min_available: Count | str | None = None
    max_unavailable: Count | str | None = None
    unhealthy_pod_eviction_policy: str | None = None


class BudgetStatus(Wire):
    observed_generation: Int64 = 0
    disruptions_allowed: Int32 = 0
    current_healthy: Int32 = 0
    desired_healthy: Int32 = 0
    expected_pods: Int32 = 0
    disrupted_pods: dict[str, Time | None] | None = None


class Budget(KubeObject):
    spec: BudgetSpec | None = None
    status: BudgetStatus | None = None

    def record(self, pool: Pool) -> workloads.Budget:
        spec, status = self.spec or BudgetSpec(), self.status or BudgetStatus()
        return workloads.Budget(
            namespace=intern(self.metadata.namespace),
            name=self.metadata.name,
            selector=selector_of(spec.selector, pool),
            disruptions_allowed=status.disruptions_allowed,
            current_healthy=status.current_healthy,
            desired_healthy=status.desired_healthy,
            expected_pods=status.expected_pods,
            disrupted_pods=len(status.disrupted_pods or ()),
            stale=self.status is None or status.observed_generation < self.metadata.generation,
            always_allow_unhealthy=spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
            min_available=spec.min_available,
            max_unavailable=spec.max_unavailable,
            owner=owner_of(self.metadata, pool) or other_owner_of(self.metadata),
        )

    def strip(self, pool: Pool) -> None:
        self.metadata.labels = self.metadata.annotations = None


class ServiceSpec(Wire):
    selector: Strings | None = None


class Service(KubeObject):
    spec: ServiceSpec | None = None

    def record(self, pool: Pool) -> workloads.Service | None:
        if not (self.spec and self.spec.selector):
            return None
        selector = labels_of(self.spec.selector, pool)
        return workloads.Service(intern(self.metadata.namespace), self.metadata.name, selector)
