"""Right-sizing advice, as it is published. Cpu is in millicores and memory in bytes."""

from typing import Literal

from pydantic import Field

from kube_sunset.model.frozen import Document
from kube_sunset.model.units import amount_text

ResizeAction = Literal["evict", "resize", "wait", "none"]
# What `--assume-fixed` takes for every change of the advice from usage, and for its shortlist.
ALL_REQUESTS, SHORTLIST = "requests", "requests-shortlist"
# A plan reads usage, and estimates what new requests would save, for no more pods than this.
MOST_PODS_TO_ESTIMATE = 5000
NoteCode = Literal[
    "short-history",
    "recent-change",
    "memory-kill",
    "throttled",
    "restarts",
    "start-up",
    "heap",
    "growing",
    "guaranteed",
    "limit",
    "limit-range",
    "quota",
    "node-size",
    "no-room",
    "small-change",
    "vpa",
    "hpa",
    "rise-room",
    "injected",
    "pod-level",
]


class RequestChange(Document):
    """One resource of one container, with its recommendation after capping."""

    container: str
    resource: str
    request: int | None = Field(description="Null if the container has no request.")
    target: int
    lower: int | None = None
    upper: int | None = None

    def __str__(self) -> str:
        before = "no request" if self.request is None else amount_text(self.resource, self.request)
        after = amount_text(self.resource, self.target)
        return f"{self.container} {self.resource} {before} -> {after}"


class PodResize(Document):
    namespace: str
    name: str
    node: str
    autoscaler: str = Field(description="The VerticalPodAutoscaler, in the pod's namespace.")
    mode: str = Field(description="Its `updateMode`.")
    action: ResizeAction = Field(description="`none` where the mode changes no running pod.")
    reason: str = Field(description="Why the pod is listed, and why it waits if it does.")
    changes: tuple[RequestChange, ...]
    scale_up: bool
    outside_range: bool
    quick_oom: bool
    resource_diff: float | None = Field(
        description="The summed relative change. Null where a request is missing."
    )

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def diff_text(self) -> str:
        return "no request" if self.resource_diff is None else f"{self.resource_diff:.0%}"


class UnfitPod(Document):
    """A pod that no node has room for at its recommended size."""

    namespace: str
    name: str
    message: str

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


class RightsizingSaving(Document):
    """The plan with every recommendation applied, less the plan for the requests of today."""

    nodes: int = Field(description="How many fewer nodes remain. Negative if more do.")
    monthly_saving: float = Field(description="Negative if the recommendations cost money.")


class Note(Document):
    """Why the advice is not simply what usage calls for."""

    code: NoteCode
    message: str

    @property
    def is_routine(self) -> bool:
        return self.code in ("small-change", "rise-room")


class ResourceAdvice(Document):
    """The cpu or the memory of one container. An amount is null where there is none."""

    resource: str
    request: int | None
    limit: int | None
    usage: int | None = Field(description="Its busiest replica's: p93 of cpu, the peak of memory.")
    needed: int | None = Field(description="What that usage calls for, with the margin.")
    advised: int | None = Field(description="The new request. Null if it is left alone.")
    advised_limit: int | None = None
    vpa_target: int | None = Field(default=None, description="What a VPA recommends for it.")
    notes: tuple[Note, ...] = ()
    series: tuple[int | None, ...] = Field(
        default=(),
        description="The most used in equal spans of the history. Only the first changes have it.",
    )

    @property
    def rises(self) -> bool:
        return (self.advised or 0) > (self.request or 0)

    @property
    def is_withheld(self) -> bool:
        return self.advised is None and any(not note.is_routine for note in self.notes)


class Replay(Document):
    """The replicas that an HPA's formula gives over the history."""

    mean_replicas: float
    peak_replicas: int
    percent_at_min: float
    percent_at_max: float
    rise_room_percent: int = Field(
        description="How far cpu may rise at once, at the peak, before it passes the requests."
    )


