"""`apply`: reach an approved outcome, planning the rest again before each batch."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from kube_sunset.apply import preflight
from kube_sunset.apply.checking import Checker
from kube_sunset.apply.moving import RefusedError, move
from kube_sunset.apply.runner import Runner
from kube_sunset.apply.session import Session
from kube_sunset.apply.waiting import StoppedError
from kube_sunset.model.duration import duration_text
from kube_sunset.model.plan import Addition, Step
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.model.units import counted
from kube_sunset.planner.approval import Approval, saving_of
from kube_sunset.planner.batches import Batch, Wait, next_batch
from kube_sunset.planner.remaining import find_remaining
from kube_sunset.planner.repair import Repair, repair

if TYPE_CHECKING:
    from kube_sunset.apply.terminating import Terminator

# A budget's status follows its pods a moment later, so a node is skipped only on a later look.
_SECOND_LOOK = timedelta(seconds=3)
# A refusal that lasts longer leaves the reading too old to act on.
_REFUSAL_PATIENCE = timedelta(seconds=3)
_UNCORDONED = Reason(code=Code.UNCORDONED, message="Someone has uncordoned it.")


class ShortError(StoppedError):
    """The outcome falls short of the least saving. The command line exits with 4."""


class ReplanningRunner(Runner):
    def __init__(
        self,
        session: Session,
        checker: Checker,
        terminator: "Terminator | None",
        limits: Mapping[str, Any],
    ) -> None:
        """`limits` are the fields of the approval that differ from the defaults."""
        super().__init__(session, checker, terminator)
        self._approval = replace(Approval.of(self._plan), **limits)
        self._last: Repair | None = None
        self._barred: dict[str, Reason] = {}
        self._drained: set[str] = set()
        self._outages: set[str] = set()
        # The evictions and outages of earlier runs.
        self._earlier: tuple[int, int] | None = None
        self._saved, self._staying, self._ended_early = 0.0, 0, False

    def rehearse(self) -> None:
        self._open()
        rest = self._first_repair()
        for index, step in enumerate(rest.steps):
            terminating = self._terminator is not None
            self._narrator.step(index, step, terminating=terminating, of=len(rest.steps))
            self._narrator.how_to_add(step.add, rest.additions)
        preflight.refuse_for(self._preflight(rest))
        self._say("Dry run: nothing was changed.")
        self._require_least(rest.saving, len(rest.skipped), "would be")

    def run(self) -> None:
        super().run()
        self._require_least(self._saved, self._staying, "is")

    def _require_least(self, saving: float, staying: int, verb: str) -> None:
        approval, money = self._approval, self._narrator.money
        cause = "it ended early, as the cluster now needs the room: " * self._ended_early
        if saving < approval.least_saving:
            raise ShortError(
                f"{cause}the saving {verb} {money(saving)}, and the least that was approved is "
                f"{money(approval.least_saving)}"
            )
        if not approval.is_met(saving, staying):
            raise ShortError(
                f"{cause}{counted(staying, 'node')} of the plan would have to stay, and the most "
                f"that was approved is {approval.most_staying}"
            )

    def _prepare(self) -> None:
        rest = self._first_repair()
        preflight.refuse_for(self._preflight(rest))
        confirm = self._session.confirm
        if rest.steps and confirm and not confirm("Go on within these limits?"):
            raise StoppedError("the plan was not confirmed; --yes goes on without asking")

    def _first_repair(self) -> Repair:
        if self._terminator:
            self._barred |= self._terminator.beyond_limits(self._remaining.steps)[0]
        self._narrator.limits(self._approval)
        return self._replanned()

    def _preflight(self, rest: Repair) -> list[str]:
        if self._terminator:
            self._narrator.hazards()
        evictions = sum(len(step.evict) for step in rest.steps)
        self._say(
            f"As the cluster is now, {counted(len(rest.retiring), 'node')} can go with "
            f"{counted(evictions, 'eviction')}, for {self._narrator.money(rest.saving)} in all."
        )
        if not rest.holds:
            self._say("Warning: that is short of what was approved, so the exit code will be 4.")
        self._say(
            preflight.forecast(self._session, rest.steps, 2 * self._reading_time, singly=False)
        )
        return self._faults(rest.steps)

    def _carry_out(self) -> None:
        self._began = time.monotonic()
        self._drain()
        if self._skipped.keys() - self._barred.keys() and not self._ended_early:
            self._say("Trying the skipped nodes once more.")
            self._last = None
            self._drain()

    def _drain(self) -> None:
        """Each turn reads the cluster, plans the rest, and does the next thing or waits."""
        waiting_since, searches = None, 0
        while True:
            rest = self._replanned()
            if rest.is_short_of_room:
                self._ended_early = True
                self._release_skipped(rest)
                return
            # A search takes time and the scheduler must see a taint, so both need a new reading.
            searches = searches + 1 if rest.searched else 0
            if self._mark(rest) or searches == 1:
                continue
            if (result := self._advance(rest)) is None:
                return
            if isinstance(result, Wait):
                waiting_since = waiting_since or time.monotonic()
                self._wait(result, timedelta(seconds=time.monotonic() - waiting_since))
            if not isinstance(result, Wait) or result.node in self._barred:
                waiting_since, searches = None, 0

    def _wait(self, wait: Wait, elapsed: timedelta) -> None:
        if elapsed >= self._session.timeout:
            message = f"After {duration_text(self._session.timeout)}: {wait.reason.message}"
            self._barred[wait.node] = wait.reason.model_copy(update={"message": message})
        self._session.waiting(elapsed, wait.reason.message)
        self._pause(max(min(elapsed / 2, _SECOND_LOOK), self._reading_time))

    def _pause(self, length: timedelta) -> None:
        for _ in self._session.polls(length):
            pass

    def _replanned(self) -> Repair:
        rest = self._repaired()
        if rest.skipped.keys() - self._skipped.keys() - self._barred.keys():
            self._pause(_SECOND_LOOK)
            rest = self._repaired()
        self._narrator.skipped({n: w for n, w in rest.skipped.items() if n not in self._skipped})
        self._last, self._skipped = rest, rest.skipped
        self._earlier = self._earlier or rest.spent
        self._expendable = rest.solution.problem.drain.expendable
        self._drained -= rest.skipped.keys()
        return rest

    def _repaired(self) -> Repair:
        def watching() -> bool:
            self._session.check()
            return False

        while True:
            self._session.check()
            self._barred |= self._watch.given_back
            closed, nodes = set(self._marks.closed), self._read().retiring
            if self._is_stale():
                continue
            reopened = (name for name in closed if name in nodes and not nodes[name].unschedulable)
            self._barred |= dict.fromkeys(reopened, _UNCORDONED)
            self._situation = self._checker.situation(self._remaining.cluster)
            rest = repair(
                self._approval,
                self._situation,
                self._last,
                spent=self._spent(),
                barred=self._barred,
                tainted=True,
                budget=SearchBudget(out_of_time=watching),
            )
            self._session.check()
            if not self._is_stale():
                return rest

    def _is_stale(self) -> bool:
        return not self._watch.given_back.keys() <= self._barred.keys()

    def _spent(self) -> tuple[int, int] | None:
        if self._earlier is None:
            return None
        outages = sum(pod.uid in self._outages for pod in self._evicted)
        return self._earlier[0] + len(self._evicted), self._earlier[1] + outages

    def _release_skipped(self, rest: Repair) -> bool:
        marked = sorted((self._marks.closed | self._marks.tainted) & rest.skipped.keys())
        for name in marked:
            self._marks.release(name, rest.skipped[name][0].message)
        return bool(marked)

    def _mark(self, rest: Repair) -> bool:
        """Let the taints show which nodes are still to go. Say whether any changed."""
        nodes = rest.remaining.retiring
        due = (n for n in rest.retiring if n in self._marks.closed or not nodes[n].unschedulable)
        return self._release_skipped(rest) | self._marks.taint(due)

    def _advance(self, rest: Repair) -> Wait | bool | None:
        """Do the next thing, and return True. Return None if nothing is left."""
        situation, nodes = self._situation, rest.remaining.retiring
        steps = find_remaining(self._plan, situation.cluster, situation.now, rest.steps).steps
        done = [*takewhile(lambda step: not (step.add or step.evict), steps)]
        leaving = rest.solution.problem.drain.leaving
        empty = [name for name in rest.retiring if not leaving[name]]
        if self._marks.cordon(name for name in empty if not nodes[name].unschedulable):
            return True
        removable = [name for step in done for name in step.retire]
        removed = len(self._removed)
        wait, step = self._settle(removable), next(iter(steps[len(done) :]), None)
        if self._is_stale() or len(self._removed) > removed:  # a removal takes time
            return True
        if step is None:
            return wait
        if step.add:
            self._marks.reopen(but=empty)
            if self._lacks_place(step.add, removable):
                self._await_gone("a group's maximum", [nodes[name] for name in removable])
                return True
            self._await_additions(step.add, rest.additions)
            return True
        if isinstance(batch := next_batch(rest.solution, situation), Wait):
            self._marks.reopen(but=[*empty, batch.node])
            return batch
        if batch.needs_retired_gone and removable:
            self._marks.reopen(but=empty)
            if not wait:
                self._await_gone("the next eviction", [nodes[name] for name in removable])
            return wait or True
        self._marks.cordon(batch.cordon)
        self._marks.reopen(but=[*empty, *batch.cordon])
        return self._evict(batch, rest.steps)

    def _settle(self, names: Sequence[str]) -> Wait | None:
        """Retire these nodes, which were cordoned and empty when the cluster was read."""
        wait, due = None, [name for name in names if name not in self._drained]
        if due and self._terminator:
            self._watch.last_look()
        for name in due:
            if left := self._still_running(name):
                message = f"Pod {left[0].key} is still on {name}."
                wait = Wait(name, Reason(code=Code.STALLED, message=message, pod=left[0].key))
            elif not self._is_stale():
                self._retire(self._remaining.retiring[name])
                self._drained.add(name)
        return wait

    def _lacks_place(self, due: Sequence[Addition], drained: Sequence[str]) -> bool:
        """Whether a group can grow only once its drained nodes have gone."""
        for group in self._plan.groups:
            present = self._situation.groups.get(group.name)
            names = {node.name for node in (present.nodes if present else ())} - self._removed
            coming = sum(each.group == group.name for each in due)
            is_over = group.max_size is not None and len(names) + coming > group.max_size
            if coming and is_over and names.intersection(drained):
                return True
        return False

    def _evict(self, batch: Batch, steps: Sequence[Step]) -> Wait | bool:
        self._session.check()
        if self._is_stale():
            return True
        self._outages |= {pod.uid for pod in batch.pods if pod.key in batch.outages}
        self._say_progress(sum(len(step.evict) for step in steps), batch)
        before = len(self._evicted)
        try:
            for moved in move(
                self._session,
                self._situation.cluster,
                batch.pods,
                outages=batch.outages,
                patience=_REFUSAL_PATIENCE,
                evicted=self._evicted,
            ):
                outage = ", after a short outage" * (moved.pod.key in batch.outages)
                self._say(f"  {moved.pod.key} {moved.outcome}{outage * moved.evicted}.")
        except RefusedError as error:
            reason = Reason(code=Code.STALLED, message=f"Pod {error}", pod=error.pod.key)
            if error.final:
                self._barred[error.pod.node_name] = reason
            return len(self._evicted) > before or Wait(error.pod.node_name, reason)
        return True

    def _say_progress(self, left: int, batch: Batch) -> None:
        done, spent = len(self._evicted), timedelta(seconds=time.monotonic() - self._began)
        nodes = len(self._drained | {*(self._last.retiring if self._last else ())})
        pace = f", {preflight.roughly(spent * left / done)} left" if done else ""
        homes = ", ".join(sorted({pod.node_name for pod in batch.pods}))
        self._say(
            f"[{len(self._drained):,} of {counted(nodes, 'node')}, {done:,} of "
            f"{counted(done + left, 'eviction')}{pace}] Evicting "
            f"{counted(len(batch.pods), 'pod')} from {homes}."
        )

    def _report(self, drained: Sequence[str]) -> None:
        plan, remaining = self._plan, self._remaining
        approved = sum(len(step.retire) for step in plan.steps)
        going = {*drained, *(name for name, node in remaining.retiring.items() if node.deleted)}
        staying = remaining.retiring.keys() - going
        added = sum(len(s.add) for s in plan.steps) - sum(len(s.add) for s in remaining.steps)
        outages = sum(pod.uid in self._outages for pod in self._evicted)
        self._saved, self._staying = saving_of(plan, remaining, going), len(staying)
        self._say(
            f"Result: {approved - len(staying):,} of {counted(approved, 'approved node')} drained "
            f"or gone, and {added:,} added. This run evicted {counted(len(self._evicted), 'pod')}, "
            f"with {counted(outages, 'outage')}."
        )
        reasons = {**self._skipped, **{n: (r,) for n, r in self._watch.given_back.items()}}
        self._narrator.skipped({name: reasons[name] for name in sorted(staying & reasons.keys())})
        if unreached := len(staying - reasons.keys()):
            remedy = (
                "Plan again, or lower --least-saving."
                if self._ended_early
                else "Run apply again to resume."
            )
            self._say(f"  Not reached: {counted(unreached, 'node')}. {remedy}")
        self._narrator.saved(self._saved, is_whole=not staying)
        self._narrator.drained(drained, remaining)
