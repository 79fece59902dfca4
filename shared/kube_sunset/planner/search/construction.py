"""Proposals that are built in one go: a fleet from HiGHS, and an order that fills it."""

from collections.abc import Iterator

import numpy as np

from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.planner import tuning
from kube_sunset.planner.search.buying import Buyer
from kube_sunset.planner.search.filling import Filling
from kube_sunset.planner.search.fleet_model import FleetModel
from kube_sunset.planner.search.proposal import Proposal
from kube_sunset.scheduler.arrays import NOWHERE


def first_proposals(model: FleetModel, budget: SearchBudget) -> Iterator[Proposal]:
    """Yield the likeliest to be good first."""
    for fleet in _fleets(model, tuning.FIRST_WASTES, budget):
        if not len(fleet.added):
            yield fleet
            continue
        if is_loose(fleet):
            yield fleet  # with spare room, the pods will hardly need steering
        for cautious in (_is_large(fleet), not _is_large(fleet)):
            yield _bought(fleet, cautious=cautious)
            if not budget.may_continue():
                return
        with model.partition.simulation.tentatively():
            filled = Filling(fleet.limits, fleet.retired).of_nodes(fleet.added)
        yield filled
        yield fleet
        if len(fleet.added) > tuning.FEW_ADDITIONS:
            return


def further_proposals(model: FleetModel, budget: SearchBudget) -> Iterator[Proposal]:
    """Yield rivals to the first ones, for a partition that is too large for local search."""
    for fleet in _fleets(model, tuning.FURTHER_WASTES, budget):
        if not len(fleet.added):
            yield fleet
            continue
        for cautious in (False, True):
            if budget.may_continue():
                yield _bought(fleet, cautious=cautious)


def _fleets(
    model: FleetModel, wastes: tuple[float, ...], budget: SearchBudget
) -> Iterator[Proposal]:
    for waste in wastes:
        if budget.may_continue() and (fleet := model.choose(waste)):
            yield fleet


def _is_large(fleet: Proposal) -> bool:
    return len(fleet.evicted) > tuning.MANY_EVICTIONS


def _bought(fleet: Proposal, *, cautious: bool) -> Proposal:
    """Retire the fleet's nodes, and choose the new ones while filling them."""
    runs = 4 if _is_large(fleet) else tuning.SCREENING_RUNS
    by_patterns = len(fleet.added) >= tuning.MANY_ADDITIONS
    with fleet.partition.simulation.tentatively():
        return Buyer(Filling(fleet.limits, fleet.retired)).buy(
            runs, cautious=cautious, by_patterns=by_patterns
        )


def is_loose(proposal: Proposal) -> bool:
    """Whether the scenarios leave it much cpu and memory free."""
    partition, simulation = proposal.partition, proposal.partition.simulation
    if not partition.needs:
        return False
    hosts = np.r_[
        np.setdiff1d(partition.destinations, proposal.retired),
        simulation.node_count + proposal.added,
    ]
    running = partition.members & ~simulation.dies_with_node & (simulation.home != NOWHERE)
    requested = simulation.requests[running, :2].sum(axis=0)
    return bool(
        (requested < (1 - tuning.LOOSE) * simulation.host_room[hosts, :2].sum(axis=0)).all()
    )
