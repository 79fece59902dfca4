"""The only writes to a cluster, and the small reads that watch their effect."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote

from kube_sunset.kube.client import Connection, is_verdict, server_message
from kube_sunset.kube.live import PAGE_SIZE
from kube_sunset.model.errors import UnreachableError
from kube_sunset.model.node import CORDONED_BY, DRAINED_BY
from kube_sunset.model.pod import DAEMON_ANNOTATION, MIRROR_ANNOTATION, Owner
from kube_sunset.model.selectors import CORDON_TAINT, RETIRING_TAINT, Taint

_CONFLICT_TRIES = 10
_SCALABLE = {
    ("apps/v1", "ReplicaSet"): "/apis/apps/v1/namespaces/{}/replicasets",
    ("apps/v1", "StatefulSet"): "/apis/apps/v1/namespaces/{}/statefulsets",
    ("v1", "ReplicationController"): "/api/v1/namespaces/{}/replicationcontrollers",
}
Object = dict[str, Any]


class DeniedError(UnreachableError):
    """RBAC, a webhook or a policy refuses one request, and the server itself is well."""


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
    gated: bool = False
    # From its creation until it last became Ready.
    start_up: timedelta | None = None

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")


@dataclass(frozen=True)
class MarkedNode:
    """A node that kube-sunset has cordoned or tainted."""

    name: str
    cordoned: bool
    # Its removal has begun, or its command was printed.
    handed_over: bool
    mark: str
    ready: bool


@dataclass(frozen=True)
class Right:
    verb: str
    resource: str
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        where = f" in {self.namespace}" if self.namespace else ""
        return f"{self.verb} {self.resource} {self.name}".strip() + where


class Actions:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def cordon(self, name: str, mark: str) -> bool:
        """Say whether the cordon is ours. A node that someone else cordoned stays theirs."""

        def patch(node: Object) -> Object | None:
            if node["spec"].get("unschedulable") and CORDONED_BY not in _annotations(node):
                return None
            # A controller would add the taint only a moment later, and until then a spread
            # constraint that honours taints counts the node.
            spec = {"unschedulable": True, "taints": _taints(node, {CORDON_TAINT: True})}
            return {
                "metadata": {"annotations": {CORDONED_BY: mark, DRAINED_BY: None}},
                "spec": spec,
            }

        return self._patch_node(name, patch)

    def taint(self, name: str) -> None:
        self._patch_node(
            name,
            lambda node: {
                "metadata": {},
                "spec": {"taints": _taints(node, {RETIRING_TAINT: True})},
            },
        )

    def uncordon(self, name: str, *, tainted: bool = False, handed_over: bool = False) -> None:
        """Lift our own cordon, and our taint unless the node stays `tainted`."""

        def patch(node: Object) -> Object:
            # A mark that is left on an open node would claim the next person's cordon.
            is_open = not node["spec"].get("unschedulable")
            marks = (CORDONED_BY, DRAINED_BY) if handed_over or is_open else (CORDONED_BY,)
            taints, spec = {} if tainted else {RETIRING_TAINT: False}, {}
            if not _annotations(node).keys().isdisjoint(marks):
                taints[CORDON_TAINT] = spec["unschedulable"] = False
            return {
                "metadata": {"annotations": dict.fromkeys(marks)},
                "spec": {**spec, "taints": _taints(node, taints)},
            }

        self._patch_node(name, patch)

    def hand_over(self, name: str) -> bool:
        """Keep a node cordoned for its removal. Say whether it was cordoned still."""

        def patch(node: Object) -> Object | None:
            mark = _annotations(node).get(CORDONED_BY)
            marks = {CORDONED_BY: None, DRAINED_BY: mark} if mark else {}
            spec = {"taints": _taints(node, {RETIRING_TAINT: False})}
            is_cordoned = node["spec"].get("unschedulable")
            return {"metadata": {"annotations": marks}, "spec": spec} if is_cordoned else None

        return self._patch_node(name, patch)

    def marked_nodes(self) -> list[MarkedNode]:
        found = []
        for node in self._list("nodes", "/api/v1/nodes", {}):
            notes, spec = _annotations(node), node["spec"]
            mark = notes.get(CORDONED_BY) or notes.get(DRAINED_BY) or ""
            if mark or any(each["key"] == RETIRING_TAINT.key for each in spec.get("taints", ())):
                cordoned = bool(mark and spec.get("unschedulable"))
                handed_over = cordoned and CORDONED_BY not in notes
                ready = _conditions(node).get("Ready", {}).get("status") == "True"
                found.append(
                    MarkedNode(node["metadata"]["name"], cordoned, handed_over, mark, ready)
                )
        return found

    def node_uid(self, name: str) -> str | None:
        node = self._call(f"read node {name}", "GET", _node_path(name))
        return str(node["metadata"]["uid"]) if node else None

    def delete_node(self, name: str, uid: str) -> None:
        options = {"preconditions": {"uid": uid}}
        self._call(f"delete node {name}", "DELETE", _node_path(name), body=options)

    def evict(self, namespace: str, name: str, uid: str, *, dry_run: bool = False) -> str | None:
        """Return why it is refused for now, or None if that very pod is going or gone."""
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": namespace, "name": name},
            "deleteOptions": {"preconditions": {"uid": uid}, "dryRun": ["All"] * dry_run},
        }
        path = f"{_pods_path(namespace)}/{quote(name, safe='')}/eviction"
        query = {"dryRun": "All"} if dry_run else None
        status, content = self._connection.request("POST", path, query, eviction)
        # A conflict is a failed precondition or a race for the budget: the caller looks again.
        # A webhook that is down may come back, but no run should start without it.
        if status in (409, 429) or (status == 500 and is_verdict(content) and not dry_run):
            return server_message(content)
        if status >= 300 and status != 404:
            raise self._refusal(f"evict {namespace}/{name}", status, content)
        return None

    def may(self, right: Right) -> bool:
        resource, _, subresource = right.resource.partition("/")
        attributes = {
            "verb": right.verb,
            "resource": resource,
            "subresource": subresource,
            "namespace": right.namespace,
            "name": right.name,
        }
        review = {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": attributes},
        }
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        return bool(self._call("review a permission", "POST", path, review)["status"]["allowed"])

    def replicas(self, namespace: str, owner: Owner) -> int | None:
        """How many pods a controller wants, or None if that cannot be told."""
        if (path := _SCALABLE.get((owner.api_version, owner.kind))) is None:
            return None
        # A list, because reading a cluster takes no right to `get`.
        query = {"fieldSelector": f"metadata.name={owner.name}"}
        found = self._list(owner.kind, path.format(quote(namespace, safe="")), query)
        alive = (each for each in found if "deletionTimestamp" not in each["metadata"])
        return sum(each["spec"].get("replicas", 1) for each in alive)

    def pods_labelled(self, namespace: str, labels: Mapping[str, str]) -> list[PodState]:
        selector = ",".join(f"{key}={value}" for key, value in labels.items())
        return self._pods(_pods_path(namespace), {"labelSelector": selector})

    def pods_on(self, node_name: str) -> list[PodState]:
        return self._pods("/api/v1/pods", {"fieldSelector": f"spec.nodeName={node_name}"})

    def pods_without_node(self) -> list[PodState]:
        """It is asked every second, so the server's cache answers."""
        query = {"fieldSelector": "spec.nodeName=,status.phase=Pending", "resourceVersion": "0"}
        return self._pods("/api/v1/pods", query)

    def _pods(self, path: str, query: Mapping[str, str]) -> list[PodState]:
        return [*map(_pod_state, self._list("pods", path, query))]

    def _list(self, what: str, path: str, query: Mapping[str, str]) -> list[Object]:
        items: list[Object] = []
        asked = {**query, "limit": str(PAGE_SIZE)}
        while True:
            status, content = self._connection.request("GET", path, asked)
            if status != 200:
                raise self._refusal(f"list {what}", status, content)
            page = json.loads(content)
            items += page["items"] or ()
            if not (token := page["metadata"].get("continue")):
                return items
            asked.pop("resourceVersion", None)
            asked["continue"] = token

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
        failure = DeniedError if status < 500 or is_verdict(content) else UnreachableError
        return failure(f"{endpoint} refused to {purpose} ({status}): {server_message(content)}")


