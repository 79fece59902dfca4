"""How long the command and the Lambda handlers take to start."""

import sys
from argparse import Namespace
from pathlib import Path
from statistics import median

from benchmarks.measure import KUBE_SUNSET, measure
from benchmarks.report import Report
from tests.aws.rig.stack import PARAMETERS
from tests.aws.rig.template import REGION, Template
from tests.support.data import ROOT

_RUNS = 5


def run(report: Report, options: Namespace) -> None:
    report.table("Starting", f"Seconds, median of {_RUNS}", "Measured")
    report.target("`kube-sunset --help`", _seconds(KUBE_SUNSET, "--help"), "under", 0.3)
    for name, function in Template(ROOT / "template.yaml", **PARAMETERS).functions().items():
        variables = {"AWS_REGION": REGION, "PYTHONPATH": str(ROOT / function["CodeUri"])}
        seconds = _seconds(sys.executable, "-c", "import app", **variables | function["Variables"])
        report.target(f"Importing the handler of {name}", seconds, "under", 1)


def _seconds(*command: str | Path, **environment: str) -> float:
    return median(measure(*command, environment=environment).seconds for _ in range(_RUNS))
