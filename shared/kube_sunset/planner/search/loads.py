"""The cheapest mix of whole loads, for many large pods of a few sizes.

Filling one node at a time spends the pods that fit well first, and leaves the awkward ones to
waste nodes of their own. The cutting-stock program (Gilmore and Gomory, 1961) weighs all nodes at
once. Its columns are drawn at random here, and kept by the prices that it puts on the pods.
"""

from dataclasses import dataclass

import numpy as np

from kube_sunset.planner.bound.program import Program
from kube_sunset.planner.search.pools import Pool
from kube_sunset.scheduler.kernel.native import Amounts, Floats, Ints, Mask

# A pod is large if a typical node holds fewer than this many. Smaller ones fill any gap.
_LARGE = 16
_MOST_KINDS = 48
# Requests within 2% of each other are of one kind.
_SIZES = np.cumprod(np.full(2000, 1.02))
# The kinds must hold this share of what all the pods are worth.
_LEAST_SHARE = 0.6
_ROUNDS, _DRAWS_PER_ROUND = 8, 4000
_MOST_PODS = 40


@dataclass(frozen=True)
class Load:
    # Positions in `pool.offers` of one group's instance type, in each zone.
    offers: Ints
    # For each kind, its pods and how many of them a node takes.
    parts: list[tuple[Ints, int]]
    nodes: int


def cheapest_loads(pool: Pool, pods: Ints) -> list[Load]:
    """Return nothing where the pods are small or varied, and so pack well one node at a time."""
    simulation = pool.problem.simulation
    offers = [simulation.offers[offer] for offer in pool.offers]
    names = [f"{offer.group} {offer.instance_type}" for offer in offers]
    _, examples, type_of = np.unique(names, return_index=True, return_inverse=True)
    profiles = simulation.arrays["offer_profile"][pool.offers]
    is_type = type_of[:, None] == np.arange(len(examples))
    masks, mask_of = np.unique(
        simulation.arrays["classes"][simulation.class_of[pods], 0], return_inverse=True
    )
    menus, menu_of_mask = np.unique(
        simulation.arrays["masks"][masks][:, profiles] @ is_type, axis=0, return_inverse=True
    )
    menu_of = menu_of_mask.ravel()[mask_of].astype(np.int32)
    if not (kinds := _kinds(pool, pods, menu_of)):
        return []
    stock = _Stock(
        sizes=np.array([simulation.requests[pods[kind]].max(axis=0) for kind in kinds]),
        admits=menus[[menu_of[kind[0]] for kind in kinds]].T,
        rooms=pool.offer_room[examples],
        prices=pool.problem.offer_prices[pool.offers[examples]],
    )
    mix = stock.cheapest_mix([len(kind) for kind in kinds], pool.problem.situation.seed)
    return [
        Load(
            np.flatnonzero(type_of == instance_type).astype(np.int32),
            [(pods[kinds[kind]], int(counts[kind])) for kind in np.flatnonzero(counts)],
            nodes,
        )
        for instance_type, counts, nodes in mix
    ]


def _kinds(pool: Pool, pods: Ints, menu_of: Ints) -> list[Ints]:
    """Return positions in `pods`, for the kinds that are worth the most in all."""
    simulation = pool.problem.simulation
    requests = simulation.requests[pods]
    typical = np.median(simulation.allocatable[:2, pool.nodes], axis=1)
    large = np.flatnonzero((requests[:, :2] * _LARGE > typical).any(axis=1)).astype(np.int32)
    keys = np.column_stack([np.searchsorted(_SIZES, requests[large]), menu_of[large]])
    kind_of = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    worth = np.bincount(kind_of, pool.worth(requests[large]))
    kept = np.argsort(-worth, kind="stable")[:_MOST_KINDS]
    if worth[kept].sum() <= _LEAST_SHARE * pool.worth(requests).sum():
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
        """Return each load's type, its count of each kind, and how many nodes take it."""
        rng, program = np.random.default_rng(seed), Program(grows_by_columns=True)
        # A pod may be left out, at a price that any node beats.
        left_out = program.add_columns(np.full(len(wanted), 2 * self.prices.max()))
        for column, count in zip(left_out[:, None], wanted, strict=True):
            program.add_row(column, 1, count)
        columns: list[tuple[int, Amounts]] = []
        for _ in range(_ROUNDS):
            if program.minimum() is None:
                return []
            values = program.row_duals()
            types, loads = self._draw(values, rng)
            gains = loads @ values / self.prices[types]
            for best in np.argsort(-gains, kind="stable")[: 20 * len(wanted)].tolist():
                kinds = np.flatnonzero(loads[best])
                program.add_column(self.prices[types[best]], kinds, loads[best, kinds])
                columns.append((int(types[best]), loads[best]))
        if program.minimum() is None:
            return []
        nodes = (program.column_values()[len(wanted) :] + 1e-6).astype(np.int64)
        return [(*columns[column], int(nodes[column])) for column in np.flatnonzero(nodes)]

    def _draw(self, values: Floats, rng: np.random.Generator) -> tuple[Amounts, Amounts]:
        """Fill nodes of every type at random, each with a taste of its own among the kinds."""
        types = np.arange(max(_DRAWS_PER_ROUND, len(self.rooms))) % len(self.rooms)
        free, loads = self.rooms[types], np.zeros((len(types), len(self.sizes)), dtype=np.int64)
        taste = rng.random(loads.shape) * self.admits[types] * (values > 0)
        filling = np.arange(len(types))
        for _ in range(_MOST_PODS):
            fits = ((self.sizes <= free[filling, None]) | (self.sizes == 0)).all(axis=2)
            appetite = fits * taste[filling] * rng.random(fits.shape)
            hungry = appetite.any(axis=1)
            filling, kinds = filling[hungry], appetite[hungry].argmax(axis=1)
            loads[filling, kinds] += 1
            free[filling] -= self.sizes[kinds]
        return types, loads
