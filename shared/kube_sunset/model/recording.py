"""Building a history bit by bit: one moment of a cluster, and two stretches joined."""

from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
from msgspec import structs

from kube_sunset.model.frozen import FrozenMap, Resources
from kube_sunset.model.history import (
    MOST_REPLICAS,
    NODES_KEPT,
    History,
    PastNode,
    PastWorkload,
    RequestPeriod,
    WorkloadKey,
    distinct_periods,
    workload_key,
)
from kube_sunset.model.pod import Pod
from kube_sunset.model.requests import requested
from kube_sunset.model.situation import Situation


def of_moment(situation: Situation, step: timedelta) -> History:
    """Return the snapshot as a history of one step."""
    cluster = situation.cluster
    pods: dict[WorkloadKey, list[Pod]] = defaultdict(list)
    for pod in cluster.pods:
        if not (pod.deleted or pod.is_mirror):
            pods[workload_key(cluster, pod)].append(pod)
    wanted = {key: len(own) for key, own in pods.items()} | {
        (each.namespace, each.kind, each.name): each.replicas
        for each in cluster.controllers
        if each.kind in ("Deployment", "StatefulSet") and each.replicas is not None
    }
    keys = sorted(wanted)
    workloads = tuple(
        PastWorkload(
            *key,
            (RequestPeriod(0, _one_pod(pods[key], mean=not key[2])),) if pods[key] else (),
            tuple(sorted({pod.node_name for pod in pods[key]} - {""})[:NODES_KEPT]),
        )
        for key in keys
    )
    groups = {name: group.name for name, group in situation.group_by_node.items()}
    nodes = tuple(
        PastNode(n.name, 0, 1, n.allocatable, groups.get(n.name, ""), n.instance_type or "", n.zone)
        for n in cluster.nodes
    )
    replicas = np.clip([wanted[key] for key in keys], 0, MOST_REPLICAS).astype(np.uint16)
    start = situation.now - (situation.now - datetime.fromtimestamp(0, UTC)) % step
    return History(
        "runs", start, step, np.ones(1, bool), workloads, replicas[:, None], nodes, cluster.uid
    )


def _one_pod(pods: list[Pod], *, mean: bool) -> Resources:
    each = [requested(pod.spec) for pod in pods]
    amounts = {name: [r.get(name, 0) for r in each] for name in sorted(set().union(*set(each)))}
    return FrozenMap({k: -(-sum(v) // len(v)) if mean else max(v) for k, v in amounts.items()})


def joined(old: History, new: History, span: timedelta) -> History:
    """Keep the `span` up to the end of `new`, and no usage. A step in both has the higher count."""
    old = old.until(new.end)
    start = min(max(old.start, new.end - span + new.step), new.start)
    steps = (new.end - start) // new.step + 1
    observed = np.zeros(steps, bool)
    keys = sorted({each.key for each in (*old.workloads, *new.workloads)})
    rows = {key: row for row, key in enumerate(keys)}
    replicas = np.zeros((len(keys), steps), np.uint16)
    workloads = [PastWorkload(*key) for key in keys]
    lives: dict[str, list[PastNode]] = defaultdict(list)
    for part in (old, new):
        shift = (part.start - start) // new.step
        if (end := shift + len(part.observed)) <= 0:
            continue
        kept, place = slice(max(-shift, 0), None), slice(max(shift, 0), end)
        observed[place] |= part.observed[kept]
        for each, counts in zip(part.workloads, part.replicas, strict=True):
            row = rows[each.key]
            np.maximum(replicas[row, place], counts[kept], out=replicas[row, place])
            workloads[row] = _continued(workloads[row], each, shift)
        for node in part.nodes:
            first, last = max(node.first_step + shift, 0), node.end_step + shift
            life = lives[node.name]
            # A node that was there on both sides of a gap lived through it.
            while life and not observed[life[-1].end_step : first].any():
                before = life.pop()
                first, last = min(first, before.first_step), max(last, before.end_step)
            if last > 0:
                life.append(structs.replace(node, first_step=first, end_step=last))
    present = {each.key for each in new.workloads}
    stay = [row for key, row in rows.items() if key in present or replicas[row].any()]
    return replace(
        new,
        start=start,
        observed=observed,
        workloads=tuple(workloads[row] for row in stay),
        replicas=replicas[stay],
        nodes=tuple(node for name in sorted(lives) for node in lives[name]),
        containers=(),
    )


def _continued(old: PastWorkload, new: PastWorkload, shift: int) -> PastWorkload:
    later = [RequestPeriod(max(p.first_step + shift, 0), p.requests) for p in new.periods]
    earlier = [p for p in old.periods if not later or p.first_step < later[0].first_step]
    nodes = tuple(dict.fromkeys((*new.nodes, *old.nodes)))[:NODES_KEPT]
    return PastWorkload(*new.key, distinct_periods([*earlier, *later]), nodes)
