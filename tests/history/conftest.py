from datetime import timedelta

import pytest

from kube_sunset.prometheus.client import Client, over_http
from kube_sunset.prometheus.reading import read_history
from tests.cli.conftest import cli, dump  # noqa: F401
from tests.history.past import NOW, PROD


@pytest.fixture(scope="session")
def client(prometheus):
    return Client(prometheus, over_http(prometheus, lambda *_: {}), rest=0)


@pytest.fixture(scope="session")
def history(client):
    return read_history(client, PROD, NOW, timedelta(days=1), usage=True)
