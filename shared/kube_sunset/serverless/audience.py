"""Which savings are worth a person's attention between two digests."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic import Field

from kube_sunset.model.frozen import Document

_WEEK = timedelta(days=7)
_MATERIAL_SHARE = 0.1
_CENT = 0.01


class Heard(Document):
    """Dollars a month, by the kind of message that would tell of them."""

    known: dict[str, float] = Field(default_factory=dict)
    # The most seen since `since`. A week later the digest has told of it.
    seen: dict[str, float] = Field(default_factory=dict)
    since: datetime | None = None
    told_at: datetime | None = None


def is_material_gain(saving: float, last: float, minimum: float) -> bool:
    return saving - last >= max(minimum, _MATERIAL_SHARE * last, _CENT)


@dataclass
class Attention:
    """People are told of one saving a week, unless a later one is twice as large.

    `savings` is what this run found. A plan's includes what earlier plans have saved, so that
    acting on one does not make the next look small.
    """

    heard: Heard
    savings: Mapping[str, float]
    large: float
    now: datetime

    def __post_init__(self) -> None:
        heard = self.heard
        if heard.since and self.now - heard.since >= _WEEK:
            heard = Heard(known=heard.seen, told_at=heard.told_at)
        seen = _largest(heard.seen, self.savings)
        self.heard = heard.model_copy(update={"seen": seen, "since": heard.since or self.now})

    def is_news(self, kind: str) -> bool:
        saving, known, told_at = self.savings.get(kind, 0), self.heard.known, self.heard.told_at
        if (
            told_at
            and self.now - told_at < _WEEK
            and saving + _CENT < 2 * max(known.values(), default=0)
        ):
            return False
        return is_material_gain(saving, known.get(kind, 0), self.large)

    def note_told(self) -> None:
        """The levers overlap, so one message stands for all that this run found."""
        known = _largest(self.heard.known, self.savings)
        self.heard = self.heard.model_copy(update={"known": known, "told_at": self.now})


def _largest(one: Mapping[str, float], other: Mapping[str, float]) -> dict[str, float]:
    return {kind: max(one.get(kind, 0), other.get(kind, 0)) for kind in sorted({*one, *other})}
