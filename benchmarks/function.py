"""The analyze function as `sam build` makes it, at full size, against moto's server."""

import json
import sys
import time
from argparse import Namespace

from benchmarks.clusters.tiled import tiled
from benchmarks.report import Report
from tests.aws.rig.estate import make_estate
from tests.aws.rig.runtime import sam_build
from tests.aws.rig.stack import PARAMETERS, Stack

_FUNCTION = "AnalyzeFunction"


def run(report: Report, options: Namespace) -> None:
    name = PARAMETERS["ClusterName"]
    with Stack(options.folder, sam_build(options.folder / "build")) as stack:
        items = make_estate(stack.client, name, map(json.loads, tiled(options.copies)))
        stack.cluster.serve(items, page=sys.maxsize)
        stack.watch(name)
        stack.fire_schedule()
        (request,) = stack.requests()
        started = time.perf_counter()
        stack.deliver(_FUNCTION, request)
        seconds = time.perf_counter() - started
        if stack.failed:
            sys.exit(f"The function failed:\n{stack.log.read_text()[-3000:]}")
        function = stack.functions[_FUNCTION]
        limits, mib = function.properties, function.peak_mib()
        stored = stack.client("s3").list_objects_v2(Bucket=stack.bucket)["Contents"]
        key = next(each["Key"] for each in stored if each["Key"].endswith("plan.json"))
        plan = json.loads(stack.read(key))
    report.table("The built analyze function", "Figure", "Measured")
    report.row("Nodes", f"{len(plan['nodes']):,}")
    report.row("Saved", f"{1 - plan['cost']['hourly_after'] / plan['cost']['hourly_before']:.1%}")
    report.target("Seconds, with moto's", seconds, "under", limits["Timeout"], "{:.0f}")
    report.target("Peak MiB", mib, "under", limits["MemorySize"], "{:,.0f}")
    if plan["search"]["cut_short"]:
        report.missed.append("The function's search was cut short by its deadline")
