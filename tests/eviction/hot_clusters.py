"""Clusters of 4-core, 10 GiB nodes whose pods' real use is given."""

from dataclasses import replace
from datetime import timedelta

import numpy as np

from kube_sunset.model.history import RecentUsage
from kube_sunset.model.recording import of_moment
from tests.support import objects

GIB = 2**30
RECLAIMED = {"katalyst.kubewharf.io/qos_level": "reclaimed_cores"}
CRITICAL = {"priority": 2_000_000_000, "priorityClassName": "system-cluster-critical"}


def node(name, *, pressure=False, **fields):
    made = objects.node(name, **{"cpu": 4, "memory": "10Gi"} | fields)
    if pressure:
        made["status"]["conditions"].append({"type": "MemoryPressure", "status": "True"})
    return made


def with_usage(items, memory=None, cpu=None, **fields):
    """`memory` has GiB and `cpu` millicores by pod name: one amount, or one for each of 3 steps."""
    situation = objects.situation(items, **fields)
    pods = situation.cluster.pods
    amounts = np.zeros((len(pods), 2, 3), np.float32)
    for row, pod in zip(amounts, pods, strict=True):
        row[0] = (cpu or {}).get(pod.name, 50)
        row[1] = np.multiply((memory or {}).get(pod.name, 0.1), GIB)
    recent = RecentUsage(situation.now, tuple(pod.key for pod in pods), amounts)
    history = replace(of_moment(situation, timedelta(minutes=5)), recent=recent)
    return replace(situation, history=history)


def named(advice):
    return [[(move.name, move.to, move.scope) for move in batch] for batch in advice.batches]


def passed_over(advice):
    return {each.name: each.reason for each in advice.passed_over}


def metrics(kind, name, cpu, memory):
    """What metrics.k8s.io says of a `Node`, or of a `Pod` with one container."""
    usage = {"cpu": cpu, "memory": memory}
    fields = (
        {"usage": usage} if kind == "Node" else {"containers": [{"name": "app", "usage": usage}]}
    )
    namespace = "default" if kind == "Pod" else None
    return objects.resource("metrics.k8s.io/v1beta1", f"{kind}Metrics", name, namespace, **fields)


def measured_pair(gib=4):
    """With 4 GiB for web-0, node a is at 95% of its memory."""
    return [
        node("a"),
        node("b"),
        *objects.workload("web", "aa", memory="2Gi"),
        metrics("Node", "a", "512345678n", f"{int((gib + 5.5) * 2**20)}Ki"),
        metrics("Node", "b", "100m", "1Gi"),
        metrics("Pod", "web-0", "1200u", f"{gib}Gi"),
        metrics("Pod", "web-1", "0", "5Gi"),
    ]
