"""Our cordons and taints on the approved nodes. The nodes record them, so they outlive a run."""

from collections.abc import Collection, Iterable, Mapping

from kube_sunset.apply.session import Session
from kube_sunset.kube.actions import Actions, PodState
from kube_sunset.kube.events import record_event
from kube_sunset.model.node import CORDONED_BY, Node
from kube_sunset.model.selectors import RETIRING_TAINT


class Marks:
    def __init__(self, session: Session, mark: str) -> None:
        self._session, self._actions, self._mark = session, session.actions, mark
        # The only ones that it touches.
        self.nodes: Mapping[str, Node] = {}
        self.closed: set[str] = set()
        self.tainted: set[str] = set()
        self._announced: set[str] = set()

    def take_over(self, nodes: Mapping[str, Node]) -> None:
        """What earlier runs left on these nodes is now this run's."""
        self.nodes = nodes
        self.closed = {
            name for name, n in nodes.items() if n.unschedulable and CORDONED_BY in n.annotations
        }
        self.tainted = {name for name, node in nodes.items() if RETIRING_TAINT in node.taints}

    def taint(self, names: Iterable[str]) -> bool:
        """Say whether any was not tainted yet."""
        due = [name for name in names if name in self.nodes and name not in self.tainted]
        for name in due:
            self._actions.taint(name)
            self.tainted.add(name)
        return bool(due)

    def cordon(self, names: Iterable[str]) -> list[str]:
        """Return those that were open."""
        due = (name for name in names if name in self.nodes and name not in self.closed)
        done = [name for name in due if self._actions.cordon(name, self._mark)]
        self.closed.update(done)
        for name in sorted(set(done) - self._announced):
            self._announced.add(name)
            self.note(name, "Draining", f"kube-sunset apply is draining it, for {self._mark}.")
        return done

    def reopen(self, but: Collection[str]) -> None:
        """Lift our cordon from every other node. They stay tainted, as they are still to go."""
        for name in sorted(self.closed.difference(but)):
            self._actions.uncordon(name, tainted=True)
            self.closed.remove(name)

    def release(self, name: str, why: str) -> None:
        self._actions.uncordon(name)
        self.closed.discard(name)
        self.tainted.discard(name)
        self.note(name, "Kept", why)

    def hand_over(self, name: str) -> bool:
        """Say whether it is still cordoned. From now on nothing uncordons it unasked."""
        if kept := self._actions.hand_over(name):
            self.closed.discard(name)
            self.tainted.discard(name)
        return kept

    def note(self, name: str, reason: str, message: str) -> None:
        record_event(self._session.connection, name, self.nodes[name].uid, reason, message)


def still_running(
    actions: Actions, name: str, *, ready: bool, expendable: Collection[str] = ()
) -> list[PodState]:
    """The pods that keep a node from being drained. On a dead node, none finishes terminating."""
    return [
        pod
        for pod in actions.pods_on(name)
        if not (pod.dies_with_node or pod.finished or pod.key in expendable)
        and (ready or not pod.terminating)
    ]
