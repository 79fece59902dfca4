"""The cost table, as it is published. It describes the cluster before any move."""

from typing import Literal

from pydantic import Field

from kube_sunset.model.frozen import Document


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
    sunset: bool = Field(description="The plan retires this node.")


class NodeTable(Document):
    schema_version: int = 1
    status: Literal["GREEN", "YELLOW"] = Field(description="GREEN if no node can be retired.")
    nodes: tuple[NodeRow, ...] = Field(default=(), description="The most wasted memory first.")
    warnings: tuple[str, ...] = ()
