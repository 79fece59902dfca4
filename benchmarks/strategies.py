"""The two simple strategies on the sample clusters, beside Cluster Autoscaler's defaults."""

from argparse import Namespace

from benchmarks.measure import plan
from benchmarks.replays import replayed
from benchmarks.report import Report
from tests.support.data import FIGURES, cluster_path

# Each with the figure that its cost is held to.
_TARGETS = {"all-at-once": ("under", "before"), "one-by-one": ("at most", "ca_default")}


def run(report: Report, options: Namespace) -> None:
    report.table("Simple strategies", "Cluster", "Strategy", "$/h left", "Faults in replays")
    for name, figures in FIGURES.items():
        for strategy, (relation, target) in _TARGETS.items():
            label, snapshot = f"{name} {strategy}", cluster_path(name)
            found = plan("--snapshot", snapshot, "--no-replace", "--strategy", strategy)
            most = float(figures[target])
            cost = report.judged(f"{label}, cost", found.cost, relation, most, "{:.3f}")
            faults = replayed(report, label, snapshot, found, options.replays)
            report.row(name, f"`{strategy}`", cost, faults)
