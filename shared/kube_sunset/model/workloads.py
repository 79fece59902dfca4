"""The objects that own, select or protect pods."""

from typing import Literal

from kube_sunset.model.frozen import EMPTY, Labels, Record
from kube_sunset.model.pod import EphemeralClaim, Owner, PodSpec
from kube_sunset.model.selectors import Selector

Manager = Literal["Helm", "Argo CD", "Flux", "EKS"]
Runtime = Literal["JVM", "Node.js", "Go", ".NET", "program"]


class JobRetries(Record, frozen=True):
    """What an eviction does to a Job."""

    # None if the snapshot does not say.
    backoff_limit: int | None = None
    backoff_limit_per_index: int | None = None
    failed: int = 0
    # The action of its podFailurePolicy: Ignore, Count, FailIndex or FailJob.
    on_eviction: str = "Count"
    # It is suspended or has ended, so that its controller is deleting its pods.
    stopping: bool = False
    # It has no `completions` and one pod has succeeded, after which it makes no more.
    makes_no_pods: bool = False


class Controller(Record, frozen=True):
    """A Deployment, ReplicaSet, ReplicationController, StatefulSet, DaemonSet, Job or CronJob."""

    kind: str
    namespace: str
    name: str
    uid: str = ""
    owner: Owner | None = None
    # `spec.replicas`, or a DaemonSet's `status.numberReady`; None for jobs.
    replicas: int | None = None
    selector: Selector | None = None
    # With the defaults that the API server gives a pod. None for an old revision, and for
    # a Deployment or CronJob in a snapshot of the first release.
    template: PodSpec | None = None
    template_labels: Labels = EMPTY
    template_node_name: str = ""
    update_revision: str = ""
    deleting: bool = False
    # A StatefulSet that makes a pod only once those numbered below it are Ready.
    starts_in_order: bool = False
    # The unfinished pods that its status counts.
    counted_pods: int = 0
    retries: JobRetries | None = None
    # An owner that is not marked as its controller, if it has no other.
    other_owner: Owner | None = None
    # The PersistentVolumeClaims that its template names.
    template_claims: tuple[str, ...] = ()
    # A count or a percentage. None unless it is a Deployment with rolling updates.
    max_surge: int | str | None = None
    max_unavailable: int | str | None = None
    paused: bool = False
    schedule: str = ""
    # Empty for the controller manager's own, which is UTC on EKS.
    time_zone: str = ""
    suspended: bool = False
    concurrency_policy: str = ""
    # How many pods one Job runs at once.
    parallelism: int | None = None
    claim_templates: tuple[EphemeralClaim, ...] = ()
    first_ordinal: int = 0
    # What applies its manifest, and so would undo a patch.
    managed_by: Manager | None = None
    # The containers whose settings give their heap a size.
    heaps: tuple[tuple[str, Runtime], ...] = ()
    # Those that are modelled. None unless it is Cluster Autoscaler and its command was read.
    autoscaler_flags: Labels | None = None

    def rollout_steps(self, replicas: int) -> tuple[int, int] | None:
        """Return how many pods a rollout may add, and how many it may lack."""
        if self.max_surge is None or self.max_unavailable is None:
            return None
        surge = -(-_hundredths(self.max_surge, replicas) // 100)
        unavailable = _hundredths(self.max_unavailable, replicas) // 100
        # If both come to 0, the Deployment controller lets one pod go so as to make progress.
        return surge, min(unavailable if surge else max(unavailable, 1), replicas)


def _hundredths(amount: int | str, replicas: int) -> int:
    return amount * 100 if isinstance(amount, int) else int(amount.removesuffix("%")) * replicas


class Budget(Record, frozen=True):
    """A PodDisruptionBudget. With no status, or a stale one, it allows nothing."""

    namespace: str
    name: str
    selector: Selector | None
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0
    expected_pods: int = 0
    disrupted_pods: int = 0
    stale: bool = False
    always_allow_unhealthy: bool = False
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    # Its controller, or else any owner.
    owner: Owner | None = None

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


class Service(Record, frozen=True):
    """A Service that has a selector."""

    namespace: str
    name: str
    selector: Labels
