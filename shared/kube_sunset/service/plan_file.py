"""Reads a plan that `kube-sunset plan --output json` or the Lambda wrote."""

from collections import Counter
from pathlib import Path

from kube_sunset.model.errors import BadInputError
from kube_sunset.model.plan import Plan
from kube_sunset.planner.groups import upgraded
from kube_sunset.service.versioned_file import read_versioned

LARGEST_PLAN = 256 * 2**20


def read_plan(path: Path) -> Plan:
    remedy = "`kube-sunset plan --output json` writes one."
    plan = read_versioned(
        path, Plan, noun="plan", marker="steps", largest=LARGEST_PLAN, remedy=remedy
    )
    if fault := _inconsistency(plan):
        raise BadInputError(f"{path}: {fault}.")
    return upgraded(plan)


def _inconsistency(plan: Plan) -> str | None:
    """Catch what an edit by hand may have broken."""
    retired = {name for step in plan.steps for name in step.retire}
    cordoned = {name for step in plan.steps for name in step.cordon}
    if unknown := retired - {node.name for node in plan.nodes}:
        return f"the plan retires {min(unknown)!r}, which is not among its nodes"
    if kept := cordoned - retired:
        return f"the plan cordons {min(kept)!r} and never retires it"
    for verb, names in (
        ("adds", [each.name for step in plan.steps for each in step.add]),
        ("evicts", [each.key for step in plan.steps for each in step.evict]),
        ("retires", [name for step in plan.steps for name in step.retire]),
    ):
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            return f"the plan {verb} {twice[0]!r} twice"
    return None
