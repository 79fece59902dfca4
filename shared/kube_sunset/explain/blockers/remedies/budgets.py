"""What keeps a workload available: its PodDisruptionBudgets, and the ban on outages."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from msgspec import structs

from kube_sunset.explain.blockers.remedy import Remedy, patch_arguments
from kube_sunset.explain.blockers.subjects import Inventory, Ownership, Subject
from kube_sunset.model.plan import Cause
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import counted
from kube_sunset.model.workloads import Budget


@dataclass(frozen=True)
class _BudgetRemedy(Remedy):
    # One budget may cover several workloads: this is the one that it was found holding.
    workload: Subject | None = field(default=None, compare=False)

    def _fix_at(self, owner: Ownership, fix: str) -> str:
        known = owner.operator and owner.operator.budget_fix
        return f"{owner} owns this budget, so do not patch it. " + (
            known or "Wait until its pods are healthy, add a replica, or loosen the budget there."
        )

    def _with_budget(self, inventory: Inventory, new: Budget | None) -> Situation:
        cluster, old = inventory.situation.cluster, inventory.budgets[self.subject]
        budgets = (new if each is old else each for each in cluster.budgets)
        return replace(
            inventory.situation, cluster=replace(cluster, budgets=tuple(filter(None, budgets)))
        )


class ExhaustedBudget(_BudgetRemedy):
    prefix = kind = "budget"

    @classmethod
    def subjects(cls, inventory: Inventory) -> Iterable[Subject]:
        return (each for each, budget in inventory.budgets.items() if is_exhausted(budget))

    def _describe(self, inventory: Inventory) -> Cause:
        budget = _with_status(inventory, inventory.budgets[self.subject])
        spec, _ = _loosened(budget)
        setting = next(f"{name} to {value}" for name, value in spec.items() if value is not None)
        if budget.current_healthy > 1:
            risk = f"{budget.current_healthy - 1} Ready instead of {budget.current_healthy} "
            risk += "while a pod moves."
        elif budget.current_healthy:
            risk = "A short outage while its only Ready pod moves. A second replica avoids that."
        else:
            risk = "Pods that are not Ready may be evicted while they are still starting."
        why = f"{counted(budget.current_healthy, 'pod')} Ready, {budget.desired_healthy} required"
        if inventory.budgets[self.subject].stale:
            why = "its status is missing or out of date"
        return self._cause(
            message=f"{self.subject.ref} allows no disruption: {why}.",
            pattern="a budget that allows no disruption",
            fix=f"Set {setting}.",
            risk=risk,
            patch=patch_arguments(self.subject, "merge", {"spec": spec}),
            workload=self.workload,
        )

    def fixed(self, inventory: Inventory) -> Situation:
        _, loosened = _loosened(_with_status(inventory, inventory.budgets[self.subject]))
        return self._with_budget(inventory, loosened)


class OverlappingBudget(_BudgetRemedy):
    prefix = "overlap"
    kind = "budget"

    @classmethod
    def subjects(cls, inventory: Inventory) -> Iterable[Subject]:
        return inventory.budgets

    def _fix_at(self, owner: Ownership, fix: str) -> str:
        return (
            f"{owner} owns this budget, so do not delete it. Delete or narrow the other budget, "
            "or turn this one off there."
        )

    def _describe(self, inventory: Inventory) -> Cause:
        return self._cause(
            message=f"{self.subject.ref} selects pods that another budget selects too, "
            "and the eviction API refuses such a pod.",
            pattern="two budgets on one pod",
            fix="Delete this budget, or narrow its selector.",
            risk="Pods that only this budget selects are left with none.",
            patch=[
                "delete",
                f"poddisruptionbudget/{self.subject.name}",
                f"--namespace={self.subject.namespace}",
            ],
            workload=self.workload,
        )

    def fixed(self, inventory: Inventory) -> Situation:
        return self._with_budget(inventory, None)


class ForbiddenOutage(Remedy):
    prefix = kind = "outage"

    @classmethod
    def subjects(cls, inventory: Inventory) -> Iterable[Subject]:
        return inventory.workloads

    def _describe(self, inventory: Inventory) -> Cause:
        return self._cause(
            message=f"{self.subject.ref} has a pod with no Ready stand-in, and outages are "
            "forbidden.",
            pattern="a single Ready replica, with outages forbidden",
            fix="Run a second replica that its clients can reach, or accept the outage: add "
            f'"{self._name}" to drain.allowed_outages.',
            risk="Without a second replica, clients get no answer until the successor is Ready.",
            workload=self.subject,
        )

    def fixed(self, inventory: Inventory) -> Situation:
        policy = inventory.situation.policy
        allowed = (*policy.drain.allowed_outages, self._name)
        drain = policy.drain.model_copy(update={"allowed_outages": allowed})
        return replace(inventory.situation, policy=policy.model_copy(update={"drain": drain}))

    @property
    def _name(self) -> str:
        return f"{self.subject.namespace}/{self.subject.name}"


def is_exhausted(budget: Budget) -> bool:
    return budget.stale or budget.disruptions_allowed < 1


def _with_status(inventory: Inventory, budget: Budget) -> Budget:
    """Count the pods of a budget whose controller has not, as it will after any patch."""
    if not budget.stale or budget.selector is None:
        return budget
    in_namespace = inventory.pods_by_namespace.get(budget.namespace, ())
    pods = [pod for pod in in_namespace if budget.selector.matches(pod.labels)]
    healthy = sum(pod.ready and not pod.deleted for pod in pods)
    return structs.replace(budget, stale=False, expected_pods=len(pods), current_healthy=healthy)


def _loosened(budget: Budget) -> tuple[dict[str, Any], Budget]:
    """Return the least change that lets one pod go, and the budget with its status after it."""
    healthy = budget.current_healthy
    if not healthy:
        policy = {"unhealthyPodEvictionPolicy": "AlwaysAllow"}
        return policy, structs.replace(budget, always_allow_unhealthy=True)
    freed = structs.replace(budget, disruptions_allowed=1, desired_healthy=healthy - 1)
    # Only a whole minAvailable counts pods that have no controller with a scale.
    if isinstance(budget.min_available, int) or budget.expected_pods < healthy:
        spec = {"minAvailable": healthy - 1, "maxUnavailable": None}
    else:
        spec = {"minAvailable": None, "maxUnavailable": budget.expected_pods - healthy + 1}
    return spec, structs.replace(
        freed, min_available=spec["minAvailable"], max_unavailable=spec["maxUnavailable"]
    )
