"""From the verdicts on nodes to the sets of causes that hold them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

from kube_sunset.drain.budgets import match_budgets, refusal
from kube_sunset.explain.blockers.remedies.annotations import (
    BarePod,
    LocalStorage,
    NodeOptOut,
    PodOptOut,
)
from kube_sunset.explain.blockers.remedies.budgets import (
    ExhaustedBudget,
    ForbiddenOutage,
    OverlappingBudget,
    is_exhausted,
)
from kube_sunset.explain.blockers.remedies.group_sizes import (
    GroupMaximum,
    GroupMinimum,
    group_subject,
)
from kube_sunset.explain.blockers.remedies.requests import OversizedRequest
from kube_sunset.explain.blockers.remedy import Remedy
from kube_sunset.explain.blockers.stuck_pods import DrainTrials
from kube_sunset.explain.blockers.subjects import Inventory, Subject, budget_subject
from kube_sunset.model.plan import NodeVerdict
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.scheduler.simulation import Simulation

# The dearest blocks, for which it is worth finding what stands behind them.
_LOOKED_BEHIND = 10
_BY_POD_ANNOTATION: dict[Code, type[Remedy]] = {
    Code.NOT_SAFE: PodOptOut,
    Code.DO_NOT_DISRUPT: PodOptOut,
    Code.NOT_REPLICATED: BarePod,
    Code.LOCAL_STORAGE: LocalStorage,
    Code.ONLY_REPLICA: ForbiddenOutage,
}


@dataclass
class Block:
    """Nodes that the same causes hold."""

    remedies: frozenset[Remedy]
    nodes: list[NodeVerdict] = field(default_factory=list)
    # Placement rules that its dearest node would meet next, once these causes are fixed.
    behind: frozenset[Remedy] = frozenset()
    # A rule forbids the nodes outright. Otherwise only a price shows that the causes matter.
    forbidden: bool = False

    @property
    def hourly(self) -> float:
        return sum(node.hourly_price or 0 for node in self.nodes)

    @property
    def rank(self) -> tuple[bool, float, int, str]:
        """Dearest first, but last of all the fixes that are likely to free less than they hold."""
        doubtful = any(isinstance(each, OversizedRequest | GroupMaximum) for each in self.remedies)
        return doubtful, -self.hourly, len(self.remedies), self.nodes[0].name


def find_blocks(
    inventory: Inventory, nodes: Sequence[NodeVerdict], after: Simulation
) -> list[Block]:
    """Return the blocks in the order in which to price them. No node is in two."""
    dearest_first = sorted(nodes, key=lambda node: (-(node.hourly_price or 0), node.name))
    blocked, kept, retired = (
        [node for node in dearest_first if node.verdict == verdict]
        for verdict in ("blocked", "keep", "retire")
    )
    trials = DrainTrials(inventory, after)

    rules = _Rules(inventory, blocked)
    forbidden = _grouped(blocked, rules.causes, forbidden=True)
    for block in forbidden[:_LOOKED_BEHIND]:
        block.behind = trials.causes(block.nodes[0].name) - block.remedies

    at_maximum = _groups_at_maximum(inventory, retired)

    def causes_of_kept(node: NodeVerdict) -> frozenset[Remedy]:
        found = trials.retire_despite_causes(node.name)
        return found or at_maximum.get(node.node_group or "", frozenset())

    with after.tentatively():
        needed = _grouped(kept, causes_of_kept, forbidden=False)
    return sorted(forbidden + needed, key=lambda block: block.rank)


def _grouped(
    nodes: Iterable[NodeVerdict],
    causes: Callable[[NodeVerdict], frozenset[Remedy]],
    *,
    forbidden: bool,
) -> list[Block]:
    blocks: dict[frozenset[Remedy], Block] = {}
    for node in nodes:
        if remedies := causes(node):
            blocks.setdefault(remedies, Block(remedies, forbidden=forbidden)).nodes.append(node)
    return sorted(blocks.values(), key=lambda block: block.rank)


def _groups_at_maximum(
    inventory: Inventory, retired: Iterable[NodeVerdict]
) -> dict[str, frozenset[Remedy]]:
    """Return the groups that had no more room for new nodes than the plan retires from them."""
    situation, going = inventory.situation, Counter(node.node_group for node in retired)
    if not situation.policy.plan.replace:
        return {}
    return {
        name: frozenset({GroupMaximum(group_subject(group))})
        for name, group in situation.groups.items()
        if group.max_size is not None and group.max_size - group.size <= going[name]
    }


class _Rules:
    """Turns the reasons of blocked nodes into causes."""

    def __init__(self, inventory: Inventory, blocked: Iterable[NodeVerdict]) -> None:
        self._inventory = inventory
        self._cluster = cluster = inventory.situation.cluster
        refused = [
            cluster.pod_by_key[reason.pod]
            for node in blocked
            for reason in node.reasons
            if reason.code is Code.BUDGET and reason.pod
        ]
        namespaces = {pod.namespace for pod in refused}
        budgets = [budget for budget in cluster.budgets if budget.namespace in namespaces]
        matched = match_budgets(refused, budgets)
        self._budgets = {pod.key: each for pod, each in zip(refused, matched, strict=True)}

    def causes(self, node: NodeVerdict) -> frozenset[Remedy]:
        """Return none if any reason has no fix, since fixing the others would free nothing."""
        found = [self._of(node, each) for each in node.reasons if each.code.verdict == "blocked"]
        return frozenset(chain.from_iterable(found)) if all(found) else frozenset()

    def _of(self, node: NodeVerdict, reason: Reason) -> list[Remedy]:
        if reason.code is Code.DISABLED:
            return [NodeOptOut(Subject("Node", "", node.name))]
        if reason.code is Code.GROUP_MINIMUM:
            group = self._inventory.situation.group_by_node[node.name]
            return [GroupMinimum(group_subject(group))] if group.min_size else []
        pod = self._cluster.pod_by_key.get(reason.pod or "")
        if pod is None or pod.is_mirror:
            return []
        workload = self._inventory.workload_of(pod)
        if reason.code is Code.BUDGET and (budgets := self._budgets[pod.key]):
            kept, *others = sorted(budgets, key=lambda b: (b.owner is None, is_exhausted(b)))
            remedies: list[Remedy] = [
                OverlappingBudget(budget_subject(b), workload) for b in others
            ]
            if refusal(pod, [kept]):
                remedies.append(ExhaustedBudget(budget_subject(kept), workload))
            return remedies
        kind = _BY_POD_ANNOTATION.get(reason.code)
        return [kind(workload)] if kind else []
