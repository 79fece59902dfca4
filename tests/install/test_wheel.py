"""A wheel built from the source archive works outside the checkout."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.data import ROOT, case_path
from tests.support.tools import tool


@pytest.mark.slow
def test_the_installed_commands_plan_with_bundled_data(tmp_path):
    site = tmp_path / "site"

    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(site)}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    # `make` has left the build requirements in uv's cache. The rest come from this environment.
    offline = ("--offline", "--python", sys.executable)
    run(tool("uv"), "build", *offline, "--out-dir", tmp_path, ROOT)
    wheel = next(tmp_path.glob("*.whl"))
    run(tool("uv"), "pip", "install", *offline, "--no-deps", "--target", site, wheel)
    location = run(sys.executable, "-c", "import kube_sunset; print(kube_sunset.__file__)")
    assert location.startswith(str(site))

    snapshot = ("--snapshot", case_path("replace-with-smaller"))
    plan = json.loads(run(site / "bin/kubectl-sunset", "plan", *snapshot, "-o", "json"))
    assert 0 < plan["cost"]["hourly_after"] < plan["cost"]["hourly_before"]
    assert "</html>" in run(site / "bin/kube-sunset", "plan", *snapshot, "-o", "html")
    assert "a month" in run(site / "bin/kube-sunset", "demo", "--no-replace", "--effort", "0.01")
