"""What `apply` tells the person who runs it. The commands are the runbook's."""

from collections.abc import Callable, Iterable, Sequence

from kube_sunset.model.plan import Addition, Plan, Step
from kube_sunset.model.units import counted
from kube_sunset.report import summary, wording
from kube_sunset.report.runbook.adding import additions
from kube_sunset.report.runbook.hazards import autoscaler_warnings, step_warnings
from kube_sunset.report.runbook.removing import Instruction, removals
from kube_sunset.report.text import printable


class Narrator:
    def __init__(self, plan: Plan, write_line: Callable[[str], None]) -> None:
        self._plan, self._write_line = plan, write_line
        self._adding, self._removing = additions(plan), removals(plan)
        self._warnings = list(step_warnings(plan))
        self._said: set[str] = set()

    def say(self, text: str) -> None:
        self._write_line(printable(text))

    def say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.say(text)

    def opening(self) -> None:
        legend = wording.fit_legend(step.assurance for step in self._plan.steps if step.evict)
        for text in (*summary.lines(self._plan), *legend):
            self.say(text)
        for warning in autoscaler_warnings(self._plan):
            self.say(f"Warning: {warning}")

    def step(self, index: int, step: Step, *, terminating: bool) -> None:
        fit = f" (pods fit {wording.FITS[step.assurance]})" if step.evict else ""
        self.say(f"Step {index + 1} of {len(self._plan.steps)}{fit}")
        for note in wording.step_notes(step):
            self.say(f"  {note}")
        for addition in step.add:
            self.say(f"  add        {addition.instance_type} in {addition.zone}")
        for name in step.cordon:
            self.say(f"  cordon     {name}")
        for eviction in step.evict:
            outage = " (a short outage)" if eviction.outage else ""
            self.say(f"  evict      {eviction.key} from {eviction.node}{outage}")
        for name in step.retire:
            self.say(f"  {'terminate ' if terminating else 'drained   '} {name}")
        if terminating:
            self._instruct(self._warnings[index], "Warning: ")

    def how_to_add(self, added: Iterable[Addition]) -> None:
        instructions = [self._adding[addition.name] for addition in added]
        self._instruct(instructions)
        if commands := tuple(line for each in instructions for line in each.afterwards):
            self._instruct([Instruction("Once the new nodes are Ready:", commands)])

    def how_to_remove(self, names: Sequence[str]) -> None:
        for step, warnings in zip(self._plan.steps, self._warnings, strict=True):
            if not set(step.retire).isdisjoint(names):
                self._instruct(warnings, "Warning: ")
        self._instruct(self._removing[name] for name in names)

    def finished(self, lingering: Sequence[str]) -> None:
        if not lingering:
            self.say("The plan is done.")
            return
        self.say(
            f"Drained and cordoned: {counted(len(lingering), 'node')}. "
            "The saving starts when they are removed:"
        )
        self.how_to_remove(lingering)

    def _instruct(self, instructions: Iterable[Instruction], prefix: str = "") -> None:
        for instruction in instructions:
            if instruction.definitions and instruction.definitions not in self._said:
                self._said.add(instruction.definitions)
                self.say("  Paste these functions into bash first:")
                for line in instruction.definitions.splitlines():
                    self.say(f"    {line}")
            self.say(f"  {prefix}{instruction.text}")
            for line in "\n".join(instruction.commands).splitlines():
                self.say(f"    {line}")
