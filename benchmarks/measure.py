"""The time and memory of whole processes."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks.clusters import Obj
from tests.support.data import CATALOG, NOW, ROOT

KUBE_SUNSET = Path(sys.executable).with_name("kube-sunset")
MODES = ("--no-replace", "--replace")


@dataclass(frozen=True)
class Run:
    seconds: float
    mib: float
    output: bytes

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.mib:,.0f} MiB"


class Planned(Run):
    @cached_property
    def plan(self) -> Obj:
        return json.loads(self.output)

    @property
    def cost(self) -> float:
        return self.plan["cost"]["hourly_after"]

    @property
    def bound(self) -> float:
        return self.plan["cost"]["hourly_lower_bound"]

    @property
    def share_saved(self) -> float:
        return 1 - self.cost / self.plan["cost"]["hourly_before"]

    @property
    def evictions(self) -> int:
        return sum(len(step["evict"]) for step in self.plan["steps"])


def measure(*command: str | Path, environment: Mapping[str, str] | None = None) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        usage = Path(folder) / "usage.json"
        done = subprocess.run(
            [sys.executable, "-m", "benchmarks.launcher", usage, *command],
            cwd=ROOT,
            env={**os.environ, **(environment or {})},
            capture_output=True,
            check=False,
        )
        if done.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr.decode()[-3000:]}")
        return Run(*json.loads(usage.read_text()), done.stdout)


def plan(*flags: str | Path, demand: str = "now") -> Planned:
    """The autoscalers' figures are for one moment, so that is what most benchmarks plan for."""
    fixed = ("--catalog", CATALOG, "--now", NOW.isoformat(), "--output", "json")
    # Karpenter mixes types freely. A later flag overrules this one.
    groups = ("--max-new-groups", "100") if demand == "now" else ()
    run = measure(KUBE_SUNSET, "plan", *fixed, "--demand", demand, *groups, *flags)
    return Planned(run.seconds, run.mib, run.output)
