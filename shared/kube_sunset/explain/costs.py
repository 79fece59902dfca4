"""Divide the bill by namespace, workload, label or node group, after OpenCost's specification.

A container costs the larger of its request and its usage, for each resource. What is left of a
node's price is idle.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np

from kube_sunset.model.costs import CostRow, Costs, DaemonSetCost, IdleCost
from kube_sunset.model.frozen import EMPTY
from kube_sunset.model.history import PastContainer, WorkloadKey, workload_key
from kube_sunset.model.pod import Pod
from kube_sunset.model.requests import CPU, MEMORY, requested_now
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import HOURS_PER_MONTH
from kube_sunset.pricing.bill import Bill, known_total, monthly
from kube_sunset.pricing.caveats import basis, price_warnings
from kube_sunset.pricing.prices import Prices
from kube_sunset.pricing.splitting import node_bills, priced_amounts, split_by_resource
from kube_sunset.scheduler.arrays import Floats, Ints, ints

# The brackets keep them apart from any name in a cluster.
_DAEMONSETS, _NO_GROUP = "(DaemonSets)", "(no group)"


def divide_bill(
    situation: Situation,
    by: str = "namespace",
    *,
    idle: IdleCost = "apart",
    daemonsets: DaemonSetCost = "own",
) -> Costs:
    prices, pods = Prices(situation), _Pods(situation)
    bills = node_bills(prices) * HOURS_PER_MONTH
    unpriced, bills = np.isnan(bills), np.nan_to_num(bills)
    cost = pods.costs(bills)
    names, row = pods.rows(by, daemonsets_apart=daemonsets == "apart")
    is_shared = pods.is_daemon & (daemonsets == "share") & cost[~pods.is_daemon].any()

    def by_row(amounts: Floats) -> Floats:
        return np.bincount(row[~is_shared], amounts[~is_shared], len(names)).astype(np.float64)

    def by_group(amounts: Floats) -> Floats:
        return np.bincount(pods.group, amounts, len(pods.groups)).astype(np.float64)

    # A group's idle room and DaemonSets are there for its own workloads.
    workloads = cost * ~pods.is_daemon
    unused = (np.bincount(pods.group_of_node, bills, len(pods.groups)) - by_group(cost)).clip(0)
    daemons, idle_parts = by_row(cost * pods.is_daemon), np.zeros(len(names))
    if by == "node-group":
        daemons[: len(unused)] += by_group(cost * is_shared)
        idle_parts[: len(unused)] += unused * (idle == "share")
    else:
        daemons += by_row(_shared(by_group(cost * is_shared), pods.group, workloads))
        weights = workloads if workloads.any() else cost
        idle_parts += by_row(_shared(unused * (idle == "share"), pods.group, weights))

    total, exact = monthly(Bill.today(prices).hourly), by_row(workloads) + daemons + idle_parts
    # Rounding the running total keeps the cents from drifting over thousands of rows.
    cents = np.diff(np.rint(100 * exact.cumsum()).clip(max=round(100 * total)), prepend=0)
    measured = ~np.isnan(pods.used[:, 0])
    counts = [
        by_row(np.asarray(each, np.float64)) for each in (row >= 0, unpriced[pods.node], measured)
    ]
    amounts = [*map(by_row, (*pods.requested.T[:2], *np.nan_to_num(pods.used).T))]
    table = np.rint(np.column_stack([*counts, *amounts])).astype(np.int64).tolist()
    rows = [
        CostRow(
            name=names[at],
            monthly=cents[at] / 100,
            daemonset_monthly=round(daemons[at], 2),
            idle_monthly=round(idle_parts[at], 2),
            pods=count,
            unpriced_pods=left_out,
            cpu_requested_m=cpu,
            memory_requested_bytes=memory,
            measured_pods=seen,
            cpu_used_m=cpu_used if seen else None,
            memory_used_bytes=memory_used if seen else None,
        )
        for at, (count, left_out, seen, cpu, memory, cpu_used, memory_used) in enumerate(table)
        if count or cents[at]
    ]
    return Costs(
        by=by,
        idle=idle,
        daemonsets=daemonsets,
        rows=tuple(sorted(rows, key=lambda each: (-each.monthly, each.name))),
        idle_monthly=(round(100 * total) - cents.sum()) / 100,
        total_monthly=total,
        list_monthly=monthly(known_total(prices.by_node.values())),
        basis=basis(prices),
        unpriced_nodes=int(unpriced.sum()),
        history_days=round(situation.history.days, 1)
        if situation.history and measured.any()
        else None,
        cluster=situation.cloud.cluster_name,
        generated_at=situation.now,
        warnings=tuple(price_warnings(prices)),
    )


def _shared(amounts: Floats, group: Ints, weights: Floats) -> Floats:
    """By pod, its part of its group's amount. That of a group with no weight goes to every pod."""
    if not weights.any():
        return weights
    totals = np.bincount(group, weights, len(amounts))
    rates = np.divide(amounts, totals, out=np.zeros_like(totals), where=totals > 0)
    shares: Floats = weights * (rates[group] + amounts[totals == 0].sum() / weights.sum())
    return shares


