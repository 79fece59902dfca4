"""Try a proposal in the simulation, and make it hold by keeping some of its nodes."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from kube_sunset.capacity.assessment import Shortfall
from kube_sunset.planner import tuning
from kube_sunset.planner.problem import Problem
from kube_sunset.planner.search.proposal import Proposal
from kube_sunset.scheduler.arrays import Floats, Ints, Mask, ints
from kube_sunset.scheduler.trials import Script, follow, run_trials


def affordable_runs(work_per_run: float) -> int:
    affordable = (
        min(runs, int(work // max(work_per_run, 1))) for runs, work in tuning.RUNS_FOR_WORK
    )
    return max(tuning.FEWEST_RUNS, *affordable)


@contextmanager
def after_run(problem: Problem, script: Script, landed: Ints) -> Iterator[None]:
    """Let the simulation show the cluster as one run of a script left it."""
    with problem.simulation.tentatively():
        follow(problem.simulation, script, landed)
        problem.pending.place()
        yield


def shortfall_after(
    problem: Problem, script: Script, landings: Ints, pods: Mask, seed: int
) -> Shortfall | None:
    for turn, landed in enumerate(landings if problem.capacity else ()):
        with after_run(problem, script, landed):
            if shortfall := problem.capacity.shortfall(pods, seed + 1000 * turn):
                return shortfall
    return None


def shortfall_of(proposal: Proposal, seed: int, *, quick: bool = False) -> Shortfall | None:
    """What the fleet that a proposal leaves would lack in some scenario."""
    problem, members = proposal.problem, proposal.partition.members
    if not (problem.capacity and len(proposal.retired)):
        return None
    runs = int(np.clip(tuning.SCENARIO_PODS // (members.sum() + 1), 1, tuning.SCENARIO_RUNS))
    runs = min(runs, tuning.QUICK_SCENARIO_RUNS) if quick else runs
    trials = run_trials(problem.simulation, proposal.script, runs, seed, patience=runs, keep=runs)
    return shortfall_after(problem, proposal.script, trials.landed, members, seed)


def trimmed(proposal: Proposal, runs: int, seed: int, *, with_room: bool = False) -> Proposal:
    """Keep nodes until it holds in so many runs in a row and, `with_room`, in every scenario."""
    simulation, stranded_before, shortfalls = proposal.problem.simulation, ints(), 0
    for attempt in range(len(proposal.retired) + 1):
        script = proposal.script
        trials = run_trials(simulation, script, runs, seed + attempt * runs)
        if trials.failures:
            stranded = script[trials.strandings > 0, 1]
            # A pod that fails again, with more room about, is held by a rule and not by room.
            stubborn = simulation.home[np.intersect1d(stranded, stranded_before)]
            proposal = given_way(proposal, stranded, 2 ** max(attempt - 3, 0))
            proposal = proposal.keeping(stubborn) if attempt > 1 else proposal
            stranded_before = stranded
        elif with_room and (shortfall := shortfall_of(proposal, seed)):
            proposal = given_way(proposal, shortfall, 2 ** max(shortfalls - 3, 0), shortfalls)
            shortfalls += 1
        else:
            break
    return proposal


def given_way(
    proposal: Proposal, fault: Ints | Shortfall, at_least: int, times: int = 0
) -> Proposal:
    """Keep enough nodes to mend a fault: pods that were stranded, or a scenario's shortfall."""
    simulation = proposal.problem.simulation
    if isinstance(fault, Shortfall):
        weights = fault.had.weights
        missing = step_up(fault, times)
        nodes = _to_make_up(proposal.problem, proposal.retired, weights, missing)
        count = 1 + int((np.cumsum(weights[nodes]) < missing).sum())
    else:
        homes = simulation.home[fault]
        nodes = homes[np.sort(np.unique(homes, return_index=True)[1])]
        room = np.cumsum(simulation.allocatable[:2, nodes], axis=1)
        lacking = simulation.requests[fault, :2].sum(axis=0)
        count = 1 + int((room < lacking[:, None]).any(axis=0).sum())
    if not np.isin(nodes, proposal.retired).any():
        return proposal.keeping(proposal.retired[-at_least:])
    return proposal.keeping(nodes[: max(count, at_least)])


def step_up(shortfall: Shortfall, times: int) -> float:
    """How much more to give a fleet that has been short so many times before."""
    least = tuning.LEAST_SHORTFALL * shortfall.had.at_least * tuning.SHORTFALL_GROWTH**times
    return max(shortfall.missing, least)


def with_margin(proposal: Proposal, runs: int) -> Proposal:
    """Keep a few more nodes, from each zone in turn, if there were too few runs to do without."""
    if runs >= tuning.ENOUGH_RUNS:
        return proposal
    problem, simulation = proposal.problem, proposal.problem.simulation
    room = (simulation.free[0] * simulation.open)[proposal.retired]
    order = _zones_in_turn(problem, proposal.retired[np.argsort(-room, kind="stable")])
    allowance = tuning.MARGIN * (proposal.partition.bill - proposal.gain())
    return proposal.keeping(
        order[: 1 + int((np.cumsum(problem.node_prices[order]) < allowance).sum())]
    )


def _to_make_up(problem: Problem, retired: Ints, weights: Floats, missing: float) -> Ints:
    """Order the nodes that would help by what they cost for the part that is wanted."""
    nodes = retired[(weights[retired] > 0) & problem.simulation.open[retired]]
    cost = problem.node_prices[nodes] / np.minimum(weights[nodes], max(missing, 1))
    return _zones_in_turn(problem, nodes[np.lexsort((-problem.evictions_by_node[nodes], cost))])


def _zones_in_turn(problem: Problem, nodes: Ints) -> Ints:
    zones, turn = problem.simulation.constraints.zone[nodes], np.zeros(len(nodes))
    for zone in np.unique(zones):
        turn[zones == zone] = range((zones == zone).sum())
    ordered: Ints = nodes[np.argsort(turn, kind="stable")]
    return ordered
