import json
from typing import NamedTuple

import pytest

from kube_sunset.cli.app import run
from tests.support import objects


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def verdicts(self):
        return {node["name"]: node["verdict"] for node in self.json["nodes"]}

    @property
    def refusal(self):
        """The one line of an exit with 2."""
        assert (self.code, self.out) == (2, "")
        [line] = self.err.splitlines()
        return line


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command in this process."""
    monkeypatch.delenv("COLUMNS", raising=False)

    def call(*arguments):
        return Result(run([str(each) for each in arguments]), *capsys.readouterr())

    return call


@pytest.fixture
def dump(tmp_path):
    """Saves objects as kubectl would, and returns the flags that read them."""

    def save(items, now="2026-12-02T00:00:00Z"):
        path = tmp_path / "cluster.json"
        path.write_text(json.dumps(objects.as_list(items)))
        return "--snapshot", str(path), "--now", now

    return save


@pytest.fixture
def spare_node():
    """Node `a` can go, at $140.16 a month. A bare pod holds `b`."""
    return [
        objects.node("a"),
        objects.node("b"),
        *objects.workload("web", ["a", "b"], cpu="1"),
        objects.pod("debug", "b"),
    ]
