"""Writes a cluster as a snapshot that holds only what kube-sunset reads."""

import shutil
from collections.abc import Collection, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from kube_sunset.kube.anonymize import anonymize as copy_anonymized
from kube_sunset.kube.snapshot import read_cluster
from kube_sunset.model.cluster import Cluster


def write_snapshot(
    output: BinaryIO,
    snapshots: Sequence[str] = (),
    kubeconfig: Path | None = None,
    context: str | None = None,
    *,
    anonymize: bool = False,
    keep_annotations: Collection[str] = (),
) -> Cluster:
    """Write the dumps or, with none, the live cluster as one JSON List, and return what was read.

    Nothing is written unless the whole cluster could be read.
    """
    with TemporaryFile() as stripped:
        if snapshots:
            cluster = read_cluster(snapshots, stripped, keep_annotations=keep_annotations)
        else:
            from kube_sunset.kube.client import connect  # a dump needs no network library
            from kube_sunset.kube.live import read_live

            connection = connect(kubeconfig, context)
            cluster = read_live(connection, stripped, keep_annotations=keep_annotations)
        if anonymize:
            copy_anonymized(stripped, output, keep_annotations)
        else:
            stripped.seek(0)
            shutil.copyfileobj(stripped, output)
    return cluster
