"""Carries a plan out with `apply` while pods restart and workloads scale, and judges the end."""

import json
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from random import Random

from tests.support.api import condition, is_ready, owner, url_of, wait
from tests.support.control_plane import CONTROLLERS
from tests.support.data import CATALOG, SHAPES
from tests.support.objects import csi_node
from tests.support.replay import Replay, dies_with_node

_CHANGES_BEFORE, _VOLUME_LIMIT = 5, 25
# The disruption controller may take this long to count a pod that the churn removed.
_LAG_SECONDS = 2


class Churn:
    """Each change restarts one pod, or scales one Deployment by one."""

    def __init__(self, plane, seed, every):
        self.plane, self.random, self.every = plane, Random(seed), every
        self.changes = 0
        # When each app was last changed, by namespace and `app` label.
        self.touched = {}

    def change(self):
        self.changes += 1
        if self.random.random() < 0.5:
            pods = [pod for pod in [*self.plane.pods.values()] if owner(pod) and is_ready(pod)]
            pods = sorted((pod for pod in pods if not dies_with_node(pod)), key=url_of)
            pod = self.random.choice(pods)
            self._touch(pod["metadata"]["namespace"], pod["metadata"].get("labels", {}))
            self.plane.call("DELETE", url_of(pod))
            return
        deployment = self.random.choice(self.plane.list("Deployment"))
        spec = deployment["spec"]
        replicas = spec["replicas"] + (self.random.choice((-1, 1)) if spec["replicas"] > 1 else 1)
        self._touch(deployment["metadata"]["namespace"], spec["selector"]["matchLabels"])
        self.plane.must("PATCH", url_of(deployment), {"spec": {"replicas": replicas}})

    def _touch(self, namespace, labels):
        self.touched[namespace, labels.get("app")] = time.monotonic()

    @contextmanager
    def running(self):
        stopped = threading.Event()

        def churn():
            while not stopped.wait(self.every * self.random.uniform(0.5, 1.5)):
                self.change()

        thread = threading.Thread(target=churn)
        thread.start()
        try:
            yield stopped
        finally:
            stopped.set()
            thread.join()


class Budgets:
    """Counts each budget's Ready pods from the pods themselves, as each eviction is seen."""

    def __init__(self, plane, churn):
        self._plane, self._churn = plane, churn
        self._budgets = plane.list("PodDisruptionBudget")
        self.evicted, self.faults = set(), []

    def observe(self, pod):
        meta, cause = pod["metadata"], condition(pod, "DisruptionTarget").get("reason")
        if not (cause and "deletionTimestamp" in meta) or meta["uid"] in self.evicted:
            return
        self.evicted.add(meta["uid"])
        if cause != "EvictionByEvictionAPI":
            self.faults.append(f"{meta['name']} was removed: {cause}")
        touched = self._churn.touched.get((meta["namespace"], meta["labels"].get("app")), 0)
        for budget in self._budgets:
            if _covers(budget, pod) and time.monotonic() - touched > _LAG_SECONDS:
                pods = [each for each in self._plane.pods.values() if _covers(budget, each)]
                ready = sum(is_ready(p) and "deletionTimestamp" not in p["metadata"] for p in pods)
                if ready < self._plane.must("GET", url_of(budget))["status"]["desiredHealthy"]:
                    self.faults.append(f"evicting {meta['name']} left its budget {ready} pods")


def _covers(budget, pod):
    wanted, meta = budget["spec"]["selector"]["matchLabels"], pod["metadata"]
    is_near = budget["metadata"]["namespace"] == meta["namespace"]
    return is_near and wanted.items() <= meta.get("labels", {}).items()


@dataclass
class Soak:
    exit_code: int
    approved: int
    drained: int
    planned_evictions: int
    evictions: int
    changes: int
    # The most nodes that were cordoned at once while they ran pods.
    most_closed: int
    seconds: float
    output: str = field(repr=False)
    faults: list

    @property
    def finished(self):
        return self.exit_code == 0 and self.drained >= 0.8 * self.approved > 0


