"""Carry out a plan on a real control plane and report what happened.

Exits 0 only if every evicted pod ran again, nothing protected was touched, and the plan's
cost is the cost of the nodes that are left.
"""

import argparse
import copy
import json
import sys
from collections import Counter

from tests.support.api import condition, is_ready, owner, url, url_of, wait
from tests.support.control_plane import CONTROLLERS, ControlPlane
from tests.support.data import CATALOG, SHAPES, read_items, read_rows
from tests.support.objects import CORDON, GROUP, HOSTNAME, INSTANCE_TYPE, ZONE

PROTECTED = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}
PATIENCE_S = 6  # longer than the scheduler's first retries


def hourly(nodes, catalog):
    """Sum the prices of the nodes whose type is in the catalogue."""
    types = (node["metadata"]["labels"].get(INSTANCE_TYPE) for node in nodes)
    return sum(float(catalog[name]["hourly_usd"]) for name in types if name in catalog)


def dies_with_node(pod):
    finished = pod["status"]["phase"] in ("Succeeded", "Failed")
    return finished or owner(pod).get("kind") in ("DaemonSet", "Node")


def new_node(sibling, add, shape):
    """Return a node with the labels and taints of `sibling` and the size of `shape`."""
    node = copy.deepcopy(sibling)
    labels = node["metadata"]["labels"]
    for key in labels:
        if key.endswith("/zone"):
            labels[key] = add["zone"]
        elif key.endswith("/instance-type"):
            labels[key] = add["instance_type"]
        elif key.endswith("/arch"):
            labels[key] = shape["arch"]
    labels[HOSTNAME] = add["name"]
    node["metadata"] = {"name": add["name"], "labels": labels}
    taints = node["spec"].get("taints", [])
    node["spec"] = {"taints": [t for t in taints if not t["key"].startswith("node.kubernetes.io/")]}
    node["status"]["capacity"] |= {
        "cpu": shape["vcpu"],
        "memory": f"{shape['memory_mib']}Mi",
        "pods": shape["max_pods"],
    }
    node["status"]["allocatable"] |= {
        "cpu": f"{shape['allocatable_cpu_m']}m",
        "memory": f"{shape['allocatable_memory_mib']}Mi",
        "pods": shape["max_pods"],
    }
    return node


