"""Puts a snapshot into an API server."""

import copy

from tests.support.api import KINDS, url, url_of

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
_KINDS_WITH_STATUS = ("PersistentVolume", "PersistentVolumeClaim", "PodDisruptionBudget")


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
    if obj["kind"] == "Pod" and "status" in obj:  # as below, with less work for the server
        del created["metadata"]["resourceVersion"]
        created["status"] |= obj["status"]
        api.must("PUT", f"{url_of(obj)}/status", created)
    elif obj["kind"] in _KINDS_WITH_STATUS and "status" in obj:
        api.must("PATCH", f"{url_of(obj)}/status", {"status": obj["status"]})
    if obj["kind"] == "Pod" and "deletionTimestamp" in item["metadata"]:
        api.must("DELETE", url_of(obj), {"gracePeriodSeconds": 3600})
