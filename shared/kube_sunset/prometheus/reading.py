"""Builds a History from what the queries return."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from kube_sunset.model import node
from kube_sunset.model.duration import time_text
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.frozen import EMPTY, FrozenMap
from kube_sunset.model.history import (
    MOST_REPLICAS,
    NODES_KEPT,
    History,
    PastContainer,
    PastNode,
    PastWorkload,
    RecentUsage,
    RequestPeriod,
    WorkloadKey,
    pack_usage,
    usage_codes,
)
from kube_sunset.model.policy.tables import LONGEST_SUSTAINED
from kube_sunset.model.requests import CPU, EPHEMERAL_STORAGE, MEMORY, PODS
from kube_sunset.prometheus import queries
from kube_sunset.prometheus.client import Client, Series
from kube_sunset.prometheus.queries import Queries

STEP = timedelta(minutes=5)
_STEP_SECONDS = STEP.seconds
_PER_HOUR = 12
# A query reads about this many samples for each pod and step, and may read a fifth of the
# 50 million that Prometheus allows.
_SAMPLES_PER_POD, _SAMPLES_PER_QUERY = 50, 10_000_000
# What follows from the lack of each series.
_NEEDED = {
    queries.PHASE: "finished pods count as running",
    queries.REPLICA_SET_OWNER: "the past requests and usage of Deployments are unknown",
    queries.JOB_OWNER: "the pods of any CronJob count as those of plain Jobs",
    queries.REQUESTS: "past requests are unknown",
    "kube_deployment_spec_replicas": "a rollout's extra pods count as replicas",
    "kube_pod_info": "it is unknown where pods ran",
    "kube_node_info": "past nodes are unknown",
    "kube_node_status_allocatable": "the sizes of past nodes are unknown",
}
_NEEDED_FOR_USAGE = {
    queries.CPU_USED: "cpu usage is unknown",
    queries.MEMORY_USED: "memory usage is unknown",
    queries.PERIODS: "throttling is unknown",
    queries.RESTARTS: "restarts and kills for memory are unknown",
    queries.START_TIME: "start-ups are unknown",
}


def _sanitized(name: str) -> str:
    return re.sub(r"\W", "_", name)


_RESOURCES = {
    _sanitized(name): name for name in (CPU, MEMORY, EPHEMERAL_STORAGE, PODS, *node.GPU_RESOURCES)
}
_GROUP, _POOL, _TYPE, _ZONE = _NODE_LABELS = [
    f"label_{_sanitized(key)}"
    for key in (node.MANAGED_GROUP, node.NODE_POOL, node.INSTANCE_TYPE, node.ZONE)
]


def read_history(
    client: Client,
    selector: str,
    now: datetime,
    span: timedelta,
    *,
    usage: bool = False,
    recent: bool = False,
    progress: Callable[[str], None] = lambda _: None,
) -> History:
    """A step holds the most that was seen in the five minutes up to its time."""
    # Query frontends move other times to these.
    end = int(now.timestamp()) // _STEP_SECONDS * _STEP_SECONDS
    steps = math.ceil(span / timedelta(hours=1)) * _PER_HOUR
    times = range(end - (steps - 1) * _STEP_SECONDS, end + 1, _STEP_SECONDS)
    reader = _Reader(client, selector, times, progress)
    observed = reader.survey()
    warnings = reader.look_for(_NEEDED | (_NEEDED_FOR_USAGE if usage else {}))
    if queries.PHASE not in reader.queries.missing:
        observed &= reader.counts(queries.PHASE) > 0
    workloads, replicas = reader.workloads(observed)
    nodes = reader.nodes(observed)
    containers = reader.containers(workloads) if usage else ()
    latest = read_recent(client, selector, now) if recent else None
    if client.partial:
        warnings.append(
            "Prometheus warned that some of its answers lack data: a peak may be missing."
        )
    start = datetime.fromtimestamp(reader.times[0], UTC)
    return History(
        "prometheus",
        start,
        STEP,
        observed,
        workloads,
        replicas,
        nodes,
        "",
        tuple(warnings),
        containers,
        recent=latest,
    )


def read_recent(client: Client, selector: str, now: datetime) -> RecentUsage | None:
    """Read what single pods used in the last half hour, up to the latest step that has data."""
    end, steps = int(now.timestamp()), LONGEST_SUSTAINED // STEP + 1
    times = range(end - (steps - 1) * _STEP_SECONDS, end + 1, _STEP_SECONDS)
    pods: dict[str, NDArray[np.float32]] = defaultdict(
        lambda: np.full((2, steps), np.nan, np.float32)
    )
    # By resource, how many steps it takes to reach its latest data.
    known = [0, 0]
    for resource, query in enumerate(Queries(selector, _STEP_SECONDS).pod_usage()):
        for labels, at, values in client.ranges(query, times, steps):
            key = f"{labels.get('namespace', '')}/{labels.get('pod', '')}"
            pods[key][resource, at] = values.clip(0, 1e18)
            known[resource] = max(known[resource], int(at[-1]) + 1)
    if not pods:
        return None
    keys, steps = sorted(pods), min(filter(None, known))
    amounts = np.array([pods[key] for key in keys])[:, :, :steps]
    return RecentUsage(datetime.fromtimestamp(times[steps - 1], UTC), tuple(keys), amounts)


def _key(labels: dict[str, str]) -> WorkloadKey:
    return labels.get("namespace", ""), labels.get("owner_kind", ""), labels.get("owner_name", "")


class _Amounts:
    """The points of series that have a `resource`, as periods. Only changes are held."""

    def __init__(self) -> None:
        self._changes: dict[int, dict[str, int]] = defaultdict(dict)
        self._ends: dict[str, int] = {}

    def add(self, series: Series, width: int) -> None:
        labels, at, values = series
        if name := _RESOURCES.get(labels.get("resource", "")):
            amounts = np.rint(values.clip(0, 1e15) * (1000 if name == CPU else 1))
            for index in np.flatnonzero(np.diff(amounts, prepend=-1)):
                self._changes[int(at[index])][name] = int(amounts[index])
            self._ends[name] = int(at[-1]) + width

    def periods(self) -> tuple[RequestPeriod, ...]:
        # A resource that stops before the others was taken out of the spec.
        for name, end in self._ends.items():
            if end < max(self._ends.values()):
                self._changes[end][name] = 0
        found: list[RequestPeriod] = []
        for step, changed in sorted(self._changes.items()):
            before = found[-1].requests if found else EMPTY
            amounts = FrozenMap({name: n for name, n in (before | changed).items() if n})
            if amounts != before:
                found.append(RequestPeriod(step, amounts))
        return tuple(found)


class _Reader:
    def __init__(
        self, client: Client, selector: str, times: range, progress: Callable[[str], None]
    ) -> None:
        self.client, self.times, self.progress = client, times, progress
        self.queries = Queries(selector, _STEP_SECONDS)
        self.steps_per_query = _PER_HOUR

    @property
    def hourly(self) -> Queries:
        return replace(self.queries, seconds=_PER_HOUR * _STEP_SECONDS)

    def _read(self, what: str, query: str, width: int = 1) -> Iterator[Series]:
        """Each point covers `width` steps, and is given at the first of them."""
        times, shown = self.times[width - 1 :: width], -1
        for labels, at, values in self.client.ranges(
            query, times, max(self.steps_per_query // width, 1)
        ):
            if (percent := 100 * int(at[0]) // len(times)) > shown:
                shown = percent
                self.progress(f"Reading {what} from Prometheus: {percent}%")
            yield labels, at * width, values

    def counts(self, metric: str) -> NDArray[np.float64]:
        counts = np.zeros(len(self.times))
        for _, at, values in self._read(metric, self.queries.count(metric)):
            counts[at] = values
        return counts

    def _pace(self, pods: float) -> None:
        fitting = _SAMPLES_PER_QUERY / (_SAMPLES_PER_POD * pods)
        self.steps_per_query = int(np.clip(fitting, 1, 24 * _PER_HOUR))

    def survey(self) -> NDArray[np.bool_]:
        """Return which steps have data, and leave out the hours before the first."""
        by_cluster = self.queries.count(queries.OWNER, queries.CLUSTER_LABELS)
        latest = self.client.ranges(by_cluster, self.times[-1:], 1)
        self._pace(sum(values[0] for _, _, values in latest) or 10_000)
        pods, clusters = np.zeros(len(self.times)), set()
        for labels, at, values in self._read("pods", by_cluster):
            pods[at] += values
            clusters.add(",".join(f'{name}="{value}"' for name, value in sorted(labels.items())))
        if not pods.any():
            first, last = (time_text(datetime.fromtimestamp(self.times[i], UTC)) for i in (0, -1))
            raise BadInputError(
                f"Prometheus at {self.client.url} has no {queries.OWNER} from {first} to {last}: "
                "check --now, the selector and the tenant, and that it scrapes kube-state-metrics"
            )
        skipped = int(np.argmax(pods > 0)) // _PER_HOUR * _PER_HOUR
        self.times = self.times[skipped:]
        self._pace(pods.max())
        named = sorted(filter(None, clusters))
        created = self._read("clusters", self.queries.clusters(), _PER_HOUR)
        if len(named) > 1 or any(values.max() > 1 for _, _, values in created):
            choices = f", such as {' or '.join(named[:3])}" if len(named) > 1 else ""
            raise BadInputError(
                f"Prometheus at {self.client.url} holds several clusters: "
                f"pick one with --prometheus-selector{choices}"
            )
        return pods[skipped:] > 0

    def look_for(self, needed: dict[str, str]) -> list[str]:
        missing = [
            metric
            for metric in needed
            if not any(self._read("series", self.hourly.count(metric), _PER_HOUR))
        ]
        self.queries = replace(self.queries, missing=frozenset(missing))
        jobs = self.hourly.highest(queries.OWNER, "", 'owner_kind="Job"')
        if queries.JOB_OWNER in missing and not any(self._read("Jobs", jobs, _PER_HOUR)):
            missing.remove(queries.JOB_OWNER)
        return [f"Prometheus has no {metric}, so {needed[metric]}." for metric in missing]

    def workloads(
        self, observed: NDArray[np.bool_]
    ) -> tuple[tuple[PastWorkload, ...], NDArray[np.uint16]]:
        rows: dict[WorkloadKey, NDArray[np.uint16]] = defaultdict(
            lambda: np.zeros(len(self.times), np.uint16)
        )
        for labels, at, values in self._read("replicas", self.queries.replicas()):
            rows[_key(labels)][at] = values.clip(0, MOST_REPLICAS)
        # A Node owns its static pods, which go where it goes.
        keys = sorted(key for key in rows if key[1] != "Node")
        requests: dict[WorkloadKey, _Amounts] = defaultdict(_Amounts)
        for series in self._read("requests", self.hourly.pod_requests(named=True), _PER_HOUR):
            if _key(series[0])[2]:
                requests[_key(series[0])].add(series, _PER_HOUR)
        if not all(name for _, _, name in keys):
            for series in self._read("other pods", self.queries.pod_requests(named=False)):
                requests[_key(series[0])].add(series, 1)
        seen: dict[WorkloadKey, dict[str, int]] = defaultdict(dict)
        for labels, at, _ in self._read("placements", self.hourly.nodes_of_rows(), _PER_HOUR):
            seen[_key(labels)][labels.get("node", "")] = -int(at[-1])
        replicas = np.zeros((len(keys), len(self.times)), np.uint16)
        workloads = []
        for row, key in enumerate(keys):
            replicas[row] = rows.pop(key) * observed
            nodes = sorted(sorted(seen[key]), key=seen[key].__getitem__)[:NODES_KEPT]
            workloads.append(PastWorkload(*key, requests[key].periods(), tuple(nodes)))
        return tuple(workloads), replicas

    def nodes(self, observed: NDArray[np.bool_]) -> tuple[PastNode, ...]:
        # Counted among the observed steps, so that a gap does not end a node's life.
        steps, rank = np.flatnonzero(observed), np.cumsum(observed) - 1
        lives: dict[tuple[str, str], list[NDArray[np.intp]]] = defaultdict(list)
        alive = self.queries.highest("kube_node_info", "node,provider_id")
        for labels, at, _ in self._read("nodes", alive):
            lives[labels.get("node", ""), labels.get("provider_id", "")].append(
                rank[at[observed[at]]]
            )
        sizes: dict[str, _Amounts] = defaultdict(_Amounts)
        allocatable = self.hourly.highest("kube_node_status_allocatable", "node,resource")
        for series in self._read("node sizes", allocatable, _PER_HOUR):
            sizes[series[0].get("node", "")].add(series, _PER_HOUR)
        labelled = self.hourly.highest("kube_node_labels", ",".join(["node", *_NODE_LABELS]))
        tags: dict[str, list[tuple[int, dict[str, str]]]] = defaultdict(list)
        for labels, at, _ in self._read("node labels", labelled, _PER_HOUR):
            tags[labels.get("node", "")].append((int(at[0]), labels))
        found = []
        for (name, provider_id), parts in sorted(lives.items()):
            ranks = np.concatenate(parts)
            for life in filter(len, np.split(ranks, np.flatnonzero(np.diff(ranks) > 1) + 1)):
                first, end = int(steps[life[0]]), int(steps[life[-1]]) + 1
                # EC2 gives a private address, and so a name, to one node after another.
                shapes = [p.requests for p in sizes[name].periods() if p.first_step < end]
                known = [tag for tag in tags[name] if tag[0] < end] or [(0, {})]
                labels = max(known, key=lambda tag: tag[0])[1]
                zone = labels.get(_ZONE) or node.Node(name, EMPTY, provider_id=provider_id).zone
                group = labels.get(_POOL) or labels.get(_GROUP, "")
                size = shapes[-1] if shapes else EMPTY
                found.append(PastNode(name, first, end, size, group, labels.get(_TYPE, ""), zone))
        return tuple(found)

    def containers(self, workloads: tuple[PastWorkload, ...]) -> tuple[PastContainer, ...]:
        rows = {each.key: row for row, each in enumerate(workloads) if each.name}

        def read(what: str, query: str, width: int) -> Iterator[tuple[tuple[int, str], Series]]:
            for series in self._read(what, query, width):
                if (row := rows.get(_key(series[0]))) is not None:
                    yield (row, series[0].get("container", "")), series

        steps = len(self.times)
        codes: dict[tuple[int, str], dict[str, NDArray[np.uint16]]] = defaultdict(dict)
        for name, query in self.queries.usage().items():
            for key, (_, at, values) in read(name.replace("_", " "), query, 1):
                codes[key].setdefault(name, np.zeros(steps, np.uint16))[at] = usage_codes(values)
        sizes: dict[tuple[tuple[int, str], str], _Amounts] = defaultdict(_Amounts)
        for which in ("requests", "limits"):
            query = self.hourly.by_row("max", self.hourly.sizes(which), "container,resource")
            for key, series in read(f"containers' {which}", query, _PER_HOUR):
                sizes[key, which].add(series, _PER_HOUR)
        images: dict[tuple[int, str], dict[str, int]] = defaultdict(dict)
        for key, (labels, at, _) in read("images", self.hourly.images(), _PER_HOUR):
            images[key].setdefault(labels.get("image", ""), int(at[0]))
        return tuple(
            PastContainer(
                *key,
                pack_usage(codes.pop(key, {}), steps),
                sizes[key, "requests"].periods(),
                sizes[key, "limits"].periods(),
                tuple(sorted((step, image) for image, step in images[key].items() if image)),
            )
            for key in sorted({*codes, *(key for key, _ in sizes)})
        )
