"""Evict pods together, and see their successors through."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from kube_sunset.apply.session import Session
from kube_sunset.apply.waiting import StoppedError
from kube_sunset.kube.actions import DeniedError, PodState
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.duration import duration_text
from kube_sunset.model.pod import Pod

# The scheduler tries a Pending pod again within ten seconds of a change.
_PENDING_PATIENCE = timedelta(seconds=30)


class RefusedError(StoppedError):
    """A pod was not evicted. Unless that is `final`, it may be allowed later."""

    def __init__(self, pod: Pod, why: str, *, final: bool = False) -> None:
        super().__init__(f"{pod.key} could not be evicted: {why}")
        self.pod, self.final = pod, final


@dataclass(frozen=True)
class Moved:
    pod: Pod
    # What became of it, as the end of a sentence.
    outcome: str
    evicted: bool = True


def move(
    session: Session,
    cluster: Cluster,
    pods: Sequence[Pod],
    *,
    outages: Collection[str] = (),
    patience: timedelta | None = None,
    evicted: list[Pod] | None = None,
) -> Iterator[Moved]:
    """Evict the pods in order, and then wait for them all. `evicted` gains each at once.

    A budget's refusal is waited out for `patience`. One that lasts is raised once the pods before
    it have moved. Only the keys in `outages` may be the last Ready pod of several.
    """
    families: dict[object, _Family] = {}
    refusal = None
    for pod in pods:
        key = (pod.namespace, pod.owner or pod.name)
        family = families[key] = families.get(key) or _Family(session, cluster, pod)
        try:
            if not family.evict(pod, patience, may_be_last=pod.key in outages):
                yield Moved(pod, "had gone already", evicted=False)
            elif evicted is not None:
                evicted.append(pod)
        except RefusedError as error:
            refusal = error
            break
    for family in families.values():
        yield from family.await_successors()
    if refusal:
        raise refusal


class _Family:
    """The pods of one owner. Others of them may come and go meanwhile."""

    def __init__(self, session: Session, cluster: Cluster, pod: Pod) -> None:
        self._session, self._actions, self._cluster = session, session.actions, cluster
        self._namespace, self._owner, self._uid = pod.namespace, pod.owner, pod.uid
        controller = cluster.controller(pod.namespace, pod.owner)
        requirements = (
            controller.selector.requirements if controller and controller.selector else ()
        )
        self._labels = {
            each.key: each.values[0]
            for each in requirements
            if each.operator == "In" and len(each.values) == 1 and each.matches(pod.labels)
        }
        self._had_company = pod.owner is not None and any(
            each.ready and not each.deleted and each.owner == pod.owner and each.key != pod.key
            for each in cluster.pods
        )
        self._evicted: list[Pod] = []
        # The UIDs of those that there were just before the first eviction.
        self._before: set[str] = set()

    def evict(self, pod: Pod, patience: timedelta | None, *, may_be_last: bool) -> bool:
        """Return False if the pod has gone by itself."""
        is_guarded = self._had_company and not may_be_last and not pod.spec.runs_once
        for elapsed in self._session.polls(patience):
            members = self._members()
            staying = [each for each in members if not each.terminating]
            if not any(each.uid == pod.uid for each in staying):
                return False
            if is_guarded and [each.uid for each in staying if each.ready] == [pod.uid]:
                why: str | None = "it is now the only Ready pod of its workload"
            else:
                try:
                    why = self._actions.evict(pod.namespace, pod.name, pod.uid)
                except DeniedError as error:
                    raise RefusedError(pod, str(error), final=True) from error
            if why is None:
                self._before = self._before or {each.uid for each in members}
                self._evicted.append(pod)
                return True
            self._session.waiting(elapsed, f"{pod.key} cannot be evicted yet: {why}")
        raise RefusedError(pod, why or "")

    def await_successors(self) -> Iterator[Moved]:
        if not self._evicted:
            return
        key, pending_since, state = self._evicted[0].key, None, ""
        for elapsed in self._session.polls():
            members = self._members()
            live = [each for each in members if not each.terminating and each.phase != "Failed"]
            new = [each for each in live if each.uid not in self._before]
            arrived = [each for each in new if self._has_arrived(each)]
            late = [each for each in new if each not in arrived]
            stuck = [each for each in late if each.unschedulable is not None]
            if self._is_terminating(members):
                state = "it is still terminating"
            elif len(arrived) >= len(self._evicted) or not (late or self._is_short(live)):
                for at, pod in enumerate(self._evicted):
                    moved = f"moved to {arrived[at].node_name}" if at < len(arrived) else None
                    yield Moved(pod, moved or "is gone, and gets no successor now")
                return
            elif stuck:
                state = f"its successor {stuck[0].key} stays Pending: {stuck[0].unschedulable}"
                pending_since = elapsed if pending_since is None else pending_since
                if elapsed - pending_since >= _PENDING_PATIENCE:
                    raise StoppedError(f"{key} was evicted, and {state}")
            elif late:
                state, pending_since = f"its successor {late[0].key} is not Ready", None
            else:
                state = "its controller has made no successor"
            self._session.waiting(elapsed, f"{key} was evicted, and {state}")
        limit = duration_text(self._session.timeout)
        raise StoppedError(f"{key} was evicted, and after {limit} {state}")

    def _is_terminating(self, members: Sequence[PodState]) -> bool:
        there = {each.uid for each in members}
        return any(pod.uid in there and not self._is_on_dead_node(pod) for pod in self._evicted)

    def _is_on_dead_node(self, pod: Pod) -> bool:
        """No kubelet ends such a pod, so it stays until its node is deleted."""
        return "Ready" not in self._cluster.node_by_name[pod.node_name].conditions

    def _is_short(self, live: Sequence[PodState]) -> bool:
        """Whether a successor is still to be made. A workload may have been scaled down."""
        if self._owner is None:
            return False
        wanted = self._actions.replicas(self._namespace, self._owner)
        if self._owner.kind == "StatefulSet" and wanted:
            wanted -= sum(map(self._is_on_dead_node, self._evicted))
        return wanted is None or len(live) < wanted

    def _has_arrived(self, successor: PodState) -> bool:
        """A pod that was not Ready is only expected to find a node."""
        if successor.ready or successor.phase == "Succeeded":
            return True
        return bool(successor.node_name) and not any(pod.ready for pod in self._evicted)

    def _members(self) -> list[PodState]:
        return [
            each
            for each in self._actions.pods_labelled(self._namespace, self._labels)
            if each.uid == self._uid or (self._owner and each.owner_uid == self._owner.uid)
        ]
