"""What planning for the peak or for the loss of a zone takes, beside a plan for one moment."""

from argparse import Namespace
from pathlib import Path

import kube_sunset
from benchmarks.clusters import write_list
from benchmarks.clusters.history import write_history
from benchmarks.clusters.tiled import tiled
from benchmarks.measure import Planned, plan
from benchmarks.report import Report
from tests.support.data import NOW

_SAMPLE = Path(kube_sunset.__file__).parent / "data"
_MOST_MIB = 2048


def run(report: Report, options: Namespace) -> None:
    snapshot = write_list(options.folder / "tiled.json", tiled(options.copies))
    history = write_history(options.folder / "tiled.history", kube_sunset.load(snapshot, now=NOW))
    report.table("Scenarios", "Plan", "Time and peak memory", "Saved")

    def planned(name: str, *flags: str | Path, demand: str) -> Planned:
        found = plan(*flags, demand=demand)
        report.row(name, found, f"{found.share_saved:.1%}")
        return found

    week = ("--snapshot", _SAMPLE / "sample.json.gz", "--history", _SAMPLE / "sample.history")
    sample = planned("The sample, with its week", *week, demand="peak")
    large = ("--snapshot", snapshot)
    plain = planned("tiled, for one moment", *large, demand="now")
    planned("tiled, with room for rollouts", *large, demand="peak")
    peak = planned("tiled, with 14 days of history", *large, "--history", history, demand="peak")
    zone = planned("tiled, `--survive zone`", *large, "--survive", "zone", demand="now")
    report.table("Scenarios: targets", "Figure", "Measured")
    report.target("Seconds, the sample with its week", sample.seconds, "under", 30)
    report.target("Time, history over one moment", peak.seconds / plain.seconds, "at most", 2)
    report.target("Peak MiB with history", peak.mib, "at most", _MOST_MIB, "{:,.0f}")
    report.target("Time, a zone's loss over one moment", zone.seconds / plain.seconds, "at most", 3)
