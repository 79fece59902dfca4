"""Advice on requests for many workloads, from 14 days of saved usage, before any pricing."""

import gzip
import json
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np

import kube_sunset
from benchmarks.clusters.history import daily_wave, with_waves
from benchmarks.measure import KUBE_SUNSET, measure
from benchmarks.report import Report
from kube_sunset.model.history import PastContainer, pack_usage, usage_codes
from kube_sunset.service.history_file import history_bytes
from tests.support import objects
from tests.support.data import CATALOG, NOW

_DAYS, _REPLICAS, _PODS_PER_NODE = 14, 3, 30
_WORKLOADS_PER_COPY = 400


def run(report: Report, options: Namespace) -> None:
    count = _WORKLOADS_PER_COPY * options.copies
    snapshot = _write_snapshot(options.folder / "cluster.json.gz", count)
    history = _write_history(options.folder / "cluster.history", snapshot, options.seed)
    inputs = ("--snapshot", snapshot, "--history", history, "--catalog", CATALOG)
    # With no work allowed, nothing is planned.
    done = measure(KUBE_SUNSET, "rightsize", *inputs, f"--now={NOW}", "--work-limit=0", "-ojson")
    advice = json.loads(done.output)["recommendations"]
    report.table(f"Requests for {count:,} workloads", "Figure", "Measured")
    report.row("The saved history, MiB", round(history.stat().st_size / 2**20))
    report.target(
        "Containers advised", sum(bool(a["requests"]) for a in advice), "at least", 1, "{:,}"
    )
    report.row("With a new HPA target", sum(bool(a["hpa_target_utilization"]) for a in advice))
    report.target("Seconds", done.seconds, "under", 60)
    report.target("MiB", done.mib, "under", 2048, "{:,.0f}")


def _write_snapshot(path: Path, count: int) -> Path:
    """Every third Deployment has an HPA."""
    nodes = -(-count * _REPLICAS // _PODS_PER_NODE)
    items = [objects.node(f"node-{at}", instance_type="m5.8xlarge") for at in range(nodes)]
    for at in range(count):
        name, homes = (
            f"svc-{at}",
            [f"node-{(at * _REPLICAS + n) % nodes}" for n in range(_REPLICAS)],
        )
        size = {"cpu": f"{200 + at % 700}m", "memory": f"{500 + at % 2500}Mi"}
        items += objects.workload(name, homes, kind="Deployment", **size)
        items += [objects.hpa(name, 2, 20, cpu=50)] * (at % 3 == 0)
    path.write_bytes(gzip.compress(json.dumps(objects.as_list(items)).encode(), 1))
    return path


def _write_history(path: Path, snapshot: Path, seed: int) -> Path:
    situation, random = kube_sunset.load(snapshot, now=NOW), np.random.default_rng(seed)
    scaled = {each.target_name for each in situation.cluster.horizontal_autoscalers}
    history = with_waves(situation, _DAYS, lambda each: each.name in scaled, 1.5, seed)
    steps, containers = len(history.observed), []
    for row, workload in enumerate(history.workloads):
        asked, replicas = workload.periods[0].requests, history.replicas[row].astype(float)
        load = 0.6 + 0.4 * daily_wave(random, _DAYS)
        cpu = asked["cpu"] * random.uniform(0.1, 0.6) * load * random.lognormal(0, 0.1, steps)
        memory = asked["memory"] * random.uniform(0.2, 0.9) * load * random.normal(1, 0.01, steps)
        series = {"cpu_total": cpu * replicas, "cpu_max": cpu * 1.1, "memory_max": memory}
        codes = {
            name: usage_codes(each) for name, each in (series | {"measured": replicas}).items()
        }
        containers.append(PastContainer(row, "app", pack_usage(codes, steps), workload.periods))
    path.write_bytes(history_bytes(replace(history, containers=tuple(containers))))
    return path
