"""Analysing a cluster: the use case that the command line, the API and the Lambda share."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from kube_sunset.advisor.advise import advise
from kube_sunset.model.advice import Advice
from kube_sunset.model.situation import Situation
from kube_sunset.model.work import Work


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A large cluster is millions of live objects, which each collection would walk in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def analyse(situation: Situation, work: Work | None = None) -> Advice:
    with _collector_paused():
        return advise(situation, work)
