"""The cheapest mix of whole patterns, for many large pods of a few sizes.

Filling one node at a time spends the pods that fit well first, and leaves the awkward ones to
waste nodes of their own. The cutting-stock program (Gilmore and Gomory, 1961) weighs all nodes at
once. Its columns are drawn at random here, and kept by the prices that it puts on the pods.
"""

from dataclasses import dataclass

import numpy as np

from kube_sunset.planner import tuning
from kube_sunset.planner.linear_program import PRIMAL_SIMPLEX, LinearProgram
from kube_sunset.planner.search.partition import Partition
from kube_sunset.scheduler.arrays import Amounts, Floats, Ints, Mask

# Requests within 2% of each other are of one kind.
_SIZES = np.cumprod(np.full(2000, 1.02))


@dataclass(frozen=True)
class Pattern:
    # Positions in `partition.offers` of one group's instance type, in each zone.
    offers: Ints
    # For each kind, its pods and how many of them a node takes.
    parts: list[tuple[Ints, int]]
    nodes: int


def cheapest_patterns(partition: Partition, pods: Ints) -> list[Pattern]:
    """Return nothing where the pods are small or varied, and so pack well one node at a time."""
    simulation = partition.simulation
    offers = [simulation.offers[offer] for offer in partition.offers]
    names = [f"{offer.group} {offer.instance_type}" for offer in offers]
    _, examples, type_of = np.unique(names, return_index=True, return_inverse=True)
    constraints = simulation.constraints
    is_type = type_of[:, None] == np.arange(len(examples))
    reaches, reach_of = np.unique(constraints.reach[pods], return_inverse=True)
    admits = constraints.admits[reaches][:, constraints.node_class[partition.offer_hosts]]
    menus, menu_of_reach = np.unique(admits @ is_type, axis=0, return_inverse=True)
    menu_of = menu_of_reach.ravel()[reach_of].astype(np.int32)
    if not (kinds := _kinds(partition, pods, menu_of)):
        return []
    stock = _Stock(
        sizes=np.array([simulation.requests[pods[kind]].max(axis=0) for kind in kinds]),
        admits=menus[[menu_of[kind[0]] for kind in kinds]].T,
        rooms=partition.offer_room[examples],
        prices=partition.problem.offer_prices[partition.offers[examples]],
    )
    mix = stock.cheapest_mix([len(kind) for kind in kinds], partition.problem.situation.seed)
    return [
        Pattern(
            np.flatnonzero(type_of == instance_type).astype(np.int32),
            [(pods[kinds[kind]], int(counts[kind])) for kind in np.flatnonzero(counts)],
            nodes,
        )
        for instance_type, counts, nodes in mix
    ]


def _kinds(partition: Partition, pods: Ints, menu_of: Ints) -> list[Ints]:
    """Return positions in `pods`, for the kinds that are worth the most in all."""
    simulation = partition.simulation
    requests = simulation.requests[pods]
    large = np.flatnonzero(
        (requests[:, :2] * tuning.PATTERN_POD > partition.typical_node).any(axis=1)
    ).astype(np.int32)
    keys = np.column_stack([np.searchsorted(_SIZES, requests[large]), menu_of[large]])
    kind_of = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    worth = np.bincount(kind_of, partition.worth(requests[large]))
    kept = np.argsort(-worth, kind="stable")[: tuning.MOST_PATTERN_SIZES]
    if worth[kept].sum() <= tuning.LEAST_PATTERN_SHARE * partition.worth(requests).sum():
        return []
    return [large[kind_of == kind] for kind in kept]


@dataclass(frozen=True)
class _Stock:
    # [kind, resource], [type, kind], [type, resource] and [type]
    sizes: Amounts
    admits: Mask
    rooms: Amounts
    prices: Floats

    def cheapest_mix(self, wanted: list[int], seed: int) -> list[tuple[int, Amounts, int]]:
        """Return each pattern's type, its count of each kind, and how many nodes take it."""
        rng, program = np.random.default_rng(seed), LinearProgram(PRIMAL_SIMPLEX)
        # A pod may be left out, at a price that any node beats.
        left_out = program.add_columns(np.full(len(wanted), 2 * self.prices.max()))
        for column, count in zip(left_out[:, None], wanted, strict=True):
            program.add_row(column, 1, count)
        columns: list[tuple[int, Amounts]] = []
        for _ in range(tuning.PATTERN_ROUNDS):
            if program.minimum() is None:
                return []
            values = program.row_duals()
            types, patterns = self._draw(values, rng)
            gains = patterns @ values / self.prices[types]
            for best in np.argsort(-gains, kind="stable")[: 20 * len(wanted)].tolist():
                kinds = np.flatnonzero(patterns[best])
                program.add_column(self.prices[types[best]], kinds, patterns[best, kinds])
                columns.append((int(types[best]), patterns[best]))
        if program.minimum() is None:
            return []
        nodes = (program.column_values()[len(wanted) :] + 1e-6).astype(np.int64)
        return [(*columns[column], int(nodes[column])) for column in np.flatnonzero(nodes)]

    def _draw(self, values: Floats, rng: np.random.Generator) -> tuple[Amounts, Amounts]:
        """Fill nodes of every type at random, each with a taste of its own among the kinds."""
        types = np.arange(max(tuning.PATTERNS_PER_ROUND, len(self.rooms))) % len(self.rooms)
        free, patterns = self.rooms[types], np.zeros((len(types), len(self.sizes)), dtype=np.int64)
        taste = rng.random(patterns.shape) * self.admits[types] * (values > 0)
        filling = np.arange(len(types))
        for _ in range(tuning.MOST_PODS_IN_PATTERN):
            fits = ((self.sizes <= free[filling, None]) | (self.sizes == 0)).all(axis=2)
            appetite = fits * taste[filling] * rng.random(fits.shape)
            hungry = appetite.any(axis=1)
            filling, kinds = filling[hungry], appetite[hungry].argmax(axis=1)
            patterns[filling, kinds] += 1
            free[filling] -= self.sizes[kinds]
        return types, patterns
