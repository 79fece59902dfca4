"""Waits that end."""

import time
from collections.abc import Iterator
from datetime import timedelta

from kube_sunset.model.errors import SunsetError

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 2.0


class StoppedError(SunsetError):
    """It is not safe to go on."""


def polls(timeout: timedelta) -> Iterator[timedelta]:
    """Yield the time spent, at once and then ever less often, until the timeout has passed."""
    start, pause = time.monotonic(), _FIRST_PAUSE_SECONDS
    while True:
        began = time.monotonic()
        yield timedelta(seconds=began - start)
        now = time.monotonic()
        if now - start >= timeout.total_seconds():
            return
        # Pausing for as long as a poll took spares the API server of a large cluster.
        time.sleep(max(pause, now - began))
        pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)
