"""An outline as a terminal shows it."""

from collections.abc import Iterable

import rich.table
from rich.console import Console, JustifyMethod, RenderableType
from rich.padding import Padding
from rich.text import Text

from kube_sunset.report.outline import Block, Entry, Heading, Line, Table
from kube_sunset.report.text import printable

_UNWRAPPED = 100_000


def render_table(blocks: Iterable[Block], *, width: int | None = None, colour: bool = False) -> str:
    """With no width, no line is wrapped, so that `grep` finds whole sentences."""
    console = Console(
        width=width or _UNWRAPPED,
        height=25,
        force_terminal=colour,
        color_system="standard" if colour else None,
        legacy_windows=False,
    )
    with console.capture() as capture:
        for position, block in enumerate(blocks):
            if position and isinstance(block, Heading):
                console.line()
            for part in _parts(block):
                console.print(part)
    return "".join(f"{line.rstrip()}\n" for line in capture.get().splitlines())


def _parts(block: Block) -> list[RenderableType]:
    match block:
        case Heading(text):
            return [_text(text, "bold")]
        case Line(text, strong):
            return [_text(text, "bold green" if strong else "")]
        case Entry(title, details):
            indented = (Padding(_text(each), (0, 0, 0, 4), expand=False) for each in details)
            return [_text(title, "cyan"), *indented]
        case Table(columns, rows, numeric):
            table = rich.table.Table(box=None, pad_edge=False, header_style="dim")
            for column in columns:
                justify: JustifyMethod = "right" if column in numeric else "left"
                table.add_column(_text(column.upper()), justify=justify, overflow="fold")
            for row in rows:
                table.add_row(*map(_text, row))
            return [table]


def _text(text: str, style: str = "") -> Text:
    # A Text, unlike a str, is not searched for rich's markup.
    return Text(printable(text), style, overflow="fold")
