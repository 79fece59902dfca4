"""Reads a cluster from what kubectl printed."""

import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import Any, BinaryIO, cast

import msgspec

from kube_sunset.kube.assembly import Assembly, collector_paused
from kube_sunset.kube.dumps.files import check_size, dump_files
from kube_sunset.kube.dumps.lists import ListReader, used_kind
from kube_sunset.kube.stripped import SnapshotWriter
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.errors import BadInputError

_STDIN = "-"


def read_cluster(
    paths: Sequence[str], copy_to: BinaryIO | None = None, *, keep_annotations: Collection[str] = ()
) -> Cluster:
    """Read files, folders and standard input (`-`) as one dump.

    `copy_to` receives the stripped snapshot. `keep_annotations` names annotations to keep besides
    those that the built-in rules read.
    """
    copy = None if copy_to is None else SnapshotWriter(copy_to)
    assembly = Assembly(keep_annotations, copy)
    reader = ListReader(assembly)
    names = list(dict.fromkeys(map(str, paths)))
    with collector_paused():
        for name in names:
            with _blaming(name):
                files = dump_files(Path(name)) if name != _STDIN and Path(name).is_dir() else [name]
            found = [_read_file(reader, str(file)) for file in files]
            with _blaming(name):
                if not any(found):
                    raise BadInputError("it holds no Kubernetes objects as JSON or YAML")
        cluster = assembly.cluster()
    with _blaming(", ".join(names)):
        if kinds := reader.unfinished_kinds:
            raise BadInputError(f"the {kinds[0]} list has more pages than were saved")
        if not cluster.nodes:
            raise BadInputError("there are no nodes in the dump; add `kubectl get nodes -o json`")
        if not cluster.pods:
            raise BadInputError(
                "there are nodes but no pods in the dump, so every node would look empty; "
                "add `kubectl get pods -A -o json`"
            )
    if copy:
        copy.finish(assembly.listed, assembly.forbidden)
    return cluster


def cluster_from_objects(
    items: Iterable[dict[str, Any]], *, keep_annotations: Collection[str] = ()
) -> Cluster:
    """Build a cluster from decoded objects, each with its `kind`. It may have no node or pod."""
    assembly = Assembly(keep_annotations)
    for item in items:
        if kind := used_kind(item.get("kind"), item.get("apiVersion")):
            assembly.add(kind, msgspec.json.encode(item))
    return assembly.cluster()


def _read_file(reader: ListReader, name: str) -> bool:
    with _blaming(name):
        if name == _STDIN:
            return reader.read(cast(BufferedIOBase, sys.stdin.buffer))
        check_size(Path(name).stat().st_size)
        with Path(name).open("rb") as stream:
            return reader.read(stream)


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    """Put the file's name before an error, and keep the whole on one printable line."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (BadInputError, OSError) as error:
        cause = (error.strerror if isinstance(error, OSError) else None) or error
        message = f"{'standard input' if name == _STDIN else name}: {cause}"
        printable = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in message)
        raise BadInputError(printable) from None
