"""Make a draft hold by keeping nodes, and decide how many runs it has to hold in."""

import numpy as np

from kube_sunset.planner.search.problem import Draft, Problem
from kube_sunset.scheduler.kernel.native import Ints
from kube_sunset.scheduler.trials import run_trials

# Pairs of a number of runs and the work that they may take. A unit of work is about what the
# kernel spends to filter one node.
_TRIALS_FOR_WORK = ((800, 2.5e8), (200, 1.5e9))
_FEWEST_TRIALS = 6
# Enough to tell a draft that needs mending from one that needs luck.
SCREENING_TRIALS = 16
# With fewer runs than this, a rare failure could hide, so the draft gets spare nodes as well.
_ENOUGH_TRIALS = 100
_MARGIN = 0.004


def affordable_trials(work_per_trial: float) -> int:
    affordable = (min(runs, int(work // max(work_per_trial, 1))) for runs, work in _TRIALS_FOR_WORK)
    return max(_FEWEST_TRIALS, *affordable)


def repair(problem: Problem, draft: Draft, trials: int, seed: int) -> Draft:
    """Keep the nodes of stranded pods until the draft holds in `trials` runs in a row."""
    stranded_before = np.empty(0, dtype=np.int32)
    for attempt in range(len(draft.retired) + 1):
        script = problem.script(draft)
        outcome = run_trials(problem.simulation, script, trials, seed + attempt * trials)
        if not outcome.failures:
            break
        stranded = script[outcome.strandings > 0, 1]
        # A pod that fails again, with more room about, is held by a rule and not by room.
        stubborn = problem.simulation.home[np.intersect1d(stranded, stranded_before)]
        needed = nodes_to_keep(problem, stranded, at_least=2 ** max(attempt - 3, 0))
        draft = problem.keeping(draft, np.union1d(needed, stubborn if attempt > 1 else needed))
        stranded_before = stranded
    return draft


def nodes_to_keep(problem: Problem, stranded: Ints, at_least: int = 1) -> Ints:
    """Choose, among the stranded pods' nodes, enough to give them all room."""
    simulation = problem.simulation
    homes = simulation.home[stranded]
    homes = homes[np.sort(np.unique(homes, return_index=True)[1])]
    room = np.cumsum(simulation.allocatable[:2, homes], axis=1)
    lacking = simulation.requests[stranded, :2].sum(axis=0)
    return homes[: max(at_least, 1 + int((room < lacking[:, None]).any(axis=0).sum()))]


def with_margin(problem: Problem, draft: Draft, trials: int, bill: float) -> Draft:
    """Keep a few more nodes, from each zone in turn, if there were too few runs to do without."""
    if trials >= _ENOUGH_TRIALS:
        return draft
    order = roomiest_by_zone(problem, draft.retired)
    allowance = _MARGIN * (bill - problem.saving(draft))
    count = 1 + int((np.cumsum(problem.node_prices[order]) < allowance).sum())
    return problem.keeping(draft, order[:count])


def roomiest_by_zone(problem: Problem, nodes: Ints) -> Ints:
    """Order nodes by the room that keeping them gives, taking from each zone in turn."""
    simulation = problem.simulation
    room = simulation.free[0] * (simulation.usable & simulation.schedulable)
    nodes = nodes[np.argsort(-room[nodes], kind="stable")]
    zones = np.array([simulation.cluster.nodes[node].zone for node in nodes])
    turn = np.zeros(len(nodes))
    for zone in np.unique(zones):
        turn[zones == zone] = range((zones == zone).sum())
    ordered: Ints = nodes[np.argsort(turn, kind="stable")]
    return ordered
