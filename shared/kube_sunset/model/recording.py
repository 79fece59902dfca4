"""Building a history bit by bit: one moment of a cluster, and two stretches joined."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
from msgspec import structs

from kube_sunset.model.frozen import EMPTY, FrozenMap, Resources
from kube_sunset.model.history import (
    MOST_REPLICAS,
    NODES_KEPT,
    USAGE_SERIES,
    History,
    PastContainer,
    PastNode,
    PastWorkload,
    RequestPeriod,
    WorkloadKey,
    distinct_periods,
    pack_usage,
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
    """Keep the `span` up to the end of `new`. A step in both has the higher count."""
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
    whole = replace(
        new,
        start=start,
        observed=observed,
        workloads=tuple(workloads[row] for row in stay),
        replicas=replicas[stay],
        nodes=tuple(node for name in sorted(lives) for node in lives[name]),
        packed_steps=None,
    )
    return replace(whole, containers=tuple(_joined_usage(whole, (old, new))))


def _joined_usage(whole: History, parts: Sequence[History]) -> Iterator[PastContainer]:
    rows, steps = {each.key: row for row, each in enumerate(whole.workloads)}, len(whole.observed)
    found: dict[tuple[int, str], list[tuple[History, PastContainer]]] = defaultdict(list)
    for part in parts:
        for each in part.containers if part.end >= whole.start else ():
            if (row := rows.get(part.workloads[each.workload].key)) is not None:
                found[row, each.name].append((part, each))
    for key, pieces in sorted(found.items()):
        codes = np.zeros((len(USAGE_SERIES), steps), np.uint16)
        joint = PastContainer(*key, b"")
        images: dict[str, int] = {}
        for part, each in pieces:
            shift = (part.start - whole.start) // whole.step
            place = codes[:, max(shift, 0) : shift + len(part.observed)]
            np.maximum(place, part.codes_of(each)[:, max(-shift, 0) :], out=place)
            requests = _later(joint.requests, each.requests, shift)
            # A container that has requests and no limit has had its limits taken out.
            limits = each.limits or [RequestPeriod(p.first_step, EMPTY) for p in each.requests[:1]]
            joint = structs.replace(
                joint, requests=requests, limits=_later(joint.limits, limits, shift)
            )
            images = {image: step + shift for step, image in each.images} | images
        ordered = sorted((step, image) for image, step in images.items())
        at_start = [(0, image) for step, image in ordered if step <= 0][-1:]
        if codes.any():
            yield structs.replace(
                joint,
                packed=pack_usage(dict(zip(USAGE_SERIES, codes, strict=True)), steps),
                images=(*at_start, *(each for each in ordered if each[0] > 0)),
            )


def _later(
    old: Sequence[RequestPeriod], new: Sequence[RequestPeriod], shift: int
) -> tuple[RequestPeriod, ...]:
    later = [RequestPeriod(max(p.first_step + shift, 0), p.requests) for p in new]
    earlier = [p for p in old if not later or p.first_step < later[0].first_step]
    return distinct_periods([*earlier, *later])


def _continued(old: PastWorkload, new: PastWorkload, shift: int) -> PastWorkload:
    nodes = tuple(dict.fromkeys((*new.nodes, *old.nodes)))[:NODES_KEPT]
    return PastWorkload(*new.key, _later(old.periods, new.periods, shift), nodes)
