"""Builds a Cluster from objects that arrive one by one, from a dump or an API server."""

import gc
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import groupby
from operator import attrgetter
from typing import Any

import msgspec
from msgspec.structs import replace

from kube_sunset.kube.kinds import KIND_BY_NAME, KINDS, Kind
from kube_sunset.kube.objects import horizontal
from kube_sunset.kube.objects.autoscaling import STATUS_NAME, StatusMap
from kube_sunset.kube.objects.base import KubeObject, check_time
from kube_sunset.kube.objects.pool import Pool
from kube_sunset.kube.objects.resources import check_sums
from kube_sunset.kube.stripped import SnapshotWriter
from kube_sunset.model.admission import with_defaults
from kube_sunset.model.autoscaling import AutoscalerStatus, LimitRange
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.frozen import EMPTY
from kube_sunset.model.node import Node
from kube_sunset.model.pod import Pod
from kube_sunset.model.units import counted, listed
from kube_sunset.model.workloads import Controller

MAX_OBJECTS = 3_000_000

_CONTROLLER_KINDS = (
    "CronJob",
    "DaemonSet",
    "Deployment",
    "Job",
    "ReplicaSet",
    "ReplicationController",
    "StatefulSet",
)
# The first release's ClusterRole lacks these kinds, and must go on working.
ASSUMED_IF_REFUSED = {
    "ResourceQuota": "no quota refuses an evicted pod's successor",
    "HorizontalPodAutoscaler": "no HPA adds replicas",
    "ScaledObject": "KEDA starts no idle workload",
}
_DECODERS = {name: msgspec.json.Decoder(kind.wire) for name, kind in KIND_BY_NAME.items()}


class _Name(msgspec.Struct):
    name: Any = None
    namespace: Any = ""


class _Named(msgspec.Struct):
    metadata: _Name = msgspec.field(default_factory=_Name)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Reading makes no cycles, and the collector would walk the growing model again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def check_count(objects: int) -> None:
    if objects > MAX_OBJECTS:
        raise BadInputError(f"there are more than {MAX_OBJECTS:,} objects, which is the limit")


class Assembly:
    def __init__(
        self, keep_annotations: Collection[str] = (), copy: SnapshotWriter | None = None
    ) -> None:
        # Kinds of which a whole list was seen, even an empty one, and those that were refused.
        self.listed: set[str] = set()
        self.forbidden: set[str] = set()
        self._pool = Pool(frozenset(keep_annotations))
        self._copy = copy
        self._count = 0
        self._statuses: list[AutoscalerStatus] = []
        # By kind, then by "namespace name": the resourceVersion and the record.
        self._found: dict[str, dict[str, tuple[str, Any]]] = {name: {} for name in KIND_BY_NAME}

    def add(self, kind: Kind, text: bytes | msgspec.Raw) -> None:
        """Take in one object, given as JSON."""
        self._count += 1
        check_count(self._count)
        try:
            self._add(kind, _DECODERS[kind.name].decode(text))
        except (msgspec.DecodeError, BadInputError, UnicodeError) as error:
            raise BadInputError(f"{kind.name} {_name_in(text)}: {error}") from None

    def add_config_map(self, text: bytes | msgspec.Raw) -> None:
        """Keep Cluster Autoscaler's status, and nothing of any other. No plan needs it."""
        if _name_in(text).rpartition("/")[2] != STATUS_NAME:
            return
        try:
            item = msgspec.json.decode(text, type=StatusMap)
            item.strip(self._pool)
            item.api_version, item.kind = "v1", "ConfigMap"  # a list's items have neither
        except (msgspec.DecodeError, ValueError):
            return
        if status := item.record(self._pool):
            self._statuses.append(status)
            if self._copy:
                self._copy.write(item)

    def begin_list(self) -> None:
        if self._copy:
            self._copy.hold()

    def end_list(self, kind: Kind, *, complete: bool) -> None:
        """Keep what was added since `begin_list`, or drop it if the list could not be finished."""
        if complete:
            self.listed.add(kind.name)
        else:
            self._count -= len(self._found[kind.name])
            self._found[kind.name].clear()
        if self._copy:
            self._copy.release(keep=complete)

    def _add(self, kind: Kind, item: KubeObject) -> None:
        metadata = item.metadata
        if not metadata.name:
            raise BadInputError("metadata.name is missing")
        check_time(metadata.creation_timestamp)
        check_time(metadata.deletion_timestamp)
        metadata.namespace = (metadata.namespace or "default") if kind.namespaced else ""
        item.kind = kind.name
        if self._copy:
            item.api_version = kind.api_version
            item.strip(self._pool)
            self._copy.write(item)
        entry = (metadata.resource_version, item.record(self._pool))
        # A space sorts before every character of a name, so these keys sort as pairs would.
        found, key = self._found[kind.name], f"{metadata.namespace} {metadata.name}"
        earlier = found.setdefault(key, entry)
        if earlier is not entry:
            if key == " kube-system" and kind.name == "Namespace" and earlier[1][1] != metadata.uid:
                raise BadInputError("it has two UIDs, so the input mixes two clusters")
            found[key] = _newer(earlier, entry)

    def cluster(self) -> Cluster:
        csi_nodes, namespaces = self._by_name("CSINode"), self._by_name("Namespace")
        nodes = tuple(
            replace(node, volume_limits=limits, csi_drivers=drivers)
            for node in self._records("Node")
            for limits, drivers in [csi_nodes.get(node.name, (EMPTY, None))]
        )
        pods = self._records("Pod")
        controllers = [each for kind in _CONTROLLER_KINDS for each in self._records(kind)]
        controllers.sort(key=lambda each: (each.namespace, each.name))
        check_sums(nodes, pods, controllers)
        ranges = tuple(item for items in self._records("LimitRange") for item in items)
        forbidden = frozenset(self.forbidden - self.listed)
        present = {name for name, found in self._found.items() if found} | self.listed
        return Cluster(
            nodes=nodes,
            pods=pods,
            controllers=tuple(_with_default_amounts(controllers, ranges)),
            budgets=self._records("PodDisruptionBudget"),
            services=self._records("Service"),
            namespace_labels={name: labels for name, (labels, _) in namespaces.items()},
            claims=self._records("PersistentVolumeClaim"),
            volumes=self._records("PersistentVolume"),
            storage_classes=self._records("StorageClass"),
            storage_capacities=self._records("CSIStorageCapacity"),
            capacity_drivers=frozenset(self._records("CSIDriver")),
            attachments=self._records("VolumeAttachment"),
            autoscalers=self._records("VerticalPodAutoscaler"),
            horizontal_autoscalers=horizontal.merged(
                self._records("HorizontalPodAutoscaler"), self._records("ScaledObject"), controllers
            ),
            autoscaler_status=max(self._statuses, key=attrgetter("updated"), default=None),
            node_metrics=self._metrics("NodeMetrics"),
            pod_metrics=self._metrics("PodMetrics"),
            measured_at=self._measured_at(),
            limit_ranges=ranges,
            quotas=self._records("ResourceQuota"),
            node_pools=self._records("NodePool"),
            uid=namespaces.get("kube-system", (EMPTY, ""))[1],
            absent_kinds=frozenset({kind.name for kind in KINDS} - present - forbidden),
            forbidden_kinds=forbidden,
            warnings=(*_refusals(forbidden), *_doubts(nodes, pods)),
        )

    def namespaces(self) -> frozenset[str]:
        """Return those in which any object was seen, even one of which no record is kept."""
        keys = (key for found in self._found.values() for key in found)
        return frozenset({key.partition(" ")[0] for key in keys} - {""})

    def _records(self, kind: str) -> tuple[Any, ...]:
        found = self._found[kind]
        return tuple([record for key in sorted(found) if (record := found[key][1]) is not None])

    def _metrics(self, kind: str) -> dict[str, tuple[int, int]]:
        found = self._found[kind].items()
        return {key.lstrip().replace(" ", "/"): read[0] for key, (_, read) in found if read}

    def _measured_at(self) -> datetime | None:
        found = (*self._found["NodeMetrics"].values(), *self._found["PodMetrics"].values())
        return max((read[1] for _, read in found if read and read[1]), default=None)

    def _by_name(self, kind: str) -> dict[str, Any]:
        found = self._found[kind]
        return {key[1:]: found[key][1] for key in sorted(found)}


