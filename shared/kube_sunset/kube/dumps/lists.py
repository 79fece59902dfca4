"""Works out the kind of each object in a file, and hands those that are used to the assembly."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec

from kube_sunset.kube.assembly import Assembly, check_count
from kube_sunset.kube.dumps.json_parts import json_parts
from kube_sunset.kube.dumps.part import Part, Piece
from kube_sunset.kube.kinds import KIND_BY_NAME, Kind
from kube_sunset.kube.stripped import SNAPSHOT_VERSION, Provenance
from kube_sunset.model.errors import BadInputError

_KIND_BY_LOWER_NAME = {name.lower(): name for name in KIND_BY_NAME}
_JSON_OBJECT = re.compile(rb'\s*\{\s*(?:["}]|$)')
_JSON_ARRAY = re.compile(rb"\s*\[")
_KUBECTL_TEXT = re.compile(rb"\s*(?:NAME(?:SPACE)? {2,}[A-Z]|Name: {2,})")
_KUBECTL_COMPLAINT = re.compile(rb"\s*((?:error:|Error from server|No resources found).{0,200})")


class NotObjectsError(BadInputError):
    """A whole file of something else. `failure` is set where it reports that a request failed."""

    def __init__(self, message: str, failure: str = "") -> None:
        super().__init__(message)
        self.failure = failure


class _Header(msgspec.Struct, rename="camel", gc=False):
    api_version: str | None = None
    kind: str | None = None
    metadata: msgspec.Raw = msgspec.field(default_factory=msgspec.Raw)


_decode_header = msgspec.json.Decoder(_Header).decode


def _header(item: msgspec.Raw) -> _Header:
    try:
        return _decode_header(item)
    except msgspec.DecodeError:
        return _Header()


def used_kind(name: Any, api_version: Any) -> Kind | None:
    """Longhorn has a Node and Knative a Service, so the group must agree too."""
    kind = KIND_BY_NAME.get(name) if isinstance(name, str) else None
    if kind is None and (meant := _KIND_BY_LOWER_NAME.get(str(name).strip().lower())):
        raise BadInputError(f"the kind {name!r} must be written {meant}")
    if kind and api_version and str(api_version).rpartition("/")[0] != kind.group:
        return None
    return kind


class ListReader:
    def __init__(self, assembly: Assembly) -> None:
        self._assembly = assembly
        # Items with no kind, from a list whose own kind comes after them.
        self._waiting: list[msgspec.Raw] = []
        # The pages of one list have its kind and its resourceVersion in common.
        self._first_pages: set[tuple[str, str]] = set()
        self._last_pages: set[tuple[str, str]] = set()
        self._expected: Kind | None = None
        # How many objects were handed over, or tried.
        self.taken = 0
        self.empty_pod_lists = 0
        self.provenances: list[Provenance] = []

    @property
    def unfinished_kinds(self) -> list[str]:
        """Kinds of which the last page is missing."""
        return sorted(kind for kind, _ in self._first_pages - self._last_pages)

    def read(self, blocks: Iterator[bytes], expected: Kind | None = None) -> bool:
        """Read one file, and say whether it had any Kubernetes object or list.

        `expected` is the kind of objects that name none, as in older support bundles.
        """
        self._waiting, self._expected = [], expected
        try:
            return sum(self._take(*piece) for piece in _pieces(blocks)) > 0
        except RecursionError:
            raise BadInputError("it is nested hundreds deep, which is past the limit") from None
        except UnicodeError:
            raise BadInputError("the text is not UTF-8 or UTF-16") from None

    def _take(self, part: Part, text: bytes | msgspec.Raw) -> bool:
        name = part.kind if isinstance(part.kind, str) else ""
        if name == "Status":
            said = str(part.message)[:300]
            raise NotObjectsError(f"it holds the API server's refusal: {said}", said)
        if name == "Table":
            raise NotObjectsError("it holds a table, and not the objects; ask for -o json")
        if part.kube_sunset is not None:
            self._take_provenance(part.kube_sunset)
        if part.items is not msgspec.UNSET or name.endswith("List"):
            return self._take_items(part, name)
        if kind := used_kind(name, part.api_version):
            self._add(kind, text)
        elif name == "ConfigMap":
            self._assembly.add_config_map(text)
        elif not name and isinstance(part.metadata, dict) and "name" in part.metadata:
            if self._expected is None:
                raise BadInputError(f"the object {str(part.metadata['name'])[:260]} has no kind")
            self._add(self._expected, text)
            return True
        return bool(name)

    def _add(self, kind: Kind, text: bytes | msgspec.Raw) -> None:
        self.taken += 1
        self._assembly.add(kind, text)

    def _take_items(self, part: Part, list_name: str) -> bool:
        found = bool(list_name)
        for item in part.items or ():
            header = _header(item)
            if not header.kind:
                self._waiting.append(item)
                continue
            found = True
            if kind := used_kind(header.kind, header.api_version):
                self._add(kind, item)
            elif header.kind == "ConfigMap":
                self._assembly.add_config_map(item)
            elif header.kind.endswith("List"):
                self._take_nested(item)
        check_count(len(self._waiting))
        unnamed = list_name in ("", "List") and not part.more
        if self._expected and unnamed and any(_header(item).metadata for item in self._waiting):
            list_name, found = f"{self._expected.name}List", True
        if list_name or not part.more:
            self._take_kindless(part, list_name)
        return found

    def _take_kindless(self, part: Part, list_name: str) -> None:
        waiting, self._waiting = self._waiting, []
        kind = used_kind(list_name.removesuffix("List"), part.api_version)
        is_page = False
        if not part.more and (kind or list_name == "List"):
            metadata = part.metadata if isinstance(part.metadata, dict) else {}
            is_page = bool(metadata.get("continue"))
            pages = self._first_pages if is_page else self._last_pages
            pages.add((kind.name if kind else "object", str(metadata.get("resourceVersion"))))
        if kind:
            for item in waiting:
                self._add(kind, item)
            if not (part.more or is_page):
                self._assembly.listed.add(kind.name)
                self.empty_pod_lists += kind.name == "Pod" and not part.items
        # A support bundle also has arrays of other things, such as error messages.
        elif (waiting and list_name == "List") or (
            not list_name and any(_header(item).metadata for item in waiting)
        ):
            raise BadInputError("an item has no kind, and its list does not give one")

    def _take_nested(self, text: msgspec.Raw) -> None:
        """`jq --slurp` makes a list of lists."""
        waiting, self._waiting = self._waiting, []
        for piece in json_parts([bytes(text)]):
            self._take(*piece)
        self._waiting = waiting

    def _take_provenance(self, field: Any) -> None:
        version = field.get("version") if isinstance(field, dict) else None
        if isinstance(version, int) and version > SNAPSHOT_VERSION:
            raise BadInputError(f"a newer kube-sunset wrote it (format {version}); upgrade")
        try:
            provenance = msgspec.convert(field, Provenance)
        except msgspec.ValidationError as error:
            raise BadInputError(f"its kubeSunset field is damaged: {error}") from None
        self.provenances.append(provenance)
        self._assembly.listed.update(provenance.listed)
        self._assembly.forbidden.update(KIND_BY_NAME.keys() & provenance.forbidden)


def _pieces(blocks: Iterator[bytes]) -> Iterator[Piece]:
    head = b""
    while len(head.strip()) < 256 and (block := next(blocks, None)) is not None:
        head = head + block if head.strip() else block
    if not head.strip():
        raise BadInputError("it is empty")
    if _KUBECTL_TEXT.match(head):
        raise NotObjectsError("it is kubectl's table or description; run kubectl get with -o json")
    if complaint := _KUBECTL_COMPLAINT.match(head):
        said = complaint[1].decode(errors="replace").strip()
        failure = "" if said.startswith("No resources") else said
        raise NotObjectsError(f"it holds kubectl's complaint, and no objects: {said}", failure)
    if _JSON_OBJECT.match(head):
        return json_parts(chain([head], blocks))
    if _JSON_ARRAY.match(head):
        return json_parts(chain([b'{"items":', head], blocks, [b"}"]))
    from kube_sunset.kube.dumps.yaml_parts import yaml_parts  # PyYAML is slow to import

    return yaml_parts(chain([head], blocks))
