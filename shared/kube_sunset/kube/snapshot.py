"""Reads a cluster from what kubectl printed."""

import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from kube_sunset.kube.assembly import Assembly, collector_paused
from kube_sunset.kube.dumps.files import check_size, text_blocks
from kube_sunset.kube.dumps.folders import FolderReader, blaming, is_folder
from kube_sunset.kube.dumps.lists import ListReader, used_kind
from kube_sunset.kube.partial import Scope, judged
from kube_sunset.kube.stripped import SnapshotWriter
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.units import counted, listed

_STDIN = "-"


def read_cluster(
    paths: Sequence[str],
    copy_to: BinaryIO | None = None,
    *,
    keep_annotations: Collection[str] = (),
    allow_partial: bool = True,
) -> Cluster:
    """Read files, folders, archives and standard input (`-`) as one dump.

    `copy_to` receives the stripped snapshot. `keep_annotations` names annotations to keep besides
    those that the built-in rules read. A dump that lacks pods is marked or, without
    `allow_partial`, refused.
    """
    copy = None if copy_to is None else SnapshotWriter(copy_to)
    assembly = Assembly(keep_annotations, copy)
    reader = ListReader(assembly)
    folders = FolderReader(reader)
    names = {name: "standard input" if name == _STDIN else name for name in map(str, paths)}
    with collector_paused():
        for name, shown in names.items():
            with blaming(shown):
                if not _read(name, reader, folders):
                    raise BadInputError("it holds no Kubernetes objects as JSON or YAML")
        # One namespace's list does not make up for another's that failed.
        unreadable = folders.unreadable.keys() - {"Node", "Pod"}
        assembly.listed -= unreadable
        with blaming(", ".join(names.values())):
            cluster = assembly.cluster()
            cluster = replace(
                cluster,
                absent_kinds=cluster.absent_kinds - unreadable,
                forbidden_kinds=cluster.forbidden_kinds | unreadable,
            )
            _check_whole(cluster, reader)
            scope = _scope(cluster, assembly, reader, folders, alone=len(names) == 1)
            cluster = judged(cluster, scope, allow_partial=allow_partial)
    if copy:
        copy.finish(
            assembly.listed,
            assembly.forbidden | unreadable,
            all_namespaces=scope.all_namespaces,
            partial=cluster.partial,
        )
    return replace(cluster, warnings=(*cluster.warnings, *_passed_over(folders)))


def cluster_from_objects(
    items: Iterable[dict[str, Any]], *, keep_annotations: Collection[str] = ()
) -> Cluster:
    """Build a cluster from decoded objects, each with its `kind`. It may have no node or pod."""
    assembly = Assembly(keep_annotations)
    for item in items:
        if kind := used_kind(item.get("kind"), item.get("apiVersion")):
            assembly.add(kind, msgspec.json.encode(item))
        elif item.get("kind") == "ConfigMap":
            assembly.add_config_map(msgspec.json.encode(item))
    return assembly.cluster()


def _read(name: str, reader: ListReader, folders: FolderReader) -> bool:
    if name == _STDIN:
        return reader.read(text_blocks(sys.stdin.buffer))
    path = Path(name)
    if is_folder(path):
        return folders.read(path)
    check_size(path.stat().st_size)
    with path.open("rb") as stream:
        return reader.read(text_blocks(stream))


def _check_whole(cluster: Cluster, reader: ListReader) -> None:
    if kinds := reader.unfinished_kinds:
        raise BadInputError(f"the {kinds[0]} list has more pages than were saved")
    if not cluster.nodes:
        raise BadInputError("there are no nodes in the dump; add `kubectl get nodes -o json`")
    if not cluster.pods:
        raise BadInputError(
            "there are nodes but no pods in the dump, so every node would look empty; "
            "add `kubectl get pods -A -o json`"
        )
    if any("***HIDDEN***" in node.name for node in cluster.nodes):
        raise BadInputError(
            "node names are redacted, so nodes cannot be told apart; run `kube-sunset snapshot`"
        )


def _scope(
    cluster: Cluster, assembly: Assembly, reader: ListReader, folders: FolderReader, *, alone: bool
) -> Scope:
    admitted = ""
    if report := folders.unreadable.get("Pod"):
        admitted = f"{report} reports that pods could not be listed"
    # Another input may have the rest.
    elif alone and [each.partial for each in reader.provenances] == [True]:
        admitted = "the snapshot was made from a dump that lacked some"
    # The first release did not record it, but only its live reading listed these kinds.
    live = any(
        each.all_namespaces
        or {"CSIDriver", "CSIStorageCapacity"} <= {*each.listed, *each.forbidden}
        for each in reader.provenances
    )
    # `cluster-info dump -A` has no Namespaces, and finds kube-public and kube-node-lease empty.
    walked = reader.empty_pod_lists >= 2 and "Namespace" in cluster.absent_kinds
    return Scope(assembly.namespaces(), live or walked, admitted)


def _passed_over(folders: FolderReader) -> Iterator[str]:
    if skipped := sorted(folders.skipped):
        yield (
            f"Skipped {counted(len(skipped), 'file')} with no Kubernetes objects: "
            f"{listed(skipped, 2)}."
        )
    for kind, report in sorted(folders.unreadable.items()):
        yield f"{report} reports that {kind} objects could not be collected."
