"""What `--effort` buys, and how long after `--deadline` the plan comes."""

from argparse import Namespace

from benchmarks.clusters import write_list
from benchmarks.clusters.tiled import tiled
from benchmarks.measure import plan
from benchmarks.report import Report
from tests.support.data import cluster_path

_RUNS = (
    ("lumpy", "--no-replace --effort 0.1"),
    ("lumpy", "--no-replace"),
    ("lumpy", "--no-replace --effort 10"),
    ("tiled", "--no-replace"),
    ("tiled", "--no-replace --effort 10"),
    ("tiled", "--effort 10 --deadline 60"),
)


def run(report: Report, options: Namespace) -> None:
    paths = {
        "lumpy": cluster_path("lumpy"),
        "tiled": write_list(options.folder / "tiled.json", tiled(options.copies)),
    }
    report.table("Effort", "Cluster", "Flags", "Seconds", "Dollars an hour left", "Cut short")
    for name, flags in _RUNS:
        found = plan("--snapshot", paths[name], *flags.split())
        cut_short = "yes" if found.plan["search"]["cut_short"] else "no"
        report.row(name, f"`{flags}`", f"{found.seconds:.0f}", f"{found.cost:,.3f}", cut_short)
