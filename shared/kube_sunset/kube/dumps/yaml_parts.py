"""Reads YAML from the parser's events, so that a long list is never in memory whole.

PyYAML's own loader has no limit on nesting or aliases, and of two lists that were appended to one
file it would silently keep the second.
"""

import re
from collections.abc import Generator, Iterator
from functools import lru_cache
from typing import Any

import msgspec
import yaml

from kube_sunset.kube.dumps.part import Part, Piece
from kube_sunset.model.errors import BadInputError

MAX_DEPTH = 100
MAX_ALIASED_BYTES = 64 * 2**20
MAX_OBJECT_VALUES = 1_000_000
MAX_SCALAR_BYTES = 16 * 2**20

_BATCH = 100
_Parser = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
_TYPED = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}
# troubleshoot redacts a value without quoting it, which YAML takes for an alias.
_REDACTED = re.compile(rb"(?<=[:-] )(\*\*\*HIDDEN\*\*\*[^\s'\"]*)(?=\r?\n)")
_scalars = yaml.SafeLoader("")
_encode = msgspec.json.Encoder().encode


def yaml_parts(blocks: Iterator[bytes]) -> Iterator[Piece]:
    try:
        yield from _Reader(blocks).pieces()
    except yaml.MarkedYAMLError as error:
        line = f" in line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise BadInputError(f"the YAML is damaged or cut off{line}: {error.problem}") from None
    except yaml.YAMLError:
        raise BadInputError("it is neither JSON nor YAML text") from None


@lru_cache(maxsize=1 << 14)
def _plain(text: str) -> Any:
    """Give an unquoted scalar its type. Times stay text, as they are in JSON."""
    tag = _scalars.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    if tag not in _TYPED:
        return text
    try:
        value = _scalars.yaml_constructors[tag](_scalars, yaml.ScalarNode(tag, text))
    except ValueError:
        return text
    return value


class _Reader:
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = (
            _REDACTED.sub(rb"'\1'", block) if b"***HIDDEN" in block else block
            for block in blocks
            if block
        )
        self._block = memoryview(b"")
        self._unparsed = 0
        self._values = 0
        self._aliased = 0
        self._weight = 0
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._parser: Any = _Parser(self)  # type: ignore[arg-type]

    def read(self, size: int) -> bytes:
        """Feed the parser."""
        self._block = self._block or memoryview(next(self._blocks, b""))
        data, self._block = self._block[:size], self._block[size:]
        self._unparsed += len(data)
        if self._unparsed > MAX_SCALAR_BYTES:
            raise BadInputError(
                f"one YAML value is larger than {MAX_SCALAR_BYTES // 2**20} MiB, which is the limit"
            )
        return bytes(data)

    def pieces(self) -> Iterator[Piece]:
        while (event := self._parser.get_event()) is not None:
            self._values = 0
            if isinstance(event, yaml.MappingStartEvent):
                yield from self._document()
            elif isinstance(event, yaml.SequenceStartEvent):
                last = yield from self._items(None, None)
                yield Part(items=last), b""
            elif isinstance(event, yaml.ScalarEvent) and event.value:
                raise BadInputError("it is plain text, and not Kubernetes objects as JSON or YAML")

    def _document(self) -> Iterator[Piece]:
        fields: dict[str, Any] = {}
        while not isinstance(event := self._parser.get_event(), yaml.MappingEndEvent):
            key = self._key(event)
            if key in fields:  # another document starts here, with no `---` before it
                yield _piece(fields)
                fields = {}
            event = self._parser.get_event()
            if key == "items" and isinstance(event, yaml.SequenceStartEvent):
                fields[key] = yield from self._items(fields.get("apiVersion"), fields.get("kind"))
            else:
                fields[key] = self._value(event, 1)
        # Half a YAML list is still valid YAML, but kubectl prints the list's kind last.
        if "items" in fields and "apiVersion" in fields and "kind" not in fields:
            raise BadInputError("the YAML is cut off: its list does not end in `kind: List`")
        yield _piece(fields)

    def _items(self, api_version: Any, kind: Any) -> Generator[Piece, None, list[msgspec.Raw]]:
        """Yield the items of a long list in batches, and return the last batch."""
        batch: list[msgspec.Raw] = []
        while not isinstance(event := self._parser.get_event(), yaml.SequenceEndEvent):
            if len(batch) == _BATCH:
                yield Part(api_version, kind, items=batch, more=True), b""
                batch = []
            self._values = 0
            batch.append(msgspec.Raw(_encode(self._value(event, 2))))
        return batch

    def _key(self, event: Any) -> str:
        if type(event) is not yaml.ScalarEvent:
            raise BadInputError(f"the key in line {event.start_mark.line + 1} is not text")
        self._weight += len(event.value)
        return event.value

    def _value(self, event: Any, depth: int) -> Any:
        self._unparsed = 0
        self._values += 1
        if self._values > MAX_OBJECT_VALUES:
            raise BadInputError(
                f"one object has more than {MAX_OBJECT_VALUES:,} values, which is the limit"
            )
        before, kind = self._weight, type(event)
        self._weight += 8
        if kind is yaml.ScalarEvent:
            text = event.value
            self._weight += len(text)
            value = _plain(text) if event.implicit[0] and len(text) < 40 else text
        elif kind is yaml.AliasEvent:
            return self._alias(event)
        elif depth >= MAX_DEPTH:
            raise BadInputError(f"it is nested more than {MAX_DEPTH} deep, which is the limit")
        elif kind is yaml.MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            value = []
            while type(inner := self._parser.get_event()) is not yaml.SequenceEndEvent:
                value.append(self._value(inner, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = value, self._weight - before
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping = {}
        next_event = self._parser.get_event
        while type(event := next_event()) is not yaml.MappingEndEvent:
            key = self._key(event)
            mapping[key] = self._value(next_event(), depth)
        if merged := mapping.pop("<<", None):
            for defaults in merged if isinstance(merged, list) else [merged]:
                if not isinstance(defaults, dict):
                    raise BadInputError("a YAML merge key (<<) names something other than a map")
                mapping = defaults | mapping
        return mapping

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise BadInputError(f"the YAML alias *{event.anchor} refers to itself or to nothing")
        value, weight = self._anchors[event.anchor]
        self._weight += weight
        self._aliased += weight
        if self._aliased > MAX_ALIASED_BYTES:
            raise BadInputError(
                f"its YAML aliases stand for more than {MAX_ALIASED_BYTES // 2**20} MiB, "
                "which is the limit"
            )
        return value


def _piece(fields: dict[str, Any]) -> Piece:
    text = _encode(fields)
    try:
        return msgspec.json.decode(text, type=Part), text
    except msgspec.ValidationError as error:
        raise BadInputError(f"it is not a list of Kubernetes objects: {error}") from None
