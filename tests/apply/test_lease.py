"""A run notices every way of losing its Lease, on a real API server."""

from datetime import timedelta

import pytest

from kube_sunset.apply import lease
from kube_sunset.apply.waiting import StoppedError
from kube_sunset.cli.apply_command import session
from kube_sunset.model.errors import UnreachableError
from kube_sunset.model.policy import Policy
from tests.apply.live import LEASE


@pytest.fixture
def holding(plane, monkeypatch):
    """Nothing renews the Lease, as when a laptop sleeps, and it is over at once."""
    monkeypatch.setattr(lease, "_RENEW_EVERY", timedelta(hours=1))
    opening = session(plane.kubeconfig, None, timedelta(seconds=5), Policy(), ask=False)
    with opening as opened, lease.only_one(opened):
        monkeypatch.setattr(lease._Holder, "_has_expired", lambda _: True)
        monkeypatch.setattr(lease, "polls", lambda _: range(2))
        yield opened


@pytest.mark.parametrize(
    ("holder", "cause", "superseded"),
    [("another", "another has taken over", True), ("", "another run has held", False)],
)
def test_another_run_is_noticed_even_if_it_has_ended(
    plane, holding, monkeypatch, holder, cause, superseded
):
    plane.must("PATCH", LEASE, {"spec": {"holderIdentity": holder}})
    assert holding.is_superseded() == superseded
    monkeypatch.setattr(lease._Holder, "_has_expired", lambda _: False)
    with pytest.raises(StoppedError, match=cause):
        holding.check()


def test_a_lease_that_cannot_be_renewed_stops_the_run(holding, monkeypatch):
    def refuse(*_):
        raise UnreachableError("the role is gone")

    monkeypatch.setattr(lease, "write_lease", refuse)
    with pytest.raises(StoppedError, match="cannot be renewed: the role is gone"):
        holding.check()
