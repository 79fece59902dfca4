"""`evictions` beside `plan` on the same inputs, from no trouble to every node being hot."""

import json
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import kube_sunset
from benchmarks.clusters import write_list
from benchmarks.clusters.history import write_history
from benchmarks.clusters.tiled import tiled
from benchmarks.measure import KUBE_SUNSET, measure
from benchmarks.report import Report
from kube_sunset.model.cloud import CloudFacts
from kube_sunset.model.history import RecentUsage
from kube_sunset.model.requests import CPU, MEMORY
from kube_sunset.model.situation import Situation
from kube_sunset.service.history_file import history_bytes, read_history_file
from tests.support.api import owner
from tests.support.data import CATALOG, NOW

_NEARLY_EMPTY, _STEPS = 5, 7


def run(report: Report, options: Namespace) -> None:
    folder = options.folder
    snapshot = write_list(folder / "tiled.json", _with_nearly_empty_nodes(options.copies))
    situation = kube_sunset.load(snapshot, now=NOW)
    history = read_history_file(write_history(folder / "past.history", situation))
    for name, share in (("some", 0.02), ("all", 1)):
        recent = _usage(situation, share, options.seed)
        (folder / name).write_bytes(history_bytes(replace(history, recent=recent)))
    going = tuple(node.instance_id or "" for node in situation.cluster.nodes[7::100])
    (folder / "cloud.json").write_text(CloudFacts(interrupted=going).model_dump_json())
    del situation, history

    report.table("Evictions", "Command", "Time and peak memory", "Cpu seconds", "Moves")

    def timed(name: str, command: str, *flags: str | Path) -> float:
        fixed = ("--snapshot", snapshot, "--catalog", CATALOG, "--now", NOW.isoformat())
        before = sum(os.times()[2:4])
        done = measure(KUBE_SUNSET, command, *fixed, "--output", "json", *flags)
        seconds = sum(os.times()[2:4]) - before
        batches = json.loads(done.output).get("batches", ())
        scopes = Counter(move["scope"] for batch in batches for move in batch)
        moves = ", ".join(f"{count:,} {scope}" for scope, count in scopes.items())
        report.row(f"`{command}`, {name}", done, f"{seconds:.1f}", moves)
        return seconds

    some = ("--history", folder / "some", "--cloud-facts", folder / "cloud.json")
    alone, with_past = timed("no history", "plan"), timed("with a history", "plan", *some)
    ratios = {
        "no usage": timed("no usage", "evictions") / alone,
        "some hot": timed("2% of nodes hot", "evictions", *some[:2]) / with_past,
        "some going": timed("2% of nodes hot and 1% going", "evictions", *some) / with_past,
        "all hot": timed("every node hot", "evictions", "--history", folder / "all") / with_past,
    }
    report.table("Evictions: targets", "Figure", "Measured")
    for name, ratio in ratios.items():
        report.target(f"Cpu time over `plan`, {name}", ratio, "at most", 1)


def _with_nearly_empty_nodes(copies: int) -> Iterator[str]:
    """A few nodes keep one pod each, since a `soft` move is the dearest to judge."""
    seen: set[str] = set()
    emptied: set[str] = set()
    for text in tiled(copies):
        item = json.loads(text)
        name = item["spec"].get("nodeName") if item["kind"] == "Pod" else None
        if name in emptied and owner(item).get("kind") != "DaemonSet":
            continue
        if name and name not in seen and owner(item).get("kind") != "DaemonSet":
            seen.add(name)
            if len(emptied) < _NEARLY_EMPTY and item["metadata"]["name"].startswith("svc-"):
                emptied.add(name)
        yield text


def _usage(situation: Situation, hot_share: float, seed: int) -> RecentUsage:
    """A hot node's pods use 95% of its memory or of its cpu, and any other's use half."""
    random, keys, rows = np.random.default_rng(seed), [], []
    for node in situation.cluster.nodes:
        pods = situation.cluster.pods_by_node[node.name]
        used = np.array([node.allocatable[CPU], node.allocatable[MEMORY]]) * 0.5
        if random.random() < hot_share:
            used[random.integers(2)] *= 1.9
        keys += [pod.key for pod in pods]
        rows.append(random.dirichlet(np.ones(len(pods)), 2).T * used)
    amounts = np.concatenate(rows).astype(np.float32)[:, :, None].repeat(_STEPS, axis=2)
    return RecentUsage(NOW, tuple(keys), amounts)
