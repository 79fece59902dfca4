"""Generated days of a small cluster, and what a backtest is given of a run through them."""

import gzip
import json
from dataclasses import replace
from datetime import timedelta
from random import Random

import numpy as np

from benchmarks.clusters.history import PER_DAY, daily_wave
from kube_sunset.model.history import PastNode
from kube_sunset.model.recording import of_moment
from tests.support import objects as k8s
from tests.support.data import DATA

RECORDINGS = DATA / "autoscaler"
ZONES = [f"us-east-1{letter}" for letter in "abc"]
HOUR = timedelta(hours=1)
POOL_TAINT = k8s.taint("pool", "memory")


def generated_demand(seed, days=3, count=30):
    """Each workload's size and rules, and its replicas in each hour."""
    random, waves = Random(seed), np.random.default_rng(seed)
    workloads = []
    for index in range(count):
        is_pooled, cpu = index % 8 == 7, random.choice([100, 250, 250, 500, 500, 1000, 2000])
        least = random.randint(2, 3 if cpu > 500 else 8)
        wave = daily_wave(waves, days)[:: PER_DAY // 24] * least * random.choice([0, 1, 1, 2])
        workloads.append(
            {
                "name": f"app-{index:02d}",
                "cpu": cpu,
                "memory": cpu * (7 if is_pooled else random.choice([1, 2, 3, 4])),
                "is_pooled": is_pooled,
                "rule": random.choice(["", "", "", "zones", "nodes"]),
                "has_budget": random.random() < 0.5,
                "replicas": (least + np.rint(wave)).astype(int).tolist(),
            }
        )
    return workloads


def objects_of(workload, nodes):
    name, rules = workload["name"], {}
    if workload["rule"]:
        is_zonal = workload["rule"] == "zones"
        key = k8s.ZONE if is_zonal else k8s.HOSTNAME
        rules["topologySpreadConstraints"] = [k8s.spread(name, key, hard=is_zonal)]
    if workload["is_pooled"]:
        rules |= {"nodeSelector": {"pool": "memory"}, "tolerations": [POOL_TAINT]}
    size = {"cpu": f"{workload['cpu']}m", "memory": f"{workload['memory']}Mi"}
    budgets = [k8s.budget(name, healthy=len(nodes))] * workload["has_budget"]
    return [*k8s.workload(name, nodes, kind="Deployment", **size, **rules), *budgets]


def node_of(name, group, instance_type, zone):
    own = {"labels": {"pool": "memory"}, "taints": [POOL_TAINT]} if group == "memory" else {}
    return k8s.node(name, group=group, instance_type=instance_type, zone=zone, **own)


def autoscaler(flags=(), node=None):
    command = [
        "./cluster-autoscaler",
        *(f"--{name}={value}" for name, value in dict(flags).items()),
    ]
    container = k8s.container("cluster-autoscaler", command=command)
    return k8s.workload(
        "cluster-autoscaler", [node] if node else [], kind="Deployment", containers=[container]
    )


def with_past(situation, replicas, nodes=None):
    """Add hourly `replicas` by workload. Other workloads, and by default the nodes, are steady."""
    moment, steps = of_moment(situation, HOUR), len(next(iter(replicas.values())))
    table = moment.replicas.repeat(steps, axis=1)
    for row, workload in enumerate(moment.workloads):
        table[row] = replicas.get(workload.name, table[row])
    if nodes is None:
        nodes = [(n.name, n.group, n.instance_type, n.zone, 0, steps) for n in moment.nodes]
    past = tuple(
        PastNode(name, first, end, {}, group, kind, zone)
        for name, group, kind, zone, first, end in nodes
    )
    start, observed = moment.start - (steps - 1) * HOUR, np.ones(steps, bool)
    history = replace(moment, start=start, observed=observed, replicas=table, nodes=past)
    return replace(situation, history=history)


def recorded(name, **policy):
    """Return the cluster at the end of a recorded run, with its history, and the recording."""
    run = json.loads(gzip.decompress((RECORDINGS / f"{name}.json.gz").read_bytes()))
    hours = len(run["workloads"][0]["replicas"])
    items = [node_of(*life[:4]) for life in run["nodes"] if life[5] == hours]
    for workload in run["workloads"]:
        items += objects_of(workload, run["placement"][workload["name"]])
    policy = {"scale_down": {"scaled_by": "cluster-autoscaler"}, **policy}
    policy["groups"] = {group: {"min_size": len(ZONES)} for group in run["types"]}
    situation = k8s.situation([*items, *autoscaler(run["flags"])], **policy)
    replicas = {each["name"]: each["replicas"] for each in run["workloads"]}
    return with_past(situation, replicas, run["nodes"]), run
