"""The file in which the command line keeps its memory between runs."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kube_sunset.model.errors import BadInputError
from kube_sunset.model.memory import Memory
from kube_sunset.service.versioned_file import read_versioned

LARGEST_STATE = 16 * 2**20


def read_state(path: Path) -> Memory:
    """A file that does not exist yet is an empty memory."""
    try:
        return read_versioned(
            path,
            Memory,
            noun="state file",
            marker="unneeded_since",
            largest=LARGEST_STATE,
            remedy="Delete it to start every clock again.",
        )
    except BadInputError as error:
        if isinstance(error.__cause__, FileNotFoundError):
            return Memory()
        raise


def check_writable(path: Path) -> None:
    """Raise now what `write_state` would raise only after the search."""
    with _draft_beside(path):
        pass


def write_state(path: Path, memory: Memory) -> None:
    """Replace the file in one step, so that a crash leaves either the old state or the new."""
    with _draft_beside(path) as draft:
        with draft.open("wb") as file:
            file.write(memory.model_dump_json(indent=2).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path.resolve())


@contextmanager
def _draft_beside(path: Path) -> Iterator[Path]:
    parent = path.resolve().parent
    try:
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent, prefix=".kube-sunset-") as folder:
            yield Path(folder, "state.json")
    except OSError as error:
        raise BadInputError(f"{path}: cannot write the state file: {error.strerror}.") from error
