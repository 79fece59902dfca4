"""A run that changes a cluster waits out what would end a single reading."""

from datetime import timedelta

import pytest
import urllib3

from kube_sunset.kube.actions import Actions, DeniedError
from kube_sunset.kube.client import Access
from kube_sunset.kube.patient import PatientConnection
from kube_sunset.model.errors import UnreachableError


@pytest.fixture
def said():
    return []


@pytest.fixture
def tokens():
    """What each sign-in gets. The last one repeats."""
    return ["secret"]


@pytest.fixture
def connection(server, said, tokens, monkeypatch):
    def sign_in():
        token = tokens.pop(0) if len(tokens) > 1 else tokens[0]
        return Access(server.url, urllib3.PoolManager(), lambda: f"Bearer {token}")

    monkeypatch.setattr("time.sleep", lambda _: None)
    opened = PatientConnection(sign_in, said.append)
    opened.patience = timedelta(seconds=30)
    return opened


@pytest.mark.parametrize("trouble", [[429] * 20, [503] * 5, ["hang up"] * 5, [401] * 5])
def test_a_write_is_repeated_until_the_trouble_has_passed(server, connection, said, trouble):
    server.script["pods"] = [*trouble]
    assert connection.request("POST", "/api/v1/pods", body={})[0] == 200
    assert (server.script["pods"], len(said)) == ([], 1)


def test_it_signs_in_again_until_the_credentials_are_renewed(server, connection, tokens):
    server.token, tokens[:] = "renewed", ["expired"] * 4 + ["renewed"]
    assert connection.request("GET", "/api/v1/pods")[0] == 200


def test_a_refusal_counts_only_from_a_server_that_is_ready(server, connection):
    server.script |= {"pods": [403, 403], "readyz": [500, 500, 500, 200]}
    assert connection.request("GET", "/api/v1/pods")[0] == 403
    assert server.script["pods"] == []


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (429, "it would violate the disruption budget"),
        (429, 'admission webhook "drain-cleaner" denied the request: it is rolled instead'),
        (500, 'Internal error occurred: failed calling webhook "policy": no endpoints'),
        (500, "This pod has more than one PodDisruptionBudget"),
    ],
)
def test_a_verdict_on_an_eviction_is_returned_at_once(server, connection, status, message):
    """While a request is repeated, nobody watches for Pending pods."""
    server.script["eviction"], server.message = [status] * 2, message
    assert Actions(connection).evict("default", "web-0", "uid") == message
    assert server.script["eviction"] == [status]


def test_a_webhook_that_is_down_fails_the_dry_run(server, connection):
    server.script["eviction"], server.message = [500], 'failed calling webhook "policy"'
    with pytest.raises(DeniedError, match="failed calling webhook"):
        Actions(connection).evict("default", "web-0", "uid", dry_run=True)


@pytest.mark.parametrize("seconds", [0, 0.05])
def test_its_patience_ends(server, connection, seconds):
    server.token, connection.patience = "another", timedelta(seconds=seconds)
    with pytest.raises(UnreachableError, match="does not accept the credentials"):
        connection.request("GET", "/api/v1/pods")
