"""The estimates of blockers, beside what plans with and without them differ by."""

import random
from argparse import Namespace
from copy import deepcopy
from typing import Any

from benchmarks.report import Report
from kube_sunset.advisor import make_plan
from kube_sunset.model.plan import Plan
from tests.apply.held_clusters import DISABLED
from tests.support.data import cluster_path, read_items
from tests.support.objects import situation

_SETTINGS: dict[str, dict[str, object]] = {
    "--demand now": {},
    "--demand now --no-replace": {"replace": False},
    "--demand peak": {"demand": "peak"},
}


def run(report: Report, options: Namespace) -> None:
    report.table("Blockers", "Cluster", "Flags", "Held", "Their price", "Plans differ", "Estimate")
    for name in ("shop", "platform", "lumpy", "dense"):
        items = read_items(cluster_path(name))
        for flags, settings in _SETTINGS.items():
            free = _plan(items, settings)
            for share in (0.25, 0.7):
                held = _plan(_with_opt_outs(items, share, options.seed), settings)
                own = [each for each in held.blockers if each.causes[0].object.kind == "Node"]
                own = [each for each in own if len(each.causes) == 1]
                nodes = {node for each in own for node in each.nodes}
                amounts = (
                    730 * sum(each.hourly_price or 0 for each in held.nodes if each.name in nodes),
                    free.cost.monthly_saving - held.cost.monthly_saving,
                    sum(each.figure or 0 for each in own),
                )
                report.row(name, flags, f"{share:.0%}", *(f"{each:,.0f}" for each in amounts))


def _plan(items: list[Any], settings: dict[str, object]) -> Plan:
    return make_plan(situation(items, plan=settings | {"priced_blockers": 0}))[0]


def _with_opt_outs(items: list[Any], share: float, seed: int) -> list[Any]:
    items, draw = deepcopy(items), random.Random(seed)
    for item in items:
        if item["kind"] == "Node" and draw.random() < share:
            item["metadata"].setdefault("annotations", {}).update(DISABLED)
    return items
