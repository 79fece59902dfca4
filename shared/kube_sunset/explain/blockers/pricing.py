"""Price what holds nodes by planning again without it.

Each block is priced alone, and then all that save money are planned together. The dearest keeps
its own figure and the others share what is left, so that no saving is counted twice.
"""

from collections.abc import Sequence
from dataclasses import replace

from kube_sunset.explain.blockers.causes import Block, find_blocks
from kube_sunset.explain.blockers.fixes import JOINER, with_fixes
from kube_sunset.explain.blockers.remedy import Remedy
from kube_sunset.explain.blockers.subjects import Inventory
from kube_sunset.explain.replanning import Change, Replanner
from kube_sunset.model.plan import Blocker, NodeVerdict
from kube_sunset.model.situation import Situation
from kube_sunset.planner import tuning
from kube_sunset.scheduler.simulation import Simulation

Causes = frozenset[Remedy]


def price_blockers(
    situation: Situation, nodes: Sequence[NodeVerdict], after: Simulation, replanner: Replanner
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
    blockers = [
        _blocker(inventory, block, figures.get(block.remedies))
        for block in (
            *paying,
            *(block for block in blocks if not savings.known.get(block.remedies)),
        )
        if block.nodes and (block.forbidden or savings.known.get(block.remedies) != 0)
    ]
    return tuple(sorted(blockers, key=lambda b: (b.monthly_saving == 0, -(b.monthly_saving or 0))))


class _Savings:
    """What fixing a set of causes adds to the plan's monthly saving."""

    def __init__(self, situation: Situation, blocks: Sequence[Block], replanner: Replanner) -> None:
        self._nodes = {each.remedies: [node.name for node in each.nodes] for each in blocks}
        self._situation, self._replanner = situation, replanner
        # Each is priced alone, and then all once together.
        self._left = min(situation.policy.plan.priced_blockers + 1, replanner.affordable)
        self.known: dict[Causes, float] = {}
        dearest = [each.remedies for each in blocks if each.hourly]
        self._price(dearest[: min(tuning.REPLANS_AT_ONCE, max(self._left - 1, 0))])

    def of(self, causes: Causes, *, reserve: int = 0) -> float | None:
        if causes not in self.known and self._left > reserve:
            self._price([causes])
        return self.known.get(causes)

    def _price(self, fixes: Sequence[Causes]) -> None:
        def change(causes: Causes) -> Change:
            freed = [
                name for each, names in self._nodes.items() if each <= causes for name in names
            ]
            return Change(with_fixes(self._situation, causes), freed)

        savings = self._replanner.extra_savings([*map(change, fixes)]) if fixes else []
        self._left = 0 if None in savings else self._left - len(fixes)
        self.known |= {c: max(0.0, s) for c, s in zip(fixes, savings, strict=True) if s is not None}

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


def _blocker(inventory: Inventory, block: Block, monthly_saving: float | None) -> Blocker:
    causes = sorted((each.describe(inventory) for each in block.remedies), key=lambda c: c.id)
    return Blocker(
        id=JOINER.join(cause.id for cause in causes),
        causes=tuple(causes),
        nodes=tuple(sorted(node.name for node in block.nodes)),
        monthly_saving=monthly_saving,
    )
