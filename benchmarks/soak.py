"""`apply` on a real control plane, while pods restart and workloads scale."""

from argparse import Namespace
from itertools import islice
from pathlib import Path

from benchmarks.clusters.manifests import manifests
from benchmarks.clusters.shapes import shaped_clusters
from benchmarks.report import Report
from tests.support.churn import Soak, soak
from tests.support.control_plane import ControlPlane
from tests.support.data import cluster_path, read_items

RUNS, _FINISHED = 20, 18


def one_run(number: int, seed: int, folder: Path) -> tuple[str, Soak]:
    """Every fourth run is of `shop`, and every third may swap nodes."""
    mode = "--replace" if number % 3 == 2 else "--no-replace"
    if number % 4 == 0:
        name, items = "shop", read_items(cluster_path("shop"))
    else:
        position = number - number // 4 - 1
        name, layout = next(islice(shaped_clusters(position + 1, seed), position, None))
        items = [*manifests(layout)]
    with ControlPlane() as plane:
        return f"{name} `{mode}`", soak(plane, items, folder, RUNS * seed + number, mode)


def run(report: Report, options: Namespace) -> None:
    columns = ("Exit", "Drained", "Evictions", "Changes", "Most closed", "Seconds", "Faults")
    report.table("Soak", "Run", *columns)
    finished = 0
    for number in range(RUNS):
        name, result = one_run(number, options.seed, options.folder)
        report.row(
            name,
            result.exit_code,
            f"{result.drained} of {result.approved}",
            f"{result.evictions} for {result.planned_evictions}",
            result.changes,
            result.most_closed,
            f"{result.seconds:.0f}",
            len(result.faults),
        )
        report.missed += (f"soak, {name}: {fault}" for fault in result.faults)
        finished += result.finished
    cell = report.judged("soak, runs that finished", finished, "at least", _FINISHED, "{}")
    print(f"\nRuns with exit 0 and 80% of the approved nodes drained: {cell}")