class Replay:
    """Takes steps on a running plane, and notes each fault."""

    def __init__(self, plane, catalog, patience):
        self.plane = plane
        self.catalog = catalog
        self.patience = patience
        self.nodes = plane.list("Node")
        self.daemons = Counter(
            pod["spec"].get("nodeName")
            for pod in [*plane.pods.values()]
            if owner(pod).get("kind") == "DaemonSet"
        )
        self.faults = []
        self.evicted = set()
        self.as_predicted = 0

    def step(self, step):
        for add in step.get("add", []):
            self.add(add)
        for name in step.get("cordon", []):
            self.cordon(name)
        if step.get("evict"):
            self.plane.await_scheduler()
        for eviction in step.get("evict", []):
            self.evict(eviction)
        for name in step.get("retire", []):
            self.retire(name)

    def add(self, add):
        group = [n for n in self.nodes if n["metadata"]["labels"].get(GROUP) == add["node_group"]]
        if add["zone"] not in {n["metadata"]["labels"].get(ZONE) for n in group}:
            self.faults.append(f"group {add['node_group']} has no node in {add['zone']}")
            return
        sibling = group[0]
        daemons = self.daemons[sibling["metadata"]["name"]]
        self.plane.create(new_node(sibling, add, self.catalog[add["instance_type"]]))
        if not wait(lambda: sum(map(is_ready, self.on(add["name"]))) >= daemons, 20):
            self.faults.append(f"the DaemonSet pods do not fit on {add['name']}")

    def cordon(self, name):
        """Cordon a node, and taint it as the node lifecycle controller would."""
        path = url("Node", name=name)
        spec = self.plane.must("GET", path)["spec"]
        taints = [t for t in spec.get("taints", []) if t["key"] != CORDON["key"]] + [CORDON]
        self.plane.must("PATCH", path, {"spec": {"unschedulable": True, "taints": taints}})

    def evict(self, eviction):
        label = f"{eviction['namespace']}/{eviction['name']}"
        status, pod = self.plane.call("GET", url("Pod", eviction["namespace"], eviction["name"]))
        if status != 200:
            self.faults.append(f"{label} does not exist")
            return
        annotations = pod["metadata"].get("annotations", {})
        if not owner(pod) or dies_with_node(pod) or PROTECTED.items() & annotations.items():
            self.faults.append(f"{label} may not be evicted")
            return
        if pod["metadata"]["uid"] in self.plane.born:
            self.faults.append(f"{label} is evicted a second time")
            return

        first_new = len(self.plane.born)
        name = eviction["name"]
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        path = f"{url_of(pod)}/eviction"
        if not wait(lambda: self.plane.call("POST", path, body)[0] < 300, self.patience, 0.02):
            why = self.plane.call("POST", path, body)[1].get("message")
            self.faults.append(f"{label} was refused: {why}")
            return
        self.evicted.add(pod["metadata"]["uid"])

        def successor():
            born = (self.plane.pods.get(uid) for uid in self.plane.born[first_new:])
            return next((p for p in born if p and owner(p).get("uid") == owner(pod)["uid"]), {})

        wait(lambda: pod["metadata"]["uid"] not in self.plane.pods, 60)
        wait(lambda: condition(successor(), "PodScheduled"), 60)
        if wait(lambda: successor().get("spec", {}).get("nodeName"), self.patience):
            wait(lambda: is_ready(successor()), 60)
            self.as_predicted += successor()["spec"]["nodeName"] == eviction.get("to")
        else:
            why = condition(successor(), "PodScheduled").get("message", "no pod replaced it")
            self.faults.append(f"{label} is stranded: {why[:240]}")

    def retire(self, name):
        if left := [pod["metadata"]["name"] for pod in self.on(name) if not dies_with_node(pod)]:
            self.faults.append(f"{name} still runs {', '.join(left[:3])}")
            return
        self.plane.must("DELETE", url("Node", name=name))
        for pod in self.on(name):
            self.plane.call("DELETE", url_of(pod), {"gracePeriodSeconds": 0})

    def on(self, node):
        return [pod for pod in [*self.plane.pods.values()] if pod["spec"].get("nodeName") == node]


def replay(
    items, plan, *, plane=None, controllers=CONTROLLERS, catalog=SHAPES, patience=PATIENCE_S
):
    """Replay a plan's JSON on an empty `plane`, or on a new one. See the result's `faults`."""
    if plane is None:
        with ControlPlane() as plane:
            return replay(
                items,
                plan,
                plane=plane,
                controllers=controllers,
                catalog=catalog,
                patience=patience,
            )
    plane.load(items)
    plane.run(controllers)
    run = Replay(plane, catalog, patience)
    for step in plan["steps"]:
        run.step(step)
    nodes = plane.list("Node")
    run.faults += [
        f"{pod['metadata']['name']} was preempted"
        for pod in [*plane.gone]
        if pod["metadata"]["uid"] not in run.evicted and not dies_with_node(pod)
    ]
    cordoned = {name for step in plan["steps"] for name in step.get("cordon", [])}
    retired = {name for step in plan["steps"] for name in step.get("retire", [])}
    run.faults += [f"{name} is cordoned and never retired" for name in sorted(cordoned - retired)]
    after = hourly(nodes, catalog)
    claimed = plan.get("cost", {}).get("hourly_after", after)
    if not run.faults and abs(claimed - after) > 0.005:
        run.faults.append(f"the plan claims ${claimed:.3f}/h, and ${after:.3f}/h is left")
    return {
        "nodes_before": len(run.nodes),
        "nodes_after": len(nodes),
        "hourly_before": round(hourly(run.nodes, catalog), 3),
        "hourly_after": round(after, 3),
        "evictions": len(run.evicted),
        "landed_as_predicted": run.as_predicted,
        "faults": run.faults,
    }


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.support.replay", description=__doc__)
    parser.add_argument("snapshot")
    parser.add_argument("plan", type=argparse.FileType(), help="a plan as JSON, or - for stdin")
    parser.add_argument("--catalog", default=CATALOG)
    args = parser.parse_args()
    plan = json.load(args.plan)
    result = replay(read_items(args.snapshot), plan, catalog=read_rows(args.catalog))
    print(json.dumps(result, indent=2))
    return bool(result["faults"])


if __name__ == "__main__":
    sys.exit(main())