def _node_path(name: str) -> str:
    return f"/api/v1/nodes/{quote(name, safe='')}"


def _pods_path(namespace: str) -> str:
    return f"/api/v1/namespaces/{quote(namespace, safe='')}/pods"


def _annotations(item: Object) -> dict[str, str]:
    return dict(item["metadata"].get("annotations", {}))


def _conditions(item: Object) -> dict[str, Object]:
    return {each["type"]: each for each in item.get("status", {}).get("conditions", ())}


def _taints(node: Object, wanted: Mapping[Taint, bool]) -> list[Object]:
    keys = {taint.key for taint in wanted}
    others = [each for each in node["spec"].get("taints", ()) if each["key"] not in keys]
    return others + [{"key": t.key, "effect": t.effect} for t, there in wanted.items() if there]


def _pod_state(pod: Object) -> PodState:
    metadata, annotations, conditions = pod["metadata"], _annotations(pod), _conditions(pod)
    owners = (each for each in metadata.get("ownerReferences", ()) if each.get("controller"))
    owner: Object = next(owners, {})
    scheduled, readiness = (conditions.get(each, {}) for each in ("PodScheduled", "Ready"))
    ready, since = readiness.get("status") == "True", readiness.get("lastTransitionTime")
    created = datetime.fromisoformat(metadata["creationTimestamp"])
    return PodState(
        key=f"{metadata['namespace']}/{metadata['name']}",
        uid=metadata["uid"],
        owner_uid=owner.get("uid", ""),
        node_name=pod["spec"].get("nodeName", ""),
        ready=ready,
        terminating="deletionTimestamp" in metadata,
        phase=pod.get("status", {}).get("phase", ""),
        dies_with_node=owner.get("kind") == "DaemonSet"
        or annotations.get(DAEMON_ANNOTATION) == "true"
        or MIRROR_ANNOTATION in annotations,
        unschedulable=scheduled.get("message", "")
        if scheduled.get("reason") == "Unschedulable"
        else None,
        gated=bool(pod["spec"].get("schedulingGates")),
        start_up=datetime.fromisoformat(since) - created if ready and since else None,
    )
