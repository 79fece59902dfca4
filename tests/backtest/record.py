"""`python -m tests.backtest.record PROGRAM NAME` records a real Cluster Autoscaler's run.

PROGRAM needs the kwok provider. Each hour passes in seconds, so its timers are cut short.
"""

import gzip
import json
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager

from tests.backtest.days import RECORDINGS, ZONES, generated_demand, node_of, objects_of
from tests.support import objects as k8s
from tests.support.api import is_ready, url, url_of
from tests.support.control_plane import CONTROLLERS, ControlPlane, free_port

_BALANCE = {"balance-similar-node-groups": "true"}
RUNS = {
    "defaults": ({"general": "m5.2xlarge", "memory": "r5.xlarge"}, _BALANCE),
    "tuned": (
        {"general": "m6a.xlarge", "memory": "r6a.xlarge"},
        _BALANCE | {"scale-down-utilization-threshold": "0.8"},
    ),
}
_HURRY = {
    "scan-interval": "500ms",
    "scale-down-unneeded-time": "1s",
    "scale-down-delay-after-add": "1s",
    "scale-down-delay-after-failure": "1s",
    "unremovable-node-recheck-timeout": "1s",
    "node-delete-delay-after-taint": "500ms",
    "kube-client-qps": "500",
    "kube-client-burst": "500",
    "enforce-node-group-min-size": "true",
}
# A new node keeps this taint until it has a hostname of its own.
_STARTING = {"key": "startup-taint.cluster-autoscaler.kubernetes.io/new", "effect": "NoSchedule"}
_GROWTH_STAGES, _QUIET_SECONDS, _STUCK_SECONDS = 6, 3, 25


def _template(group, instance_type, zone):
    node = node_of(f"{group}-{zone}", group, instance_type, zone)
    sizes = {"name": f"{group}-{zone}", "min-count": "1", "desired-count": "1", "max-count": "50"}
    notes = {f"cluster-autoscaler.kwok.nodegroup/{key}": value for key, value in sizes.items()}
    node["metadata"] |= {"annotations": notes, "uid": ""}
    node["spec"] = {"taints": [*node["spec"]["taints"], _STARTING]}
    return node


@contextmanager
def _running(plane, program, types, flags):
    config = {
        "apiVersion": "v1alpha1",
        "readNodesFrom": "configmap",
        "configmap": {"name": "kwok-provider-templates"},
        "nodegroups": {"fromNodeLabelKey": k8s.GROUP},
        "nodes": {"skipTaint": True},
    }
    templates = k8s.as_list(_template(*each, zone) for each in types.items() for zone in ZONES)
    for key, body in {"config": config, "templates": templates}.items():
        data = {key: json.dumps(body)}
        plane.create(k8s.resource("v1", "ConfigMap", f"kwok-provider-{key}", "default", data=data))
    own = {"cloud-provider": "kwok", "namespace": "default", "leader-elect": "false"}
    own |= {"kubeconfig": plane.kubeconfig, "address": f"127.0.0.1:{free_port()}"}
    command = [program, *(f"--{key}={value}" for key, value in (flags | _HURRY | own).items())]
    env = {"KUBECONFIG": str(plane.kubeconfig), "KWOK_PROVIDER_MODE": "local"}
    env |= {"POD_NAMESPACE": "default", "HOME": str(plane.dir)}
    with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def _start_new_nodes(plane):
    nodes = plane.list("Node")
    for node in nodes:
        name, taints = node["metadata"]["name"], node["spec"].get("taints", [])
        if _STARTING in taints:
            rest = [each for each in taints if each != _STARTING]
            patch = {"metadata": {"labels": {k8s.HOSTNAME: name}}, "spec": {"taints": rest}}
            plane.call("PATCH", url_of(node), patch)
    return nodes


def _settled_nodes(plane, workloads, replicas):
    for workload, count in zip(workloads, replicas, strict=True):
        path = url("Deployment", "default", workload["name"])
        plane.must("PATCH", path, {"spec": {"replicas": count}})
    seen, since = None, time.monotonic()
    while True:
        nodes, pods = _start_new_nodes(plane), [*plane.pods.values()]
        taints = [each["key"] for node in nodes for each in node["spec"].get("taints", [])]
        state = len(nodes), len(plane.born), len(plane.gone), sum(map(is_ready, pods)), taints
        seen, since = state, since if state == seen else time.monotonic()
        is_done = state[3] == sum(replicas) and not any("ClusterAutoscaler" in t for t in taints)
        if time.monotonic() - since > (_QUIET_SECONDS if is_done else _STUCK_SECONDS):
            return nodes
        time.sleep(0.2)


def record(program, types, flags):
    workloads = generated_demand(seed=0)
    hours = [*zip(*(each["replicas"] for each in workloads), strict=True)]
    peak = max(
        hours, key=lambda row: sum(n * w["cpu"] for n, w in zip(row, workloads, strict=True))
    )
    lives = {}
    with ControlPlane() as plane:
        items = (each for workload in workloads for each in objects_of(workload, []))
        plane.load([each for each in items if each["kind"] != "ReplicaSet"])
        plane.run(f"{CONTROLLERS},deployment")
        with _running(plane, program, types, flags):
            for stage in range(1, _GROWTH_STAGES + 1):
                _settled_nodes(plane, workloads, [n * stage // _GROWTH_STAGES for n in peak])
            for hour, replicas in enumerate(hours):
                for meta in (n["metadata"] for n in _settled_nodes(plane, workloads, replicas)):
                    facts = [meta["labels"][k] for k in (k8s.GROUP, k8s.INSTANCE_TYPE, k8s.ZONE)]
                    lives.setdefault(meta["name"], [meta["name"], *facts, hour, 0])[5] = hour + 1
            placement = defaultdict(list)
            for pod in plane.pods.values():
                placement[pod["metadata"]["labels"]["app"]].append(pod["spec"].get("nodeName"))
    run = {"types": types, "flags": flags, "workloads": workloads}
    return run | {"nodes": [*lives.values()], "placement": placement}


if __name__ == "__main__":
    _, program, name = sys.argv
    text = json.dumps(record(program, *RUNS[name]))
    RECORDINGS.mkdir(exist_ok=True)
    (RECORDINGS / f"{name}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
