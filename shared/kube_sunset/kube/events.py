"""Events on nodes, which tell whoever looks at one why it is cordoned."""

from contextlib import suppress
from datetime import UTC, datetime

from kube_sunset.kube.patient import PatientConnection
from kube_sunset.model.errors import SunsetError

# Where the Events of objects that have no namespace go.
NAMESPACE = "default"
_LONGEST_MESSAGE = 1000


def record_event(
    connection: PatientConnection, node: str, uid: str, reason: str, message: str
) -> None:
    """An Event is a courtesy, so no failure to write one stops or delays a run."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    event = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"generateName": "kube-sunset-"},
        "involvedObject": {"apiVersion": "v1", "kind": "Node", "name": node, "uid": uid},
        "type": "Normal",
        "reason": reason,
        "message": message[:_LONGEST_MESSAGE],
        "source": {"component": "kube-sunset"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    with suppress(SunsetError):
        connection.request_once("POST", f"/api/v1/namespaces/{NAMESPACE}/events", body=event)
