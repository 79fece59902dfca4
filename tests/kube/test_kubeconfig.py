"""Finding the cluster and the credentials as kubectl does."""

import os
import subprocess
import sys

import pytest
import yaml

from kube_sunset.kube.client import connect
from kube_sunset.model.errors import BadInputError, UnreachableError

# Gives the token `run-1` the first time, then `run-2`.
COUNTING_PLUGIN = """
import json, pathlib, sys
runs = pathlib.Path(sys.argv[1])
runs.write_text(runs.read_text() + "x")
status = {"token": f"run-{len(runs.read_text())}"}
version = "client.authentication.k8s.io/v1"
print(json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status}))
"""


def saved(path, config):
    path.write_text(yaml.safe_dump(config))
    return path


def plugin(command, *args):
    version = "client.authentication.k8s.io/v1"
    return {"exec": {"apiVersion": version, "command": command, "args": [*args]}}


def is_accepted(connection):
    return connection.request("GET", "/api/v1/nodes")[0] == 200


def test_kubeconfig_files_are_merged_and_the_first_sets_the_context(server, tmp_path, monkeypatch):
    files = [saved(tmp_path / name, server.config({"token": name}, name)) for name in ("a", "b")]
    (tmp_path / "empty").touch()
    paths = [tmp_path / "missing", tmp_path / "empty", *files]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, paths)))

    server.token = "a"
    assert is_accepted(connect(None, None))
    server.token = "b"
    assert is_accepted(connect(None, "b"))
    assert is_accepted(connect(files[1], None))


def test_the_home_folder_is_the_last_resort(server, tmp_path, monkeypatch):
    (tmp_path / ".kube").mkdir()
    saved(tmp_path / ".kube/config", server.config())
    monkeypatch.delenv("KUBECONFIG")
    monkeypatch.setattr("pathlib.Path.home", lambda: tmp_path)
    assert is_accepted(connect(None, None))


def test_a_plugin_runs_once_and_again_after_a_401(server, tmp_path):
    (tmp_path / "runs").touch()
    user = plugin(sys.executable, "-c", COUNTING_PLUGIN, str(tmp_path / "runs"))
    connection = connect(saved(tmp_path / "config", server.config(user)), None)

    for server.token in ("run-1", "run-1", "run-2"):
        assert is_accepted(connection)
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    ("user", "cause"),
    [
        (plugin(sys.executable, "-c", "raise SystemExit('SSO session\\nexpired')"), "expired"),
        (plugin("no-such-plugin"), "no-such-plugin"),
    ],
)
def test_a_plugin_that_fails_is_quoted_and_nothing_is_sent(server, tmp_path, user, cause):
    with pytest.raises(UnreachableError, match=f"credential plugin .* failed: .*{cause}"):
        connect(saved(tmp_path / "config", server.config(user)), None)
    assert server.requests == []


def test_an_unknown_context_lists_the_known_ones(server, tmp_path):
    with pytest.raises(BadInputError, match=r"no context 'prod'.* 'test'"):
        connect(saved(tmp_path / "config", server.config()), "prod")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "no kubeconfig at"),
        ("", "no current context"),
        ("token: hunter2: x", "not valid YAML in line 1"),
        ("- hunter2", "not laid out as a kubeconfig"),
        ("current-context: a\ncontexts: [{name: a, context: {cluster: b}}]", "name b"),
    ],
)
def test_a_bad_kubeconfig_is_named_and_not_quoted(tmp_path, text, cause):
    path = tmp_path / "config"
    if text is not None:
        path.write_text(text)
    with pytest.raises(BadInputError, match=cause) as raised:
        connect(path, None)

    assert str(path) in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_a_cluster_with_no_server_is_not_taken_for_localhost(server, tmp_path):
    config = server.config()
    config["clusters"][0]["cluster"] = {}
    with pytest.raises(BadInputError, match="no server"):
        connect(saved(tmp_path / "config", config), None)


def test_only_a_kubeconfig_loads_the_kubernetes_package():
    code = "import sys, kube_sunset.kube.live, kube_sunset.service.snapshots; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "kube_sunset.kube.client" in modules
    assert "kubernetes" not in modules
