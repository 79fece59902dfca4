"""Results go to stdout. Progress, warnings and errors go to stderr."""

import os
import select
import shutil
import sys
from collections.abc import Iterable
from time import monotonic

import typer

from kube_sunset.model.errors import BadInputError
from kube_sunset.report.formats import Terminal
from kube_sunset.report.text import printable

# What a shell reports for a program that SIGPIPE ended, as it ends kubectl.
_CLOSED_PIPE = 141
_LOG_INTERVAL_SECONDS = 5
_WARNINGS = 20
_STDOUT = 1


def write(content: str | bytes) -> None:
    """Write UTF-8 whatever the locale, so that the bytes are the same everywhere."""
    try:
        # An unbuffered stdout may take only part of a write, and say nothing.
        unwritten = memoryview(content.encode() if isinstance(content, str) else content)
        while unwritten:
            unwritten = unwritten[sys.stdout.buffer.write(unwritten) :]
        sys.stdout.buffer.flush()
    except OSError as error:
        # Python flushes stdout again at exit, and would report the same error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise typer.Exit(_CLOSED_PIPE) from error
        raise BadInputError(f"cannot write the output: {error.strerror}") from error


def is_output_closed() -> bool:
    """Whether the reader of stdout has gone, which otherwise only the next write would show."""
    poller = select.poll()
    poller.register(_STDOUT, select.POLLOUT)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poller.poll(0))


def terminal() -> Terminal:
    on_terminal = sys.stdout.isatty()
    wrapped = on_terminal or "COLUMNS" in os.environ
    colour = on_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    width = shutil.get_terminal_size().columns if wrapped else None
    return Terminal(width, colour)


def note(text: str) -> None:
    typer.echo(printable(text), err=True)


def warn(warnings: Iterable[str]) -> None:
    distinct = list(dict.fromkeys(warnings))
    for warning in distinct[:_WARNINGS]:
        note(f"warning: {warning}")
    if len(distinct) > _WARNINGS:
        note(f"warning: {len(distinct) - _WARNINGS:,} more are in the output of -o json")


class Progress:
    """One line that rewrites itself on a terminal, and a line every few seconds in a log."""

    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty()
        self._logged_at = monotonic()
        self._width = 0

    def show(self, text: str) -> None:
        if self._on_terminal:
            line = printable(text)[: shutil.get_terminal_size().columns - 1]
            typer.echo(f"\r{line:<{self._width}}\r", err=True, nl=False)
            self._width = len(line)

    def report(self, text: str) -> None:
        self.show(text)
        if not self._on_terminal and monotonic() - self._logged_at >= _LOG_INTERVAL_SECONDS:
            self._logged_at = monotonic()
            note(text)
