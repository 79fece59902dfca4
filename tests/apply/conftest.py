import pytest


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    """Here a pod moves in milliseconds."""
    monkeypatch.setattr("kube_sunset.apply.waiting._FIRST_PAUSE_SECONDS", 0.005)
