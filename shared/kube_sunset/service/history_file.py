"""The saved history: a zip file, whose checksums show damage and whose usage can stay unread."""

import io
import zipfile
import zlib
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import msgspec
import numpy as np

from kube_sunset.model.errors import BadInputError
from kube_sunset.model.frozen import FrozenMap
from kube_sunset.model.history import History, PastContainer, PastNode, PastWorkload, RecentUsage
from kube_sunset.model.plan import HistorySource

_VERSION = 1
_HEADER, _OBSERVED, _REPLICAS, _USAGE = "history.json", "observed", "replicas", "usage.msgpack"
_RECENT = "recent.msgpack"
# In bytes, unpacked. Replicas take two for each workload and step.
_LARGEST = {_HEADER: 128 * 2**20, _OBSERVED: 2**15, _REPLICAS: 2**30, _USAGE: 2**30, _RECENT: 2**28}


class _Version(msgspec.Struct):
    schema_version: int


class _Header(_Version):
    source: HistorySource
    start: Annotated[datetime, msgspec.Meta(tz=True)]
    step_seconds: Annotated[int, msgspec.Meta(ge=60, le=86_400)]
    cluster_uid: str
    warnings: tuple[str, ...]
    workloads: tuple[PastWorkload, ...]
    nodes: tuple[PastNode, ...]
    packed_steps: Annotated[int, msgspec.Meta(ge=1, le=_LARGEST[_OBSERVED])] | None = None


class _Recent(msgspec.Struct):
    end: Annotated[datetime, msgspec.Meta(tz=True)]
    pods: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    amounts: Annotated[bytes, msgspec.Meta(min_length=1)]


def history_bytes(history: History) -> bytes:
    header = _Header(
        _VERSION,
        history.source,
        history.start,
        int(history.step.total_seconds()),
        history.cluster_uid,
        history.warnings,
        history.workloads,
        history.nodes,
        history.packed_steps,
    )
    members = {
        _HEADER: msgspec.json.encode(header),
        _OBSERVED: history.observed.tobytes(),
        _REPLICAS: history.replicas.astype("<u2", copy=False).tobytes(),
        _USAGE: msgspec.msgpack.encode(history.containers),
    }
    if recent := history.recent:
        stored = _Recent(recent.end, recent.pods, recent.amounts.astype("<f4").tobytes())
        members[_RECENT] = msgspec.msgpack.encode(stored)
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for name, content in members.items():
            if len(content) > _LARGEST[name]:
                raise BadInputError(f"the history's {name} is too large to save: read fewer days")
            method = zipfile.ZIP_STORED if name == _USAGE else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name), content, method, compresslevel=3)
    return output.getvalue()


def read_history_file(path: Path, *, usage: bool = False) -> History:
    try:
        with path.open("rb") as file:
            seekable = file if file.seekable() else io.BytesIO(file.read(_LARGEST[_USAGE]))
            return parse_history(seekable, str(path), usage=usage)
    except OSError as error:
        raise BadInputError(f"{path}: cannot read the history: {error.strerror}.") from error


def parse_history(file: BinaryIO, source: str, *, usage: bool = False) -> History:
    try:
        with zipfile.ZipFile(file) as archive:
            return _parse(archive, source, usage)
    except (
        *(zipfile.BadZipFile, zlib.error, msgspec.MsgspecError),
        *(EOFError, KeyError, OverflowError, RuntimeError, ValueError),
    ) as error:
        cause = " ".join(str(error).split())[:200]
        raise BadInputError(
            f"{source}: not a history, or a damaged one: {cause}. "
            "Save it again with `kube-sunset history`."
        ) from error


def _member(archive: zipfile.ZipFile, name: str) -> bytearray:
    info = archive.getinfo(name)
    if info.file_size > _LARGEST[name]:
        raise ValueError(f"{name} is over {_LARGEST[name]:,} bytes")
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} has an unknown compression")
    content = bytearray()
    with archive.open(name) as member:
        while block := member.read(2**22):
            content += block
    return content


def _resources(_: type, stated: Any) -> FrozenMap[str, int]:
    amounts = msgspec.convert(stated, dict[str, int])
    if not all(0 <= amount <= 10**18 for amount in amounts.values()):
        raise ValueError("an amount is out of range")
    return FrozenMap(amounts)


def _recent(archive: zipfile.ZipFile) -> RecentUsage:
    stored = msgspec.msgpack.decode(_member(archive, _RECENT), type=_Recent)
    amounts = np.frombuffer(stored.amounts, "<f4").reshape(len(stored.pods), 2, -1)
    if ((amounts < 0) | (amounts > 2e18)).any():
        raise ValueError("an amount is out of range")
    return RecentUsage(stored.end, stored.pods, amounts)


def _parse(archive: zipfile.ZipFile, source: str, usage: bool) -> History:
    text = _member(archive, _HEADER)
    version = msgspec.json.decode(text, type=_Version).schema_version
    if version > _VERSION:
        raise BadInputError(
            f"{source}: the history has version {version}, and this kube-sunset reads "
            f"version {_VERSION}. Upgrade kube-sunset."
        )
    header = msgspec.json.decode(text, type=_Header, dec_hook=_resources)
    observed = np.frombuffer(_member(archive, _OBSERVED), np.uint8) > 0
    steps, rows = len(observed), len(header.workloads)
    replicas = np.frombuffer(_member(archive, _REPLICAS), "<u2").reshape(rows, steps)
    containers: tuple[PastContainer, ...] = ()
    if usage:
        containers = msgspec.msgpack.decode(
            _member(archive, _USAGE), type=tuple[PastContainer, ...], dec_hook=_resources
        )
    timelines = [each.periods for each in header.workloads]
    timelines += [periods for each in containers for periods in (each.requests, each.limits)]
    firsts = ([0, *(period.first_step for period in periods), steps - 1] for periods in timelines)
    if not (
        version == _VERSION
        and observed.any()
        and 2000 <= header.start.year < 3000
        and (header.packed_steps or steps) >= steps
        and len({each.key for each in header.workloads}) == rows
        and all(each == sorted(each) for each in firsts)
        and all(0 <= node.first_step < node.end_step <= steps for node in header.nodes)
        and all(0 <= each.workload < rows for each in containers)
    ):
        raise ValueError("its parts do not agree")
    return History(
        header.source,
        header.start.astimezone(UTC),
        timedelta(seconds=header.step_seconds),
        observed,
        header.workloads,
        replicas,
        header.nodes,
        header.cluster_uid,
        header.warnings,
        containers,
        header.packed_steps,
        _recent(archive) if _RECENT in archive.namelist() else None,
    )
