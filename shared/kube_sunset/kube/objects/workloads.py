"""Controllers, and the templates of their pods."""

from sys import intern
from typing import Annotated, Literal

from msgspec import Meta, field
from msgspec.structs import replace

from kube_sunset.kube.objects.base import (
    Count,
    Int32,
    KubeObject,
    Strings,
    Wire,
    labels_of,
    other_owner_of,
    owner_of,
)
from kube_sunset.kube.objects.placement import Toleration
from kube_sunset.kube.objects.pod_spec import AuthoredSpec, PodSpec
from kube_sunset.kube.objects.pool import Pool
from kube_sunset.kube.objects.selectors import LabelSelector, selector_of
from kube_sunset.kube.objects.storage import BETA_CLASS, ClaimSpec
from kube_sunset.model import workloads
from kube_sunset.model.pod import EphemeralClaim

Percentage = Annotated[str, Meta(pattern=r"^[0-9]{1,9}%\Z")]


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
# By label or annotation. The first ones also apply Helm's charts.
_MANAGERS: dict[str, workloads.Manager] = {
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "argocd.argoproj.io/instance": "Argo CD",
    "kustomize.toolkit.fluxcd.io/name": "Flux",
    "helm.toolkit.fluxcd.io/name": "Flux",
    "eks.amazonaws.com/component": "EKS",
    "meta.helm.sh/release-name": "Helm",
}


class TemplateMetadata(Wire):
    labels: Strings | None = None


class Template(Wire):
    metadata: TemplateMetadata | None = None
    spec: PodSpec | None = None


class AuthoredTemplate(Template):
    spec: AuthoredSpec | None = None


class Authored(KubeObject):
    """A workload with a manifest. Stripping drops the marks of what applies it, and keeps this."""

    managed_by: workloads.Manager | None = None

    def __post_init__(self) -> None:
        marks = (self.metadata.labels or {}) | (self.metadata.annotations or {})
        helm = marks.get("app.kubernetes.io/managed-by") == "Helm"
        found = (manager for mark, manager in _MANAGERS.items() if mark in marks)
        self.managed_by = next(found, "Helm" if helm else self.managed_by)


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


class TemplateSpec(Wire):
    replicas: Count | None = None
    selector: LabelSelector | None = None
    template: Template | None = None
    pod_management_policy: str = ""


class AuthoredTemplateSpec(TemplateSpec):
    template: AuthoredTemplate | None = None


class Controller(Authored):
    """A ReplicaSet, and what the other controllers share with them."""

    spec: TemplateSpec | None = None
    status: ControllerStatus | None = None

    def record(self, pool: Pool) -> workloads.Controller:
        return _controller(self, self.spec or TemplateSpec(), self.status, pool)

    def strip(self, pool: Pool) -> None:
        if self.spec and _is_old_revision(self, self.spec, self.status):
            self.spec.template = None
        _strip(self, self.spec.template if self.spec else None)


class DaemonSet(Controller):
    spec: AuthoredTemplateSpec | None = None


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


class JobSpec(AuthoredTemplateSpec):
    backoff_limit: Count | None = None
    backoff_limit_per_index: Count | None = None
    pod_failure_policy: FailurePolicy | None = None
    completions: Count | None = None
    suspend: bool | None = None
    parallelism: Count | None = None

    @property
    def pods_at_once(self) -> int:
        stated = 1 if self.parallelism is None else self.parallelism
        return stated if self.completions is None else min(stated, self.completions)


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
        return replace(
            _controller(self, spec, status, pool),
            retries=retries,
            suspended=bool(spec.suspend),
            parallelism=spec.pods_at_once,
        )


class JobTemplate(Wire):
    spec: JobSpec | None = None


class CronSpec(Wire):
    schedule: str = ""
    time_zone: str | None = None
    suspend: bool | None = None
    concurrency_policy: str = ""
    job_template: JobTemplate | None = None

    @property
    def job(self) -> JobSpec:
        return (self.job_template and self.job_template.spec) or JobSpec()


class CronJob(Authored):
    spec: CronSpec | None = None

    def record(self, pool: Pool) -> workloads.Controller:
        spec = self.spec or CronSpec()
        return replace(
            _controller(self, TemplateSpec(template=spec.job.template), None, pool),
            schedule=spec.schedule,
            time_zone=spec.time_zone or "",
            suspended=bool(spec.suspend),
            concurrency_policy=spec.concurrency_policy or "Allow",
            parallelism=spec.job.pods_at_once,
        )

    def strip(self, pool: Pool) -> None:
        _strip(self, self.spec.job.template if self.spec else None)


