"""Cordon each node as late as it can be, so that it has room for arrivals until then.

A node that goes later must be closed before an evicted pod could land on it, or that pod would
move twice. The search takes them all to be closed from the start.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from kube_sunset.model.reasons import Code
from kube_sunset.planner import tuning
from kube_sunset.planner.problem import Problem
from kube_sunset.planner.solution import Solution
from kube_sunset.planner.validate import PlannedStep, script_for, validate
from kube_sunset.scheduler.arrays import NOWHERE, Ints, positions
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.scheduler.trials import Op, run_trials


def with_fewest_cordons(solution: Solution) -> Solution:
    """The same fleet and the same evictions, validated again."""
    problem, changed = solution.problem, [each.partition for each in solution.proposals]
    for steps in later_cordons(problem, solution.steps, tuning.MOST_EVICTIONS_WITH_OPEN_NODES):
        # The fleet has held its scenarios, and the pods land as they did.
        unjudged = replace(problem, capacity=problem.capacity.without(list(Code)))
        validation = validate(unjudged, steps, changed)
        if not validation.faults:
            return replace(solution, steps=steps, validation=validation)
    return solution


def later_cordons(
    problem: Problem, steps: Sequence[PlannedStep], evictions: int
) -> Iterator[list[PlannedStep]]:
    """Yield the steps with ever fewer cordons put off. That ends with this many evictions."""
    simulation, never = problem.simulation, len(steps)
    before = accumulate((len(step.evict) for step in steps), initial=0)
    horizon = min(sum(count < evictions for count in before), never)
    given, latest = np.full((2, simulation.node_count), never)
    for at, step in reversed([*enumerate(steps)]):
        given[[*step.cordon]] = at
        latest[[*step.retire, *simulation.home[[*step.evict]]]] = at
    latest = np.minimum(latest, np.maximum(given, horizon))
    if (latest <= given).all():
        return
    script, runs = script_for(steps, empties_gone=True), tuning.CORDON_RUNS
    trials = run_trials(simulation, script, runs, problem.situation.seed, keep=runs)
    for margin in tuning.CORDON_MARGINS:
        due = latest.copy()
        for landed in trials.landed[:, script[:, 0] == Op.EVICT]:
            with simulation.tentatively():
                _close_rivals(
                    simulation, steps[:horizon], iter(landed.tolist()), due, never, margin
                )
        if (due <= given).all():
            return
        yield [replace(s, cordon=positions(due == at).tolist()) for at, s in enumerate(steps)]


def _close_rivals(
    simulation: Simulation,
    steps: Sequence[PlannedStep],
    destinations: Iterator[int],
    due: Ints,
    never: int,
    margin: int,
) -> None:
    """Follow one run, and bring forward the cordon of each node that nearly wins a pod."""
    for at, step in enumerate(steps):
        for offer in step.add:
            simulation.add(offer)
        for node in positions(due == at).tolist():
            simulation.cordon(node)
        for pod, to in zip(step.evict, destinations, strict=False):
            simulation.lift(pod)
            # Scores are relative to the nodes that are open, so they change with each cordon.
            while (is_open := (due > at) & (due < never)).any():
                scores = simulation.scores(pod)
                least = 0 if to == NOWHERE else max(scores[to] - margin, 0)
                if not len(rivals := positions(is_open & (scores[: len(due)] >= least))):
                    break
                due[rivals] = at
                for node in rivals.tolist():
                    simulation.cordon(node)
            simulation.place(pod, to)
