import base64
from datetime import timedelta

import pytest
import urllib3
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials as AwsCredentials

from kube_sunset.kube.client import Access, Connection
from kube_sunset.model.policy.history import HistorySettings
from kube_sunset.prometheus.reading import read_history
from kube_sunset.serverless.doctor import check_history
from kube_sunset.service.histories import Credentials, open_prometheus
from tests.aws.rig.loopback import Reply, Server
from tests.history.past import NOW, PROD
from tests.support.control_plane import free_port

SECRET = "s3cr3t"


class Gateway(Server):
    """Records requests, and passes them to Prometheus unless it has an answer of its own."""

    def __init__(self, prometheus):
        super().__init__()
        self.prometheus, self.requests, self.answer = prometheus, [], None

    def reply(self, request):
        self.requests.append(request)
        if self.answer:
            return self.answer
        url = f"{self.prometheus}/api/{request.path.rpartition('/api/')[2]}"
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        reply = urllib3.request(request.method, url, body=request.body, headers=form)
        return Reply(reply.status, reply.data)


@pytest.fixture
def gateway(prometheus):
    with Gateway(prometheus) as server:
        yield server


def first_request(gateway, **stated):
    settings = HistorySettings(prometheus=gateway.url, **stated)
    client = open_prometheus(settings, Credentials.of(settings), None)
    assert list(client.ranges("vector(1)", range(1), 1))
    return gateway.requests[0]


def test_a_token_from_a_file_that_windows_saved(gateway, tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfs3cr3t\r\n")
    headers = first_request(gateway, token_file=str(tmp_path / "token"), tenant="team").headers
    assert (headers["Authorization"], headers["X-Scope-OrgID"]) == ("Bearer s3cr3t", "team")


def test_a_password_from_the_environment(gateway, monkeypatch):
    monkeypatch.setenv("KUBE_SUNSET_PROMETHEUS_PASSWORD", SECRET)
    sent = first_request(gateway, username="me").headers["Authorization"]
    assert base64.b64decode(sent.removeprefix("Basic ")) == b"me:s3cr3t"


def test_the_signature_is_of_the_request_as_it_arrives(gateway):
    sent = first_request(gateway, sigv4_region="eu-west-1")
    headers = {name: sent.headers[name] for name in ("Content-Type", "Host", "X-Amz-Date")}
    request = AWSRequest("POST", gateway.url + sent.path, headers, sent.body)
    request.context["timestamp"] = headers["X-Amz-Date"]
    auth = SigV4Auth(AwsCredentials("testing", "testing"), "aps", "eu-west-1")
    signature = auth.signature(
        auth.string_to_sign(request, auth.canonical_request(request)), request
    )
    assert sent.headers["Authorization"].endswith(signature)


def test_a_service_is_read_through_the_api_servers_proxy_with_no_usage(gateway):
    connection = Connection(lambda: Access(gateway.url, urllib3.PoolManager(), lambda: None))
    settings = HistorySettings(prometheus="service://monitoring/prom:9090/prefix", tenant="team")
    client = open_prometheus(settings, Credentials(), lambda: connection)
    assert read_history(client, PROD, NOW, timedelta(hours=1)).workloads[0].name == "web"
    for request in gateway.requests:
        assert request.path.startswith(
            "/api/v1/namespaces/monitoring/services/prom:9090/proxy/prefix/"
        )
        assert (request.method, request.headers["X-Scope-OrgID"]) == ("GET", "team")
        assert "container_cpu" not in request.path


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (Reply(401, b"s3cr3t is wrong"), "401: check the credentials"),
        (Reply(400, b"bad header Bearer s3cr3t"), "400: bad header Bearer [secret]"),
        (Reply(307, headers=(("Location", "/elsewhere"),)), "a redirect, which is not followed"),
        (Reply(200, b"<html>Sign in</html>"), "check the path prefix"),
    ],
)
def test_a_refusal_is_one_line_with_no_secret(cli, gateway, monkeypatch, answer, message):
    monkeypatch.setenv("KUBE_SUNSET_PROMETHEUS_TOKEN", SECRET)
    gateway.answer = answer
    result = cli("history", "--prometheus", gateway.url)
    assert (result.code, result.out, len(gateway.requests)) == (1, "", 1)
    assert message in result.err
    assert SECRET not in result.err


def test_an_unreachable_server(cli):
    result = cli("history", "--prometheus", f"http://127.0.0.1:{free_port()}")
    assert (result.code, "Connection refused" in result.err) == (1, True)


@pytest.mark.parametrize("url", ["http://me:s3cr3t@127.0.0.1", "http://127.0.0.1?token=s3cr3t"])
def test_a_url_with_a_secret_is_refused_and_not_repeated(cli, tmp_path, url):
    assert SECRET not in cli("history", "--prometheus", url).refusal
    for value in (f'"{url}"', url):
        (tmp_path / "config.toml").write_text(f"[history]\nprometheus = {value}\n")
        assert SECRET not in cli("config", "--config", tmp_path / "config.toml").refusal


def test_doctor_names_the_missing_series(prometheus):
    def problems(selector):
        source = HistorySettings(prometheus=prometheus, selector=selector)
        [(_, findings)] = check_history(source, NOW, None, None)
        return " ".join(each.problem or "" for each in findings)

    assert problems(PROD) == ""
    assert "no kube_node_info" in problems('cluster="sparse"')
