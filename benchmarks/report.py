"""Markdown tables that are printed a row at a time, and the targets that were missed."""

import operator
import os
import platform
from typing import Any, Literal

Comparison = Literal["at most", "under", "at least"]
_COMPARISONS = {"at most": operator.le, "under": operator.lt, "at least": operator.ge}


class Report:
    def __init__(self) -> None:
        self.missed: list[str] = []
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
        print(
            f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
            f"{memory:.0f} GiB, Python {platform.python_version()}"
        )

    def table(self, title: str, *columns: str) -> None:
        print(f"\n## {title}\n")
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, *cells: object) -> None:
        print(f"| {' | '.join(map(str, cells))} |", flush=True)

    def judged(
        self,
        name: str,
        value: float,
        comparison: Comparison,
        target: float,
        form: str = "{:,.2f}",
    ) -> str:
        """Return a cell with the value and its target, and remember a miss."""
        text = f"{form.format(value)} ({comparison} {form.format(target)})"
        if _COMPARISONS[comparison](value, target):
            return text
        self.missed.append(f"{name}: {text}")
        return f"**{text}**"

    def target(self, name: str, *judgement: Any) -> None:
        """Print a row with a figure's name, and the cell that `judged` makes of the rest."""
        self.row(name, self.judged(name, *judgement))
