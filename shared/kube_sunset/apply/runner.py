"""What both ways of carrying out a plan share: how a run starts, waits, and leaves the nodes."""

import hashlib
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from kube_sunset.apply import preflight
from kube_sunset.apply.checking import Checker, refuse_other_cluster
from kube_sunset.apply.lease import only_one
from kube_sunset.apply.marks import Marks, still_running
from kube_sunset.apply.narration import Narrator
from kube_sunset.apply.session import Session
from kube_sunset.apply.waiting import StoppedError
from kube_sunset.apply.watching import Watch
from kube_sunset.kube.actions import DeniedError, PodState
from kube_sunset.model.duration import duration_text
from kube_sunset.model.errors import SunsetError
from kube_sunset.model.node import CORDONED_BY, Node
from kube_sunset.model.plan import Addition, Plan, Step
from kube_sunset.model.pod import Pod
from kube_sunset.model.reasons import Reason
from kube_sunset.model.selectors import RETIRING_TAINT
from kube_sunset.model.units import counted, listed
from kube_sunset.planner.remaining import Remaining, find_remaining, surviving_nodes

if TYPE_CHECKING:
    from kube_sunset.apply.terminating import Terminator

_NAMED = 20


class Runner(ABC):
    def __init__(self, session: Session, checker: Checker, terminator: "Terminator | None") -> None:
        """With no `terminator`, drained nodes are left as they are."""
        self._session, self._checker, self._terminator = session, checker, terminator
        self._plan, self._actions = checker.plan, session.actions
        self._narrator = Narrator(self._plan, session.say)
        self._say = self._narrator.say
        self._evicted: list[Pod] = []
        self._removed: set[str] = set()
        # The approved nodes that must stay, however empty they are.
        self._skipped: Mapping[str, Sequence[Reason]] = {}
        self._expendable: Collection[str] = self._plan.displaced
        refuse_other_cluster(self._plan, self._read().cluster)
        self._marks = Marks(session, cordon_mark(self._plan))
        self._watch = Watch(session, self._marks)

    @abstractmethod
    def rehearse(self) -> None:
        """Check and show every step that is left. Nothing is changed."""

    @abstractmethod
    def _prepare(self) -> None:
        """Check and ask whatever comes before the first change."""

    @abstractmethod
    def _carry_out(self) -> None: ...

    @abstractmethod
    def _report(self, drained: Sequence[str]) -> None:
        """Say how the run ended. `drained` are the nodes that wait to be removed."""

    def run(self) -> None:
        with only_one(self._session):
            self._open()
            self._marks.take_over(self._read().retiring)
            began = False
            try:
                self._watch.start()
                self._session.guards.append(self._watch.guard)
                self._adopt()
                self._prepare()
                began = True
                self._carry_out()
                self._session.start_cleaning_up()
            except BaseException:
                self._session.start_cleaning_up()
                if began or self._marks.closed or self._marks.tainted:
                    self._leave()
                raise
            if not self._leave():
                raise StoppedError("some nodes could not be left as they should be")

    def _read(self) -> Remaining:
        began = time.monotonic()
        self._remaining = self._checker.remaining()
        self._reading_time = timedelta(seconds=time.monotonic() - began)
        return self._remaining

    def _open(self) -> None:
        if self._terminator:
            self._terminator.survey(self._remaining.retiring.values(), self._growing())
        self._narrator.opening()
        foreign = [
            node.name
            for node in self._remaining.cluster.nodes
            if (CORDONED_BY in node.annotations or RETIRING_TAINT in node.taints)
            and node.name not in self._remaining.retiring
        ]
        if foreign:
            self._say(
                f"Warning: a run of another plan left its marks on {listed(foreign, _NAMED)}. "
                "`kube-sunset uncordon` lifts them."
            )

    def _growing(self) -> Iterable[Node]:
        """One node of each present group that is to gain some."""
        names = {each.group for step in self._remaining.steps for each in step.add}
        present = surviving_nodes(self._plan, self._remaining.cluster)
        return {
            each.node_group: present[each.name]
            for each in self._plan.nodes
            if each.node_group in names and each.name in present
        }.values()

    def _adopt(self) -> None:
        """Somebody may be removing a node that an earlier run drained."""
        for name in sorted(self._marks.closed):
            if not self._still_running(name):
                self._marks.hand_over(name)

    def _faults(self, steps: Sequence[Step]) -> list[str]:
        """Return what would stop these steps."""
        session, by_key = self._session, self._remaining.cluster.pod_by_key
        nodes = [name for step in steps for name in step.retire]
        pods = [by_key[each.key] for step in steps for each in step.evict if each.key in by_key]
        faults = preflight.node_faults(session, nodes, deleting=self._terminator is not None)
        faults += preflight.eviction_faults(session, pods)
        if self._terminator:
            faults += self._terminator.faults() + self._terminator.beyond_limits(steps)[1]
        return faults

    def _still_running(self, name: str) -> list[PodState]:
        node = self._remaining.retiring.get(name) or self._marks.nodes[name]
        ready = "Ready" in node.conditions
        return still_running(self._actions, name, ready=ready, expendable=self._expendable)

    def _await_additions(self, due: Sequence[Addition], among: Sequence[Addition] = ()) -> None:
        self._narrator.how_to_add(due, among)
        self._say("  Waiting until each has joined, and it and its DaemonSet pods are Ready.")
        for _ in self._session.polls():
            unjoined = {each.name for step in self._read().steps for each in step.add}
            if not (missing := [each for each in due if each.name in unjoined]):
                self._say(f"  {counted(len(due), 'node')} joined.")
                return
        raise StoppedError(
            f"no new {missing[0].instance_type} in {missing[0].zone} was Ready after "
            f"{duration_text(self._session.timeout)}"
        )

    def _await_gone(self, what: str, nodes: Sequence[Node]) -> None:
        self._say(f"Paused: {what} needs the drained nodes to be really gone.")
        self._watch.last_look()
        due = [n.name for n in nodes if not (n.deleted or n.name in self._removed)]
        if not self._watch.given_back.keys().isdisjoint(due):
            return
        self._narrator.how_to_remove([*filter(self._marks.hand_over, due)], self._remaining)
        for _ in self._session.polls():
            nodes = [node for node in nodes if self._actions.node_uid(node.name) == node.uid]
            if not nodes:
                return
        limit = duration_text(self._session.timeout)
        raise StoppedError(f"{nodes[0].name} is still there after {limit}")

    def _retire(self, node: Node) -> None:
        """The node is cordoned and empty."""
        self._marks.note(node.name, "Drained", "kube-sunset apply has drained it for removal.")
        terminator = None if node.deleted else self._terminator
        if done := terminator and terminator.remove(node, self._marks.hand_over):
            self._removed.add(node.name)
        self._say(f"  {done or f'{node.name} is drained, and stays cordoned.'}")

    def _leave(self) -> bool:
        """Give back every node that still runs pods, and hand the others over for removal."""
        if self._session.is_superseded():
            self._say("Another run has the nodes now. See `kube-sunset uncordon` after it.")
            return False
        try:
            self._give_back_busy_nodes()
            self._watch.last_look()
            drained = self._hand_over()
            # A pod may have been bound meanwhile, and a refusal gets a second try.
            if refusals := self._give_back_busy_nodes():
                self._report(drained)
                raise refusals[0]
        except SunsetError as error:
            self._say(
                f"Could not tidy every node: {error}. "
                "`kube-sunset uncordon` shows what is left, and lifts it."
            )
            return False
        self._report(drained)
        return True

    def _give_back_busy_nodes(self) -> list[DeniedError]:
        """A node that cannot be changed keeps no other closed. Return such refusals."""
        marks, released, refusals = self._marks, [], []
        # The cluster is asked, since a signal may have come between a write and its answer.
        found = [node for node in self._actions.marked_nodes() if node.name in marks.nodes]
        marks.closed = {node.name for node in found if node.cordoned and not node.handed_over}
        for node in sorted(found, key=lambda node: not node.cordoned):
            stays = not node.cordoned or node.name in self._skipped
            if not node.handed_over and (stays or self._still_running(node.name)):
                try:
                    marks.release(node.name, "kube-sunset apply ended before it was drained.")
                    released += [node.name] * node.cordoned
                except DeniedError as error:
                    refusals.append(error)
        if released:
            self._say(
                f"Uncordoned {counted(len(released), 'node')}: {listed(released, _NAMED)}. "
                "Pods may land there again, so do not remove them."
            )
        return refusals

    def _hand_over(self) -> list[str]:
        cluster = self._session.read()
        self._remaining = find_remaining(self._plan, cluster, datetime.now(UTC))
        return [
            name
            for name, node in self._remaining.retiring.items()
            if node.unschedulable
            and not (node.deleted or name in self._skipped or self._still_running(name))
            and self._marks.hand_over(name)
        ]


def cordon_mark(plan: Plan) -> str:
    """Return what tells this plan's cordons from those of any other, however it was saved."""
    actions = [(step.retire, [each.key for each in step.evict]) for step in plan.steps]
    return "plan-" + hashlib.blake2s(repr(actions).encode(), digest_size=6).hexdigest()
