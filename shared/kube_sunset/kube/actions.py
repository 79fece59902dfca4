"""The only writes to a cluster, and the small reads that watch their effect."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from kube_sunset.kube.client import Connection, server_message
from kube_sunset.model.errors import UnreachableError
from kube_sunset.model.node import CORDONED_BY
from kube_sunset.model.pod import DAEMON_ANNOTATION, MIRROR_ANNOTATION
from kube_sunset.model.selectors import CORDON_TAINT

_CONFLICT_TRIES = 10
Object = dict[str, Any]


@dataclass(frozen=True)
class PodState:
    key: str
    uid: str
    owner_uid: str
    node_name: str
    ready: bool
    terminating: bool
    phase: str
    dies_with_node: bool
    # What the scheduler said, if it found no node.
    unschedulable: str | None

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")


class Actions:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def cordon(self, name: str, mark: str) -> bool:
        """Say whether it was done. A node that is cordoned already stays someone else's."""
        return self._patch_node(
            name, lambda node: None if node["spec"].get("unschedulable") else _cordon(node, mark)
        )

    def uncordon(self, name: str, mark: str) -> bool:
        """Say whether it was done, which it is only where the cordon has this mark."""

        def patch(node: Object) -> Object | None:
            marked = node["metadata"].get("annotations", {}).get(CORDONED_BY) == mark
            return _cordon(node, None) if marked else None

        return self._patch_node(name, patch)

    def keep_cordoned(self, name: str) -> None:
        """Drop the mark, so that nothing uncordons a node whose instance may be shutting down."""
        self._patch_node(name, lambda _: {"metadata": {"annotations": {CORDONED_BY: None}}})

    def node_uid(self, name: str) -> str | None:
        node = self._call(f"read node {name}", "GET", _node_path(name))
        return str(node["metadata"]["uid"]) if node else None

    def delete_node(self, name: str, uid: str) -> None:
        options = {"preconditions": {"uid": uid}}
        self._call(f"delete node {name}", "DELETE", _node_path(name), body=options)

    def evict(self, namespace: str, name: str, uid: str) -> str | None:
        """Return why a budget refuses for now, or None if that very pod is going or gone."""
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": namespace, "name": name},
            "deleteOptions": {"preconditions": {"uid": uid}},
        }
        path = f"{_pods_path(namespace)}/{quote(name, safe='')}/eviction"
        status, content = self._connection.request("POST", path, body=eviction)
        # A conflict is a failed precondition or a race for the budget: the caller looks again.
        if status in (409, 429):
            return server_message(content)
        if status >= 300 and status != 404:
            raise self._refusal(f"evict {namespace}/{name}", status, content)
        return None

    def pods_labelled(self, namespace: str, labels: Mapping[str, str]) -> list[PodState]:
        selector = ",".join(f"{key}={value}" for key, value in labels.items())
        return self._pods(_pods_path(namespace), {"labelSelector": selector})

    def pods_on(self, node_name: str) -> list[PodState]:
        return self._pods("/api/v1/pods", {"fieldSelector": f"spec.nodeName={node_name}"})

    def _pods(self, path: str, query: Mapping[str, str]) -> list[PodState]:
        status, content = self._connection.request("GET", path, query)
        if status != 200:
            raise self._refusal("list pods", status, content)
        return [_pod_state(pod) for pod in json.loads(content)["items"] or ()]

    def _patch_node(self, name: str, change: Callable[[Object], Object | None]) -> bool:
        """The patch holds only for the version that it was made from."""
        for _ in range(_CONFLICT_TRIES):
            node = self._call(f"read node {name}", "GET", _node_path(name))
            if node is None or (patch := change(node)) is None:
                return False
            patch["metadata"]["resourceVersion"] = node["metadata"]["resourceVersion"]
            status, content = self._connection.request("PATCH", _node_path(name), body=patch)
            if status != 409:
                break
        if status not in (200, 404):
            raise self._refusal(f"change node {name}", status, content)
        return status == 200

    def _call(self, purpose: str, method: str, path: str, body: Any = None) -> Any:
        """Return None if the object is not there."""
        status, content = self._connection.request(method, path, body=body)
        if status >= 300 and status != 404:
            raise self._refusal(purpose, status, content)
        return None if status == 404 else json.loads(content)

    def _refusal(self, purpose: str, status: int, content: bytes) -> UnreachableError:
        endpoint = self._connection.endpoint
        return UnreachableError(
            f"{endpoint} refused to {purpose} ({status}): {server_message(content)}"
        )


def _node_path(name: str) -> str:
    return f"/api/v1/nodes/{quote(name, safe='')}"


def _pods_path(namespace: str) -> str:
    return f"/api/v1/namespaces/{quote(namespace, safe='')}/pods"


def _cordon(node: Object, mark: str | None) -> Object:
    """Set or lift a cordon with its taint, which a controller would add only a moment later.

    A spread constraint that honours taints counts the node until the taint is there.
    """
    taints = [each for each in node["spec"].get("taints", ()) if each["key"] != CORDON_TAINT.key]
    if mark:
        taints.append({"key": CORDON_TAINT.key, "effect": CORDON_TAINT.effect})
    return {
        "metadata": {"annotations": {CORDONED_BY: mark}},
        "spec": {"unschedulable": bool(mark), "taints": taints},
    }


def _pod_state(pod: Object) -> PodState:
    metadata, status = pod["metadata"], pod.get("status", {})
    annotations = metadata.get("annotations", {})
    owners = (each for each in metadata.get("ownerReferences", ()) if each.get("controller"))
    owner: Object = next(owners, {})
    conditions = {each["type"]: each for each in status.get("conditions", ())}
    scheduled = conditions.get("PodScheduled", {})
    return PodState(
        key=f"{metadata['namespace']}/{metadata['name']}",
        uid=metadata["uid"],
        owner_uid=owner.get("uid", ""),
        node_name=pod["spec"].get("nodeName", ""),
        ready=conditions.get("Ready", {}).get("status") == "True",
        terminating="deletionTimestamp" in metadata,
        phase=status.get("phase", ""),
        dies_with_node=owner.get("kind") == "DaemonSet"
        or annotations.get(DAEMON_ANNOTATION) == "true"
        or MIRROR_ANNOTATION in annotations,
        unschedulable=scheduled.get("message", "")
        if scheduled.get("reason") == "Unschedulable"
        else None,
    )