class RollingUpdate(Wire):
    max_surge: Count | Percentage | None = None
    max_unavailable: Count | Percentage | None = None


class Strategy(Wire):
    type: str = ""
    rolling_update: RollingUpdate | None = None


class DeploymentSpec(AuthoredTemplateSpec):
    strategy: Strategy | None = None
    paused: bool | None = None


class Deployment(Controller):
    spec: DeploymentSpec | None = None

    def record(self, pool: Pool) -> workloads.Controller:
        spec = self.spec or DeploymentSpec()
        record = replace(_controller(self, spec, self.status, pool), paused=bool(spec.paused))
        strategy = spec.strategy or Strategy()
        if strategy.type == "Recreate":
            return record
        stated = strategy.rolling_update or RollingUpdate()
        surge, unavailable = (
            pool.share("25%" if amount is None else amount)
            for amount in (stated.max_surge, stated.max_unavailable)
        )
        return replace(record, max_surge=surge, max_unavailable=unavailable)


class ClaimName(Wire):
    name: str = ""
    annotations: Strings | None = None


class NamedClaim(Wire):
    metadata: ClaimName = field(default_factory=ClaimName)
    spec: ClaimSpec = field(default_factory=ClaimSpec)

    @property
    def storage_class(self) -> str | None:
        """The old annotation still wins over the field."""
        annotations = self.metadata.annotations or {}
        return annotations.get(BETA_CLASS, self.spec.storage_class_name)

    def record(self) -> EphemeralClaim:
        modes = tuple(self.spec.access_modes or ())
        return EphemeralClaim(self.metadata.name, self.storage_class, self.spec.size, modes)


class Ordinals(Wire):
    start: Count = 0


class StatefulSpec(AuthoredTemplateSpec):
    volume_claim_templates: list[NamedClaim] | None = None
    ordinals: Ordinals | None = None


class StatefulSet(Controller):
    spec: StatefulSpec | None = None

    def record(self, pool: Pool) -> workloads.Controller:
        spec = self.spec or StatefulSpec()
        return replace(
            _controller(self, spec, self.status, pool),
            claim_templates=tuple(each.record() for each in spec.volume_claim_templates or ()),
            first_ordinal=spec.ordinals.start if spec.ordinals else 0,
        )

    def strip(self, pool: Pool) -> None:
        super().strip(pool)
        for claim in (self.spec and self.spec.volume_claim_templates) or ():
            claim.spec.storage_class_name, claim.metadata.annotations = claim.storage_class, None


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
        _strip(self, self.spec.template if self.spec else None)


def _strip(owner: KubeObject, template: Template | None) -> None:
    owner.metadata.labels = owner.metadata.annotations = None
    if template and template.spec:
        template.spec.strip()


def _is_old_revision(
    owner: KubeObject, spec: TemplateSpec, status: ControllerStatus | None
) -> bool:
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
    claims = template.spec.claims if template.spec else ()
    labels = labels_of(template.metadata.labels if template.metadata else None, pool)
    authored = template.spec if isinstance(template.spec, AuthoredSpec) else None
    return workloads.Controller(
        kind=owner.kind,
        namespace=intern(metadata.namespace),
        name=metadata.name,
        uid=metadata.uid,
        owner=owner_of(metadata, pool),
        replicas=replicas,
        selector=selector_of(spec.selector, pool),
        template=template.spec.record(pool) if template.spec else None,
        template_labels=labels,
        template_node_name=node_name or "",
        update_revision=status.update_revision if status else "",
        deleting=metadata.deletion_timestamp is not None,
        starts_in_order=owner.kind == "StatefulSet" and spec.pod_management_policy != "Parallel",
        counted_pods=status.pods if status else 0,
        other_owner=other_owner_of(metadata),
        template_claims=claims,
        managed_by=owner.managed_by if isinstance(owner, Authored) else None,
        heaps=authored.heaps if authored else (),
        autoscaler_flags=authored.autoscaler_flags(labels) if authored else None,
    )


def _add_daemon_tolerations(spec: PodSpec) -> None:
    added = [*_DAEMON_TOLERATIONS]
    if spec.host_network:
        added.append(_tolerating("network-unavailable"))
    own = spec.tolerations or []
    spec.tolerations = own + [toleration for toleration in added if toleration not in own]
