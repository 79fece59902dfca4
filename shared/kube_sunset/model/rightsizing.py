"""Right-sizing advice, as it is published. Cpu is in millicores and memory in bytes."""

from typing import Literal

from pydantic import Field

from kube_sunset.model.frozen import Document
from kube_sunset.model.units import amount_text

ResizeAction = Literal["evict", "resize", "wait", "none"]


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


class Rightsizing(Document):
    schema_version: int = 1
    message: str = Field(description="The result in a sentence, or why there is none.")
    autoscalers: int = Field(default=0, description="How many VerticalPodAutoscalers were read.")
    pods: tuple[PodResize, ...] = Field(default=(), description="The most urgent first.")
    unfit: tuple[UnfitPod, ...] = ()
    saving: RightsizingSaving | None = Field(default=None, description="Null if not computed.")
    warnings: tuple[str, ...] = ()
