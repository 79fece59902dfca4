"""Make a draft hold by keeping nodes, and decide how many runs it has to hold in."""

import math

import numpy as np

from kube_sunset.optimizer.problem import Draft, Problem
from kube_sunset.scheduler.kernel.native import Ints
from kube_sunset.scheduler.trials import run_trials

MOST_TRIALS, FEWEST_TRIALS = 600, 6
# A unit of work is about what the kernel spends to filter one node.
_TRIAL_WORK = 1.2e9
# With fewer runs than this, a rare failure could hide, so the draft gets spare nodes as well.
_ENOUGH_TRIALS = 200


def affordable_trials(work_per_trial: float) -> int:
    return int(np.clip(_TRIAL_WORK // max(work_per_trial, 1), FEWEST_TRIALS, MOST_TRIALS))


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


def with_margin(problem: Problem, draft: Draft, trials: int) -> Draft:
    """In each zone, keep one more node for each factor of four by which the runs fall short."""
    spare = math.ceil(math.log(_ENOUGH_TRIALS / trials, 4)) if trials < _ENOUGH_TRIALS else 0
    simulation = problem.simulation
    usable = (simulation.usable & simulation.schedulable)[draft.retired]
    retired = draft.retired[usable]
    emptiest = retired[np.argsort(-simulation.free[0, retired], kind="stable")]
    zones = np.array([simulation.cluster.nodes[node].zone for node in emptiest])
    kept = [node for zone in np.unique(zones) for node in emptiest[zones == zone][:spare]]
    return problem.keeping(draft, np.array(kept, dtype=np.int32))
