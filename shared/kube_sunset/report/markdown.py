"""An outline as GitHub-flavoured Markdown, for a ticket or a pull request."""

import re
from collections.abc import Iterable

from kube_sunset.report.outline import Block, Entry, Heading, Line, Table
from kube_sunset.report.text import printable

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
        case Table(columns, rows, numeric):
            rule = ["--:" if column in numeric else "---" for column in columns]
            lines = [map(_escape, columns), rule, *(map(_escape, row) for row in rows)]
            return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _escape(text: str) -> str:
    return _LEADING.sub(r"\1\\\2", _INLINE.sub(r"\\\g<0>", printable(text).strip()))
