"""The rows of a table of steps. A long plan has a row for each run of steps."""

from collections.abc import Sequence
from typing import NamedTuple

from kube_sunset.model.plan import Plan, Step
from kube_sunset.report import wording

_ROWS_OF_RUNS = 20


class StepRow(NamedTuple):
    label: str
    step: Step
    bill: str


def step_rows(plan: Plan, most: int) -> list[StepRow]:
    """Give each step a row, unless there are more than `most`."""
    count, bills = len(plan.steps), wording.bills(plan)
    size = 1 if count <= most else -(-count // _ROWS_OF_RUNS)
    rows = []
    for start in range(0, count, size):
        end = min(start + size, count)
        label = str(end) if end == start + 1 else f"{start + 1}-{end}"
        rows.append(StepRow(label, _as_one(plan.steps[start:end]), bills[end]))
    return rows


def _as_one(steps: Sequence[Step]) -> Step:
    return Step(
        add=tuple(each for step in steps for each in step.add),
        cordon=tuple(each for step in steps for each in step.cordon),
        evict=tuple(each for step in steps for each in step.evict),
        retire=tuple(each for step in steps for each in step.retire),
        assurance="proven" if all(step.assurance == "proven" for step in steps) else "simulated",
        hourly_saving=sum(step.hourly_saving for step in steps),
        needs_retired_gone=any(step.needs_retired_gone for step in steps),
        notes=tuple(dict.fromkeys(note for step in steps for note in step.notes)),
    )