class _Pods:
    """The pods that are on a node, as arrays. Pods that are alike are looked at once."""

    def __init__(self, situation: Situation) -> None:
        self._cluster = cluster = situation.cluster
        sets, position = cluster.running_alike, {n.name: at for at, n in enumerate(cluster.nodes)}
        self._examples = [each[0] for each in sets]
        self._sets = sets
        self._of_set = np.repeat(np.arange(len(sets)), [*map(len, sets)])
        self.node = ints([position[pod.node_name] for each in sets for pod in each])
        groups = (situation.group_by_node.get(node.name) for node in cluster.nodes)
        self.groups, self.group_of_node = _numbered([g.name if g else _NO_GROUP for g in groups])
        self.group = self.group_of_node[self.node]
        self.is_daemon = np.array([pod.is_daemon for pod in self._examples], np.bool_)[self._of_set]
        asked = [priced_amounts(requested_now(pod)) for pod in self._examples]
        self.requested = np.array(asked, np.float64).reshape(-1, 3)[self._of_set]
        usage = np.array([*_usage(situation, self._examples)], np.float64).reshape(-1, 2, 2)
        # Cpu and memory. What is used is NaN where the history lacks it.
        self.used, self._over = usage[self._of_set, 0], usage[self._of_set, 1]

    def costs(self, bills: Floats) -> Floats:
        nodes = self._cluster.nodes
        sizes = [priced_amounts({**node.allocatable, **node.capacity}) for node in nodes]
        capacity, taken = np.array(sizes, np.float64).reshape(-1, 3), self.requested.copy()
        taken[:, :2] += self._over
        on_node = np.zeros_like(capacity)
        np.add.at(on_node, self.node, taken)
        # Pods that take more than a node has still share only its price.
        rates = split_by_resource(bills, capacity) / np.maximum(capacity, on_node).clip(1)
        costs: Floats = (taken * rates[self.node]).sum(axis=1)
        return costs

    def rows(self, by: str, *, daemonsets_apart: bool) -> tuple[list[str], Ints]:
        """Return the rows' names, and each pod's row. Groups keep their numbers."""
        if by == "node-group":
            names, row = self.groups, self.group
        elif by == "workload":
            # Pods with no owner can be alike, and each is a workload of its own.
            names, row = _numbered([name for each in self._sets for name in self._workloads(each)])
        else:
            names, row = _numbered([*map(self._namer(by), self._examples)])
            row = row[self._of_set]
        return [*names, _DAEMONSETS], np.where(self.is_daemon & daemonsets_apart, len(names), row)

    def _workloads(self, pods: Sequence[Pod]) -> list[str]:
        if owner := self._cluster.workload_of(pods[0]):
            return [f"{owner.kind} {pods[0].namespace}/{owner.name}"] * len(pods)
        return [f"Pod {pod.key}" for pod in pods]

    def _namer(self, by: str) -> Callable[[Pod], str]:
        if by == "namespace":
            return lambda pod: pod.namespace
        key, inherited = by.removeprefix("label:"), self._cluster.namespace_labels
        return lambda pod: (
            pod.labels.get(key)
            or inherited.get(pod.namespace, EMPTY).get(key)
            or f"(no {key} label)"
        )


def _numbered(names: Sequence[str]) -> tuple[list[str], Ints]:
    numbers = {name: number for number, name in enumerate(sorted(set(names)))}
    return [*numbers], ints([numbers[name] for name in names])


def _usage(situation: Situation, pods: Sequence[Pod]) -> Iterator[tuple[Floats, Floats]]:
    """Yield each pod's mean cpu and memory, and what its containers use beyond their requests."""
    history, unknown = situation.history, (np.full(2, np.nan), np.zeros(2))
    if not (history and history.containers):
        yield from [unknown] * len(pods)
        return
    containers: dict[WorkloadKey, dict[str, PastContainer]] = defaultdict(dict)
    for each in history.containers:
        containers[history.workloads[each.workload].key][each.name] = each

    @cache
    def mean(key: WorkloadKey, name: str) -> Floats | None:
        if name not in containers[key]:
            return None
        usage = history.usage_of(containers[key][name])
        seen = (usage.measured > 0) & ~np.isnan(usage.cpu_total)
        memory = usage.memory_max[~np.isnan(usage.memory_max)]
        if not (seen.any() and len(memory)):
            return None
        return np.array([usage.cpu_total[seen].sum() / usage.measured[seen].sum(), memory.mean()])

    for pod in pods:
        key, spec = workload_key(situation.cluster, pod), pod.spec
        running = (*spec.containers, *(each for each in spec.init_containers if each.sidecar))
        found = [(c, used) for c in running if (used := mean(key, c.name)) is not None]
        if not found:
            yield unknown
            continue
        used = np.array([amounts for _, amounts in found])
        asked = [
            (c.milli_requests.get(CPU, 0), c.milli_requests.get(MEMORY, 0) / 1000) for c, _ in found
        ]
        over = (used - asked).clip(0).sum(axis=0)
        # A request for the whole pod covers what its containers do not ask for.
        for at, name in enumerate((CPU, MEMORY)):
            if name in spec.pod_milli_requests:
                over[at] = max(used[:, at].sum() - requested_now(pod).get(name, 0), 0)
        yield used.sum(axis=0), over