def _with_default_amounts(
    controllers: list[Controller], ranges: tuple[LimitRange, ...]
) -> Iterator[Controller]:
    """A LimitRange that is newer than a pod makes the pod's successor larger."""
    by_namespace = {name: [*each] for name, each in groupby(ranges, attrgetter("namespace"))}
    for controller in controllers:
        if controller.template and (own := by_namespace.get(controller.namespace)):
            yield replace(controller, template=with_defaults(controller.template, own))
        else:
            yield controller


def _newer(first: tuple[str, Any], second: tuple[str, Any]) -> tuple[str, Any]:
    if first[1] != second[1] and (first[0] == second[0] or not (first[0] and second[0])):
        raise BadInputError("it is given twice, differently, and neither is marked as the newer")
    return max(first, second, key=lambda entry: (len(entry[0]), entry[0]))


def _name_in(text: bytes | msgspec.Raw) -> str:
    try:
        metadata = msgspec.json.decode(text, type=_Named).metadata
    except (msgspec.DecodeError, UnicodeError):
        metadata = _Name()
    return f"{metadata.namespace or ''}/{metadata.name or '(no name)'}".removeprefix("/")[:320]


def _refusals(forbidden: frozenset[str]) -> Iterator[str]:
    for kind in sorted(forbidden - ASSUMED_IF_REFUSED.keys()):
        yield (
            f"The API server refused to list {KIND_BY_NAME[kind].resource} (403), so whatever "
            "depends on them is held. Grant `list` on them to plan in full."
        )
    if newer := [kind for kind in ASSUMED_IF_REFUSED if kind in forbidden]:
        plurals = listed([KIND_BY_NAME[kind].plural for kind in newer], len(newer))
        assumed = ", and that ".join(ASSUMED_IF_REFUSED[kind] for kind in newer)
        yield (
            f"The API server refused to list {plurals} (403), so the plan assumes that {assumed}. "
            "Apply deploy/cluster-role.yaml again."
        )


def _doubts(nodes: tuple[Node, ...], pods: tuple[Pod, ...]) -> Iterator[str]:
    known = {"", *(node.name for node in nodes)}
    if strays := [pod for pod in pods if pod.node_name not in known]:
        yield (
            f"Not every pod's node was listed: {counted(len(strays), 'pod')} on unknown nodes, "
            f"such as {strays[0].key} on {strays[0].node_name}."
        )
    # Only a real kubelet reports images, and a real node always runs some system pod.
    only_namespace = pods and pods[0].namespace == pods[-1].namespace != "kube-system"
    if only_namespace and any(node.images for node in nodes):
        yield (
            f"Every pod is in the namespace {pods[0].namespace}. If the dump was taken without -A, "
            "nodes look emptier than they are and the plan is not safe."
        )
