"""The analyze function as `sam build` makes it, at full size, against moto's server."""

import subprocess
import sys
from argparse import Namespace

from benchmarks.clusters import write_list
from benchmarks.clusters.tiled import tiled
from benchmarks.report import Report
from tests.support.data import ROOT


def run(report: Report, options: Namespace) -> None:
    snapshot = write_list(options.folder / "tiled.json", tiled(options.copies))
    print("\n## The built functions\n", flush=True)
    command = [sys.executable, "-m", "tests.aws.benchmark", snapshot]
    if subprocess.run(command, cwd=ROOT, check=False).returncode:
        report.missed.append("A built function failed, or missed a limit")
