"""Kubernetes' largest cluster, side by side with reading its file and with a tenth of it."""

import json
import sys
from argparse import Namespace
from pathlib import Path

from benchmarks.clusters import write_list
from benchmarks.clusters.different import different
from benchmarks.clusters.layout import Layout
from benchmarks.clusters.manifests import manifests
from benchmarks.clusters.tiled import tiled
from benchmarks.measure import Planned, measure, plan
from benchmarks.replays import replayed
from benchmarks.report import Report
from tests.aws.rig.outside import PagedCluster
from tests.support.data import cluster_path

_BARE_LOAD = (
    "import gc, json, os, sys; gc.disable(); kept = json.load(open(sys.argv[1])); os._exit(0)"
)
_NODES_PER_COPY = 100
_MOST_MIB = 2048
_LEAST_SHARE = 0.97


def run(report: Report, options: Namespace) -> None:
    folder, copies = options.folder, options.copies
    tenth = max(1, copies // 10)
    layout = different(copies * _NODES_PER_COPY, options.seed)
    print(f"\nThe all-different cluster has {_described(layout)}.")
    small_layout = different(tenth * _NODES_PER_COPY, options.seed)
    paths = {
        "dense": cluster_path("dense"),
        "tiled, 3 copies": write_list(folder / "three.json", tiled(3)),
        "tiled, a tenth": write_list(folder / "tiled-tenth.json", tiled(tenth)),
        "tiled": write_list(folder / "tiled.json", tiled(copies)),
        "all-different, 300 nodes": write_list(
            folder / "small.json", manifests(different(3 * _NODES_PER_COPY, options.seed))
        ),
        "all-different, a tenth": write_list(folder / "tenth.json", manifests(small_layout)),
        "all-different": write_list(folder / "different.json", manifests(layout)),
    }
    columns = ("Nodes", "Time and peak memory", "Saved", "Times the bound", "Evictions")
    report.table("Scale", "Cluster", *columns)
    # A virtual machine is slow to touch gigabytes for the first time, which would flatter us.
    loads = [measure(sys.executable, "-c", _BARE_LOAD, paths["tiled"]) for _ in range(3)]
    bare = min(loads, key=lambda each: each.seconds)
    report.row("tiled, bare `json.load`", "", bare, "", "", "")
    runs = {name: _planned(report, name, "--snapshot", path) for name, path in paths.items()}
    with PagedCluster(certificate=None) as server:
        server.serve(map(json.loads, tiled(copies)), page=sys.maxsize)
        kubeconfig = _write_kubeconfig(folder / "kubeconfig", server.url)
        runs["tiled, live"] = _planned(report, "tiled, live", "--kubeconfig", kubeconfig)
    if runs["tiled, live"].plan["steps"] != runs["tiled"].plan["steps"]:
        report.missed.append("The live server and the file gave different plans")

    report.table("Scale: targets", "Figure", "Measured")
    _judge(report, runs, bare.seconds)
    for name in ("tiled, 3 copies", "all-different, 300 nodes"):
        faults = replayed(report, name, paths[name], runs[name], min(1, options.replays))
        report.row(f"Faults in replays, {name}", faults)


def _write_kubeconfig(path: Path, url: str) -> Path:
    config = {
        "current-context": "dump",
        "contexts": [{"name": "dump", "context": {"cluster": "dump", "user": "dump"}}],
        "clusters": [{"name": "dump", "cluster": {"server": url}}],
        "users": [{"name": "dump", "user": {"token": "unused"}}],
    }
    path.write_text(json.dumps(config))
    return path


def _described(layout: Layout) -> str:
    workloads = layout.workloads
    pods = sum(each.replicas for each in (*workloads, *layout.daemons))
    return (
        f"{len(layout.machines):,} nodes, {pods:,} pods, "
        f"{len({(each.cpu, each.memory) for each in workloads}):,} pod shapes, "
        f"{sum(each.has_budget for each in workloads):,} budgets, and spread or anti-affinity on "
        f"{sum(each.replicas for each in workloads if each.rule) / pods:.0%} of the pods"
    )


def _planned(report: Report, name: str, *flags: str | Path) -> Planned:
    found = plan(*flags)
    report.row(
        name,
        f"{len(found.plan['nodes']):,}",
        found,
        f"{found.share_saved:.1%}",
        f"{found.cost / found.bound:.3f}",
        f"{found.evictions:,}",
    )
    return found


def _judge(report: Report, runs: dict[str, Planned], bare_seconds: float) -> None:
    seconds = runs["tiled"].seconds
    report.target("Time, tiled over `json.load`", seconds / bare_seconds, "at most", 6)
    ratio = runs["all-different"].seconds / seconds
    report.target("Time, all-different over tiled", ratio, "at most", 2)
    for name in ("tiled", "tiled, live", "all-different"):
        report.target(f"Peak MiB, {name}", runs[name].mib, "at most", _MOST_MIB, "{:,.0f}")
    for name in ("tiled", "all-different"):
        whole, tenth = runs[name], runs[f"{name}, a tenth"]
        report.target(f"Time, {name} over a tenth", whole.seconds / tenth.seconds, "at most", 12)
        report.target(f"Memory, {name} over a tenth", whole.mib / tenth.mib, "at most", 12)
    for name in ("tiled", "tiled, 3 copies"):
        share = runs[name].share_saved / runs["dense"].share_saved
        report.target(f"Share saved, {name} over dense", share, "at least", _LEAST_SHARE, "{:.1%}")
