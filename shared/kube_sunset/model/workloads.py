"""The objects that own, select or protect pods."""

from kube_sunset.model.frozen import EMPTY, Labels, Record
from kube_sunset.model.pod import Owner, PodSpec
from kube_sunset.model.selectors import Selector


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
    # With the defaults that the API server gives a pod. None where it owns no pod directly.
    template: PodSpec | None = None
    template_labels: Labels = EMPTY
    template_node_name: str = ""
    update_revision: str = ""
    deleting: bool = False
    # A StatefulSet that makes a pod only once those numbered below it are Ready.
    starts_in_order: bool = False
    # The unfinished pods that its status counts.
    counted_pods: int = 0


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

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


class Service(Record, frozen=True):
    """A Service that has a selector, which the scheduler's default spreading reads."""

    namespace: str
    name: str
    selector: Labels
