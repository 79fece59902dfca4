"""The answer to "why is this node, or this pod, still here?"."""

from typing import Literal

from pydantic import Field

from kube_sunset.model.frozen import Document
from kube_sunset.model.plan import Blocker, NodeVerdict
from kube_sunset.model.reasons import ObjectRef, Reason


class Placement(Document):
    """Where a pod could run once the plan is done, on any node but its own."""

    nodes: int = Field(description="The nodes that were tried.")
    fits: int = Field(description="Those that have a place for it.")
    excluded: dict[str, int] = Field(
        default_factory=dict, description="How many nodes each rule excluded, most first."
    )
    nearest_miss: str | None = Field(default=None, description="Null if some node fits.")


class PodExplanation(Document):
    pod: str = Field(description="`namespace/name`.")
    workload: ObjectRef | None = None
    requests: dict[str, int] = Field(
        default_factory=dict, description="Cpu in millicores, the rest in whole units."
    )
    fate: Literal["moves", "stays", "goes-with-node", "pending"]
    summary: str
    step: int | None = Field(default=None, description="The step that evicts it, from 1.")
    to: str | None = Field(default=None, description="Its likeliest destination.")
    reasons: tuple[Reason, ...] = Field(default=(), description="How it holds its node.")
    placement: Placement | None = Field(default=None, description="Null unless it stays or waits.")


class Explanation(Document):
    schema_version: int = 1
    target: ObjectRef
    summary: str
    node: NodeVerdict | None = Field(default=None, description="Null for a Pending pod.")
    step: int | None = Field(default=None, description="The step that retires the node, from 1.")
    pods: tuple[PodExplanation, ...] = Field(
        default=(), description="The pod asked about, or the node's pods with the stuck ones first."
    )
    blockers: tuple[Blocker, ...] = Field(default=(), description="Those that hold the node.")
