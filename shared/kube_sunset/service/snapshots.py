"""Writes a cluster as a snapshot that holds only what kube-sunset reads."""

import shutil
from collections.abc import Collection, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from kube_sunset.kube.anonymize import anonymize as copy_anonymized
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.errors import BadInputError
from kube_sunset.service.history_file import history_bytes, read_history_file
from kube_sunset.service.loading import load_cluster


def write_snapshot(
    output: BinaryIO,
    snapshots: Sequence[str] = (),
    kubeconfig: Path | None = None,
    context: str | None = None,
    *,
    anonymize: bool = False,
    keep_annotations: Collection[str] = (),
    history: tuple[Path, Path] | None = None,
) -> Cluster:
    """Write the dumps or, with none, the live cluster as one JSON List, and return what was read.

    Nothing is written unless the whole cluster could be read. `history` is a saved history, and
    where to write it with the same aliases.
    """
    past = read_history_file(history[0], usage=True) if history else None
    with TemporaryFile() as stripped:
        cluster = load_cluster(
            snapshots, kubeconfig, context, keep_annotations, stripped, metrics=True
        )
        if anonymize:
            past = copy_anonymized(stripped, output, keep_annotations, past)
        else:
            stripped.seek(0)
            shutil.copyfileobj(stripped, output)
    if history and past:
        try:
            history[1].write_bytes(history_bytes(past))
        except OSError as error:
            raise BadInputError(f"{history[1]}: cannot write it: {error.strerror}.") from error
    return cluster
