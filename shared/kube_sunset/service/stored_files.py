"""The versioned JSON files that kube-sunset writes and reads again: plans and its state."""

import json
import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from kube_sunset.model.configuration import Configuration, GroupAdvice
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.evictions import Evictions
from kube_sunset.model.frozen import Document
from kube_sunset.model.memory import Memory
from kube_sunset.model.messages import BatchMessage
from kube_sunset.model.plan import Plan
from kube_sunset.model.stated_configuration import StatedConfiguration
from kube_sunset.planner.groups import upgraded

Stored = TypeVar("Stored", bound=Document)


def read_versioned(
    path: Path,
    model: type[Stored],
    *,
    noun: str,
    marker: str,
    largest: int,
    remedy: str,
    by_hand: bool = False,
) -> Stored:
    """`marker` is a field that tells this kind of file from the others, which have versions too.

    One that is written `by_hand` may leave its version out.
    """
    document = _read_json(path, noun, largest, remedy)
    return _validated(path, document, model, noun, marker, remedy, by_hand=by_hand)


def _read_json(path: Path, noun: str, largest: int, remedy: str) -> object:
    try:
        with path.open("rb") as file:
            data = file.read(largest + 1)
    except OSError as error:
        raise BadInputError(f"{path}: cannot read the {noun}: {error.strerror}.") from error
    if len(data) > largest:
        raise BadInputError(f"{path}: not a {noun}: it is over {largest >> 20} MiB.")
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        cause = error if data.strip() else "it is empty"
        raise BadInputError(f"{path}: the {noun} is corrupt: {cause}. {remedy}") from error


def _validated(
    path: Path,
    document: object,
    model: type[Stored],
    noun: str,
    marker: str,
    remedy: str,
    *,
    by_hand: bool = False,
) -> Stored:
    fields = document if isinstance(document, dict) else {}
    known = model.model_fields["schema_version"].default
    version = fields.get("schema_version", known if by_hand else None)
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
        cause, state = first["msg"].removeprefix("Value error, "), "wrong" if by_hand else "corrupt"
        raise BadInputError(
            f"{path}: the {noun} is {state} at {where!r}: {cause}. {remedy}"
        ) from error


LARGEST_PLAN = 256 * 2**20


_PLAN_REMEDY = "`kube-sunset plan --output json` writes one."


def read_plan(path: Path) -> Plan:
    return _plan(path, _read_json(path, "plan", LARGEST_PLAN, _PLAN_REMEDY))


def read_plan_or_evictions(path: Path) -> Plan | Evictions:
    """The file is read once, since it may be a pipe. A `batch` message of the stack will do."""
    document = _read_json(path, "plan", LARGEST_PLAN, _PLAN_REMEDY)
    if not (isinstance(document, dict) and "batches" in document):
        return _plan(path, document)
    noun, remedy = "list of evictions", "`kube-sunset evictions --output json` writes one."
    if document.get("kind") != "batch":
        return _validated(path, document, Evictions, noun, "batches", remedy)
    message = _validated(path, document, BatchMessage, noun, "batches", remedy)
    if message.truncated:
        raise BadInputError(
            f"{path}: the message is truncated. Apply the `document` that it names."
        )
    fields = {
        name: document[name] for name in ("schema_version", "generated_at", "cordons", "batches")
    }
    released = {"released": [*range(len(message.batches))]}
    return _validated(path, fields | released, Evictions, noun, "batches", remedy)


def _plan(path: Path, document: object) -> Plan:
    plan = _validated(path, document, Plan, "plan", "steps", _PLAN_REMEDY)
    if fault := _inconsistency(plan):
        raise BadInputError(f"{path}: {fault}.")
    return upgraded(plan)


def _inconsistency(plan: Plan) -> str | None:
    """Catch what an edit by hand may have broken."""
    retired = {name for step in plan.steps for name in step.retire}
    cordoned = {name for step in plan.steps for name in step.cordon}
    if unknown := retired - {node.name for node in plan.nodes}:
        return f"the plan retires {min(unknown)!r}, which is not among its nodes"
    if kept := cordoned - retired:
        return f"the plan cordons {min(kept)!r} and never retires it"
    for verb, names in (
        ("adds", [each.name for step in plan.steps for each in step.add]),
        ("evicts", [each.key for step in plan.steps for each in step.evict]),
        ("retires", [name for step in plan.steps for name in step.retire]),
    ):
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            return f"the plan {verb} {twice[0]!r} twice"
    return None


LARGEST_CONFIGURATION = 16 * 2**20


def read_configuration(path: Path) -> Configuration:
    return read_versioned(
        path,
        StatedConfiguration,
        noun="configuration",
        marker="groups",
        largest=LARGEST_CONFIGURATION,
        remedy="`kube-sunset groups --output json` writes one to start from.",
        by_hand=True,
    )


def read_group_advice(path: Path) -> GroupAdvice:
    return read_versioned(
        path,
        GroupAdvice,
        noun="report on groups",
        marker="monthly_bill_now",
        largest=LARGEST_CONFIGURATION,
        remedy="`kube-sunset groups --output json` writes it.",
    )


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
