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
