"""Controllers, disruption budgets, quotas and services."""

from sys import intern
from typing import Literal

from msgspec.structs import replace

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
from kube_sunset.kube.objects.placement import Toleration
from kube_sunset.kube.objects.pod_spec import PodSpec
from kube_sunset.kube.objects.pool import Pool
from kube_sunset.kube.objects.resources import Quantities, milli_ceilings
from kube_sunset.kube.objects.selectors import LabelSelector, selector_of
from kube_sunset.model import admission, workloads
from kube_sunset.model.selectors import Requirement


def _tolerating(state: str, effect: str = "NoSchedule") -> Toleration:
    return Toleration(f"node.kubernetes.io/{state}", "Exists", effect=effect)


# What the DaemonSet controller adds to every pod that it makes.
_DAEMON_TOLERATIONS = (
    _tolerating("not-ready", "NoExecute"),
    _tolerating("unreachable", "NoExecute"),
    *map(_tolerating, ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")),
)


_JOB_ENDINGS = ("FailureTarget", "Failed", "SuccessCriteriaMet", "Complete")
_EVICTED_CONDITIONS = (
    ("DisruptionTarget", "True"),
    ("Ready", "False"),
    ("ContainersReady", "False"),
)


class TemplateMetadata(Wire):
    labels: Strings | None = None


class Template(Wire):
    metadata: TemplateMetadata | None = None
    spec: PodSpec | None = None


class ControllerStatus(Wire):
    replicas: Count = 0
    number_ready: Count = 0
    current_number_scheduled: Count = 0
    active: Count = 0
    update_revision: str = ""

    @property
    def pods(self) -> int:
        """Each kind has one of these counts."""
        return self.replicas or self.current_number_scheduled or self.number_ready or self.active


class ScaleStatus(Wire):
    replicas: Count = 0


class ScaleSpec(Wire):
    replicas: Count | None = None
    selector: LabelSelector | None = None


class TemplateSpec(ScaleSpec):
    template: Template | None = None
    pod_management_policy: str = ""


class Controller(KubeObject):
    """A ReplicaSet, StatefulSet or DaemonSet."""

    spec: TemplateSpec | None = None
    status: ControllerStatus | None = None

    def record(self, pool: Pool) -> workloads.Controller:
        return _controller(self, self.spec or TemplateSpec(), self.status, pool)

    def strip(self, pool: Pool) -> None:
        self.metadata.labels = self.metadata.annotations = None
        if self.spec and _is_old_revision(self, self.spec, self.status):
            self.spec.template = None
        if self.spec and self.spec.template and self.spec.template.spec:
            self.spec.template.spec.strip()


class ExitCodes(Wire):
    operator: str = "In"
    values: list[Int32] | None = None


class Condition(Wire):
    type: str
    status: str = "True"


class FailureRule(Wire):
    action: Literal["Ignore", "Count", "FailIndex", "FailJob"]
    on_exit_codes: ExitCodes | None = None
    on_pod_conditions: list[Condition] | None = None

    def matches_eviction(self, exit_code: int) -> bool:
        if codes := self.on_exit_codes:
            return (exit_code in (codes.values or ())) == (codes.operator == "In")
        return any(
            (each.type, each.status) in _EVICTED_CONDITIONS for each in self.on_pod_conditions or ()
        )


class FailurePolicy(Wire):
    rules: list[FailureRule] | None = None

    def on_eviction(self) -> str:
        """The first matching rule decides. SIGTERM or SIGKILL may end the pod: take the worse."""
        actions = (
            next((rule.action for rule in self.rules or () if rule.matches_eviction(code)), "Count")
            for code in (143, 137)
        )
        return max(actions, key=("Ignore", "Count", "FailIndex", "FailJob").index)


class JobSpec(TemplateSpec):
    backoff_limit: Count | None = None
    backoff_limit_per_index: Count | None = None
    pod_failure_policy: FailurePolicy | None = None
    completions: Count | None = None
    suspend: bool | None = None


class Uncounted(Wire):
    failed: list[str] | None = None


class JobStatus(ControllerStatus):
    failed: Count = 0
    succeeded: Count = 0
    uncounted_terminated_pods: Uncounted | None = None
    conditions: list[Condition] | None = None


class Job(Controller):
    spec: JobSpec | None = None
    status: JobStatus | None = None

    def record(self, pool: Pool) -> workloads.Controller:
        spec, status = self.spec or JobSpec(), self.status or JobStatus()
        ended = any(c.type in _JOB_ENDINGS and c.status == "True" for c in status.conditions or ())
        uncounted = (status.uncounted_terminated_pods or Uncounted()).failed or ()
        retries = workloads.JobRetries(
            backoff_limit=spec.backoff_limit,
            backoff_limit_per_index=spec.backoff_limit_per_index,
            failed=status.failed + len(uncounted),
            on_eviction=(spec.pod_failure_policy or FailurePolicy()).on_eviction(),
            stopping=ended or bool(spec.suspend),
            makes_no_pods=spec.completions is None and status.succeeded > 0,
        )
        return replace(_controller(self, spec, status, pool), retries=retries)


class ParentController(KubeObject):
    """A Deployment or CronJob, whose template reaches pods only through another controller."""

    spec: ScaleSpec | None = None
    status: ScaleStatus | None = None

    def record(self, pool: Pool) -> workloads.Controller:
        spec = self.spec or ScaleSpec()
        status = ControllerStatus(self.status.replicas) if self.status else None
        return _controller(self, TemplateSpec(spec.replicas, spec.selector), status, pool)

    def strip(self, pool: Pool) -> None:
        self.metadata.labels = self.metadata.annotations = None


class ReplicationSpec(Wire):
    replicas: Count | None = None
    selector: Strings | None = None
    template: Template | None = None


class ReplicationController(KubeObject):
    spec: ReplicationSpec | None = None
    status: ControllerStatus | None = None

    def record(self, pool: Pool) -> workloads.Controller:
        spec = self.spec or ReplicationSpec()
        metadata = spec.template.metadata if spec.template else None
        labels = spec.selector or (metadata.labels if metadata else None)
        selector = LabelSelector(labels) if labels else None
        return _controller(
            self, TemplateSpec(spec.replicas, selector, spec.template), self.status, pool
        )

    def strip(self, pool: Pool) -> None:
        self.metadata.labels = self.metadata.annotations = None
        if self.spec and self.spec.template and self.spec.template.spec:
            self.spec.template.spec.strip()


def _is_old_revision(owner: KubeObject, spec: ScaleSpec, status: ControllerStatus | None) -> bool:
    """A Deployment keeps ten of these by default, and none has a pod."""
    return owner.kind == "ReplicaSet" and spec.replicas == 0 and not (status and status.replicas)


def _controller(
    owner: KubeObject, spec: TemplateSpec, status: ControllerStatus | None, pool: Pool
) -> workloads.Controller:
    metadata = owner.metadata
    template = (None if _is_old_revision(owner, spec, status) else spec.template) or Template()
    replicas: int | None = 1 if spec.replicas is None else spec.replicas
    if owner.kind in ("Job", "CronJob"):
        replicas = None
    elif owner.kind == "DaemonSet":
        replicas = status.number_ready if status else 0
        if template.spec:
            _add_daemon_tolerations(template.spec)
    node_name = template.spec.node_name if template.spec else None
    return workloads.Controller(
        kind=owner.kind,
        namespace=intern(metadata.namespace),
        name=metadata.name,
        uid=metadata.uid,
        owner=owner_of(metadata, pool),
        replicas=replicas,
        selector=selector_of(spec.selector, pool),
        template=template.spec.record(pool) if template.spec else None,
        template_labels=labels_of(template.metadata.labels if template.metadata else None, pool),
        template_node_name=node_name or "",
        update_revision=status.update_revision if status else "",
        deleting=metadata.deletion_timestamp is not None,
        starts_in_order=owner.kind == "StatefulSet" and spec.pod_management_policy != "Parallel",
        counted_pods=status.pods if status else 0,
        other_owner=other_owner_of(metadata),
    )


def _add_daemon_tolerations(spec: PodSpec) -> None:
    added = [*_DAEMON_TOLERATIONS]
    if spec.host_network:
        added.append(_tolerating("network-unavailable"))
    own = spec.tolerations or []
    spec.tolerations = own + [toleration for toleration in added if toleration not in own]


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


class Scope(Wire):
    scope_name: str
    operator: str = "Exists"
    values: list[str] | None = None


class ScopeSelector(Wire):
    match_expressions: list[Scope] | None = None


class QuotaSpec(Wire):
    hard: Quantities | None = None
    scopes: list[str] | None = None
    scope_selector: ScopeSelector | None = None


class QuotaStatus(Wire):
    hard: Quantities | None = None
    used: Quantities | None = None


class Quota(KubeObject):
    spec: QuotaSpec | None = None
    status: QuotaStatus | None = None

    def record(self, pool: Pool) -> admission.Quota:
        spec, status = self.spec or QuotaSpec(), self.status or QuotaStatus()
        scopes = [*map(Scope, spec.scopes or ())]
        scopes += (spec.scope_selector or ScopeSelector()).match_expressions or ()
        return admission.Quota(
            namespace=intern(self.metadata.namespace),
            name=self.metadata.name,
            # Admission reads the status, which follows the spec within moments.
            hard=milli_ceilings(spec.hard or status.hard),
            used=milli_ceilings(status.used),
            scopes=tuple(
                Requirement(each.scope_name, each.operator, tuple(each.values or ()))
                for each in scopes
            ),
        )


class ServiceSpec(Wire):
    selector: Strings | None = None


class Service(KubeObject):
    spec: ServiceSpec | None = None

    def record(self, pool: Pool) -> workloads.Service | None:
        if not (self.spec and self.spec.selector):
            return None
        selector = labels_of(self.spec.selector, pool)
        return workloads.Service(intern(self.metadata.namespace), self.metadata.name, selector)