def soak(plane, items, folder, seed, *flags, every=3.0):
    """Plan with `flags` on an empty `plane`, change the cluster, and apply with default limits."""
    plane.load(items)
    plane.run(f"{CONTROLLERS},deployment")
    _settle(plane)
    config = folder / "config.toml"
    config.write_text("[plan]\npriced_blockers = 0\n")
    common = ("--kubeconfig", plane.kubeconfig, "--catalog", CATALOG, "--config", config)
    command = (sys.executable, "-m", "kube_sunset")
    # Where the room for the peak leaves nothing to do, the run would prove nothing.
    for demand in ("peak", "now"):
        planning = [*command, "plan", *common, *flags, "--demand", demand, "-o", "json"]
        text = subprocess.run(planning, capture_output=True, check=True).stdout
        if steps := json.loads(text)["steps"]:
            break
    (folder / "plan.json").write_bytes(text)
    churn, operator = Churn(plane, seed, every), _Operator(plane, steps)
    for _ in range(_CHANGES_BEFORE):
        churn.change()
    budgets = Budgets(plane, churn)
    plane.observers.append(budgets.observe)
    began, lines, most_closed = time.monotonic(), [], 0
    arguments = [*command, "apply", folder / "plan.json", *common, "--yes", "--timeout", "2m"]
    with (
        churn.running() as stopped,
        subprocess.Popen(
            arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as run,
    ):
        for line in run.stdout:
            lines.append(f"{time.monotonic() - began:6.1f} {line}")
            if line.startswith("Result:"):
                stopped.set()
            elif "] Evicting" in line:
                most_closed = max(most_closed, len(_closed_and_busy(plane)))
            operator.follow(line)
    seconds = time.monotonic() - began
    _settle(plane)
    approved = {name for step in steps for name in step["retire"]}
    faults = [*budgets.faults, *operator.replay.faults, *_faults_at_the_end(plane, approved)]
    still_open = {n["metadata"]["name"] for n in plane.list("Node") if not _is_cordoned(n)}
    return Soak(
        run.returncode,
        len(approved),
        len(approved - still_open),
        sum(len(step["evict"]) for step in steps),
        len(budgets.evicted),
        churn.changes,
        most_closed,
        seconds,
        "".join(lines),
        faults,
    )


class _Operator:
    """Does what `apply` asks of a person: adds the nodes, and removes those that it waits for."""

    def __init__(self, plane, steps):
        self.replay = Replay(plane, SHAPES, 0)
        self._due = [each for step in steps for each in step["add"]]
        self._is_paused, self._has_volume_driver = False, bool(plane.list("CSINode"))

    def follow(self, line):
        if line.startswith(("Paused:", "Result:")):
            self._is_paused = line.startswith("Paused:")
        if self._is_paused and (found := re.search(r"kubectl delete node .*'(.+)'", line)):
            self.replay.retire(found[1])
        if found := re.search(r"Add one (\S+) in ([a-z0-9-]+)", line):
            words = set(re.findall(r"[\w-]+", line))
            addition = next(
                each
                for each in self._due
                if (each["instance_type"], each["zone"]) == found.groups()
                and (each["new_group"] or each["node_group"]) in words
            )
            self._due.remove(addition)
            if self._has_volume_driver:  # as the driver's DaemonSet would register it
                self.replay.plane.create(csi_node(addition["name"], _VOLUME_LIMIT))
            self.replay.add(addition)


def _settle(plane):
    def is_settled():
        wanted = sum(each["spec"]["replicas"] for each in plane.list("Deployment"))
        pods = [*plane.pods.values()]
        made = sum(owner(pod).get("kind") == "ReplicaSet" for pod in pods)
        return made == wanted and all(map(is_ready, pods))

    wait(is_settled, 15, 0.2)


def _is_cordoned(node):
    return node["spec"].get("unschedulable", False)


def _closed_and_busy(plane):
    busy = {
        pod["spec"].get("nodeName") for pod in [*plane.pods.values()] if not dies_with_node(pod)
    }
    return busy & {node["metadata"]["name"] for node in plane.list("Node") if _is_cordoned(node)}


def _faults_at_the_end(plane, approved):
    for name in sorted(_closed_and_busy(plane)):
        yield f"{name} is cordoned and runs pods"
    for node in plane.list("Node"):
        name, taints = node["metadata"]["name"], json.dumps(node["spec"].get("taints", []))
        if "kube-sunset" in taints:
            yield f"{name} is left tainted"
        if name not in approved and _is_cordoned(node):
            yield f"{name} was not approved, and is cordoned"
    for pod in [*plane.pods.values()]:
        if not pod["spec"].get("nodeName"):
            why = condition(pod, "PodScheduled").get("message", "")
            yield f"{pod['metadata']['name']} is Pending: {why[:240]}"
