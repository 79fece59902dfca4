"""Nodes, their CSI limits, and namespaces."""

from sys import intern
from typing import Annotated, Literal

from msgspec import Meta, field

from kube_sunset.kube.objects.base import Count, KubeObject, Wire, annotations_of, labels_of
from kube_sunset.kube.objects.pool import Pool
from kube_sunset.kube.objects.resources import Quantities, in_node_units, milli_amounts
from kube_sunset.model import node, selectors
from kube_sunset.model.frozen import FrozenMap, Labels


class Taint(Wire):
    key: str
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    value: str | None = None


class NodeSpec(Wire):
    provider_id: str = field(default="", name="providerID")
    unschedulable: bool | None = None
    taints: list[Taint] | None = None


class Condition(Wire):
    type: str
    status: str = ""


class Image(Wire):
    names: list[str] | None = None
    size_bytes: Annotated[int, Meta(ge=-1, le=2**50)] = 0


class NodeInfo(Wire):
    kubelet_version: str = ""
    os_image: str = ""


class NodeStatus(Wire):
    allocatable: Quantities | None = None
    capacity: Quantities | None = None
    conditions: list[Condition] | None = None
    images: list[Image] | None = None
    node_info: NodeInfo | None = None
    volumes_in_use: list[str] | None = None


class Node(KubeObject):
    spec: NodeSpec | None = None
    status: NodeStatus | None = None

    def record(self, pool: Pool) -> node.Node:
        metadata, spec, status = self.metadata, self.spec or NodeSpec(), self.status or NodeStatus()
        info = status.node_info or NodeInfo()
        allocatable = milli_amounts(status.allocatable or status.capacity, pool)
        taints = (selectors.Taint(t.key, t.value or "", t.effect) for t in spec.taints or ())
        conditions = (each.type for each in status.conditions or () if each.status == "True")
        images = {
            intern(name): max(image.size_bytes, 0)
            for image in status.images or ()
            for name in image.names or ()
        }
        return node.Node(
            name=intern(metadata.name),
            allocatable=pool.share(in_node_units(allocatable)),
            capacity=pool.share(in_node_units(milli_amounts(status.capacity, pool))),
            labels=labels_of(metadata.labels, pool),
            annotations=annotations_of(metadata, pool),
            taints=pool.share(tuple(sorted(taints))),
            unschedulable=bool(spec.unschedulable),
            provider_id=spec.provider_id,
            conditions=pool.share(frozenset(conditions)),
            images=pool.share(FrozenMap(images)),
            kubelet_version=intern(info.kubelet_version),
            os_image=intern(info.os_image),
            uid=metadata.uid,
            created=metadata.creation_timestamp,
            deleted=metadata.deletion_timestamp,
            volumes_in_use=len(status.volumes_in_use or ()),
        )

    def strip(self, pool: Pool) -> None:
        self.metadata.annotations = pool.wanted_annotations(self.metadata.annotations) or None
        self.metadata.owner_references = None
        if self.status and self.status.conditions:
            self.status.conditions = [c for c in self.status.conditions if c.status == "True"]


class VolumeCount(Wire):
    count: Count | None = None


class NodeDriver(Wire):
    name: str
    allocatable: VolumeCount | None = None


class CsiNodeSpec(Wire):
    drivers: list[NodeDriver] | None = None


class CsiNode(KubeObject):
    spec: CsiNodeSpec | None = None

    def record(self, pool: Pool) -> tuple[FrozenMap[str, int], frozenset[str]]:
        """Return the attachment limits, and the names of all drivers."""
        drivers = (self.spec.drivers if self.spec else None) or ()
        limits = {
            driver.name: driver.allocatable.count
            for driver in drivers
            if driver.allocatable and driver.allocatable.count is not None
        }
        names = frozenset(driver.name for driver in drivers)
        return pool.share((FrozenMap(sorted(limits.items())), names))


class Namespace(KubeObject):
    def record(self, pool: Pool) -> tuple[Labels, str]:
        """Return the labels and the UID."""
        automatic = {"kubernetes.io/metadata.name": self.metadata.name}
        return labels_of((self.metadata.labels or {}) | automatic, pool), self.metadata.uid

    def strip(self, pool: Pool) -> None:
        self.metadata.annotations = self.metadata.owner_references = None
