"""What `apply` tells the person who runs it. The commands are the runbook's."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from kube_sunset.model.plan import Addition, Plan, Step
from kube_sunset.model.reasons import Reason
from kube_sunset.model.units import counted
from kube_sunset.planner.approval import Approval, planned_cash, planned_saving
from kube_sunset.planner.remaining import Remaining
from kube_sunset.report import summary, wording
from kube_sunset.report.runbook.adding import additions
from kube_sunset.report.runbook.hazards import autoscaler_warnings, step_warnings
from kube_sunset.report.runbook.removing import Instruction, removals
from kube_sunset.report.text import dollars, printable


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

    def step(self, index: int, step: Step, *, terminating: bool, of: int = 0) -> None:
        """`of` counts the steps, if they are no longer the plan's."""
        fit = f" (pods fit {wording.FITS[step.assurance]})" if step.evict else ""
        self.say(f"Step {index + 1} of {of or len(self._plan.steps)}{fit}")
        for note in wording.step_notes(step):
            self.say(f"  {note}")
        for addition in step.add:
            self.say(f"  add        {addition.instance_type} in {addition.zone}")
        for name in step.cordon:
            self.say(f"  cordon     {name}")
        for eviction in step.evict:
            outage = " (a short outage)" if eviction.outage else ""
            last = " (protected, so it goes last)" if eviction.protected else ""
            self.say(f"  evict      {eviction.key} from {eviction.node}{outage}{last}")
        for name in step.retire:
            self.say(f"  {'terminate ' if terminating else 'drained   '} {name}")
        if terminating and not of:
            self._instruct(self._warnings[index], "Warning: ")

    def hazards(self) -> None:
        self._instruct((each for step in self._warnings for each in step), "Warning: ")

    def how_to_add(self, added: Iterable[Addition], among: Sequence[Addition] = ()) -> None:
        """`among` are the plan's new nodes in the order in which they now come."""
        adding = self._adding
        if among:  # the first node of a new group creates it
            adding = additions(self._plan.model_copy(update={"steps": (Step(add=tuple(among)),)}))
        instructions = [adding[addition.name] for addition in added]
        self._instruct(instructions)
        if commands := tuple(line for each in instructions for line in each.afterwards):
            self._instruct([Instruction("Once the new nodes are Ready:", commands)])

    def how_to_remove(self, names: Sequence[str], remaining: Remaining) -> None:
        """The warnings are for the groups as this leaves them, which may not be as planned."""
        steps, there = self._plan.steps, remaining.retiring
        unjoined = {each.name for step in remaining.steps for each in step.add}
        joined = tuple(each for step in steps for each in step.add if each.name not in unjoined)
        gone = (n for step in steps for n in step.retire if n not in there or there[n].deleted)
        done = (Step(add=joined), Step(retire=tuple({*gone, *names})))
        *_, warnings = step_warnings(self._plan.model_copy(update={"steps": done}))
        self._instruct(warnings, "Warning: ")
        self._instruct(self._removing[name] for name in names)

    def drained(self, names: Sequence[str], remaining: Remaining) -> None:
        if names:
            self.say(
                f"Drained and cordoned: {counted(len(names), 'node')}. "
                "The saving starts when they are removed:"
            )
        self.how_to_remove(names, remaining)

    def money(self, monthly: float) -> str:
        return f"{dollars(monthly)} a month{' before commitments' if self._plan.cost.cash else ''}"

    def saved(self, monthly: float, *, is_whole: bool) -> None:
        planned, cash = planned_saving(self._plan), f"{dollars(planned_cash(self._plan))} a month"
        self.say(f"That saves {self.money(monthly)}, of {dollars(planned)} planned.")
        if self._plan.cost.cash and is_whole and round(monthly) == round(planned):
            self.say(f"In cash, that is {cash}.")
        elif self._plan.cost.cash:
            self.say(f"The whole plan saves {cash} in cash. Plan again to see what is left of it.")

    def limits(self, approval: Approval) -> None:
        steps = self._plan.steps
        going, coming = (sum(len(getattr(s, f)) for s in steps) for f in ("retire", "add"))
        staying = approval.most_staying
        kept = "" if staying is None else f", with at most {counted(staying, 'node')} skipped"
        self.say(
            f"Limits: only the plan's {counted(going, 'node')} may go, and {coming:,} may come. "
            f"At most {counted(approval.most_evictions, 'eviction')} and "
            f"{counted(approval.most_outages, 'outage')}, for a saving of at least "
            f"{self.money(approval.least_saving)}{kept}. Within them, the rest is planned again "
            "before each batch."
        )
        if self._plan.cost.cash:
            self.say(
                f"The plan's {dollars(planned_cash(self._plan))} a month in cash is "
                f"{self.money(planned_saving(self._plan))}, which is how --least-saving counts."
            )

    def skipped(self, skipped: Mapping[str, Sequence[Reason]]) -> None:
        for name, reasons in skipped.items():
            more = f" (and {len(reasons) - 1:,} more)" if len(reasons) > 1 else ""
            self.say(f"  Skipped {name}: {reasons[0].message}{more}")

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
