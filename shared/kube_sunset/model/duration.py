"""Lengths of time: Go's `1h30m`, as annotations and tags have it, and `90 minutes` too."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

LONGEST = timedelta(days=36_500)
_LONGEST_TEXT = 64
_SECONDS = {
    name: seconds
    for seconds, names in {
        1e-9: "ns",
        1e-6: "us \N{GREEK SMALL LETTER MU}s",
        1e-3: "ms",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86_400: "d day days",
        604_800: "w week weeks",
    }.items()
    for name in names.split()
}
_PART = re.compile(r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)\s*([^\W\d]+)\s*")
_EXPECTED = 'expected a duration with its unit, such as "90s", "10m" or "1h30m"'


def parse_duration(text: str) -> timedelta:
    """Raise ValueError for anything else, such as a number with no unit. Zero needs none."""
    text = text.strip().casefold()
    if text == "0":
        return timedelta()
    if not text or len(text) > _LONGEST_TEXT:
        raise ValueError(_EXPECTED)
    seconds, position = 0.0, 0
    while position < len(text):
        part = _PART.match(text, position)
        if part is None or part[2] not in _SECONDS:
            raise ValueError(_EXPECTED)
        seconds += float(part[1]) * _SECONDS[part[2]]
        position = part.end()
    if seconds > LONGEST.total_seconds():
        raise ValueError("expected a duration of at most 100 years")
    return timedelta(seconds=seconds)


def duration_text(duration: timedelta) -> str:
    """Format a duration so that `parse_duration` reads it back."""
    rest = duration // timedelta(microseconds=1)
    text = ""
    for unit, size in (("h", 3600 * 10**6), ("m", 60 * 10**6), ("s", 10**6), ("us", 1)):
        count, rest = divmod(rest, size)
        text += f"{count}{unit}" if count else ""
    return text or "0s"


def after(start: datetime, duration: timedelta) -> datetime:
    """Add, stopping at the end of the calendar."""
    try:
        return start + duration
    except OverflowError:
        return datetime.max.replace(tzinfo=UTC)


def time_text(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds").replace("+00:00", "Z")


def _validate(value: object) -> timedelta:
    if isinstance(value, timedelta) and timedelta() <= value <= LONGEST:
        return value
    return parse_duration(str(value))


Duration = Annotated[
    timedelta,
    PlainValidator(_validate),
    PlainSerializer(duration_text, return_type=str, when_used="json"),
    WithJsonSchema({"type": "string", "examples": ["10m"]}),
]
