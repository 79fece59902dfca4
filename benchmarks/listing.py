"""The live reader against a real API server that holds many pods."""

import json
import re
from argparse import Namespace

from benchmarks.clusters.tiled import tiled
from benchmarks.measure import plan
from benchmarks.report import Report
from kube_sunset.kube.client import connect
from kube_sunset.kube.live import read_live
from tests.support.control_plane import ControlPlane

_POD_LISTS = re.compile(
    r'^apiserver_request_total\{.*resource="pods".*verb="LIST".*\} (\d+)$', re.MULTILINE
)


def run(report: Report, options: Namespace) -> None:
    items = [json.loads(text) for text in tiled(max(1, options.copies // 10))]
    names = {
        f"{item['metadata']['namespace']}/{item['metadata']['name']}"
        for item in items
        if item["kind"] == "Pod"
    }
    with ControlPlane() as plane:
        plane.load(items)
        before = _pod_lists(plane)
        cluster = read_live(connect(plane.kubeconfig, None))
        pages = _pod_lists(plane) - before
        found = plan("--kubeconfig", plane.kubeconfig)
    report.table("Listing from kube-apiserver", "Figure", "Measured")
    report.target("Pods listed", len(cluster.pods), "at least", 15_000, "{:,}")
    report.target("Pods missed or made up", len(names ^ {*cluster.pod_by_key}), "at most", 0, "{}")
    report.target("Pages of pods, as the server counted them", pages, "at least", 2, "{}")
    report.row("The whole plan", found)


def _pod_lists(plane: ControlPlane) -> int:
    return sum(map(int, _POD_LISTS.findall(plane.must("GET", "/metrics").decode())))
