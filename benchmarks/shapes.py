"""Small clusters of other shapes: how near each plan comes to its bound, and whether it holds."""

from argparse import Namespace
from statistics import median

from benchmarks.clusters import write_list
from benchmarks.clusters.manifests import manifests
from benchmarks.clusters.shapes import shaped_clusters
from benchmarks.measure import MODES, plan
from benchmarks.replays import replayed
from benchmarks.report import Report

_MOST_MEDIAN_RATIO = 1.15


def run(report: Report, options: Namespace) -> None:
    columns = ("$/h before", "$/h left", "Times the bound", "Evictions", "Faults in replays")
    report.table("Other shapes", "Cluster", "Nodes", "Mode", *columns)
    ratios: dict[str, list[float]] = {mode: [] for mode in MODES}
    for name, layout in shaped_clusters(options.clusters, options.seed):
        path = write_list(options.folder / f"{name}.json", manifests(layout))
        for mode in MODES:
            label, found = f"{name} {mode}", plan("--snapshot", path, mode)
            ratios[mode].append(found.cost / found.bound)
            if found.bound > found.cost + 1e-6:
                report.missed.append(f"{label}: the bound is above the plan's cost")
            report.row(
                name,
                len(layout.machines),
                f"`{mode}`",
                f"{found.plan['cost']['hourly_before']:.3f}",
                f"{found.cost:.3f}",
                f"{ratios[mode][-1]:.3f}",
                found.evictions,
                replayed(report, label, path, found, options.replays),
            )
    report.table("Other shapes: targets", "Figure", "Measured")
    for mode, each in ratios.items():
        name = f"Median cost over the bound, `{mode}`"
        report.target(name, median(each), "at most", _MOST_MEDIAN_RATIO, "{:.3f}")
