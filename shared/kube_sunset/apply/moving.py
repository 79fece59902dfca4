"""Evict one pod and see its successor through."""

from datetime import timedelta

from kube_sunset.apply.waiting import StoppedError, polls
from kube_sunset.kube.actions import Actions, PodState
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.duration import duration_text
from kube_sunset.model.pod import Pod

# The scheduler tries a Pending pod again within ten seconds of a change.
_PENDING_PATIENCE = timedelta(seconds=30)


class Move:
    def __init__(self, actions: Actions, cluster: Cluster, pod: Pod, timeout: timedelta) -> None:
        self._actions, self._pod, self._timeout = actions, pod, timeout
        controller = cluster.controller(pod.namespace, pod.owner)
        requirements = (
            controller.selector.requirements if controller and controller.selector else ()
        )
        self._labels = {
            each.key: each.values[0]
            for each in requirements
            if each.operator == "In" and len(each.values) == 1 and each.matches(pod.labels)
        }

    def carry_out(self) -> str:
        """Return what became of the pod, as the end of a sentence."""
        if (before := self._evict()) is None:
            return "had gone already"
        successor = self._await_successor(before)
        return f"moved to {successor.node_name}" if successor else "is gone; nothing recreates it"

    def _evict(self) -> set[str] | None:
        """Return the pods that there were just before, or None if this one was not among them."""
        pod, refusal = self._pod, None
        for _ in polls(self._timeout):
            family = self._family()
            if not any(each.uid == pod.uid for each in family):
                return None
            if (refusal := self._actions.evict(pod.namespace, pod.name, pod.uid)) is None:
                return {each.uid for each in family}
        raise StoppedError(f"{pod.key} could not be evicted in {self._limit}: {refusal}")

    def _await_successor(self, before: set[str]) -> PodState | None:
        pod, pending_since, state = self._pod, None, ""
        for elapsed in polls(self._timeout):
            family = self._family()
            new = [each for each in family if each.uid not in before and not each.terminating]
            new = [each for each in new if each.phase != "Failed"]
            late = [each for each in new if not self._has_arrived(each)]
            if any(each.uid == pod.uid for each in family):
                state = "it is still terminating"
            elif pod.owner is None:
                return None
            elif not new:
                state = f"{pod.owner.kind} {pod.owner.name} has made no successor"
            elif not late:
                return new[0]
            elif stuck := [each for each in late if each.unschedulable is not None]:
                state = f"its successor {stuck[0].key} stays Pending: {stuck[0].unschedulable}"
                pending_since = elapsed if pending_since is None else pending_since
                if elapsed - pending_since >= _PENDING_PATIENCE:
                    raise StoppedError(f"{pod.key} was evicted, and {state}")
            else:
                state, pending_since = f"its successor {late[0].key} is not Ready", None
        raise StoppedError(f"{pod.key} was evicted, and after {self._limit} {state}")

    def _has_arrived(self, successor: PodState) -> bool:
        """A pod that was not Ready is only expected to find a node."""
        if successor.ready or successor.phase == "Succeeded":
            return True
        return bool(successor.node_name) and not self._pod.ready

    def _family(self) -> list[PodState]:
        pod = self._pod
        return [
            each
            for each in self._actions.pods_labelled(pod.namespace, self._labels)
            if each.uid == pod.uid or (pod.owner and each.owner_uid == pod.owner.uid)
        ]

    @property
    def _limit(self) -> str:
        return duration_text(self._timeout)
