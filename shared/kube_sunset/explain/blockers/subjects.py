"""The objects that a fix changes, and the IDs that name them."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from msgspec import structs

from kube_sunset.model.pod import Owner, Pod, PodSpec
from kube_sunset.model.policy.software import OPERATORS, Operator
from kube_sunset.model.reasons import ObjectRef
from kube_sunset.model.situation import Situation
from kube_sunset.model.workloads import Budget, Controller

_BUILT_IN = (
    *("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet"),
    *("CronJob", "Job"),
)


class Subject(NamedTuple):
    kind: str
    namespace: str
    name: str

    @property
    def digest(self) -> str:
        """Short, safe in a shell, and the same for as long as the object keeps its name."""
        text = "/".join(self).encode(errors="backslashreplace")
        return hashlib.blake2s(text, digest_size=4).hexdigest()

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef(kind=self.kind, namespace=self.namespace or None, name=self.name)


class Ownership(NamedTuple):
    """The object by which an operator is told what to make, and what is known of that operator."""

    ref: ObjectRef
    operator: Operator | None

    def __str__(self) -> str:
        return f"{self.ref} ({self.operator.name})" if self.operator else str(self.ref)


def budget_subject(budget: Budget) -> Subject:
    return Subject("PodDisruptionBudget", budget.namespace, budget.name)


@dataclass
class Inventory:
    """A situation's objects by subject. A pod with no owner is its own workload."""

    situation: Situation
    _by_namespace: dict[str, dict[Subject, list[Pod]]] = field(default_factory=dict)

    @cached_property
    def budgets(self) -> dict[Subject, Budget]:
        return {budget_subject(budget): budget for budget in self.situation.cluster.budgets}

    @cached_property
    def workloads(self) -> dict[Subject, list[Pod]]:
        found = map(self._workloads_in, self.pods_by_namespace)
        return {workload: pods for each in found for workload, pods in each.items()}

    @cached_property
    def pods_by_namespace(self) -> dict[str, list[Pod]]:
        grouped = groupby(self.situation.cluster.pods, attrgetter("namespace"))
        return {namespace: list(pods) for namespace, pods in grouped}

    def pods_of(self, workload: Subject) -> list[Pod]:
        """Reads one namespace, where `workloads` reads them all."""
        return self._workloads_in(workload.namespace)[workload]

    def _workloads_in(self, namespace: str) -> dict[Subject, list[Pod]]:
        if namespace not in self._by_namespace:
            found = self._by_namespace[namespace] = {}
            for _, run in groupby(self.pods_by_namespace[namespace], lambda p: p.owner or p.name):
                pods = list(run)
                found.setdefault(self.workload_of(pods[0]), []).extend(pods)
        return self._by_namespace[namespace]

    def workload_of(self, pod: Pod) -> Subject:
        owner = self.situation.cluster.workload_of(pod)
        if owner is None:
            return Subject("Pod", pod.namespace, pod.name)
        return Subject(owner.kind, pod.namespace, owner.name)

    def operator_of(self, subject: Subject) -> Ownership | None:
        """Return what owns a budget or a workload, unless the user does."""
        if budget := self.budgets.get(subject):
            terms = budget.selector.requirements if budget.selector else ()
            labels = {term.key: term.values[0] for term in terms if term.values}
            return self._ownership(subject.namespace, budget.owner, labels)
        if subject.namespace not in self.pods_by_namespace:
            return None
        if not (pods := self._workloads_in(subject.namespace).get(subject)):
            return None
        cluster, pod = self.situation.cluster, pods[0]
        owner = cluster.workload_of(pod)
        if owner is None:
            owner = pod.other_owner
        elif owner.kind in _BUILT_IN and "." not in owner.api_version:
            controller = cluster.controller(pod.namespace, owner)
            owner = controller.other_owner if controller else None
        return self._ownership(pod.namespace, owner, pod.labels)

    def _ownership(
        self, namespace: str, owner: Owner | None, labels: Mapping[str, str]
    ) -> Ownership | None:
        operators = self.situation.policy.drain.operators + OPERATORS
        if owner:
            ref = ObjectRef(kind=owner.kind, namespace=namespace, name=owner.name)
            return Ownership(ref, next((each for each in operators if each.made(owner)), None))
        for each in operators:
            if each.kinds and each.owner_label in labels and each.marks(labels):
                name = labels[each.owner_label]
                return Ownership(
                    ObjectRef(kind=each.kinds[0], namespace=namespace, name=name), each
                )
        return None

    def with_pods(self, workload: Subject, change: Callable[[Pod], Pod]) -> Situation:
        """Return the situation with each of a workload's pods changed."""
        changed = {id(pod): change(pod) for pod in self.pods_of(workload)}
        cluster = self.situation.cluster
        pods = tuple(changed.get(id(pod), pod) for pod in cluster.pods)
        return replace(self.situation, cluster=replace(cluster, pods=pods))

    def with_template(self, workload: Subject, change: Callable[[PodSpec], PodSpec]) -> Situation:
        """Return the situation after a rollout in which every pod kept its node."""
        pods = self.pods_of(workload)
        specs = {spec: change(spec) for spec in {pod.spec for pod in pods}}
        owners = {workload} | {
            Subject(pod.owner.kind, pod.namespace, pod.owner.name) for pod in pods if pod.owner
        }

        def rolled_out(controller: Controller) -> Controller:
            subject = Subject(controller.kind, controller.namespace, controller.name)
            if controller.template is None or subject not in owners:
                return controller
            return structs.replace(controller, template=change(controller.template))

        situation = self.with_pods(
            workload, lambda pod: structs.replace(pod, spec=specs[pod.spec], statuses=())
        )
        controllers = tuple(map(rolled_out, situation.cluster.controllers))
        return replace(situation, cluster=replace(situation.cluster, controllers=controllers))
