"""The words for the overview, which every output for people opens with."""

from kube_sunset.explain.overview import overview_of
from kube_sunset.model.overview import Lever, Overview
from kube_sunset.model.plan import Plan
from kube_sunset.report.text import dollars


def of(plan: Plan) -> Overview:
    return plan.overview or overview_of(plan)


def cash(lever: Lever) -> str:
    """Return its monthly saving, such as `about $140`."""
    if lever.monthly_saving is None:
        return "none" if lever.status == "none" else "not known"
    return "about " * (lever.status == "estimated") + dollars(lever.monthly_saving)


def description(lever: Lever) -> str:
    if lever.status == "none":
        return lever.action
    return f"{lever.action} Effort: {lever.effort}. Risk: {lever.risk}."


def conclusion(overview: Overview) -> str:
    """Say where to start, and what the levers come to."""
    by_name = {lever.name: lever for lever in overview.levers}
    if overview.start_with is None:
        return ""
    if overview.start_with in ("retire", "swap"):
        start = "Start with the plan below."
    else:
        start = f"Start with `{by_name[overview.start_with].command}`."
    counted = [lever for lever in overview.levers if lever.monthly_saving]
    if len(counted) < 2 or all(lever.name in ("retire", "swap") for lever in counted):
        return start
    about = "about " * any(lever.status == "estimated" for lever in counted)
    total = f"{about}{dollars(overview.monthly_saving)}"
    return f"{start} Each figure adds to those above it, for {total} a month in all."
