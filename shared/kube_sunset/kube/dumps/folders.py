"""Reads folders and archives, in which objects lie among logs, tables and error reports.

The layouts are those of `kubectl cluster-info dump --output-directory`, troubleshoot's support
bundles, and `oc adm inspect`, which must-gather runs.
"""

import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, cast

from kube_sunset.kube.dumps.files import check_expansion, check_size, text_blocks, unpacked
from kube_sunset.kube.dumps.lists import ListReader, NotObjectsError
from kube_sunset.kube.kinds import KIND_BY_NAME, KINDS, Kind
from kube_sunset.model.errors import BadInputError

MAX_FILES = 500_000

_DUMP_NAME = re.compile(r"(.*)\.(?:json|jsonl|ndjson|yaml|yml)(?:\.gz)?", re.IGNORECASE)
_KIND_BY_FILE_NAME = {
    name: kind for kind in KINDS for name in (kind.plural, kind.resource, kind.name.lower())
} | {
    "pdb": KIND_BY_NAME["PodDisruptionBudget"],
    "pdbs": KIND_BY_NAME["PodDisruptionBudget"],
    "pvcs": KIND_BY_NAME["PersistentVolumeClaim"],
    "pvs": KIND_BY_NAME["PersistentVolume"],
    "storage": KIND_BY_NAME["StorageClass"],
}
_HEAD_BYTES = 2**16
_KIND = re.compile(rb'\bkind"?: *"?(\w+)')
_API_GROUP = re.compile(rb'\bapiVersion"?: *"?([\w.-]+)/')
_OBJECT_FIELD = re.compile(rb'\b(?:apiVersion|metadata|items)"?:')
_REFUSED_RESOURCE = re.compile(r'cannot list resource \\?"(\w+)|(\w+)[\w.]* is forbidden')


def is_folder(path: Path) -> bool:
    return path.is_dir() or path.name.lower().endswith((".tar.gz", ".tgz", ".zip"))


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Put the file's name before an error, and keep the whole on one printable line."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (BadInputError, OSError) as error:
        cause = (error.strerror if isinstance(error, OSError) else None) or error
        message = f"{name}: {cause}"
        printable = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in message)
        raise BadInputError(printable) from None


