"""Price what holds nodes by planning again without it.

Each hold is priced alone, and then all that save money are planned together. The dearest keeps
its own figure and the others share what is left, so that no saving is counted twice.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from kube_sunset.explain.blockers.fixes import JOINER, with_fixes
from kube_sunset.explain.blockers.holds import Hold, find_holds
from kube_sunset.explain.blockers.remedy import Remedy
from kube_sunset.explain.blockers.subjects import Inventory
from kube_sunset.model.plan import Blocker, NodeVerdict
from kube_sunset.model.situation import Situation
from kube_sunset.scheduler.simulation import Simulation

Causes = frozenset[Remedy]


def price_blockers(
    situation: Situation,
    nodes: Sequence[NodeVerdict],
    base_saving: float,
    replan: Callable[[Situation], float | None],
    limit: int,
    after: Simulation,
) -> tuple[Blocker, ...]:
    """Return the blockers that save money, dearest first, then the unpriced, then the rest.

    `replan` gives a situation's monthly saving, or None if it ran out of time. It is called at
    most `limit` times. `after` is the cluster after the plan, and is left as it was.
    """
    inventory = Inventory(situation)
    savings = _Savings(situation, base_saving, replan, limit)
    holds = _price_alone(find_holds(inventory, nodes, after), savings)
    paying = _by_own_saving([hold for hold in holds if savings.known.get(hold.remedies)], savings)
    for hold in paying:
        # A hold's figure includes what its lesser causes free, unless they have their own.
        for other in holds:
            absorbed = hold is paying[0] or other.remedies not in savings.known
            if absorbed and other.remedies < hold.remedies:
                hold.nodes, other.nodes = hold.nodes + other.nodes, []
    figures = _shares([hold for hold in paying if hold.nodes], savings)
    for hold in holds:
        if hold.forbidden and savings.known.get(hold.remedies) == 0:
            figures[hold.remedies] = 0.0
    blockers = [
        _blocker(inventory, hold, figures.get(hold.remedies))
        for hold in (*paying, *(hold for hold in holds if not savings.known.get(hold.remedies)))
        if hold.nodes and (hold.forbidden or savings.known.get(hold.remedies) != 0)
    ]
    return tuple(sorted(blockers, key=lambda b: (b.monthly_saving == 0, -(b.monthly_saving or 0))))


class _Savings:
    """What fixing a set of causes adds to the plan's monthly saving."""

    def __init__(
        self,
        situation: Situation,
        base: float,
        replan: Callable[[Situation], float | None],
        limit: int,
    ) -> None:
        self._situation, self._base, self._replan, self._left = situation, base, replan, limit
        self.known: dict[Causes, float] = {}

    def of(self, causes: Causes, *, reserve: int = 0) -> float | None:
        if causes not in self.known and self._left > reserve:
            saving = self._replan(with_fixes(self._situation, causes))
            self._left = 0 if saving is None else self._left - 1
            if saving is not None:
                self.known[causes] = max(0.0, round(saving - self._base, 2))
        return self.known.get(causes)

    def alone(self, causes: Causes) -> float | None:
        """Keeps one search for planning it together with those that are known to save."""
        return self.of(causes, reserve=int(any(self.known.values())))


def _price_alone(holds: list[Hold], savings: _Savings) -> list[Hold]:
    """Return the holds, with the placement rules behind them where only both save money."""
    merged: dict[Causes, Hold] = {}
    for hold in holds:
        # Freeing nodes of unknown price is not worth nothing, so those stay unpriced.
        in_vain = hold.hourly and savings.alone(hold.remedies) == 0
        if in_vain and hold.behind and savings.alone(hold.remedies | hold.behind):
            hold = replace(hold, remedies=hold.remedies | hold.behind)
        if merged.setdefault(hold.remedies, hold) is not hold:
            merged[hold.remedies].nodes += hold.nodes
    return list(merged.values())


def _own_saving(hold: Hold, among: Sequence[Hold], savings: _Savings) -> float:
    """Return what a hold saves beyond those that need only some of its causes fixed."""
    lesser = (savings.known[other.remedies] for other in among if other.remedies < hold.remedies)
    return max(0.0, savings.known[hold.remedies] - sum(lesser))


def _by_own_saving(paying: list[Hold], savings: _Savings) -> list[Hold]:
    return sorted(paying, key=lambda hold: -_own_saving(hold, paying, savings))


def _shares(paying: list[Hold], savings: _Savings) -> dict[Causes, float]:
    if not paying:
        return {}
    dearest, *others = paying
    figures = {dearest.remedies: savings.known[dearest.remedies]}
    together = savings.of(dearest.remedies.union(*(hold.remedies for hold in others)))
    if together is not None:
        for hold in others:
            left = min(together - sum(figures.values()), figures[dearest.remedies])
            figures[hold.remedies] = round(max(0, min(_own_saving(hold, paying, savings), left)), 2)
    return figures


def _blocker(inventory: Inventory, hold: Hold, monthly_saving: float | None) -> Blocker:
    causes = sorted((each.describe(inventory) for each in hold.remedies), key=lambda c: c.id)
    return Blocker(
        id=JOINER.join(cause.id for cause in causes),
        causes=tuple(causes),
        nodes=tuple(sorted(node.name for node in hold.nodes)),
        monthly_saving=monthly_saving,
    )
