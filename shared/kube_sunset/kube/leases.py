"""The Lease that says who is changing a cluster."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from kube_sunset.kube.client import server_message
from kube_sunset.kube.patient import PatientConnection
from kube_sunset.model.errors import UnreachableError

NAMESPACE, NAME = "kube-system", "kube-sunset-apply"
_LEASES = f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases"


class ForbiddenError(UnreachableError):
    """RBAC or a policy does not allow it."""


@dataclass(frozen=True)
class Lease:
    # Empty if nobody holds it.
    holder: str = ""
    acquired: datetime | None = None
    renewed: datetime | None = None
    duration: timedelta = timedelta()
    # Empty if there is no such object yet.
    version: str = ""


def read_lease(connection: PatientConnection) -> Lease:
    status, content = connection.request_once("GET", f"{_LEASES}/{NAME}")
    if status == 404:
        return Lease()
    _check(status, content)
    found = json.loads(content)
    spec = found.get("spec", {})
    acquired, renewed = (
        datetime.fromisoformat(spec[key]) if spec.get(key) else None
        for key in ("acquireTime", "renewTime")
    )
    duration = timedelta(seconds=spec.get("leaseDurationSeconds") or 0)
    version = found["metadata"]["resourceVersion"]
    return Lease(spec.get("holderIdentity") or "", acquired, renewed, duration, version)


def write_lease(connection: PatientConnection, lease: Lease) -> bool:
    """Say whether it was written, which it is only over the version that it names."""
    times = {"acquireTime": lease.acquired, "renewTime": lease.renewed}
    body: dict[str, Any] = {
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": NAME, "resourceVersion": lease.version},
        "spec": {
            "holderIdentity": lease.holder,
            "leaseDurationSeconds": int(lease.duration.total_seconds()),
            **{key: at.strftime("%Y-%m-%dT%H:%M:%S.%fZ") for key, at in times.items() if at},
        },
    }
    method, path = ("PUT", f"{_LEASES}/{NAME}") if lease.version else ("POST", _LEASES)
    status, content = connection.request_once(method, path, body=body)
    if status != 409:
        _check(status, content)
    return status != 409


def _check(status: int, content: bytes) -> None:
    if status >= 300:
        failure = ForbiddenError if status == 403 else UnreachableError
        raise failure(f"Lease {NAMESPACE}/{NAME} ({status}): {server_message(content)}")
