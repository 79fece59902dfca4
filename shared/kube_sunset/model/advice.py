"""Everything that one run of the core has to say beside its plan, as it is published."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from kube_sunset.model.frozen import Document
from kube_sunset.model.memory import Memory
from kube_sunset.model.plan import Plan
from kube_sunset.model.rightsizing import Rightsizing


class NodeAmounts(Document):
    cpu_m: int
    memory_bytes: int

    @property
    def memory_gib(self) -> float:
        return self.memory_bytes / 2**30


class NodeRow(Document):
    name: str
    node_group: str | None = None
    instance_type: str | None = None
    instance_id: str | None = None
    zone: str | None = None
    hourly_price: float | None = None
    daily_price: float | None = None
    allocatable: NodeAmounts
    requested: NodeAmounts
    wasted: NodeAmounts = Field(description="Allocatable less requested. It may be negative.")
    sunset: bool = Field(description="The plan takes this node away, with or without a swap.")
    action: Literal["retire", "swap", "keep"] = Field(
        default="keep", description="`retire` needs no new node. `swap` goes once some are added."
    )


class NodeTable(Document):
    schema_version: int = 1
    status: Literal["GREEN", "YELLOW"] = Field(description="GREEN if no node can be retired.")
    nodes: tuple[NodeRow, ...] = Field(default=(), description="The most wasted memory first.")
    warnings: tuple[str, ...] = ()


class ExpansionOption(Document):
    """Growing one group, with every term of its score. Prices are for one hour."""

    node_group: str
    instance_type: str
    zones: dict[str, int] = Field(default_factory=dict, description="New nodes, by zone.")
    exists: bool = Field(default=True, description="False if the group must be created first.")
    node_count: int
    node_price: float = Field(description="The mean over the new nodes.")
    total_node_price: float
    total_pod_price: float = Field(description="A yardstick for the ratio, and not an AWS cost.")
    ratio: float
    unfitness: float
    suppressed: float = Field(description="The unfitness, which matters less for many nodes.")
    score: float = Field(description="The lowest wins.")
    pods: tuple[str, ...] = Field(description="`namespace/name` of the pods that it would host.")
    pods_left_over: int = Field(default=0, description="How many pods it would leave Pending.")


class SkippedOption(Document):
    node_group: str
    instance_type: str | None = None
    reason: str


class LeftOverPod(Document):
    pod: str = Field(description="`namespace/name`")
    reason: str


class Expansion(Document):
    schema_version: int = 1
    message: str = Field(description="The recommendation in a sentence, or why there is none.")
    pending_pods: int = 0
    preferred_cpus: float | None = Field(default=None, description="For a cluster of this size.")
    options: tuple[ExpansionOption, ...] = Field(default=(), description="The best first.")
    skipped: tuple[SkippedOption, ...] = ()
    left_over: tuple[LeftOverPod, ...] = Field(
        default=(), description="The pods that the best option does not host."
    )
    fit_already: tuple[str, ...] = Field(
        default=(), description="Pending pods that have room on the nodes of today."
    )
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Advice:
    plan: Plan
    memory: Memory
    node_table: NodeTable
    rightsizing: Rightsizing
    expansion: Expansion
