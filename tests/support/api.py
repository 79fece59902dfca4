"""A small client for the test API server. It shares no code with the product's."""

import http.client
import json
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor

# kind -> (API prefix, plural), in the order that a snapshot is loaded.
KINDS = {
    "Namespace": ("/api/v1", "namespaces"),
    "ServiceAccount": ("/api/v1", "serviceaccounts"),
    "ConfigMap": ("/api/v1", "configmaps"),
    "ClusterRole": ("/apis/rbac.authorization.k8s.io/v1", "clusterroles"),
    "ClusterRoleBinding": ("/apis/rbac.authorization.k8s.io/v1", "clusterrolebindings"),
    "PriorityClass": ("/apis/scheduling.k8s.io/v1", "priorityclasses"),
    "RuntimeClass": ("/apis/node.k8s.io/v1", "runtimeclasses"),
    "StorageClass": ("/apis/storage.k8s.io/v1", "storageclasses"),
    "CSIDriver": ("/apis/storage.k8s.io/v1", "csidrivers"),
    "CSIStorageCapacity": ("/apis/storage.k8s.io/v1", "csistoragecapacities"),
    "Node": ("/api/v1", "nodes"),
    "CSINode": ("/apis/storage.k8s.io/v1", "csinodes"),
    "PersistentVolumeClaim": ("/api/v1", "persistentvolumeclaims"),
    "PersistentVolume": ("/api/v1", "persistentvolumes"),
    "VolumeAttachment": ("/apis/storage.k8s.io/v1", "volumeattachments"),
    "Service": ("/api/v1", "services"),
    "Deployment": ("/apis/apps/v1", "deployments"),
    "ReplicaSet": ("/apis/apps/v1", "replicasets"),
    "ReplicationController": ("/api/v1", "replicationcontrollers"),
    "StatefulSet": ("/apis/apps/v1", "statefulsets"),
    "DaemonSet": ("/apis/apps/v1", "daemonsets"),
    "CronJob": ("/apis/batch/v1", "cronjobs"),
    "Job": ("/apis/batch/v1", "jobs"),
    "Pod": ("/api/v1", "pods"),
    "LimitRange": ("/api/v1", "limitranges"),
    "ResourceQuota": ("/api/v1", "resourcequotas"),
    "PodDisruptionBudget": ("/apis/policy/v1", "poddisruptionbudgets"),
    "HorizontalPodAutoscaler": ("/apis/autoscaling/v2", "horizontalpodautoscalers"),
}


def url(kind, namespace=None, name=None):
    prefix, plural = KINDS[kind]
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{prefix}{scope}/{plural}" + (f"/{name}" if name else "")


def url_of(obj):
    return url(obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"])


def owner(pod):
    references = pod["metadata"].get("ownerReferences", [])
    return next((reference for reference in references if reference.get("controller")), {})


def condition(obj, kind):
    conditions = obj.get("status", {}).get("conditions", [])
    return next((each for each in conditions if each["type"] == kind), {})


def is_ready(pod):
    return condition(pod, "Ready").get("status") == "True"


def wait(until, seconds, every=0.005):
    """Return the first true result of `until`, or its last one when the time is up."""
    deadline = time.monotonic() + seconds
    while not (result := until()) and time.monotonic() < deadline:
        time.sleep(every)
    return result


class Client:
    """Keeps one connection for each thread."""

    def __init__(self, port, ca_file, token):
        self.port = port
        self.ca_file = ca_file
        self.token = token
        self._local = threading.local()
        # For calls in bulk. Its threads last, and so do their connections.
        self.pool = ThreadPoolExecutor(4)

    def call(self, method, path, body=None):
        """Return the status and the decoded reply. A PATCH is a merge patch."""
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": media}
        payload = None if body is None else json.dumps(body)

        def send():
            self._local.connection.request(method, path, payload, headers)
            return self._local.connection.getresponse()

        if not hasattr(self._local, "connection"):
            self._local.connection = self._connect()
        try:
            response = send()
        except (OSError, http.client.HTTPException):  # the server closes idle connections
            self._local.connection = self._connect()
            response = send()
        data = response.read()
        return response.status, json.loads(data) if data.startswith(b"{") else data

    def must(self, method, path, body=None):
        status, reply = self.call(method, path, body)
        if status >= 300:
            raise RuntimeError(f"{method} {path}: {status} {reply}")
        return reply

    def list(self, kind):
        listing = self.must("GET", url(kind))
        return [{"apiVersion": listing["apiVersion"], "kind": kind, **i} for i in listing["items"]]

    def create(self, obj):
        return self.must("POST", url(obj["kind"], obj["metadata"].get("namespace")), obj)

    def watch(self, kind, since):
        """Open a watch. Return its socket, to end it by, and its stream of JSON lines."""
        connection = self._connect(timeout=None)
        path = f"{url(kind)}?watch=1&resourceVersion={since}"
        connection.request("GET", path, headers={"Authorization": f"Bearer {self.token}"})
        return connection.sock, connection.getresponse()

    def _connect(self, timeout=120):
        context = ssl.create_default_context(cafile=self.ca_file)
        return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=timeout, context=context)
