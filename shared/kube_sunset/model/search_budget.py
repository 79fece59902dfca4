"""The meter that lets a caller watch a search, stop it, and stop it at the same point again."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class SearchBudget:
    """Counts the checkpoints that a search passes.

    `out_of_time` is the caller's clock. A run with `limit` set to an earlier run's `done`
    stops where that run did, and gives the same plan.
    """

    out_of_time: Callable[[], bool] = lambda: False
    progress: Callable[[str], None] = lambda _: None
    limit: int | None = None
    done: int = 0
    cut_short: bool = False

    def may_continue(self) -> bool:
        if not self.cut_short:
            at_limit = self.limit is not None and self.done >= self.limit
            self.cut_short = at_limit or self.out_of_time()
            self.done += not self.cut_short
        return not self.cut_short
