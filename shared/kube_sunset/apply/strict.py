"""`apply --strict`: the plan's own steps and pods, one pod at a time, or nothing."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from kube_sunset.apply import preflight
from kube_sunset.apply.moving import move
from kube_sunset.apply.runner import Runner
from kube_sunset.apply.waiting import StoppedError
from kube_sunset.model.duration import duration_text
from kube_sunset.model.node import Node
from kube_sunset.model.plan import Step
from kube_sunset.model.units import counted
from kube_sunset.planner.remaining import Remaining


class StrictRunner(Runner):
    _finished = False

    def rehearse(self) -> None:
        self._open()
        remaining = self._checked()
        for index, step in enumerate(remaining.steps):
            if self._has_work(step, remaining):
                self._narrator.step(index, step, terminating=self._terminator is not None)
                self._narrator.how_to_add(step.add)
        # The first release let anyone who may read the cluster rehearse.
        for fault in self._preflight(remaining):
            self._say(f"Warning: a real run would stop, because {fault}.")
        self._say("Dry run: the plan holds on the cluster as it is now. Nothing was changed.")

    def _prepare(self) -> None:
        self._await_pods_in_transit()
        preflight.refuse_for(self._preflight(self._checked()))

    def _preflight(self, remaining: Remaining) -> list[str]:
        steps, faults = remaining.steps, self._faults(remaining.steps)
        if self._terminator:
            kept = self._terminator.beyond_limits(steps)[0]
            faults += sorted({reason.message.rstrip(".") for reason in kept.values()})
        self._say(preflight.forecast(self._session, steps, 3 * self._reading_time, singly=True))
        return faults

    def _carry_out(self) -> None:
        self._session.guards.append(self._stop_if_given_back)
        remaining = self._remaining
        for index in range(len(remaining.steps)):
            if self._has_work(remaining.steps[index], remaining):
                self._take_step(index, remaining)
                remaining = self._checked()
        self._require_cordoned(remaining.retiring.values())
        self._watch.last_look()
        self._stop_if_given_back()
        self._finished = True

    def _report(self, drained: Sequence[str]) -> None:
        if not (self._finished and drained):
            self._say("The plan is done." if self._finished else "Run apply again to resume.")
        self._narrator.drained(drained, self._remaining)

    def _stop_if_given_back(self) -> None:
        for name, reason in self._watch.given_back.items():
            raise StoppedError(f"{name} cannot go: {reason.message.rstrip('.')}")

    def _checked(self) -> Remaining:
        self._session.check()
        self._remaining = self._checker.checked(self._session.timeout)
        return self._remaining

    def _has_work(self, step: Step, remaining: Remaining) -> bool:
        nodes = remaining.retiring
        to_cordon = any(not nodes[name].unschedulable for name in step.cordon)
        to_remove = self._terminator and any(not nodes[name].deleted for name in step.retire)
        return bool(step.add or step.evict or to_cordon or to_remove)

    def _take_step(self, index: int, remaining: Remaining) -> None:
        """`remaining` was checked just now, and is checked again after whatever takes time."""
        step, earlier = remaining.steps[index], remaining.steps[:index]
        self._require_cordoned(remaining.retiring[n] for s in earlier for n in s.cordon)
        if step.needs_retired_gone and (names := [n for each in earlier for n in each.retire]):
            self._await_gone(f"step {index + 1}", [remaining.retiring[name] for name in names])
            remaining = self._checked()
        self._narrator.step(index, remaining.steps[index], terminating=self._terminator is not None)
        if confirm := self._session.confirm:
            if not confirm(f"Run step {index + 1}?"):
                raise StoppedError(
                    f"step {index + 1} was not confirmed; --yes goes on without asking"
                )
            remaining = self._checked()
        if remaining.steps[index].add:
            self._await_additions(remaining.steps[index].add)
            remaining = self._checked()
        if done := self._marks.cordon(remaining.steps[index].cordon):
            self._say(f"  Cordoned {counted(len(done), 'node')}.")
            remaining = self._checked()
        step, cluster = remaining.steps[index], remaining.cluster
        for eviction in step.evict:
            for moved in move(self._session, cluster, [cluster.pod_by_key[eviction.key]]):
                self._say(f"  {moved.pod.key} {moved.outcome}.")
        for name in step.retire:
            self._await_empty(name)
            self._retire(remaining.retiring[name])

    def _require_cordoned(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if not (node.unschedulable or node.deleted):
                raise StoppedError(f"someone has uncordoned {node.name}")

    def _await_pods_in_transit(self) -> None:
        """A run that was killed may have left a pod between its eviction and its successor."""
        timeout = self._session.timeout
        for elapsed in self._session.polls():
            # An older pod was not Ready before this run could have been interrupted.
            recent = datetime.now(UTC) - elapsed - timeout
            late = [
                pod
                for pod in self._remaining.in_transit
                if pod.deleted or (not pod.ready and (pod.created or recent) > recent)
            ]
            if not late:
                return
            state = "gone" if late[0].deleted else "Ready"
            self._narrator.say_once(f"Waiting for {late[0].key} to be {state}.")
            self._read()
        raise StoppedError(f"{late[0].key} is not {state} after {duration_text(timeout)}")

    def _await_empty(self, name: str) -> None:
        for _ in self._session.polls():
            if not (left := self._still_running(name)):
                return
            if staying := [pod for pod in left if not pod.terminating]:
                raise StoppedError(f"{name} runs {staying[0].key}, which the plan does not know")
        limit = duration_text(self._session.timeout)
        raise StoppedError(f"{left[0].key} is still terminating after {limit}")
