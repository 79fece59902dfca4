from datetime import timedelta

import pytest

from tests.apply.plans import NODES
from tests.support.objects import budget, workload


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    """Here a pod moves in milliseconds."""
    monkeypatch.setattr("kube_sunset.apply.waiting._FIRST_PAUSE_SECONDS", 0.005)
    monkeypatch.setattr("kube_sunset.apply.replanning._SECOND_LOOK", timedelta(seconds=0.1))


@pytest.fixture
def cluster(plane):
    """Three pods that fit on c. Someone else has cordoned the fourth node."""
    web = workload("web", ["a", "b"], cpu="1")
    plane.load([*NODES, *web, budget("web"), *workload("db", ["a"], kind="StatefulSet", cpu="1")])
    plane.run()
    return plane
