"""Reads a plan that `kube-sunset plan --output json` or the Lambda wrote."""

import json
from collections import Counter
from pathlib import Path

from pydantic import ValidationError

from kube_sunset.model.errors import BadInputError
from kube_sunset.model.plan import PLAN_VERSION, Plan

LARGEST_PLAN = 256 * 2**20
_REMEDY = "`kube-sunset plan --output json` writes one"


def read_plan(path: Path) -> Plan:
    document = _read_json(path)
    fields = document if isinstance(document, dict) else {}
    version = fields.get("schema_version")
    if isinstance(version, int) and version > PLAN_VERSION:
        raise BadInputError(
            f"{path}: the plan has version {version}, and this kube-sunset reads version "
            f"{PLAN_VERSION}: upgrade kube-sunset"
        )
    if version != PLAN_VERSION or "steps" not in fields:
        missing = "steps" if version == PLAN_VERSION else f"schema_version {PLAN_VERSION}"
        raise BadInputError(f"{path}: not a plan, as it has no {missing}; {_REMEDY}")
    try:
        plan = Plan.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise BadInputError(f"{path}: {where}: {first['msg']}") from error
    if fault := _inconsistency(plan):
        raise BadInputError(f"{path}: {fault}")
    return plan


def _read_json(path: Path) -> object:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_PLAN + 1)
    except OSError as error:
        raise BadInputError(f"{path}: cannot read the plan: {error.strerror}") from error
    if len(data) > LARGEST_PLAN:
        raise BadInputError(f"{path}: not a plan, as it is over {LARGEST_PLAN >> 20} MiB")
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        cause = f"it is cut off or not JSON ({error})" if data.strip() else "it is empty"
        raise BadInputError(f"{path}: not a plan, as {cause}; {_REMEDY}") from error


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
