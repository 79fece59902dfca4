"""What evictions use up for good: a Job's retries, a quota's room, a budget with no successor."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from kube_sunset.model.drain import Finding
from kube_sunset.model.pod import Pod


@dataclass(frozen=True)
class Allowance:
    amount: int
    # What each pod's eviction takes of it.
    costs: list[tuple[Pod, int]]
    # What is said of a pod for which too little is left.
    finding: Finding


def over_allowance(allowance: Allowance, blocked_nodes: Collection[str]) -> Iterator[Pod]:
    """Yield enough pods to block that no choice of nodes, in any order, overspends."""
    pods: dict[str, list[Pod]] = defaultdict(list)
    costs: dict[str, int] = defaultdict(int)
    for pod, cost in allowance.costs:
        pods[pod.node_name].append(pod)
        costs[pod.node_name] += cost

    def order(node: str) -> tuple[int, float, str]:
        """Old pods first, so that a successor does not take the turn of a plan's next node."""
        newest = max(pod.created.timestamp() if pod.created else 0 for pod in pods[node])
        return costs[node], newest, node

    left = allowance.amount
    # It frees the most nodes if it goes to the cheapest of those that are not blocked anyway.
    for node in sorted(costs, key=order):
        if costs[node] > left:
            yield from pods[node]
        elif node not in blocked_nodes:
            left -= costs[node]
