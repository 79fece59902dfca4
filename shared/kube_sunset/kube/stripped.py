"""The snapshot that kube-sunset writes: a List of stripped objects, and what was asked for."""

from collections.abc import Collection, Iterator
from typing import BinaryIO

import msgspec

SNAPSHOT_VERSION = 1

_START = b'{"apiVersion":"v1","kind":"List","items":['
_END = b'],"kubeSunset":'

_encode = msgspec.json.Encoder().encode


class Provenance(msgspec.Struct, rename="camel"):
    """The List's `kubeSunset` field. It tells an empty list from a refused one."""

    version: int
    listed: list[str] = []
    forbidden: list[str] = []
    # Both are judged of the source, since stripping and anonymizing remove some of the evidence.
    all_namespaces: bool = False
    partial: bool = False


class SnapshotWriter:
    """Writes one object a line, as they come."""

    def __init__(self, output: BinaryIO) -> None:
        self._output = output
        self._separator = b"\n"
        self._held: list[bytes] | None = None
        output.write(_START)

    def write(self, item: object) -> None:
        if self._held is None:
            self._put(_encode(item))
        else:
            self._held.append(_encode(item))

    def hold(self) -> None:
        """Keep objects back until `release`, since what is written cannot be taken back."""
        self._held = []

    def release(self, *, keep: bool) -> None:
        held, self._held = self._held, None
        for text in held if held and keep else ():
            self._put(text)

    def finish(
        self,
        listed: Collection[str],
        forbidden: Collection[str],
        *,
        all_namespaces: bool = False,
        partial: bool = False,
    ) -> None:
        provenance = Provenance(
            SNAPSHOT_VERSION, sorted(listed), sorted(forbidden), all_namespaces, partial
        )
        self._output.write(b"\n" + _END + _encode(provenance) + b"}\n")

    def _put(self, text: bytes) -> None:
        self._output.write(self._separator + text)
        self._separator = b",\n"


def written_objects(snapshot: BinaryIO) -> Iterator[bytes]:
    """Return the JSON of each object in what a SnapshotWriter wrote."""
    snapshot.seek(0)
    return (line.rstrip(b",\n") for line in snapshot if not line.startswith((_START, _END)))


def read_provenance(snapshot: BinaryIO) -> Provenance:
    snapshot.seek(0)
    last = next(line for line in snapshot if line.startswith(_END))
    return msgspec.json.decode(last.removeprefix(_END).removesuffix(b"}\n"), type=Provenance)
