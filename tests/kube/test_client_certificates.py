"""Signing in over TLS with the certificates that a kubeconfig holds."""

import base64
import ssl
import tempfile
import threading

import pytest
import yaml

from kube_sunset.kube.client import connect, connect_with_config
from kube_sunset.model.errors import BadInputError, UnreachableError
from tests.aws.rig.loopback import write_certificate
from tests.kube.api_server import ApiServer


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


@pytest.fixture
def certificate(tmp_path):
    return write_certificate(tmp_path)


@pytest.fixture
def server(certificate):
    """Presents the certificate, and demands the same one of its clients."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    context.load_cert_chain(certificate, certificate.with_suffix(".key"))
    context.verify_mode = ssl.CERT_REQUIRED
    with ApiServer([]) as running:
        running.socket = context.wrap_socket(running.socket, server_side=True)
        running.url = running.url.replace("http:", "https:")
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def config(server, certificate):
    def with_cluster(**fields):
        built = server.config(
            {
                "client-certificate-data": encoded(certificate),
                "client-key-data": encoded(certificate.with_suffix(".key")),
            }
        )
        built["clusters"][0]["cluster"] |= {k.replace("_", "-"): v for k, v in fields.items()}
        return built

    return with_cluster


def status(connection):
    return connection.request("GET", "/api/v1/nodes")[0]


def test_no_key_is_on_disk_while_connected(server, config, certificate, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    trusting = config(certificate_authority_data=encoded(certificate))
    (tmp_path / "config").write_text(yaml.safe_dump(trusting))

    for connection in (connect(tmp_path / "config", None), connect_with_config(trusting)):
        server.script["nodes"] = [401]  # so that it signs in a second time
        assert status(connection) == 200
        assert not list(scratch.iterdir())


def test_the_server_is_verified_unless_the_kubeconfig_says_not_to(config, certificate):
    misnamed = config(certificate_authority=str(certificate), tls_server_name="other.example")
    for doubtful in (config(), misnamed):
        with pytest.raises(UnreachableError, match="certificate verify failed"):
            status(connect_with_config(doubtful))
    assert status(connect_with_config(config(insecure_skip_tls_verify=True))) == 200


def test_a_damaged_certificate_is_bad_input(config):
    with pytest.raises(BadInputError, match="not plain PEM"):
        connect_with_config(config(certificate_authority_data="dGVzdGluZw=="))
