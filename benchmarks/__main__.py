"""Measure kube-sunset against its targets, and print Markdown. Exit 1 if any is missed."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks import (
    blockers,
    effort,
    evictions,
    function,
    groups,
    listing,
    samples,
    scale,
    scenarios,
    shapes,
    sizing,
    soak,
    startup,
    strategies,
)
from benchmarks.report import Report

# Each with the replays of each plan that it makes by default.
BENCHMARKS = {
    "startup": (startup.run, 0),
    "samples": (samples.run, 0),
    "scale": (scale.run, 0),
    "scenarios": (scenarios.run, 0),
    "effort": (effort.run, 0),
    "evictions": (evictions.run, 0),
    "groups": (groups.run, 0),
    "listing": (listing.run, 0),
    "function": (function.run, 0),
    "sizing": (sizing.run, 0),
    "blockers": (blockers.run, 0),
    "soak": (soak.run, 0),
    "shapes": (shapes.run, 1),
    "strategies": (strategies.run, 1),
}
DEFAULT = ("startup", "samples", "scale")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        default=DEFAULT,
        metavar="NAME",
        help=f"of {', '.join(BENCHMARKS)} (default: {' '.join(DEFAULT)})",
    )
    parser.add_argument(
        "--replays", type=int, help="of each plan (default: 1 in shapes and strategies, else none)"
    )
    parser.add_argument("--copies", type=int, default=50, help="hundreds of nodes at full size")
    parser.add_argument("--clusters", type=int, default=20, help="small clusters in shapes")
    parser.add_argument("--seed", type=int, default=0, help="for the generated clusters")
    options = parser.parse_args()
    if unknown := set(options.names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark called {min(unknown)}")
    report = Report()
    for name in options.names:
        run, replays = BENCHMARKS[name]
        if options.replays is not None:
            replays = options.replays
        with tempfile.TemporaryDirectory(prefix="kube-sunset-bench-") as folder:
            own = {"folder": Path(folder), "replays": replays}
            run(report, argparse.Namespace(**vars(options) | own))
    print("\nMissed:" if report.missed else "\nEvery target was met.", *report.missed, sep="\n- ")
    return bool(report.missed)


sys.exit(main())