class FolderReader:
    def __init__(self, reader: ListReader) -> None:
        self._reader = reader
        self._files = 0
        self._found = False
        self.skipped: list[str] = []
        # The error report that names each kind which could not be collected.
        self.unreadable: dict[str, str] = {}

    def read(self, path: Path) -> bool:
        """Read a folder or an archive, and say whether it had any Kubernetes object or list."""
        self._found = False
        if path.is_dir():
            self._read_folder(path)
            return self._found
        try:
            (self._read_zip if path.suffix.lower() == ".zip" else self._read_tar)(path)
        # zipfile raises RuntimeError for a password, and for a method that it lacks.
        except (
            tarfile.TarError,
            zipfile.BadZipFile,
            zlib.error,
            lzma.LZMAError,
            EOFError,
            RuntimeError,
            ValueError,
        ) as error:
            raise BadInputError(f"the archive cannot be read: {error}") from None
        return self._found

    def _read_folder(self, folder: Path) -> None:
        for path in sorted(folder.rglob("*")):
            name = path.relative_to(folder)
            if path.is_file() and self._is_wanted(name):
                with blaming(str(name)), path.open("rb") as stream:
                    check_size(path.stat().st_size)
                    self._read_file(name, stream, folder.absolute().name)

    def _read_tar(self, path: Path) -> None:
        with path.open("rb") as file:
            content = io.BufferedReader(_Stream(unpacked(file)))
            with tarfile.open(fileobj=content, mode="r|") as archive:
                for member in archive:
                    name = PurePosixPath(member.name)
                    if not member.isdir() and self._is_wanted(name, regular=member.isfile()):
                        with blaming(str(name)):
                            self._read_file(name, cast(IO[bytes], archive.extractfile(member)))
            # gzip's checksum comes last, and tarfile takes a damaged header for the end.
            while rest := content.read(_HEAD_BYTES):
                if rest.strip(b"\0"):
                    raise tarfile.ReadError("a file's header is damaged")

    def _read_zip(self, path: Path) -> None:
        size = 0
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                name = PurePosixPath(member.filename.replace("\\", "/"))
                if not member.filename.endswith(("/", "\\")) and self._is_wanted(name):
                    size += member.file_size
                    check_expansion(size, path.stat().st_size)
                    with blaming(str(name)), archive.open(member) as stream:
                        self._read_file(name, stream)

    def _is_wanted(self, name: PurePath, *, regular: bool = True) -> bool:
        self._files += 1
        if self._files > MAX_FILES:
            raise BadInputError(f"it has more than {MAX_FILES:,} files, which is the limit")
        # Such as `.git`, and the `._pods.json` that macOS adds.
        if any(part.startswith(".") and part != ".." for part in name.parts):
            return False
        if regular and _DUMP_NAME.fullmatch(name.name):
            return True
        self.skipped.append(str(name))
        return False

    def _read_file(self, name: PurePath, stream: IO[bytes], root: str = "") -> None:
        stem = _DUMP_NAME.sub(r"\1", name.name)
        folders = (root, *name.parts[:-1])
        head = bytearray()

        def blocks() -> Iterator[bytes]:
            for block in text_blocks(stream):
                head.extend(block[: _HEAD_BYTES - len(head)])
                yield block

        kind, taken = _kind_by_place(folders, stem), self._reader.taken
        try:
            found = self._reader.read(blocks(), kind)
        except BadInputError as error:
            found = False
            if self._reader.taken > taken:
                raise
            if not isinstance(error, NotObjectsError):
                if _is_needed(head, kind) or _is_needed_by_name(head, kind, name):
                    raise
            elif error.failure:
                named = _REFUSED_RESOURCE.search(error.failure)
                self._note_unreadable(_kind_named(named[1] or named[2]) if named else kind, name)
        if (
            not found
            and stem.endswith("-errors")
            and bytes(head).strip(b"[]{} \r\n") not in (b"", b"null")
        ):
            self._note_unreadable(_kind_by_place(folders, stem.removesuffix("-errors")), name)
        self._found |= found
        if not found:
            self.skipped.append(str(name))

    def _note_unreadable(self, kind: Kind | None, report: PurePath) -> None:
        if kind:
            self.unreadable.setdefault(kind.name, str(report))


def _kind_named(name: str) -> Kind | None:
    return _KIND_BY_FILE_NAME.get(re.sub("[-_]", "", name.lower()))


def _kind_by_place(folders: tuple[str, ...], stem: str) -> Kind | None:
    """A bundle has `pods/NAMESPACE.json`, and a namespace may well be called `jobs`."""
    if "cluster-resources" in folders:
        below = (*folders[folders.index("cluster-resources") + 1 :], stem)
        return _kind_named(below[0]) if len(below) <= 2 else None
    return _kind_named(stem) or _kind_named(folders[-1])


def _is_needed_by_name(head: bytearray, by_place: Kind | None, name: PurePath) -> bool:
    """A failed command leaves an empty `pods.json`. Go writes `null` for a list with no items."""
    if not head.strip():
        return by_place is not None or name.suffix.lower() == ".gz"
    by_stem = _kind_named(_DUMP_NAME.sub(r"\1", name.name))
    return by_place is not None and by_place is by_stem and head.strip() != b"null"


def _is_needed(head: bytearray, by_place: Kind | None) -> bool:
    """Say whether the start of a file that cannot be read is that of objects which are used."""
    if not _OBJECT_FIELD.search(head) or b"involvedObject" in head:
        return False
    names = [match.decode() for match in _KIND.findall(head)]
    first = next((name for name in names if name != "List"), None)
    if by_place or first is None:
        return bool(by_place or names)
    kind, group = _kind_named(first.lower().removesuffix("list")), _API_GROUP.search(head)
    # Longhorn has a Node too. A core kind's own version has no group, but its owner's may.
    is_custom = group and b"." in group[1] and group.start() < head.find(first.encode())
    return kind is not None and not (is_custom and group and group[1].decode() != kind.group)


class _Stream(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._block = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview, /) -> int:  # type: ignore[override]
        try:
            self._block = self._block or memoryview(next(self._blocks, b""))
        except BadInputError as error:  # the archive's fault, and not that of the file being read
            raise tarfile.ReadError(error) from None
        data, self._block = self._block[: len(buffer)], self._block[len(buffer) :]
        buffer[: len(data)] = data
        return len(data)
