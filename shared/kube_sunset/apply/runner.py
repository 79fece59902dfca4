"""Takes a plan's steps in order, and backs out if one cannot be finished."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from kube_sunset.apply.checking import Checker, refuse_other_cluster
from kube_sunset.apply.moving import Move
from kube_sunset.apply.narration import Narrator
from kube_sunset.apply.waiting import StoppedError, polls
from kube_sunset.kube.actions import Actions
from kube_sunset.model.duration import duration_text
from kube_sunset.model.errors import SunsetError
from kube_sunset.model.node import CORDONED_BY, Node
from kube_sunset.model.plan import Plan, Step
from kube_sunset.model.units import counted
from kube_sunset.planner.remaining import Remaining

if TYPE_CHECKING:
    from kube_sunset.apply.terminating import Terminator


@dataclass
class Runner:
    checker: Checker
    actions: Actions
    narrator: Narrator
    timeout: timedelta
    # None to go on without asking.
    confirm: Callable[[str], bool] | None = None
    # None to leave drained nodes as they are.
    terminator: "Terminator | None" = None

    def __post_init__(self) -> None:
        self._plan = self.checker.plan
        self._mark = cordon_mark(self._plan)
        self._say = self.narrator.say

    def rehearse(self) -> None:
        """Check and show every step that is left. Nothing is written."""
        self._start()
        remaining = self.checker.checked(self.timeout)
        for index, step in enumerate(remaining.steps):
            if self._has_work(step, remaining):
                self.narrator.step(index, step, terminating=self.terminator is not None)
                self.narrator.how_to_add(step.add)
        self._say("Dry run: the plan holds on the cluster as it is now. Nothing was changed.")

    def run(self) -> None:
        remaining = self._start()
        try:
            self._await_pods_in_transit(remaining)
            remaining = self.checker.checked(self.timeout)
            for index in range(len(remaining.steps)):
                if self._has_work(remaining.steps[index], remaining):
                    self._take_step(index, remaining)
                    remaining = self.checker.checked(self.timeout)
            self._require_cordoned(remaining.retiring.values())
        except BaseException:
            self._back_out()
            raise
        self.narrator.finished([n for n, node in remaining.retiring.items() if not node.deleted])

    def _start(self) -> Remaining:
        remaining = self.checker.remaining()
        refuse_other_cluster(self._plan, remaining.cluster)
        if self.terminator:
            self.terminator.check_access(remaining.retiring.values())
        self.narrator.opening()
        return remaining

    def _has_work(self, step: Step, remaining: Remaining) -> bool:
        nodes = remaining.retiring
        to_cordon = any(not nodes[name].unschedulable for name in step.cordon)
        to_remove = self.terminator and any(not nodes[name].deleted for name in step.retire)
        return bool(step.add or step.evict or to_cordon or to_remove)

    def _take_step(self, index: int, remaining: Remaining) -> None:
        """`remaining` was checked just now, and is checked again after whatever takes time."""
        step, earlier = remaining.steps[index], remaining.steps[:index]
        self._require_cordoned(remaining.retiring[n] for s in earlier for n in s.cordon)
        if step.needs_retired_gone and (names := [n for each in earlier for n in each.retire]):
            self._await_gone(index, [remaining.retiring[name] for name in names])
            remaining = self.checker.checked(self.timeout)
        self.narrator.step(index, remaining.steps[index], terminating=self.terminator is not None)
        if self.confirm:
            if not self.confirm(f"Run step {index + 1}?"):
                raise StoppedError(
                    f"step {index + 1} was not confirmed; --yes goes on without asking"
                )
            remaining = self.checker.checked(self.timeout)
        if remaining.steps[index].add:
            self._await_additions(index, remaining.steps[index])
            remaining = self.checker.checked(self.timeout)
        if self._cordon(remaining.steps[index]):
            remaining = self.checker.checked(self.timeout)
        step = remaining.steps[index]
        for eviction in step.evict:
            pod = remaining.cluster.pod_by_key[eviction.key]
            outcome = Move(self.actions, remaining.cluster, pod, self.timeout).carry_out()
            self._say(f"  {pod.key} {outcome}.")
        for name in step.retire:
            self._retire(remaining.retiring[name])

    def _require_cordoned(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if not (node.unschedulable or node.deleted):
                raise StoppedError(f"someone has uncordoned {node.name}")

    def _cordon(self, step: Step) -> bool:
        if done := sum(self.actions.cordon(name, self._mark) for name in step.cordon):
            self._say(f"  Cordoned {counted(done, 'node')}.")
        return bool(done)

    def _await_pods_in_transit(self, remaining: Remaining) -> None:
        """A run that was killed may have left a pod between its eviction and its successor."""
        for elapsed in polls(self.timeout):
            # An older pod was not Ready before this run could have been interrupted.
            recent = datetime.now(UTC) - elapsed - self.timeout
            late = [
                pod
                for pod in remaining.in_transit
                if pod.deleted or (not pod.ready and (pod.created or recent) > recent)
            ]
            if not late:
                return
            state = "gone" if late[0].deleted else "Ready"
            self.narrator.say_once(f"Waiting for {late[0].key} to be {state}.")
            remaining = self.checker.remaining()
        raise StoppedError(f"{late[0].key} is not {state} after {duration_text(self.timeout)}")

    def _await_additions(self, index: int, step: Step) -> None:
        self.narrator.how_to_add(step.add)
        self._say("  Waiting until each has joined, and it and its DaemonSet pods are Ready.")
        for _ in polls(self.timeout):
            if not (missing := self.checker.remaining().steps[index].add):
                self._say(f"  {counted(len(step.add), 'node')} joined.")
                return
        raise StoppedError(
            f"no new {missing[0].instance_type} in {missing[0].zone} was Ready after "
            f"{duration_text(self.timeout)}"
        )

    def _await_gone(self, index: int, nodes: list[Node]) -> None:
        self._say(f"Paused: step {index + 1} needs the drained nodes to be really gone.")
        self.narrator.how_to_remove([node.name for node in nodes if not node.deleted])
        for _ in polls(self.timeout):
            nodes = [node for node in nodes if self.actions.node_uid(node.name) == node.uid]
            if not nodes:
                return
        raise StoppedError(f"{nodes[0].name} is still there after {duration_text(self.timeout)}")

    def _retire(self, node: Node) -> None:
        self._await_empty(node)
        done = self.terminator.remove(node) if self.terminator and not node.deleted else None
        self._say(f"  {done or f'{node.name} is drained, and stays cordoned.'}")

    def _await_empty(self, node: Node) -> None:
        for _ in polls(self.timeout):
            left = [
                pod
                for pod in self.actions.pods_on(node.name)
                if not (pod.dies_with_node or pod.finished or pod.key in self._plan.displaced)
            ]
            if not left:
                return
            if staying := [pod for pod in left if not pod.terminating]:
                raise StoppedError(
                    f"{node.name} runs {staying[0].key}, which the plan does not know"
                )
        raise StoppedError(
            f"{left[0].key} is still terminating after {duration_text(self.timeout)}"
        )

    def _back_out(self) -> None:
        """Uncordon what this plan cordoned, in this run or an earlier one."""
        released, failure = [], None
        for name in (name for step in self._plan.steps for name in step.retire):
            try:
                released += [name] if self.actions.uncordon(name, self._mark) else []
            except SunsetError as error:
                failure = error
                break
        if released:
            self._say(
                f"Uncordoned {counted(len(released), 'node')}: {', '.join(released)}. "
                "Pods may land there again, so do not remove them. Run apply again to resume."
            )
        if failure:
            self._say(
                f"Could not uncordon every node: {failure}. Those that are left have the "
                f"annotation {CORDONED_BY}={self._mark}. Uncordon them, or run apply again."
            )


def cordon_mark(plan: Plan) -> str:
    """Return what tells this plan's cordons from those of any other, however it was saved."""
    actions = [(step.retire, [each.key for each in step.evict]) for step in plan.steps]
    return "plan-" + hashlib.blake2s(repr(actions).encode(), digest_size=6).hexdigest()
