"""Small random clusters whose groups have every kind of owner, with histories of every kind."""

from dataclasses import replace
from datetime import timedelta
from random import Random

import numpy as np

from tests.backtest.days import autoscaler, with_past
from tests.replacements.builders import SPOT, node_pool
from tests.scheduler.random_clusters import random_cluster
from tests.support import objects as k8s

_POOL = {k8s.GROUP: None, "karpenter.sh/nodepool": "pool"}
_OWNERS = [
    {k8s.GROUP: "scaled"},
    {k8s.GROUP: "scaled"},
    {k8s.GROUP: "other"},
    {k8s.GROUP: "fixed"},
    {k8s.GROUP: "spot", **SPOT},
    {k8s.GROUP: "windows", "kubernetes.io/os": "windows"},
    {k8s.GROUP: "unpriced", k8s.INSTANCE_TYPE: "unheard.of"},
    {k8s.GROUP: None},
    {k8s.GROUP: None, "eks.amazonaws.com/compute-type": "fargate"},
    _POOL,
    _POOL,
    _POOL | {"karpenter.sh/capacity-type": "spot"},
]
_COMMITMENTS = [
    {"kind": "compute", "hourly": 0.3, "discount": 28},
    {"kind": "reserved", "type": "m5.xlarge", "count": 2, "discount": 40},
]


def odd_situation(seed):
    random, items = Random(seed), random_cluster(seed)
    for turn, node in enumerate(each for each in items if each["kind"] == "Node"):
        labels = node["metadata"]["labels"] | random.choice(_OWNERS if turn else _OWNERS[:3])
        node["metadata"]["labels"] = {key: value for key, value in labels.items() if value}
    limits = random.choice([{}, {"limits": {"cpu": "12"}}])
    items += [node_pool(("karpenter.k8s.aws/instance-family", "In", "m5"), **limits)]
    items += autoscaler({"expander": random.choice(["random", "price", "least-waste"])})
    sizes = random.choice([{}, {"min_size": 1, "max_size": 4}])
    scaled = {"scaled_by": "cluster-autoscaler"}
    groups = dict.fromkeys(["other", "spot", "windows", "unpriced"], scaled)
    situation = k8s.situation(
        items,
        plan={"effort": 0.0005, "demand": "peak", "max_new_groups": random.choice([0, 1, 2])},
        groups=groups | {"scaled": scaled | sizes},
        commitments=random.sample(_COMMITMENTS, random.randint(0, 2)),
    )
    if not (steps := random.choice([0, 3, 30, 80])):
        return situation
    numbers = np.random.default_rng(seed)
    replicas = {f"w{index}": numbers.integers(0, 5, steps) for index in range(4)}
    history = with_past(situation, replicas).history
    step = timedelta(minutes=random.choice([25, 60, 360, 2000]))
    observed = np.r_[numbers.random(steps - 1) > random.choice([0, 0.4]), True]
    start = history.end - (steps - 1) * step
    nodes = random.choice([history.nodes, history.nodes, ()])
    history = replace(history, start=start, step=step, observed=observed, nodes=nodes)
    return replace(situation, history=history)
