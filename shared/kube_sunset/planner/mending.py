"""Make a proposal hold again after a small change, with as little change to it as will do.

The search's own trimming keeps the node of every stranded pod. In a tight swap one misplaced pod
strands many, so here a new order is tried first, and then one node at a time.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.planner import tuning
from kube_sunset.planner.search.filling import Filling
from kube_sunset.planner.search.proposal import Proposal
from kube_sunset.planner.search.trimming import affordable_runs, shortfall_of
from kube_sunset.scheduler.arrays import Ints, ints, positions
from kube_sunset.scheduler.trials import Op, run_trials, script_of


def mended(proposal: Proposal, budget: SearchBudget, *, shrunk: bool = False) -> Proposal:
    """It adds no node that the proposal does not. If the work runs out, it may still not hold.

    With `shrunk`, it has lost a node to retire already.
    """
    proposal = _within_limits(proposal)
    simulation, seed = proposal.problem.simulation, proposal.problem.situation.seed
    whole, began = len(proposal.retired), simulation.work
    run_trials(simulation, proposal.script, 1, seed)
    sure = min(affordable_runs(simulation.work - began), 2 * tuning.RECHECK_RUNS)
    while simulation.work - began < tuning.MENDING_WORK and budget.may_continue():
        seed += 2 * sure
        trials = run_trials(simulation, proposal.script, sure, seed, patience=4)
        if not trials.failures:
            break
        # Enough runs to see the failure again.
        runs = min(sure, max(tuning.SCREENING_RUNS, 2 * trials.runs))
        stranded = proposal.script[trials.strandings > 0, 1]
        proposal = _improved(proposal, stranded, runs, seed + sure, began + tuning.MENDING_WORK)
    return (
        _without_spare_additions(proposal, sure, seed)
        if shrunk or len(proposal.retired) < whole
        else proposal
    )


def nearer(proposal: Proposal, preferred: Ints, budget: SearchBudget) -> Proposal:
    """Retire preferred nodes in the place of others, wherever that holds and saves as much."""
    problem, simulation = proposal.problem, proposal.problem.simulation
    prices, end = problem.node_prices, simulation.work + tuning.MENDING_WORK
    wanted = np.intersect1d(preferred, proposal.partition.candidates)
    for other in np.setdiff1d(proposal.retired, wanted).tolist():
        for node in np.setdiff1d(wanted, proposal.retired).tolist():
            if simulation.work > end or not budget.may_continue():
                return proposal
            retired = ints(np.where(proposal.retired == other, node, proposal.retired))
            rival = Proposal.hardest_first(proposal.limits, retired, proposal.added)
            runs, seed = 2 * tuning.RECHECK_RUNS, problem.situation.seed
            if prices[node] >= prices[other] and _holds(rival, runs, seed):
                proposal = rival
                break
    return proposal


def _holds(proposal: Proposal, runs: int, seed: int) -> bool:
    return (
        proposal.is_allowed
        and not run_trials(proposal.problem.simulation, proposal.script, runs, seed).failures
        and not shortfall_of(proposal, seed)
    )


def _improved(proposal: Proposal, stranded: Ints, runs: int, seed: int, end: float) -> Proposal:
    simulation = proposal.problem.simulation

    def best_of(rivals: Iterator[Proposal]) -> tuple[float, Proposal]:
        best = np.inf, proposal
        for rival in (each for each in rivals if each.is_allowed):
            best = min(best, (_unplaced(rival, runs, seed), rival), key=lambda each: each[0])
            if not best[0] or simulation.work > end:
                break
        return best

    left, reordered = best_of(_other_orders(proposal, stranded))
    if left < tuning.MENDING_PROGRESS * _unplaced(proposal, runs, seed) or not left:
        return reordered
    _, fewer = best_of(proposal.keeping(ints([node])) for node in _to_keep(proposal, stranded))
    return proposal.keeping(simulation.home[stranded[:1]]) if fewer is proposal else fewer


def _unplaced(proposal: Proposal, runs: int, seed: int) -> float:
    """What the pods that find no node are worth, over all the runs."""
    simulation, script = proposal.problem.simulation, proposal.script
    strandings = run_trials(simulation, script, runs, seed, patience=runs).strandings
    failed = positions(strandings > 0)
    worth = proposal.partition.worth(simulation.requests[script[failed, 1]]) + tuning.EVICTION
    return float(worth @ strandings[failed])


def _other_orders(proposal: Proposal, stranded: Ints) -> Iterator[Proposal]:
    moves, limits = proposal.moves, proposal.limits
    adds = positions(moves[:, 0] == Op.ADD)
    for pod in stranded[: tuning.MENDING_PODS].tolist():
        at = int(np.argmax((moves[:, 0] == Op.EVICT) & (moves[:, 1] == pod)))
        others, fresh = np.delete(moves, at, axis=0), adds + (adds < at)
        # First of all, or first onto a new node: the nearest of those, earlier or later.
        for place in (0, *fresh[np.argsort(abs(fresh - at))][: tuning.MENDING_NODES].tolist()):
            yield replace(proposal, moves=script_of(others[:place], moves[[at]], others[place:]))
    yield Proposal.hardest_first(limits, proposal.retired, proposal.added)
    if len(adds):
        yield replace(proposal, moves=moves[np.argsort(moves[:, 0] != Op.ADD, kind="stable")])
        with proposal.problem.simulation.tentatively():
            filled = Filling(limits, proposal.retired).of_nodes(proposal.added)
        yield filled


def _to_keep(proposal: Proposal, stranded: Ints) -> list[int]:
    """Nodes that hold a stranded pod or would admit one, the cheapest first."""
    problem, simulation, retired = proposal.problem, proposal.problem.simulation, proposal.retired
    homes = np.unique(simulation.home[stranded[: tuning.MENDING_PODS]])
    admitting = retired[(simulation.static_mask(stranded[0]) & simulation.open)[retired]]
    roomy = admitting[np.argsort(problem.evictions_by_node[admitting], kind="stable")]
    nodes = np.union1d(homes, roomy[: tuning.MENDING_NODES])
    return sorted(
        nodes.tolist(), key=lambda n: (problem.node_prices[n], -problem.evictions_by_node[n])
    )


def _within_limits(proposal: Proposal) -> Proposal:
    """Keep, one by one, the node that most helps the limits that are broken."""
    limits, candidates = proposal.limits, proposal.partition.candidates
    while (over := limits.matrix @ proposal.columns > limits.bounds).any():
        helps = limits.matrix[over, : len(candidates)].sum(axis=0)
        helps *= np.isin(candidates, proposal.retired)
        if helps.max() <= 0:
            break
        proposal = proposal.keeping(candidates[[helps.argmax()]])
    return proposal


def _without_spare_additions(proposal: Proposal, runs: int, seed: int) -> Proposal:
    """A node that stays may leave a new one with nothing to do."""
    for at in positions(proposal.moves[:, 0] == Op.ADD)[::-1][: tuning.MENDING_ADDITIONS]:
        fewer = replace(proposal, moves=np.delete(proposal.moves, at, axis=0))
        proposal = fewer if _holds(fewer, runs, seed) else proposal
    return proposal
