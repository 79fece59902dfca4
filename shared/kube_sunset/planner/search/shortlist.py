"""Which instance types the few new groups should have, going by the fleet model's relaxation."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from kube_sunset.planner import tuning
from kube_sunset.planner.search.fleet_model import FleetModel
from kube_sunset.planner.search.limits import Limits
from kube_sunset.scheduler.arrays import Floats, Ints, ints


def shortlist(model: FleetModel, most: int) -> list[Limits]:
    """Return limits with at most so many new types for each group, the likeliest first."""
    partition = model.partition
    chooser, groups = _Chooser(model), _types_by_group(model)
    rivals: list[tuple[float, Ints, Ints]] = []
    for types in groups:
        for ranking in chooser.choose(types, most):
            (best, chosen), *others = ranking
            rivals += [(cost - best, chosen, other) for cost, other in others]
    chosen = chooser.open_offers
    rivals.sort(key=lambda each: each[0])
    choices = [
        np.union1d(np.setdiff1d(chosen, out), into) for _, out, into in rivals[: tuning.RIVAL_TYPES]
    ]
    return [model.limits.spanning(partition.offers[each]) for each in (chosen, *choices)]


def _types_by_group(model: FleetModel) -> list[list[Ints]]:
    """For each group, the largest first, the positions of the offers of each of its copies."""
    partition = model.partition
    found: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for position, offer in enumerate(partition.simulation.offers[at] for at in partition.offers):
        if offer.new_group:
            found[offer.group][offer.new_group].append(position)
    groups = partition.problem.situation.groups
    names = sorted(found, key=lambda name: -len(groups[name].nodes))
    return [[*map(ints, found[name].values())] for name in names]


class _Chooser:
    """Closes offers for good, group by group. The groups still to come may use any type."""

    def __init__(self, model: FleetModel) -> None:
        partition = model.partition
        spanning = FleetModel(model.limits.spanning(partition.offers))
        self._program = spanning.program(tuning.FIRST_WASTES[1])
        self._columns = len(partition.candidates) + np.arange(len(partition.offers))
        self._prices = partition.problem.offer_prices[partition.offers]
        self._most = np.full(len(partition.offers), float(partition.simulation.spare_nodes))
        self._tries = max(tuning.FEWEST_TYPES, tuning.TYPE_WORK // len(model.costs))

    @property
    def open_offers(self) -> Ints:
        return ints(np.flatnonzero(self._most))

    def choose(self, types: Sequence[Ints], most: int) -> list[list[tuple[float, Ints]]]:
        """Take the best type, then the best beside it, and so on. Return each turn's ranking."""
        if len(types) <= most:
            return []
        left, limit = self._likeliest(types)[: max(self._tries, most)], self._most.max()
        self._most[np.concatenate(types)] = 0
        chosen, rankings = ints(), []
        for _ in range(most):
            costs = [self._cost(np.r_[chosen, each], limit) for each in left]
            order = np.argsort(costs, kind="stable").tolist()
            rankings.append([(costs[at], left[at]) for at in order])
            chosen = np.r_[chosen, left.pop(order[0])]
        self._most[chosen] = limit
        taken = {int(ranking[0][1][0]) for ranking in rankings}
        return [[r[0], *(each for each in r[1:] if each[1][0] not in taken)] for r in rankings]

    def _likeliest(self, types: Sequence[Ints]) -> list[Ints]:
        """Those that the relaxation spends most on, and then those that it nearly took."""
        if self._minimum(0 * self._most, self._most) == np.inf:
            return [*types]
        spent = self._program.column_values()[self._columns] * self._prices
        regret = self._program.column_duals()[self._columns] / self._prices
        return sorted(types, key=lambda each: (-round(spent[each].sum(), 6), regret[each].mean()))

    def _cost(self, offers: Ints, limit: float) -> float:
        """With whole nodes of these offers, since a small group has no use for part of one."""
        least, most = 0 * self._most, self._most.copy()
        most[offers] = limit
        if (relaxed := self._minimum(least, most)) == np.inf:
            return relaxed
        counts = self._program.column_values()[self._columns[offers]]
        if counts.sum() > tuning.MANY_ADDITIONS:
            return relaxed
        costs = []
        for whole in np.unique([np.floor(counts + share) for share in (0.3, 0.6, 0.99)], axis=0):
            least[offers] = most[offers] = whole
            costs.append(self._minimum(least, most))
        return min(costs)

    def _minimum(self, least: Floats, most: Floats) -> float:
        self._program.bound_columns(self._columns, least, most)
        minimum = self._program.minimum()
        return np.inf if minimum is None else minimum
