"""`groups` on a small cluster and on 1,000 nodes, each with 14 days of history."""

import json
from argparse import Namespace

import kube_sunset
from benchmarks.clusters import write_list
from benchmarks.clusters.different import different
from benchmarks.clusters.history import write_history
from benchmarks.clusters.manifests import manifests
from benchmarks.measure import KUBE_SUNSET, measure
from benchmarks.report import Report
from tests.support.data import CATALOG, NOW, cluster_path

_NODES = 1000


def run(report: Report, options: Namespace) -> None:
    large = write_list(options.folder / "large.json", manifests(different(_NODES, options.seed)))
    report.table("Groups", "Figure", "Measured")
    for name, snapshot, seconds in (("shop", cluster_path("shop"), 60), ("large", large, 300)):
        situation = kube_sunset.load(snapshot, now=NOW)
        history = write_history(options.folder / f"{name}.history", situation)
        for scaler in ("cluster-autoscaler", "karpenter", "nobody"):
            config = options.folder / "config.toml"
            config.write_text(f'[scale_down]\nscaled_by = "{scaler}"\n')
            inputs = ("--snapshot", snapshot, "--history", history, "--config", config)
            fixed = ("--catalog", CATALOG, "--now", NOW.isoformat(), "--output", "json")
            done = measure(KUBE_SUNSET, "groups", *inputs, *fixed)
            advice = json.loads(done.output)
            share = 1 - advice["monthly_bill_after"] / advice["monthly_bill_now"]
            title = f"{len(situation.cluster.nodes):,} nodes, scaled by {scaler}"
            pace = f"{advice['history_days']:g} days in steps of {advice['step_minutes']:g} minutes"
            report.row(title, f"{share:.1%} less, over {pace}")
            report.target(f"Seconds, {title}", done.seconds, "under", seconds)
            report.target(f"Peak MiB, {title}", done.mib, "under", 2048, "{:,.0f}")
