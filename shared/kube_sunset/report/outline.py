"""What a report says in plain text, and how a terminal and Markdown set it."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from kube_sunset.model.units import listed
from kube_sunset.report.text import printable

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


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


Block = Heading | Line | Table | Entry | Bullets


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


_UNWRAPPED = 100_000
_INDENT = "    "
# Names have hyphens, and must stay whole to be copied.
_WHOLE_WORDS: dict[str, Any] = {"break_on_hyphens": False, "break_long_words": False}


def render_table(blocks: Iterable[Block], *, width: int | None = None, colour: bool = False) -> str:
    """With no width, no line is wrapped, so that `grep` finds whole sentences."""
    from rich.style import Style  # the stack has no terminal, and its layers no rich

    return "".join(
        f"{Style.parse(style).render(line) if colour and style else line}\n"
        for block in blocks
        for text, style in _paragraphs(block, width)
        for line in text
    )


def _paragraphs(block: Block, width: int | None) -> Iterator[tuple[list[str], str]]:
    """Yield lines, with their style."""
    match block:
        case Heading(text):
            yield ["", *_wrap(text, width)], "bold"
        case Line(text, strong):
            yield _wrap(text, width), "bold green" if strong else ""
        case Entry(title, details):
            yield _wrap(title, width), "cyan"
            yield from ((_wrap(detail, width, _INDENT), "") for detail in details)
        case Bullets(items):
            yield from ((_wrap(f"- {item}", width), "") for item in items)
        case Table():
            yield _columns(block, width), ""


def _wrap(text: str, width: int | None, indent: str = "") -> list[str]:
    line = indent + printable(text)
    if width is None or isinstance(text, Unbroken):
        return [line]
    return textwrap.wrap(line, width, subsequent_indent=f"{indent}  ", **_WHOLE_WORDS)


def _columns(block: Table, width: int | None) -> list[str]:
    import rich.table
    from rich.console import Console, JustifyMethod
    from rich.text import Text

    table, rows = rich.table.Table(box=None, pad_edge=False), block.rows
    if width and rows and isinstance(rows[0][-1], Unbroken):
        # A column would fold it, so it gets a line of its own under its row.
        return _stacked(block, width)
    for column in block.columns:
        justify: JustifyMethod = "right" if column in block.numeric else "left"
        table.add_column(column.upper(), justify=justify, overflow="fold")
    for row in rows:
        # A Text, unlike a str, is not searched for rich's markup.
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(width=width or _UNWRAPPED, height=25, color_system=None, legacy_windows=False)
    with console.capture() as capture:
        console.print(table)
    return [line.rstrip() for line in capture.get().splitlines()]


def _stacked(block: Table, width: int) -> list[str]:
    """The last two cells of a row are a text and a command, which share a column."""
    rows = [[*map(str.upper, block.columns[:-1]), ""], *block.rows]
    sizes = [max(len(row[at]) for row in rows) for at in range(len(block.columns) - 2)]
    lines = []
    for *cells, text, command in rows:
        lead = "".join(
            f"{cell.rjust(size) if column in block.numeric else cell.ljust(size)}  "
            for column, cell, size in zip(block.columns, cells, sizes, strict=False)
        )
        under = " " * len(lead)
        lines += textwrap.wrap(
            printable(text), width, initial_indent=lead, subsequent_indent=under, **_WHOLE_WORDS
        )
        lines += [f"{under}{block.columns[-1]}: {printable(command)}"] if command else []
    return lines


# Markup, and what GitHub makes a link, a mention or a formula of, anywhere in a line.
_INLINE = re.compile(r"[\\`*_\[\]<>|~&#$@]|:(?=//)|(?<=www)\.")
# What starts a list, a rule or a heading's underline.
_LEADING = re.compile(r"^(\d*)([-+=.)])(?=[-=\s]|$)")


def render_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_block, blocks)) + "\n"


def _block(block: Block) -> str:
    match block:
        case Heading(text):
            return f"## {_escape(text)}"
        case Line(text, strong):
            return f"**{_escape(text)}**" if strong else _escape(text)
        case Entry(title, details):
            return "\n".join([f"- {_escape(title)}", *(f"  - {_escape(d)}" for d in details)])
        case Bullets(items):
            return "\n".join(f"- {_escape(item)}" for item in items)
        case Table(columns, rows, numeric):
            rule = ["--:" if column in numeric else "---" for column in columns]
            lines = [map(_escape, columns), rule, *(map(_escape, row) for row in rows)]
            return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _escape(text: str) -> str:
    return _LEADING.sub(r"\1\\\2", _INLINE.sub(r"\\\g<0>", printable(text).strip()))
