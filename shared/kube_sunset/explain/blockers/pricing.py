"""Price what holds nodes by planning again without it.

Each block is priced alone, and then all that save money are planned together. The dearest keeps
its own figure and the others share what is left, so that no saving is counted twice. A block gets
an estimate where there is no time for that, or where two searches may differ by more than it saves.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from math import inf
from operator import attrgetter

from kube_sunset.explain.blockers.causes import Block, find_blocks
from kube_sunset.explain.blockers.estimates import estimate_savings
from kube_sunset.explain.blockers.fixes import JOINER, with_fixes
from kube_sunset.explain.blockers.remedy import Remedy
from kube_sunset.explain.blockers.subjects import Inventory
from kube_sunset.explain.replanning import Change, Replanner
from kube_sunset.model.plan import Blocker, DemandSummary, NodeVerdict
from kube_sunset.model.situation import Situation
from kube_sunset.planner import tuning
from kube_sunset.pricing.bill import monthly
from kube_sunset.scheduler.simulation import Simulation

Causes = frozenset[Remedy]
_ROUNDING = 0.02


def price_blockers(
    situation: Situation,
    nodes: Sequence[NodeVerdict],
    after: Simulation,
    replanner: Replanner,
    demand: DemandSummary | None = None,
) -> tuple[Blocker, ...]:
    """Return the blockers that save money, dearest first, then the unpriced, then the rest.

    `after` shows the cluster after the plan, and is left so.
    """
    inventory = Inventory(situation)
    blocks = find_blocks(inventory, nodes, after)
    savings = _Savings(situation, blocks, replanner)
    blocks = _price_alone(blocks, savings)
    paying = _by_own_saving(
        [block for block in blocks if savings.known.get(block.remedies)], savings
    )
    for block in paying:
        # A block's figure includes what its lesser causes free, unless they have their own.
        for other in blocks:
            absorbed = block is paying[0] or other.remedies not in savings.known
            if absorbed and other.remedies < block.remedies:
                block.nodes, other.nodes = block.nodes + other.nodes, []
    figures = _shares([block for block in paying if block.nodes], savings)
    for block in blocks:
        if block.forbidden and savings.known.get(block.remedies) == 0:
            figures[block.remedies] = 0.0
    listed = [
        block
        for block in (*paying, *(each for each in blocks if not savings.known.get(each.remedies)))
        if block.nodes and (block.forbidden or savings.known.get(block.remedies) != 0)
    ]
    rest = [block for block in listed if block.remedies not in figures]
    paid = {node.name for block in listed if figures.get(block.remedies) for node in block.nodes}
    estimates = {
        block.remedies: min(amount, savings.at_most.get(block.remedies, inf))
        for block, amount in zip(
            rest, estimate_savings(situation, after, demand, rest, paid), strict=True
        )
        if amount is not None
    }
    blockers = [
        _blocker(inventory, block, figures.get(block.remedies), estimates.get(block.remedies))
        for block in listed
    ]
    return tuple(sorted(blockers, key=lambda each: (each.figure == 0, -(each.figure or 0))))


class _Savings:
    """What fixing a set of causes adds to the plan's monthly saving."""

    def __init__(self, situation: Situation, blocks: Sequence[Block], replanner: Replanner) -> None:
        # Each under one of its causes, and copied, since pricing moves nodes between blocks.
        self._blocks: dict[Remedy, list[Block]] = defaultdict(list)
        for block in blocks:
            self._blocks[min(block.remedies, key=attrgetter("id"))].append(
                replace(block, nodes=[*block.nodes])
            )
        self._situation, self._replanner = situation, replanner
        # Each is priced alone, and then all once together.
        self._left = min(situation.policy.plan.priced_blockers + 1, replanner.affordable)
        self.known: dict[Causes, float] = {}
        # What every search gave, whether or not it may be luck.
        self.at_most: dict[Causes, float] = {}
        first = min(tuning.REPLANS_AT_ONCE, max(self._left - 1, 0))
        self._price([*islice(filter(self._could_show, (b.remedies for b in blocks)), first)])

    def of(self, causes: Causes, *, reserve: int = 0) -> float | None:
        if causes not in self.at_most and self._left > reserve and self._could_show(causes):
            self._price([causes])
        return self.known.get(causes)

    def _freed(self, causes: Causes) -> list[Block]:
        near = (
            each for cause in sorted(causes, key=attrgetter("id")) for each in self._blocks[cause]
        )
        return [each for each in near if each.remedies <= causes]

    def _could_show(self, causes: Causes) -> bool:
        return monthly(sum(each.hourly for each in self._freed(causes))) > self._replanner.noise

    def _price(self, fixes: Sequence[Causes]) -> None:
        def change(causes: Causes) -> Change:
            freed = [node.name for block in self._freed(causes) for node in block.nodes]
            return Change(with_fixes(self._situation, causes), freed, self._only_frees(causes))

        savings = self._replanner.extra_savings([*map(change, fixes)]) if fixes else []
        self._left = 0 if None in savings else self._left - len(fixes)
        for causes, saving in zip(fixes, savings, strict=True):
            if saving is not None:
                self.at_most[causes] = max(0.0, saving)
                if not self._may_be_luck(causes, saving):
                    self.known[causes] = max(0.0, saving)

    def _only_frees(self, causes: Causes) -> bool:
        """Whether the fix only lets its own nodes go. That of a placement rule may do more."""
        return causes == frozenset().union(
            *(b.remedies for b in self._freed(causes) if b.forbidden)
        )

    def _may_be_luck(self, causes: Causes, saving: float) -> bool:
        price = monthly(sum(each.hourly for each in self._freed(causes)))
        too_much = saving > price + _ROUNDING and self._only_frees(causes)
        return too_much or 0 < saving <= self._replanner.noise

    def alone(self, causes: Causes) -> float | None:
        """Keeps one search for planning it together with those that are known to save."""
        return self.of(causes, reserve=int(any(self.known.values())))


