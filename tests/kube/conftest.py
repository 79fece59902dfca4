import json
import threading

import pytest

from kube_sunset.kube.snapshot import read_cluster
from kube_sunset.model.errors import BadInputError
from tests.kube import every_kind
from tests.kube.api_server import ApiServer


@pytest.fixture
def read(tmp_path):
    """Save bytes, text or a JSON value as a file, and read it as a dump."""

    def saved_and_read(content, **options):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        path = tmp_path / "dump"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_cluster([str(path)], **options)

    return saved_and_read


@pytest.fixture
def refusal(read, tmp_path):
    """Return why a dump is refused, having checked that it is one line that names the file."""

    def message_for(content):
        with pytest.raises(BadInputError) as raised:
            read(content)
        message = str(raised.value)
        assert message.startswith(f"{tmp_path / 'dump'}: ")
        assert message.isprintable()
        return message.partition(": ")[2]

    return message_for


@pytest.fixture
def server():
    with ApiServer(every_kind.items()) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()
