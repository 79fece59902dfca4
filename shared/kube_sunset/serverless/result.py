"""What became of a request for analysis, for the log and the metrics."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Result:
    outcome: Literal["Analysed", "AlreadyAnswered", "Postponed", "Superseded"]
    run: str | None = None
    monthly_saving: float = 0.0
    cut_short: bool = False
    published: int = 0
