"""The live reader and the kubectl line, against a real API server."""

import io
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from kube_sunset.kube import live
from kube_sunset.kube.client import connect, connect_with_token
from kube_sunset.kube.kinds import KINDS, kubectl_line
from kube_sunset.kube.live import read_live
from kube_sunset.model.errors import UnreachableError
from kube_sunset.service.snapshots import write_snapshot
from tests.kube import every_kind
from tests.support import objects as make
from tests.support.api import wait
from tests.support.tools import tool

CUSTOM = {kind.name: kind for kind in KINDS if kind.custom}
RBAC = "rbac.authorization.k8s.io"


@pytest.fixture(scope="module")
def loaded(module_plane):
    module_plane.load([item for item in every_kind.items() if item["kind"] not in CUSTOM])
    return module_plane


def dumped_by_kubectl(plane, tmp_path):
    environment = {
        "KUBECONFIG": str(plane.kubeconfig),
        "HOME": str(tmp_path),
        "PATH": f"{Path(tool('kubectl')).parent}{os.pathsep}{os.environ['PATH']}",
    }
    return subprocess.check_output(["sh", "-c", kubectl_line()], env=environment)


def test_pages_the_snapshot_and_kubectl_give_one_model(loaded, read, monkeypatch, tmp_path):
    monkeypatch.setattr(live, "PAGE_SIZE", 2)
    snapshot = io.BytesIO()
    cluster = write_snapshot(snapshot, kubeconfig=Path(loaded.kubeconfig))

    assert (len(cluster.nodes), len(cluster.pods)) == (3, 6)
    assert cluster.uid
    assert cluster.absent_kinds == CUSTOM.keys()
    assert read(snapshot.getvalue()) == cluster
    dumped = read(dumped_by_kubectl(loaded, tmp_path))
    assert replace(dumped, absent_kinds=cluster.absent_kinds) == cluster


def test_an_installed_custom_kind_is_listed_and_dumped(loaded, read, tmp_path):
    kind = CUSTOM["NodePool"]
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": kind.group,
        "scope": "Cluster",
        "names": {"kind": kind.name, "plural": kind.plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    connection = connect(Path(loaded.kubeconfig), None)
    definition = {"metadata": {"name": kind.resource}, "spec": spec}
    definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    assert connection.request("POST", definitions, body=definition)[0] == 201
    pool = next(item for item in every_kind.items() if item["kind"] == kind.name)
    wait(lambda: connection.request("POST", kind.path, body=pool)[0] == 201, 20)
    try:
        pools = read_live(connection).node_pools
        assert [each.name for each in pools] == ["acme-pool"]
        assert read(dumped_by_kubectl(loaded, tmp_path)).node_pools == pools
    finally:
        connection.request("DELETE", f"{definitions}/{kind.resource}")


def test_a_token_reads_what_its_role_allows(loaded):
    token = loaded.token_for("reader")
    connection = connect_with_token(
        loaded.endpoint, Path(loaded.ca_file).read_bytes(), lambda: token
    )
    with pytest.raises(UnreachableError, match=r"did not list nodes \(403\).*\"reader\""):
        read_live(connection)

    rules = [{"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": ["list"]}]
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "reader"}
    user = {"apiGroup": RBAC, "kind": "User", "name": "reader"}
    loaded.create(make.resource(f"{RBAC}/v1", "ClusterRole", "reader", rules=rules))
    loaded.create(
        make.resource(f"{RBAC}/v1", "ClusterRoleBinding", "reader", roleRef=role, subjects=[user])
    )
    wait(lambda: connection.request("GET", "/api/v1/nodes", {"limit": 1})[0] == 200, 20)

    assert read_live(connection).forbidden_kinds == {kind.name for kind in KINDS} - {"Node", "Pod"}
