"""The Python side of the local search in anneal.c."""

import ctypes
from ctypes import c_double, c_int64, c_uint64, c_void_p
from enum import IntEnum

import numpy as np

from kube_sunset.planner.search.limits import Limits
from kube_sunset.planner.search.ordering import hardest_first
from kube_sunset.planner.search.pools import Pool
from kube_sunset.planner.search.problem import Draft
from kube_sunset.scheduler.kernel import native
from kube_sunset.scheduler.kernel.native import Floats, fields
from kube_sunset.scheduler.trials import Op

_anneal = native.function("anneal", "world struct", "i32")
_FIRST_FIXED_RUNS, _MOST_FIXED_RUNS = 3, 24
_SPARE_SLOTS = 8
_UNUSED = -1
# As a share of a typical pod's worth.
_TEMPERATURE = 0.003


class Result(IntEnum):
    NO_FLEET = -1
    OUT_OF_WORK = 0
    SOLVED = 1


class _Walk(native.Struct):
    _fields_ = (
        *fields(c_int64, "nodes offers pods slots rows streak work_limit trial_limit fixed_runs"),
        *fields(c_double, "target temperature"),
        *fields(c_void_p, "node_ids offer_ids pod_ids homes empty costs worth limits bounds state"),
        *fields(c_uint64, "random next_seed"),
        ("seeds", c_uint64 * _MOST_FIXED_RUNS),
    )


class Walker:
    """A draft that local search changes. It need not be a solution between calls."""

    def __init__(self, pool: Pool, limits: Limits, costs: Floats, draft: Draft, seed: int) -> None:
        self._pool = pool
        problem, nodes = pool.problem, len(pool.candidates)
        by_price = np.argsort(costs[nodes:], kind="stable")
        self._offers = pool.offers[by_price]
        columns = np.concatenate([np.arange(nodes), nodes + by_price])
        world = problem.simulation.world
        slots = min(len(draft.added) + _SPARE_SLOTS, world.room - world.node_count)
        slots *= len(pool.offers) > 0

        self._state = np.zeros(nodes + 2 * slots + len(pool.pods), dtype=np.int32)
        self._retired, self._slots, self._order = np.split(self._state, [nodes, nodes + slots])
        self._load(draft)
        worth = pool.worth(pool.requests)
        typical = float(worth.mean()) if len(worth) else 0.0
        seed = seed % 2**32 << 30
        self._walk = _Walk(
            nodes=nodes,
            offers=len(pool.offers),
            pods=len(pool.pods),
            slots=slots,
            rows=len(limits.bounds),
            temperature=_TEMPERATURE * typical,
            random=seed,
            next_seed=seed + _FIRST_FIXED_RUNS,
            fixed_runs=_FIRST_FIXED_RUNS,
            seeds=tuple(range(seed, seed + _FIRST_FIXED_RUNS)),
        )
        self._walk.point_to(
            {
                "node_ids": pool.candidates,
                "offer_ids": self._offers,
                "pod_ids": pool.pods,
                "homes": pool.homes,
                "empty": problem.evictions_by_node[pool.candidates] == 0,
                "costs": costs[columns],
                "worth": worth + 0.1 * typical + 1e-9,
                "limits": np.ascontiguousarray(limits.matrix[:, columns]),
                "bounds": limits.bounds,
                "state": self._state,
            }
        )

    def seek(self, saving: float, streak: int, work: float) -> Result:
        """Look for a draft that saves this much and holds in `streak` fresh runs in a row."""
        walk = self._walk
        walk.target, walk.streak, walk.work_limit = -saving + 1e-9, streak, int(work)
        # A few pods have only so many orders.
        walk.trial_limit = 2 * streak + 50 + (len(self._order) + walk.nodes) ** 2
        return Result(_anneal(self._pool.problem.simulation.world, ctypes.addressof(walk)))

    def draft(self) -> Draft:
        pool = self._pool
        subject = np.concatenate([pool.pods, self._offers[self._slots]])
        active = np.concatenate([self._retired[pool.homes] > 0, self._slots != _UNUSED])
        items = self._order[active[self._order]]
        moves = np.column_stack(
            [np.where(items < len(pool.pods), Op.EVICT, Op.ADD), subject[items]]
        )
        return Draft(pool.candidates[self._retired > 0], moves.astype(np.int32))

    def _load(self, draft: Draft) -> None:
        pool, added = self._pool, draft.added
        self._retired[:] = np.isin(pool.candidates, draft.retired)
        self._slots[:] = _UNUSED
        self._slots[: len(added)] = np.argsort(self._offers)[np.searchsorted(pool.offers, added)]
        is_add = draft.moves[:, 0] == Op.ADD
        active = np.searchsorted(pool.pods, draft.moves[:, 1])
        active[is_add] = len(pool.pods) + np.arange(len(added))
        # A pod that stays waits among the last evictions, where one of its size belongs.
        by_difficulty = hardest_first(pool)
        rank = np.argsort(by_difficulty)
        resting = by_difficulty[~np.isin(by_difficulty, active)]
        tail = np.flatnonzero(is_add).max(initial=-1) + 1
        places = tail + np.searchsorted(np.sort(rank[active[tail:]]), rank[resting])
        unused = len(pool.pods) + np.arange(len(added), len(self._slots))
        self._order[:] = np.concatenate([np.insert(active, places, resting), unused])
