"""Drafts that are built in one go: a fleet from HiGHS, and an order that fills it."""

from collections.abc import Iterator

from kube_sunset.model.work import Work
from kube_sunset.planner.search.bins import Bins
from kube_sunset.planner.search.fleet import Fleet
from kube_sunset.planner.search.objective import Objective
from kube_sunset.planner.search.ordering import leaving, poured
from kube_sunset.planner.search.problem import Draft
from kube_sunset.planner.search.purchases import Buyer
from kube_sunset.planner.search.repair import SCREENING_TRIALS

# The shares of each node that the fleet model writes off, in the order in which they are tried.
_WASTES = (0.015, 0.05, 0.12)
_FURTHER_WASTES = (0.005, 0.001, 0.03, 0.08, 0.1)
# Too many for local search to mend what chance breaks, so the packing has to be cautious.
_MANY_EVICTIONS = 2000
# A fleet with more new nodes than this is not chosen again with more waste.
_FEW_ADDITIONS = 2
# Loads come in fractions, and with fewer new nodes too much is lost in rounding them.
_MANY_ADDITIONS = 60


def first_drafts(objective: Objective, work: Work) -> Iterator[Draft]:
    """Yield the likeliest to be good first."""
    pool = objective.pool
    for fleet in _fleets(objective, _WASTES, work):
        if not len(fleet.added):
            yield poured(pool, fleet)
            continue
        large = _is_large(objective, fleet)
        for cautious in (large, not large):
            yield _bought(objective, fleet, cautious=cautious)
            if not work.may_continue():
                return
        with pool.problem.simulation.tentatively():
            draft = Bins(pool, fleet.retired).for_fleet(fleet)
        yield draft
        yield poured(pool, fleet)
        if len(fleet.added) > _FEW_ADDITIONS:
            return


def further_drafts(objective: Objective, work: Work) -> Iterator[Draft]:
    """Yield rivals to the first drafts, for a pool that is too large for local search."""
    for fleet in _fleets(objective, _FURTHER_WASTES, work):
        if not len(fleet.added):
            yield poured(objective.pool, fleet)
            continue
        for cautious in (False, True):
            if work.may_continue():
                yield _bought(objective, fleet, cautious=cautious)


def _fleets(objective: Objective, wastes: tuple[float, ...], work: Work) -> Iterator[Fleet]:
    world = objective.pool.problem.simulation.world
    for waste in wastes:
        fleet = objective.fleets.choose(waste) if work.may_continue() else None
        if fleet and len(fleet.added) <= world.room - world.node_count:
            yield fleet


def _is_large(objective: Objective, fleet: Fleet) -> bool:
    return len(leaving(objective.pool, fleet.retired)) > _MANY_EVICTIONS


def _bought(objective: Objective, fleet: Fleet, *, cautious: bool) -> Draft:
    """Retire the fleet's nodes, and choose the new ones while filling them."""
    trials = 4 if _is_large(objective, fleet) else SCREENING_TRIALS
    with objective.pool.problem.simulation.tentatively():
        return Buyer(Bins(objective.pool, fleet.retired), objective.limits).draft(
            trials, cautious=cautious, by_loads=len(fleet.added) >= _MANY_ADDITIONS
        )
