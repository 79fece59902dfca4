"""Reads the JSON files that kube-sunset itself writes, each of which has a `schema_version`."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from kube_sunset.model.errors import BadInputError
from kube_sunset.model.frozen import Document

Stored = TypeVar("Stored", bound=Document)


def read_versioned(
    path: Path, model: type[Stored], *, noun: str, marker: str, largest: int, remedy: str
) -> Stored:
    """`marker` is a field that tells this kind of file from the others, which have versions too."""
    try:
        with path.open("rb") as file:
            data = file.read(largest + 1)
    except OSError as error:
        raise BadInputError(f"{path}: cannot read the {noun}: {error.strerror}.") from error
    if len(data) > largest:
        raise BadInputError(f"{path}: not a {noun}: it is over {largest >> 20} MiB.")
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        cause = error if data.strip() else "it is empty"
        raise BadInputError(f"{path}: the {noun} is corrupt: {cause}. {remedy}") from error

    fields = document if isinstance(document, dict) else {}
    version, known = fields.get("schema_version"), model.model_fields["schema_version"].default
    if isinstance(version, int) and version > known:
        raise BadInputError(
            f"{path}: the {noun} has version {version}, and this kube-sunset reads "
            f"version {known}. Upgrade kube-sunset."
        )
    if version != known or marker not in fields:
        missing = marker if version == known else f"schema_version {known}"
        raise BadInputError(f"{path}: not a {noun}: it has no {missing}.")
    try:
        return model.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise BadInputError(
            f"{path}: the {noun} is corrupt at {where!r}: {first['msg']}. {remedy}"
        ) from error
