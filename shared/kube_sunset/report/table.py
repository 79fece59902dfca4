"""An outline as a terminal shows it."""

import textwrap
from collections.abc import Iterable, Iterator

import rich.table
from rich.console import Console, JustifyMethod
from rich.style import Style
from rich.text import Text

from kube_sunset.report.outline import Block, Entry, Heading, Line, Table, Unbroken
from kube_sunset.report.text import printable

_UNWRAPPED = 100_000
_INDENT = "    "


def render_table(blocks: Iterable[Block], *, width: int | None = None, colour: bool = False) -> str:
    """With no width, no line is wrapped, so that `grep` finds whole sentences."""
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
        case Table():
            yield _columns(block, width), ""


def _wrap(text: str, width: int | None, indent: str = "") -> list[str]:
    line = indent + printable(text)
    if width is None or isinstance(text, Unbroken):
        return [line]
    # Names have hyphens, and must stay whole to be copied.
    return textwrap.wrap(
        line, width, subsequent_indent=f"{indent}  ", break_on_hyphens=False, break_long_words=False
    )


def _columns(block: Table, width: int | None) -> list[str]:
    table = rich.table.Table(box=None, pad_edge=False)
    for column in block.columns:
        justify: JustifyMethod = "right" if column in block.numeric else "left"
        table.add_column(column.upper(), justify=justify, overflow="fold")
    for row in block.rows:
        # A Text, unlike a str, is not searched for rich's markup.
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(width=width or _UNWRAPPED, height=25, color_system=None, legacy_windows=False)
    with console.capture() as capture:
        console.print(table)
    return [line.rstrip() for line in capture.get().splitlines()]
