"""Gives the content of a file as blocks of UTF-8."""

import codecs
import gzip
import json
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

from kube_sunset.model.errors import BadInputError

MAX_BYTES = 8 * 2**30
# Indented dumps shrink about 30 times, and gzip cannot do better than about 1,000.
MAX_EXPANSION = 400
BLOCK_BYTES = 2**21

_GZIP_MAGIC = b"\x1f\x8b"
_LOG_START, _LOG_END = b"==== START logs for ", b"==== END logs for "


def text_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    try:
        yield from _without_logs(_as_utf8(unpacked(stream)))
    except UnicodeError as error:
        raise BadInputError(f"the text is damaged or cut off: {error}") from None


def unpacked(stream: IO[bytes]) -> Iterator[bytes]:
    source = _Counted(stream)
    content = gzip.GzipFile(fileobj=source, mode="rb") if source.head == _GZIP_MAGIC else source
    size = 0
    try:
        while block := content.read(BLOCK_BYTES):
            size += len(block)
            check_expansion(size, source.count)
            yield block
    except EOFError:
        raise BadInputError("the gzip file is cut off") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise BadInputError(f"the gzip file is damaged: {error}") from None


def check_expansion(size: int, packed: int) -> None:
    check_size(size)
    if size > 16 * 2**20 and size > MAX_EXPANSION * packed:
        raise BadInputError(
            f"it unpacks to more than {MAX_EXPANSION} times its size, which is the limit"
        )


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise BadInputError(f"it is larger than {MAX_BYTES // 2**30} GiB, which is the limit")


class _Counted:
    """Counts what is read, and shows the first bytes beforehand, which a pipe cannot."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.head = stream.read(len(_GZIP_MAGIC))
        self.count = 0

    def read(self, size: int, /) -> bytes:
        head, self.head = self.head[:size], self.head[size:]
        data = head + self._stream.read(size - len(head))
        self.count += len(data)
        return data

    def seek(self, offset: int, /) -> int:
        return self._stream.seek(offset)


def _as_utf8(blocks: Iterator[bytes]) -> Iterable[bytes]:
    first = next(blocks, b"")
    encoding, content = json.detect_encoding(first), chain([first], blocks)
    return content if encoding == "utf-8" else map(str.encode, codecs.iterdecode(content, encoding))


def _without_logs(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Drop the container logs that `kubectl cluster-info dump` prints between its lists."""
    start, end = b"\n" + _LOG_START, _LOG_END
    awaited, rest = start, b""
    for block in blocks:
        rest += block
        while (at := rest.find(awaited)) >= 0:
            if awaited is start:
                yield rest[: at + 1]
            # A log may lack its last line end, so the end mark is not always first on its line.
            rest = rest[at:]
            awaited = {start: end, end: b"\n", b"\n": start}[awaited]
        if awaited is start:
            yield rest[: -len(start)]
        rest = rest[-len(start) :]
    if awaited is end:
        raise BadInputError("the file is cut off, in the middle of a container's log")
    if awaited is start:
        yield rest
