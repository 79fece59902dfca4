"""Causes that an annotation makes or lifts.

The patches annotate running pods. Changing the template instead would restart them.
"""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace

from msgspec import structs

from kube_sunset.candidates.eligibility import SCALE_DOWN_DISABLED
from kube_sunset.drain.cohorts import SAFE_TO_EVICT
from kube_sunset.drain.facts import Facts
from kube_sunset.drain.rules.storage import SAFE_VOLUMES
from kube_sunset.explain.blockers.remedy import Remedy
from kube_sunset.explain.blockers.subjects import Inventory, Subject
from kube_sunset.model.frozen import FrozenMap, Labels
from kube_sunset.model.node import Node
from kube_sunset.model.plan import Cause
from kube_sunset.model.pod import Pod
from kube_sunset.model.protection import DO_NOT_DISRUPT
from kube_sunset.model.situation import Situation

# A value of None removes the annotation.
Changes = Mapping[str, str | None]


def _changed(annotations: Labels, changes: Changes) -> Labels:
    merged = {**annotations, **changes}
    return FrozenMap({key: value for key, value in merged.items() if value is not None})


def _arguments(changes: Changes) -> list[str]:
    return [f"{key}-" if value is None else f"{key}={value}" for key, value in changes.items()]


def _is_set(annotations: Labels, key: str) -> bool:
    return annotations.get(key, "").lower() not in ("", "false")


def _listed(annotations: Labels, keys: Iterable[str]) -> str:
    return " and ".join(f"{key}={annotations[key]}" for key in keys if key in annotations)


class _PodAnnotations(Remedy):
    """A cause that is lifted by annotating those of a workload's pods that have it."""

    pod_field = "annotations"

    @staticmethod
    @abstractmethod
    def changes(pod: Pod) -> Changes:
        """Return nothing for a pod that does not have the cause."""

    @classmethod
    def subjects(cls, inventory: Inventory) -> Iterable[Subject]:
        return (each for each, pods in inventory.workloads.items() if any(map(cls.changes, pods)))

    def fixed(self, inventory: Inventory) -> Situation:
        pods, changes = self._needed(inventory)
        names = {pod.name for pod in pods}
        return inventory.with_pods(
            self.subject,
            lambda pod: (
                structs.replace(pod, annotations=_changed(pod.annotations, changes))
                if pod.name in names
                else pod
            ),
        )

    def _needed(self, inventory: Inventory) -> tuple[list[Pod], Changes]:
        pods = [pod for pod in inventory.pods_of(self.subject) if self.changes(pod)]
        return pods, {key: value for pod in pods for key, value in self.changes(pod).items()}

    def _annotating(self, inventory: Inventory, *, fix: str, **words: str) -> Cause:
        pods, changes = self._needed(inventory)
        if inventory.operator_of(self.subject):
            stated = (f"{key}={value}" for key, value in changes.items() if value is not None)
            fix += "".join(f" The annotation is {each}." for each in stated)
        elif self.subject.kind != "Pod":
            fix += " The patch changes the running pods; change the template too, to make it last."
        patch = [
            "annotate",
            "--overwrite",
            f"--namespace={self.subject.namespace}",
            *(f"pod/{pod.name}" for pod in pods),
            *_arguments(changes),
        ]
        return self._cause(fix=fix, patch=patch, workload=self.subject, **words)


class PodOptOut(_PodAnnotations):
    prefix = kind = "annotation"

    @staticmethod
    def changes(pod: Pod) -> Changes:
        changes: dict[str, None] = {}
        if pod.annotations.get(SAFE_TO_EVICT) == "false":
            changes[SAFE_TO_EVICT] = None
        if _is_set(pod.annotations, DO_NOT_DISRUPT):
            changes[DO_NOT_DISRUPT] = None
        return changes

    def _describe(self, inventory: Inventory) -> Cause:
        pods, changes = self._needed(inventory)
        annotations = _listed(pods[0].annotations, changes)
        return self._annotating(
            inventory,
            message=f"{self.subject.ref} is annotated {annotations}.",
            pattern=f"pods annotated {annotations}",
            fix="Remove the annotation.",
            risk="Work in progress is interrupted, and autoscalers may evict the pods as well.",
        )


