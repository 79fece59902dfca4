"""A plan that has passed validation, and the cluster that it leaves."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from kube_sunset.model.plan import Settling
from kube_sunset.planner.problem import Problem
from kube_sunset.planner.search.proposal import Proposal
from kube_sunset.planner.search.trimming import after_run
from kube_sunset.planner.sequence import Attempts, sequence
from kube_sunset.planner.validate import PlannedStep, Validation, validate
from kube_sunset.pricing.bill import Bill
from kube_sunset.scheduler.arrays import ints


@dataclass(frozen=True)
class Solution:
    problem: Problem
    # One for each partition that changes.
    proposals: Sequence[Proposal] = ()
    steps: Sequence[PlannedStep] = ()
    validation: Validation = field(default_factory=Validation)
    settling: Settling | None = None

    @property
    def retired(self) -> list[str]:
        return self.problem.names(node for step in self.steps for node in step.retire)

    @property
    def gain(self) -> float:
        """What the search ranks solutions by."""
        return sum(each.gain() for each in self.proposals)

    @property
    def bill(self) -> Bill:
        added = (self.problem.simulation.offers[offer] for step in self.steps for offer in step.add)
        return Bill.today(self.problem.prices).after(self.retired, added)

    @property
    def monthly_saving(self) -> float:
        return Bill.today(self.problem.prices).monthly_saving(self.bill)

    def carried_out(self) -> AbstractContextManager[None]:
        """Let the simulation show the cluster after the plan. Every explanation starts here."""
        landed = self.validation.landed[0] if self.steps else ints()
        return after_run(self.problem, self.validation.script, landed)


def validated(
    problem: Problem,
    proposals: Sequence[list[Proposal]],
    *,
    again: bool = False,
    to_beat: float = -math.inf,
) -> Solution:
    """Cut each partition's best proposal into steps, and validate them all as one plan.

    A partition that is at fault gives way: to another order, another proposal, or fewer nodes.
    The plan is empty if that leaves no more gain than `to_beat`.
    """
    partitions = [Attempts(each) for each in proposals if each]
    while partitions := [each for each in partitions if each.current]:
        chosen, steps = sequence(problem, partitions)
        if sum(each.gain() for each in chosen) <= to_beat:
            break
        validation = validate(problem, steps, [each.partition for each in chosen], again=again)
        if not validation.faults:
            return Solution(problem, chosen, steps, validation)
        for each in partitions:
            each.answer(validation)
    return Solution(problem)
