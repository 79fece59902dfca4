"""Reading metrics.k8s.io, which a cluster need not serve."""

import json

import pytest

from kube_sunset.service.loading import load_cluster
from tests.eviction.hot_clusters import GIB, measured_pair, metrics
from tests.support.objects import as_list


@pytest.fixture
def live(server, tmp_path):
    server.items = measured_pair()
    (tmp_path / "config").write_text(json.dumps(server.config()))
    return lambda **options: load_cluster([], tmp_path / "config", None, (), **options)


def test_readings_become_millicores_and_bytes_only_if_asked_for(live):
    cluster = live(metrics=True)
    assert cluster.node_metrics == {"a": (513, 9.5 * GIB), "b": (100, GIB)}
    assert cluster.pod_metrics == {"default/web-0": (2, 4 * GIB), "default/web-1": (0, 5 * GIB)}
    assert not live().node_metrics


@pytest.mark.parametrize(("status", "warning"), [(404, ""), (403, "cluster-role"), (503, "503")])
def test_the_cluster_is_read_without_them(live, server, monkeypatch, status, warning):
    monkeypatch.setattr("time.sleep", lambda _: None)
    for plural in ("nodes", "pods"):
        server.script[f"{plural}.metrics.k8s.io"] = [status] * 20
    cluster = live(metrics=True)
    assert len(cluster.pods) == 2 and not (cluster.node_metrics or cluster.pod_metrics)
    assert [warning in each for each in cluster.warnings] == [True] * bool(warning)


def test_a_reading_that_lacks_a_resource_is_unknown(read):
    partial = metrics("Pod", "web-0", "1", "1Gi")
    partial["containers"].append({"name": "proxy", "usage": {"cpu": "1"}})
    items = [each for each in measured_pair() if each["kind"] != "PodMetrics"]
    assert read(as_list([*items, partial])).pod_metrics == {}
