"""What a report says, apart from how a terminal or Markdown sets it. All text is plain."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from kube_sunset.model.units import listed

T = TypeVar("T")


class Unbroken(str):
    """Text that a reader copies, such as a command, so that no line break may be put in it."""


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Line:
    text: str
    strong: bool = False


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[str] = ()


@dataclass(frozen=True)
class Entry:
    """A subject, with details that are too long for a table's cell."""

    title: str
    details: Sequence[str] = ()


Block = Heading | Line | Table | Entry


@dataclass(frozen=True)
class Limit:
    """Keeps lists short unless the reader asked for everything."""

    wide: bool = False

    def first(self, items: Sequence[T], count: int) -> Sequence[T]:
        return items if self.wide else items[:count]

    def rest(self, items: Sequence[object], count: int, noun: str) -> list[str]:
        """Return a sentence on what `first` left out, if anything."""
        left_out = len(items) - len(self.first(items, count))
        if not left_out:
            return []
        return [f"... and {left_out:,} more {noun}{'s' * (left_out > 1)}; -o wide lists all."]

    def lines(self, lines: Sequence[str], count: int, noun: str) -> list[str]:
        return [*self.first(lines, count), *self.rest(lines, count, noun)]

    def names(self, names: Sequence[str], count: int) -> str:
        return listed(names, len(names) if self.wide else count)
