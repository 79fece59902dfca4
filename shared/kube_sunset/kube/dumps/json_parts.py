"""Reads JSON documents that follow one another, and long lists a stretch at a time.

The indented dump of a large cluster takes gigabytes. So the text read so far is cut where an
object seems to start, and closed. Only a true boundary gives valid JSON, so a wrong guess costs
time and never changes the result.
"""

import re
from collections.abc import Iterable, Iterator

import msgspec

from kube_sunset.kube.dumps.part import Part, Piece
from kube_sunset.model.errors import BadInputError

MAX_OBJECT_BYTES = 32 * 2**20

_BOUNDARY = re.compile(
    rb'\}\s{0,80}(,?)\s{0,80}(?=\{\s{0,80}(?:"(?:apiVersion|kind)": {0,2}"[^"]{0,80}",\s{0,80})*+'
    rb'"(?:metadata|items|data|spec|status|involvedObject|count)")'
)
_GUESSES = 8

_split = msgspec.json.Decoder(msgspec.Raw).decode_lines
_decode_parts = msgspec.json.Decoder(Part).decode_lines


def json_parts(blocks: Iterable[bytes]) -> Iterator[Piece]:
    text, tried = b"", 0
    for block in blocks:
        text += block
        if len(text) > max(2 * tried, len(block) // 2, 2**16):
            pieces, text = _take_complete(text)
            yield from pieces
            tried = 0 if pieces else len(text)
        if len(text) > MAX_OBJECT_BYTES:
            _pieces(text, may_be_cut=True)
            raise BadInputError(
                f"one object is larger than {MAX_OBJECT_BYTES // 2**20} MiB, which is the limit"
            )
    yield from _pieces(text)


def _take_complete(text: bytes) -> tuple[list[Piece], bytes]:
    """Return the complete objects in `text`, and a text that goes on where they end."""
    for boundary in _last_boundaries(text):
        in_list = bool(boundary[1])
        try:
            pieces = _decode(text[: boundary.start() + 1] + b"]}" * in_list)
        except (msgspec.DecodeError, RecursionError, UnicodeError):
            continue
        rest, last = text[boundary.end() :], pieces[-1][0]
        if not in_list:
            return pieces, rest
        if last.items:
            last.more = True
            header = {"apiVersion": last.api_version, "kind": last.kind, "metadata": last.metadata}
            return pieces, msgspec.json.encode(header)[:-1] + b',"items":[' + rest
    return [], text


def _last_boundaries(text: bytes) -> list[re.Match[bytes]]:
    for start in (len(text) - 2**16, len(text) - 2**21):
        if found := list(_BOUNDARY.finditer(text, max(start, 0))):
            return found[: -_GUESSES - 1 : -1]
    return []


def _decode(text: bytes) -> list[Piece]:
    parts = _decode_parts(text)
    if all(part.items is not msgspec.UNSET for part in parts):
        return [(part, b"") for part in parts]
    return list(zip(parts, _split(text), strict=True))


def _pieces(text: bytes, *, may_be_cut: bool = False) -> list[Piece]:
    try:
        return _decode(text)
    except msgspec.ValidationError as error:
        raise BadInputError(f"it is not a list of Kubernetes objects: {error}") from None
    except msgspec.DecodeError as error:
        if "truncated" not in str(error):
            raise BadInputError(_malformed(text, str(error))) from None
        if may_be_cut:
            return []
        raise BadInputError("the JSON is cut off before its end") from None


def _malformed(text: bytes, message: str) -> str:
    """Quote the place, since the decoder's offset counts from the start of this stretch."""
    cause, _, offset = message.removesuffix(")").partition(" (byte ")
    at = int(offset or 0)
    near = " ".join(text[max(at - 20, 0) : at + 20].decode(errors="replace").split())
    return f"{cause}, near {near!r}"
