"""What the room that a plan keeps costs, and which workloads need it."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from kube_sunset.explain.replanning import Replanner
from kube_sunset.model.plan import SpareRoom
from kube_sunset.model.reasons import Code, ObjectRef
from kube_sunset.planner import tuning
from kube_sunset.planner.problem import Problem
from kube_sunset.planner.search.fleet_model import FleetModel
from kube_sunset.planner.search.limits import Limits
from kube_sunset.planner.search.partition import split
from kube_sunset.planner.solution import Solution
from kube_sunset.pricing.bill import Bill
from kube_sunset.pricing.commitments import Terms
from kube_sunset.pricing.cover import cover_of
from kube_sunset.scheduler.arrays import Ints, positions
from kube_sunset.scheduler.simulation import Simulation

_MOST_WORKLOADS = 20


def spare_room(solution: Solution, replanner: Replanner) -> SpareRoom | None:
    """The room that `--survive` keeps, beside the plan without it."""
    problem = solution.problem
    scenario = next((s for s in problem.capacity.scenarios if s.code is Code.SURVIVAL), None)
    if scenario is None:
        return None
    cost = replanner.saving_with({"plan": {"survive": "none"}})
    pods = np.setdiff1d(positions(scenario.dependants), problem.capacity.excused(scenario))
    workloads = workloads_of(problem.simulation, pods)
    return SpareRoom(
        purpose=scenario.purpose,
        monthly_cost=estimated_cost(solution, Code.SURVIVAL) if cost is None else cost,
        estimated=cost is None,
        workloads=tuple(workloads[:_MOST_WORKLOADS]),
        more_workloads=len(workloads[_MOST_WORKLOADS:]),
    )


def workloads_of(simulation: Simulation, pods: Ints) -> list[ObjectRef]:
    """The workloads of these pods, those that request the most cpu first."""
    _, first, of_pod = np.unique(simulation.class_of[pods], True, True)
    cpu: Counter[tuple[str, str, str]] = Counter()
    for pod, amount in zip(
        pods[first], np.bincount(of_pod, simulation.requests[pods, 0]), strict=True
    ):
        record = simulation.pods[pod]
        owner = simulation.cluster.workload_of(record)
        kind, name = (owner.kind, owner.name) if owner else ("Pod", record.name)
        cpu[kind, record.namespace, name] += amount
    return [
        ObjectRef(kind=k, namespace=space, name=name) for (k, space, name), _ in cpu.most_common()
    ]


def estimated_cost(solution: Solution, *codes: Code) -> float | None:
    """Compare with the fleet that a search without these scenarios would start from."""
    problem = solution.problem
    free = (
        node.name
        for node in problem.selection.ordered
        if all(reason.code in codes for reason in problem.blocked.get(node.name, ()))
    )
    bare = replace(problem.among(free), capacity=problem.capacity.without(codes))
    if (bill := estimated_bill(bare)) is None:
        return None
    return max(0, round(Bill.today(bare.prices).monthly_saving(bill) - solution.monthly_saving, 2))


def bill_under(problem: Problem, undone: Collection[str], terms: Sequence[Terms]) -> Bill | None:
    """The fleet that a search would start from if only these commitments were left."""
    situation = problem.situation
    lasting = (
        name
        for name in problem.names(problem.candidates)
        if situation.group_by_node[name].name not in undone
    )
    cover = cover_of(Bill.today(problem.prices).under(terms), problem.offers.offers)
    return estimated_bill(replace(problem.among(lasting), cover=cover))


def estimated_bill(problem: Problem) -> Bill | None:
    """The bill of the fleet that a search would start from."""
    fleets = [
        FleetModel(Limits(each, each.needs)).choose(tuning.FIRST_WASTES[0])
        for each in split(problem)
    ]
    if not all(fleets):
        return None
    retired = problem.names(node for fleet in fleets if fleet for node in fleet.retired)
    added = (problem.simulation.offers[offer] for fleet in fleets if fleet for offer in fleet.added)
    return Bill.today(problem.prices).after(retired, added)
