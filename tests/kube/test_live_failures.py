"""Listing a cluster whose API server throttles, refuses or fails."""

import io
from types import SimpleNamespace

import pytest

from kube_sunset.kube import client
from kube_sunset.kube.client import connect_with_config, connect_with_token
from kube_sunset.kube.live import read_live
from kube_sunset.kube.snapshot import cluster_from_objects
from kube_sunset.model.errors import BadInputError, UnreachableError
from tests.kube import every_kind
from tests.support import objects as make

WHOLE = cluster_from_objects(every_kind.items())


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    seconds = []
    monkeypatch.setattr(client, "time", SimpleNamespace(sleep=seconds.append))
    return seconds


@pytest.fixture
def listed(server, read):
    """List the server, and check that the copy reads back as the same cluster."""

    def cluster():
        copy = io.BytesIO()
        live = read_live(connect_with_config(server.config()), copy)
        assert read(copy.getvalue()) == live
        return live

    return cluster


def page(items, token):
    return {"items": items, "metadata": {"continue": token}}


def test_pages_are_followed_with_the_same_limit(server, listed):
    assert listed() == WHOLE
    queries = [query for plural, query in server.requests if plural == "nodes"]
    assert queries == [{"limit": "1000"}, {"limit": "1000", "continue": "2"}]


def test_node_pools_are_listed_at_v1beta1_where_v1_is_not_served(server, listed):
    server.script["nodepools"] = [404]
    assert listed().node_pools == WHOLE.node_pools != ()


def test_an_empty_page_does_not_end_the_list(server, listed):
    server.script["pods"] = [page(None, "00"), page([], "0")]
    assert listed() == WHOLE


def test_throttling_is_waited_out_for_as_long_as_asked(server, listed, waits):
    server.script["pods"] = [None, 429, 429]
    assert listed() == WHOLE
    assert waits == [7, 7]


@pytest.mark.parametrize("failure", [503, "hang up"])
def test_a_passing_failure_is_tried_again(server, listed, failure):
    server.script["pods"] = [None, failure]
    assert listed() == WHOLE


def test_an_expired_list_starts_again_and_forgets_its_first_pages(server, listed):
    server.script["pods"] = [page([make.pod("since-deleted", "acme-a")], "2"), 410]
    assert listed() == WHOLE


@pytest.mark.parametrize("status", [401, 403, 404, 410, 429, 500])
@pytest.mark.parametrize("plural", ["nodes", "pods"])
def test_without_nodes_or_pods_there_is_no_cluster(server, listed, plural, status):
    server.script[plural] = [None, *[status] * 20]
    with pytest.raises(UnreachableError, match=rf"{server.url}.*\({status}\)") as raised:
        listed()
    assert str(raised.value).isprintable()


def test_a_role_of_the_first_release_gets_one_warning(server, listed):
    for plural in ("resourcequotas", "horizontalpodautoscalers", "scaledobjects"):
        server.script[plural] = [403]
    (warning,) = listed().warnings
    assert "assumes that no quota refuses" in warning
    assert "no HPA adds replicas" in warning


def test_an_older_server_is_asked_for_the_older_version(server, listed):
    server.script["horizontalpodautoscalers"] = [404, page([make.hpa("old")], "")]
    assert "old" in [each.name for each in listed().horizontal_autoscalers]


def test_a_refused_kind_is_not_an_empty_one(server, listed):
    server.script["poddisruptionbudgets"] = [page([make.budget("half")], "2"), 403]
    cluster = listed()

    assert cluster.budgets == ()
    assert (cluster.forbidden_kinds, cluster.absent_kinds) == ({"PodDisruptionBudget"}, set())
    assert "refused to list poddisruptionbudgets.policy" in cluster.warnings[0]


def test_a_custom_kind_may_be_missing_but_a_built_in_one_may_not(server, listed):
    server.script["verticalpodautoscalers"] = [404]
    cluster = listed()
    assert (cluster.absent_kinds, cluster.warnings) == ({"VerticalPodAutoscaler"}, ())

    server.script["poddisruptionbudgets"] = [404]
    with pytest.raises(UnreachableError, match="poddisruptionbudgets"):
        listed()


@pytest.mark.parametrize(
    ("replies", "cause"),
    [
        ([{"please": "sign in"}], "other than a list"),
        ([page([], "x")] * 2, "repeats one page"),
        (["hang up"] * 3, "cannot reach"),
    ],
)
def test_a_server_that_gives_no_list(server, listed, replies, cause):
    server.script["pods"] = replies
    with pytest.raises(UnreachableError, match=cause):
        listed()


@pytest.mark.parametrize("kind", ["Node", "Pod"])
def test_a_cluster_with_no_nodes_or_no_pods_is_refused(server, listed, kind):
    server.items = [item for item in server.items if item["kind"] != kind]
    with pytest.raises(BadInputError, match=f"no {kind.lower()}s"):
        listed()


def test_a_server_that_is_down(server, listed):
    server.shutdown()
    server.server_close()
    with pytest.raises(UnreachableError, match=f"^cannot reach {server.url}: Connection refused$"):
        listed()


@pytest.mark.parametrize("status", [429, 500])
def test_a_refused_eviction_is_not_sent_again(server, status):
    server.script["eviction"] = [status]
    server.message = "Cannot evict pod as it would violate the pod's disruption budget."
    connection = connect_with_config(server.config())

    assert connection.request("POST", "/eviction", body={})[0] == status
    assert len(server.requests) == 1


def test_a_certificate_authority_that_is_not_pem(server):
    with pytest.raises(BadInputError, match="PEM"):
        connect_with_token(server.url, b"\xff\x00", lambda: "token")
