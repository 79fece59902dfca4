"""Advice on which pods to move now, and the queue that carries it from one run to the next."""

from typing import Literal

from pydantic import AwareDatetime, Field

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.frozen import Document
from kube_sunset.model.pod import Pod

Scope = Literal["force", "memory", "cpu", "soft"]
UsageSource = Literal["history", "metrics-api", "workload-history", "requests"]


class PodOnNode(Document):
    namespace: str
    name: str
    uid: str = ""
    node: str = Field(description="Where it runs now.")

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    def find_in(self, cluster: Cluster) -> Pod | None:
        """Return the pod, unless it has gone or is going. A successor may have the same name."""
        pod = cluster.pod_by_key.get(self.key)
        is_same = (
            pod and not pod.deleted and pod.node_name == self.node and self.uid in ("", pod.uid)
        )
        return pod if is_same else None


class Move(PodOnNode):
    to: str | None = Field(description="Where its successor lands. Null: `force`, with no room.")
    places: int = Field(default=1, description="How many nodes it may land on. 1 is certain.")
    may_land_on: tuple[str, ...] = Field(default=(), description="Up to 10 of those, `to` first.")
    scope: Scope
    reason: str
    cordon: bool = Field(default=False, description="Its node must be cordoned first.")
    imminent: bool = Field(default=False, description="Its node goes within minutes.")
    protected: bool = Field(default=False, description="A critical or system pod. It goes last.")
    outage: bool = Field(default=False, description="Its workload has no other Ready pod.")
    status: Literal["added", "kept", "overridden"] = Field(
        default="added", description="Against the last run's queue."
    )


class Cordon(Document):
    """It is set before the first batch."""

    node: str
    reason: str
    temporary: bool = Field(description="False for a node that is going.")
    lift: str = Field(description="When to uncordon it.")


class Withdrawal(PodOnNode):
    scope: Scope
    reason: str
    was_released: bool


class PassedOver(PodOnNode):
    reason: str
    protected: bool = False


class Pressure(Document):
    node: str
    scope: Literal["memory", "cpu"]
    outcome: Literal["relieved", "waiting", "stuck"]
    share: float = Field(description="Its use, or else its requests, over its allocatable.")
    share_after: float
    message: str
    remedies: tuple[str, ...] = Field(default=(), description="What would help, if no move does.")


class Evictions(Document):
    schema_version: int = 1
    kind: Literal["evictions"] = "evictions"
    generated_at: AwareDatetime
    cluster_uid: str = ""
    usage: UsageSource = "requests"
    cordons: tuple[Cordon, ...] = ()
    batches: tuple[tuple[Move, ...], ...] = Field(
        default=(), description="The whole queue. Each batch waits for the last one's successors."
    )
    released: tuple[int, ...] = Field(
        default=(), description="The positions, from 0, of the batches that this run releases."
    )
    awaited: tuple[str, ...] = Field(
        default=(),
        description="Pods of the last batch, or their successors, that hold the next up.",
    )
    withdrawn: tuple[Withdrawal, ...] = ()
    uncordon: tuple[str, ...] = Field(
        default=(), description="Nodes that are still cordoned for advice that is over."
    )
    pressure: tuple[Pressure, ...] = ()
    passed_over: tuple[PassedOver, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def moves(self) -> list[Move]:
        return [move for batch in self.batches for move in batch]

    @property
    def due(self) -> list[Move]:
        """The first batch, and any other that this run releases."""
        now = {0, *self.released}
        return [move for at, batch in enumerate(self.batches) if at in now for move in batch]


class Queued(Document):
    move: Move
    # `Kind/name` of the pod's owner, by which its successor is known.
    owner: str = ""
    queued_at: AwareDatetime
    released_at: AwareDatetime | None = None
    # When a run first found the pod gone.
    left_at: AwareDatetime | None = None


class HotStretch(Document):
    """The first and the latest of an unbroken run of readings."""

    first: AwareDatetime
    last: AwareDatetime


class LastingQueue(Document):
    schema_version: int = 1
    cluster_uid: str = ""
    usage: UsageSource = "requests"
    entries: tuple[Queued, ...] = ()
    # The nodes that advice cordoned for a while, until a run finds each open again.
    cordoned: tuple[str, ...] = ()
    # Entries that were carried out, for as long as their successors rest.
    moved: tuple[Queued, ...] = ()
    # By scope and node. Only metrics.k8s.io needs it, since that has no past.
    hot: dict[str, dict[str, HotStretch]] = Field(default_factory=dict)
