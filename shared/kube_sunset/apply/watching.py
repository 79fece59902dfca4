"""Watches for pods that go Pending because of our cordons, and gives them their nodes back."""

import time
from datetime import timedelta

from kube_sunset.apply.marks import Marks
from kube_sunset.apply.session import Session
from kube_sunset.apply.waiting import polls
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.planner.giving_back import needed_back

_EVERY_SECONDS = 0.5
# The scheduler tries a Pending pod again within ten seconds of a change.
_OVERDUE_SECONDS = 12
_LAST_LOOK = timedelta(seconds=_OVERDUE_SECONDS + 3)


class Watch:
    def __init__(self, session: Session, marks: Marks) -> None:
        self._session, self._marks = session, marks
        self.given_back: dict[str, Reason] = {}
        # By UID: when each pod was first seen Pending, and when it is judged next.
        self._since: dict[str, float] = {}
        self._due: dict[str, float] = {}
        self._ignored: set[str] = set()
        self._looked_at = 0.0

    def start(self) -> None:
        """A pod that waits already, and not for a node that an earlier run closed, is not ours."""
        waiting = self._session.actions.pods_without_node()
        if self._marks.closed:
            self.look()
        self._ignored = {pod.uid for pod in waiting if pod.unschedulable is not None}

    def guard(self) -> None:
        if self._marks.closed and time.monotonic() - self._looked_at >= _EVERY_SECONDS:
            self.look()

    def last_look(self) -> None:
        """Before a drained node is given up, let the scheduler answer every new pod."""
        for _ in polls(min(_LAST_LOOK, self._session.timeout)):
            if not (self._marks.closed and self.look()):
                return

    def look(self) -> bool:
        """Say whether a pod has no node and is not overdue yet."""
        listed, now = self._session.actions.pods_without_node(), time.monotonic()
        pods = [p for p in listed if not (p.terminating or p.gated or p.dies_with_node)]
        pods = [pod for pod in pods if pod.uid not in self._ignored]
        stuck = [pod for pod in pods if pod.unschedulable is not None]
        self._since = {pod.uid: self._since.get(pod.uid, now) for pod in pods}
        if any(self._due.get(pod.uid, now) <= now for pod in stuck):
            self._due = {pod.uid: self._next_look(pod.uid, now) for pod in stuck}
            overdue = {
                pod.key
                for pod in stuck
                if now - self._since[pod.uid] >= _OVERDUE_SECONDS
                # The scheduler then names cordoned nodes among those that it turned down.
                and "unschedulable" in (pod.unschedulable or "")
            }
            self._give_back({pod.key for pod in stuck}, overdue)
        self._looked_at = time.monotonic()
        return any(now - since < _OVERDUE_SECONDS for since in self._since.values())

    def _next_look(self, uid: str, now: float) -> float:
        overdue = self._since[uid] + _OVERDUE_SECONDS
        return overdue if now < overdue else now + _OVERDUE_SECONDS

    def _give_back(self, pending: set[str], overdue: set[str]) -> None:
        cluster = self._session.read()
        # The busiest first, since the least work has gone into them.
        closed = sorted(
            self._marks.closed, key=lambda n: (-len(cluster.pods_by_node.get(n, ())), n)
        )
        for name, key in needed_back(cluster, closed, pending, overdue).items():
            message = f"Pod {key} went Pending, and needs its room."
            self._marks.release(name, message)
            self.given_back[name] = Reason(code=Code.GIVEN_BACK, message=message, pod=key)
            self._session.say(f"  Uncordoned {name}: {message}")
