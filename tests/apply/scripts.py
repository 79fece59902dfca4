"""Runs a runbook under bash, with programs of the test's choice replaced by recorders."""

import os
import subprocess

from kube_sunset.report.runbook import render_runbook
from tests.support.tools import tool

_RECORDER = """#!/bin/sh
case "$*" in 'get nodes '*providerID*) exec cat nodes ;; esac
printf '%s\\0' "${{0##*/}}" "$@" >>'{log}'
printf '\\036' >>'{log}'
{reply}
"""


def run_runbook(plan, folder, *arguments, recorded, answers="y\n" * 50, **environment):
    """`recorded` has the shell code that answers for each program. Return the run and its calls."""
    log, script = folder / "calls", folder / "runbook.sh"
    log.write_text("")
    nodes = "".join(f"{node.name},{node.instance_id or ''}\n" for node in plan.nodes)
    (folder / "nodes").write_text(nodes, encoding="utf-8")
    script.write_text(render_runbook(plan), encoding="utf-8")
    for name, reply in recorded.items():
        (folder / name).write_text(_RECORDER.format(log=log, reply=reply))
        (folder / name).chmod(0o755)
    path = os.pathsep.join([str(folder), str(tool("kubectl").parent), os.environ["PATH"]])
    result = subprocess.run(
        ["bash", script, *arguments],
        input=answers.encode(),
        capture_output=True,
        cwd=folder,
        env=os.environ | {"PATH": path, "HOME": str(folder), "TIMEOUT": "30"} | environment,
        timeout=100,
    )
    calls = [call.split("\0")[:-1] for call in log.read_bytes().decode().split("\036")[:-1]]
    return result, calls
