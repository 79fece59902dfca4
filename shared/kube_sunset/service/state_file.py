"""The file in which the command line keeps its memory between runs."""

import json
import os
import tempfile
from pathlib import Path

from pydantic import ValidationError

from kube_sunset.model.errors import BadInputError
from kube_sunset.model.memory import MEMORY_VERSION, Memory

LARGEST_STATE = 16 * 2**20
_REMEDY = "Delete it to start every clock again."


def read_state(path: Path) -> Memory:
    """A file that does not exist yet is an empty memory."""
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_STATE + 1)
    except FileNotFoundError:
        return Memory()
    except OSError as error:
        raise BadInputError(f"{path}: cannot read the state file: {error.strerror}.") from error
    if len(data) > LARGEST_STATE:
        raise BadInputError(f"{path}: not a state file: it is over {LARGEST_STATE >> 20} MiB.")
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        cause = error if data.strip() else "it is empty"
        raise BadInputError(f"{path}: the state file is corrupt: {cause}. {_REMEDY}") from error
    _check_version(path, document)
    try:
        return Memory.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise BadInputError(
            f"{path}: the state file is corrupt at {where!r}: {first['msg']}. {_REMEDY}"
        ) from error


def write_state(path: Path, memory: Memory) -> None:
    """Replace the file in one step, so that a crash leaves either the old state or the new."""
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".kube-sunset-") as folder:
            draft = Path(folder, "state.json")
            with draft.open("wb") as file:
                file.write(memory.model_dump_json(indent=2).encode() + b"\n")
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        raise BadInputError(f"{path}: cannot write the state file: {error.strerror}.") from error


def _check_version(path: Path, document: object) -> None:
    fields = document if isinstance(document, dict) else {}
    version = fields.get("schema_version")
    if isinstance(version, int) and version > MEMORY_VERSION:
        raise BadInputError(
            f"{path}: the state file has version {version}, and this kube-sunset reads "
            f"version {MEMORY_VERSION}. Upgrade kube-sunset."
        )
    # A plan has a version too, and must not be overwritten because of a slip in a flag.
    for name, present in (
        ("schema_version 1", version == MEMORY_VERSION),
        ("unneeded_since", "unneeded_since" in fields),
    ):
        if not present:
            raise BadInputError(f"{path}: not a state file: it has no {name}.")