def _price_alone(blocks: list[Block], savings: _Savings) -> list[Block]:
    """Return the blocks, with the placement rules behind them where only both save money."""
    merged: dict[Causes, Block] = {}
    for block in blocks:
        # Freeing nodes of unknown price is not worth nothing, so those stay unpriced.
        in_vain = block.hourly and savings.alone(block.remedies) == 0
        if in_vain and block.behind and savings.alone(block.remedies | block.behind):
            block = replace(block, remedies=block.remedies | block.behind)
        if merged.setdefault(block.remedies, block) is not block:
            merged[block.remedies].nodes += block.nodes
    return list(merged.values())


def _own_saving(block: Block, among: Sequence[Block], savings: _Savings) -> float:
    """Return what a block saves beyond those that need only some of its causes fixed."""
    lesser = (savings.known[other.remedies] for other in among if other.remedies < block.remedies)
    return max(0.0, savings.known[block.remedies] - sum(lesser))


def _by_own_saving(paying: list[Block], savings: _Savings) -> list[Block]:
    return sorted(paying, key=lambda block: -_own_saving(block, paying, savings))


def _shares(paying: list[Block], savings: _Savings) -> dict[Causes, float]:
    if not paying:
        return {}
    dearest, *others = paying
    figures = {dearest.remedies: savings.known[dearest.remedies]}
    together = savings.of(dearest.remedies.union(*(block.remedies for block in others)))
    if together is not None:
        for block in others:
            left = min(together - sum(figures.values()), figures[dearest.remedies])
            figures[block.remedies] = round(
                max(0, min(_own_saving(block, paying, savings), left)), 2
            )
    return figures


def _blocker(
    inventory: Inventory, block: Block, saving: float | None, estimate: float | None
) -> Blocker:
    causes = sorted((each.describe(inventory) for each in block.remedies), key=lambda c: c.id)
    return Blocker(
        id=JOINER.join(cause.id for cause in causes),
        causes=tuple(causes),
        nodes=tuple(sorted(node.name for node in block.nodes)),
        monthly_saving=saving,
        monthly_estimate=estimate,
    )