class ScalingAdvice(Document):
    """The cpu target that must change together with the requests."""

    kind: Literal["HorizontalPodAutoscaler", "ScaledObject"]
    name: str
    metric: int = Field(description="Its position among the metrics, or among KEDA's triggers.")
    container: str | None = Field(description="Null for a target on the whole pod.")
    target_before: int
    target_after: int
    min_replicas: int
    max_replicas: int
    before: Replay
    after: Replay


class ContainerAdvice(Document):
    namespace: str
    kind: str
    name: str
    container: str
    requests: dict[str, str] = Field(description="The new ones. What is left alone is absent.")
    limits: dict[str, str] = Field(description="Those that must change with them.")
    hpa_target_utilization: int | None = Field(description="The new cpu target, if it changes.")
    sidecar: bool = Field(description="It is among the `initContainers`.")
    listed_after: tuple[str, ...] = Field(
        default=(), description="The containers before it, in its list of the pod's template."
    )
    resources: tuple[ResourceAdvice, ...]
    scaling: ScalingAdvice | None = None
    managed_by: str | None = Field(description="What would undo a patch, such as `Helm`.")
    patchable: bool = Field(description="False where the change belongs in another object.")
    shortlisted: bool = False

    @property
    def workload(self) -> tuple[str, str, str]:
        return self.namespace, self.kind, self.name

    @property
    def title(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"

    @property
    def rises(self) -> bool:
        return any(each.rises for each in self.resources)

    @property
    def lacks_room(self) -> bool:
        raises = (each for each in self.resources if each.rises)
        return any(note.code == "no-room" for each in raises for note in each.notes)


class PricedChanges(Document):
    """The plan with some changes made, beside the plan for the requests of today."""

    changes: int = Field(description="How many workloads change.")
    nodes: int = Field(description="How many fewer nodes remain. Negative if more do.")
    monthly_saving: float = Field(description="Negative if the changes cost money.")
    monthly_bill: float = Field(description="With the changes made, and that plan carried out.")


class UsageSaving(Document):
    monthly_bill_now: float
    monthly_bill_planned: float = Field(description="After the plan for the requests of today.")
    for_this_moment: bool = Field(
        description="The bills are for the replicas of now, as where an autoscaler adds nodes."
    )
    everything: PricedChanges
    shortlist: PricedChanges | None = Field(
        default=None, description="The few cuts that give most of it. Null if none was found."
    )


class Rightsizing(Document):
    schema_version: int = 1
    message: str = Field(description="The result in a sentence, or why there is none.")
    autoscalers: int = Field(default=0, description="How many VerticalPodAutoscalers were read.")
    pods: tuple[PodResize, ...] = Field(default=(), description="The most urgent first.")
    unfit: tuple[UnfitPod, ...] = ()
    saving: RightsizingSaving | None = Field(default=None, description="Null if not computed.")
    warnings: tuple[str, ...] = ()
    recommendations: tuple[ContainerAdvice, ...] = Field(
        default=(), description="From usage: the raises, the cuts, and then what is left alone."
    )
    usage_saving: UsageSaving | None = Field(default=None, description="Null if not computed.")
    history_days: float | None = Field(default=None, description="Null if no usage was read.")

    @property
    def changes(self) -> list[ContainerAdvice]:
        return [each for each in self.recommendations if each.requests]

    def first_changes(self, workloads: int) -> tuple[ContainerAdvice, ...]:
        """So many of the raises and of the cuts, the shortlist first. A workload stays whole."""
        changes = self.changes
        raised = dict.fromkeys(each.workload for each in changes if each.rises)
        ordered = sorted(changes, key=lambda each: not each.shortlisted)
        cut = dict.fromkeys(each.workload for each in ordered if each.workload not in raised)
        kept = {*[*raised][:workloads], *[*cut][:workloads]}
        return tuple(each for each in changes if each.workload in kept)

    @property
    def monthly_saving(self) -> float:
        """The two savings overlap, so they are never added."""
        priced = (self.saving, self.usage_saving and self.usage_saving.everything)
        return max((each.monthly_saving for each in priced if each), default=0.0)
