"""A stand-in for the kubelets: a bound pod is Ready at once, and a terminating one is gone."""

import contextlib
import http.client
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.api import owner, url, url_of, wait


class Kubelets:
    def __init__(self, api):
        self.pods = {}  # by UID
        self.born = []  # the UIDs of the pods created since `start`
        self.gone = []  # the pods deleted since `start`
        self.observers = []  # each is called with every new state of a pod
        self._api = api
        self._workers = ThreadPoolExecutor(4)
        self._watcher = None
        self._stopped = False

    def start(self):
        listing = self._api.must("GET", url("Pod"))
        self.pods |= {pod["metadata"]["uid"]: {"kind": "Pod", **pod} for pod in listing["items"]}
        self._follow(listing)

    def _follow(self, listing):
        self._socket, events = self._api.watch("Pod", listing["metadata"]["resourceVersion"])
        self._watcher = threading.Thread(target=self._watch, args=(events,), daemon=True)
        self._watcher.start()

    def pause(self):
        self._stopped = True
        if self._watcher:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            self._watcher.join()

    def resume(self):
        """Watch again, and catch up with what happened to the pods meanwhile."""
        self._stopped = False
        listing = self._api.must("GET", url("Pod"))
        now = {pod["metadata"]["uid"]: {"kind": "Pod", **pod} for pod in listing["items"]}
        for uid in self.pods.keys() - now.keys():
            self._observe("DELETED", self.pods[uid])
        for uid, pod in now.items():
            self._observe("MODIFIED" if uid in self.pods else "ADDED", pod)
        self._follow(listing)

    def stop(self):
        self.pause()
        self._workers.shutdown(cancel_futures=True)

    def _watch(self, events):
        try:
            for line in events:
                event = json.loads(line)
                self._observe(event["type"], event["object"])
        except (OSError, ValueError, http.client.HTTPException):
            if not self._stopped:
                raise

    def _observe(self, change, pod):
        uid = pod["metadata"]["uid"]
        if change == "DELETED":
            self.gone.append(pod)
            self.pods.pop(uid, None)
            return
        self.pods[uid] = pod
        for observe in self.observers:
            observe(pod)
        if change == "ADDED":
            self.born.append(uid)
        if pod["metadata"].get("deletionTimestamp"):
            # With no grace left, it is going already, or a finalizer holds it.
            if pod["metadata"].get("deletionGracePeriodSeconds"):
                self._workers.submit(self._finish_off, pod)
        elif pod["spec"].get("nodeName") and pod["status"]["phase"] == "Pending":
            patch = {"status": _running(pod)}
            self._workers.submit(self._api.call, "PATCH", f"{url_of(pod)}/status", patch)

    def _finish_off(self, pod):
        meta = pod["metadata"]

        def noticed():
            budgets = self._api.must("GET", url("PodDisruptionBudget", meta["namespace"]))["items"]
            return all(meta["name"] not in b["status"].get("disruptedPods", {}) for b in budgets)

        # The successor has the same name. If it appears before the disruption controller
        # has seen this pod terminate, it counts as disrupted for two minutes.
        if owner(pod).get("kind") == "StatefulSet":
            wait(lambda: self._stopped or noticed(), 30, 0.03)
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": meta["uid"]}}
        self._api.call("DELETE", url_of(pod), options)


def _running(pod):
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    kinds = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    return {
        "phase": "Running",
        "startTime": now,
        "conditions": [{"type": k, "status": "True", "lastTransitionTime": now} for k in kinds],
        "containerStatuses": [
            {
                "name": container["name"],
                "image": container["image"],
                "imageID": "",
                "ready": True,
                "started": True,
                "restartCount": 0,
                "state": {"running": {"startedAt": now}},
            }
            for container in pod["spec"]["containers"]
        ],
    }
