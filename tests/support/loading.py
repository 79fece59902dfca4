"""Puts a snapshot into an API server, and takes everything out again."""

import copy
from functools import partial

from tests.support.api import KINDS, url, url_of, wait

_SERVER_SET = (
    "uid",
    "resourceVersion",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "generation",
    "managedFields",
)
# No controller that we run would write these. A budget's is there for servers with none.
_KINDS_WITH_STATUS = ("Pod", "PersistentVolume", "PersistentVolumeClaim", "PodDisruptionBudget")
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_AT_ONCE = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}


def load(api, items):
    """Recreate the objects, with pods on the nodes that they were on. UIDs change."""
    items = [*items]
    items += _implied(items)
    if unknown := {item["kind"] for item in items} - KINDS.keys():
        raise ValueError(f"cannot load {sorted(unknown)}")
    uids = {}
    for kind in KINDS:
        batch = [item for item in items if item["kind"] == kind]
        list(api.pool.map(lambda item: _restore(api, item, uids), batch))


def object_urls(api):
    return {url_of(item) for kind in KINDS for item in api.list(kind)}


def clear(api, keep):
    """Delete every object whose URL is not in `keep`. No controller may be running."""

    def delete(item):
        # Such as the Job controller's, which nobody is left to take off.
        if item["metadata"].get("finalizers"):
            api.call("PATCH", url_of(item), {"metadata": {"finalizers": None}})
        api.call("DELETE", url_of(item), _AT_ONCE)
        if item["kind"] == "Namespace":
            name = item["metadata"]["name"]
            api.must("PUT", f"{url_of(item)}/finalize", {"metadata": {"name": name}, "spec": {}})

    def is_clear(kind):
        added = [item for item in api.list(kind) if url_of(item) not in keep]
        return not list(api.pool.map(delete, added))

    for kind in reversed(KINDS):
        if not wait(partial(is_clear, kind), 20):
            raise RuntimeError(f"a {kind} cannot be deleted, and would be left to the next test")


def other_collections(api):
    """Yield the URLs of the namespaced collections that `clear` leaves, then of definitions."""
    groups = api.must("GET", "/apis")["groups"]
    for prefix in ("/api/v1", *(f"/apis/{g['preferredVersion']['groupVersion']}" for g in groups)):
        for kind in api.call("GET", prefix)[1].get("resources", ()):
            deletable = kind["namespaced"] and "deletecollection" in kind["verbs"]
            if deletable and kind["kind"] not in (*KINDS, "Event", "Lease"):
                items = api.call("GET", f"{prefix}/{kind['name']}")[1].get("items", ())
                for space in {item["metadata"]["namespace"] for item in items}:
                    yield f"{prefix}/namespaces/{space}/{kind['name']}"
    yield DEFINITIONS


def _implied(items):
    """Return the namespaces, accounts and priority classes that admission insists on."""
    specs = [(i["metadata"]["namespace"], i["spec"]) for i in items if i["kind"] == "Pod"]
    namespaces = {item["metadata"].get("namespace") for item in items} - {None}
    accounts = {(space, spec.get("serviceAccountName", "default")) for space, spec in specs}
    priorities = {
        name: {"value": spec["priority"], "preemptionPolicy": spec.get("preemptionPolicy")}
        for _, spec in specs
        if "priority" in spec
        and not (name := spec.get("priorityClassName", "system-")).startswith("system-")
    }
    implied = [
        *({"kind": "Namespace", "metadata": {"name": name}} for name in namespaces),
        *({"kind": "ServiceAccount", "metadata": {"namespace": s, "name": n}} for s, n in accounts),
        *({"kind": "PriorityClass", "metadata": {"name": n}, **p} for n, p in priorities.items()),
    ]
    given = {url_of(item) for item in items if item["kind"] in KINDS}
    return [item for item in implied if url_of(item) not in given]


def _restore(api, item, uids):
    obj = copy.deepcopy(item)
    meta, spec = obj["metadata"], obj.get("spec", {})
    for field in _SERVER_SET:
        meta.pop(field, None)
    for reference in [*meta.get("ownerReferences", []), spec.get("claimRef", {})]:
        if reference.get("uid") in uids:
            reference["uid"] = uids[reference["uid"]]
    if obj["kind"] == "Service":
        spec.pop("clusterIP", None)
        spec.pop("clusterIPs", None)
    status, created = api.call("POST", url(obj["kind"], meta.get("namespace")), obj)
    if status == 409:  # built in, such as the kube-system namespace
        return
    if status >= 300:
        raise RuntimeError(f"cannot load {url_of(obj)}: {created}")
    if old_uid := item["metadata"].get("uid"):
        uids[old_uid] = created["metadata"]["uid"]
    if obj["kind"] in _KINDS_WITH_STATUS and "status" in obj:
        api.must("PATCH", f"{url_of(obj)}/status", {"status": obj["status"]})
    if obj["kind"] == "Pod" and "deletionTimestamp" in item["metadata"]:
        api.must("DELETE", url_of(obj), {"gracePeriodSeconds": 3600})