class BarePod(_PodAnnotations):
    prefix = "bare"
    kind = "bare-pod"

    @staticmethod
    def changes(pod: Pod) -> Changes:
        return {} if pod.annotations.get(SAFE_TO_EVICT) == "true" else {SAFE_TO_EVICT: "true"}

    def _describe(self, inventory: Inventory) -> Cause:
        if self.subject.kind == "Pod":
            message = f"{self.subject.ref} has no controller."
            pattern = "pods with no controller"
            fix = "Run it under a controller or, if it may be lost, mark it safe to evict."
            risk = "Nothing recreates the pod once it is evicted."
        else:
            message = f"{self.subject.ref} is not a controller that is known to recreate its pods."
            pattern = f"pods owned by the unknown kind {self.subject.kind}"
            fix = (
                "If it does recreate them, list it in drain.operators, or mark them safe to evict."
            )
            risk = "An evicted pod is lost if the controller does not replace it."
        return self._annotating(inventory, message=message, pattern=pattern, fix=fix, risk=risk)


class LocalStorage(_PodAnnotations):
    prefix = "storage"
    kind = "local-storage"

    @staticmethod
    def changes(pod: Pod) -> Changes:
        volumes = pod.spec.local_volumes
        if set(volumes) <= set(pod.annotations.get(SAFE_VOLUMES, "").split(",")):
            return {}
        return {SAFE_VOLUMES: ",".join(volumes)}

    def _describe(self, inventory: Inventory) -> Cause:
        pod = self._needed(inventory)[0][0]
        scratch = Facts(inventory.situation).scratch_volumes(pod.spec)
        unknown = [name for name in pod.spec.local_volumes if name not in scratch]
        volumes = ", ".join(unknown or pod.spec.local_volumes)
        return self._annotating(
            inventory,
            message=f"{self.subject.ref} keeps data on the node's disk, in {volumes}.",
            pattern=f"local data in {volumes}",
            fix="If that is scratch data, mark the volumes safe to evict.",
            risk="The data in those volumes is lost when a pod moves.",
        )


class NodeOptOut(Remedy):
    prefix = "node"
    kind = "annotation"

    @staticmethod
    def changes(node: Node) -> Changes:
        keys = (SCALE_DOWN_DISABLED, DO_NOT_DISRUPT)
        return {key: None for key in keys if _is_set(node.annotations, key)}

    @classmethod
    def subjects(cls, inventory: Inventory) -> Iterable[Subject]:
        nodes = inventory.situation.cluster.nodes
        return (Subject("Node", "", node.name) for node in nodes if cls.changes(node))

    def _describe(self, inventory: Inventory) -> Cause:
        node = inventory.situation.cluster.node_by_name[self.subject.name]
        changes = self.changes(node)
        annotations = _listed(node.annotations, changes)
        return self._cause(
            message=f"{self.subject.ref} is annotated {annotations}.",
            pattern=f"nodes annotated {annotations}",
            fix="Remove the annotation.",
            risk="Someone kept this node on purpose, and autoscalers may then remove it as well.",
            patch=["annotate", f"node/{node.name}", *_arguments(changes)],
        )

    def fixed(self, inventory: Inventory) -> Situation:
        cluster = inventory.situation.cluster
        node = cluster.node_by_name[self.subject.name]
        freed = structs.replace(node, annotations=_changed(node.annotations, self.changes(node)))
        nodes = tuple(freed if each is node else each for each in cluster.nodes)
        return replace(inventory.situation, cluster=replace(cluster, nodes=nodes))
