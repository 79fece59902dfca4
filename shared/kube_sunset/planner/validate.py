"""The one validation of a whole plan. It knows nothing of how the plan was found."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kube_sunset.capacity.assessment import Shortfall
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.planner import tuning
from kube_sunset.planner.pending import would_preempt
from kube_sunset.planner.problem import Problem
from kube_sunset.planner.search.partition import Partition
from kube_sunset.planner.search.trimming import affordable_runs, shortfall_after
from kube_sunset.scheduler.arrays import Ints, Mask, ints
from kube_sunset.scheduler.trials import (
    Op,
    Script,
    Trials,
    follow,
    operations,
    run_trials,
    script_of,
    subjects,
)

# No search draws its seeds from this far up.
_FIRST_SEED = 2**62


@dataclass(frozen=True)
class PlannedStep:
    """A step as positions in the simulation, which is the form that is validated."""

    add: Sequence[int] = ()
    cordon: Sequence[int] = ()
    evict: Sequence[int] = ()
    retire: Sequence[int] = ()
    # Its evictions are not in the usual order.
    steered: bool = False


def script_for(steps: Sequence[PlannedStep], *, empties_gone: bool = False) -> Script:
    """With `empties_gone`, the nodes retired before the first eviction never linger."""
    parts = []
    for step in steps:
        empties_gone &= not step.evict
        removal = Op.DELETE if empties_gone else Op.RETIRE
        lists = (Op.ADD, step.add), (Op.CORDON, step.cordon), (Op.EVICT, step.evict)
        parts += [operations(op, some) for op, some in (*lists, (removal, step.retire)) if some]
    return script_of(*parts)


@dataclass(frozen=True)
class Validation:
    faults: tuple[str, ...] = ()
    # Keys of pods on a node to be retired that no step lists. They are checked as if listed.
    unlisted: tuple[str, ...] = ()
    stranded: Ints = field(default_factory=ints)
    shortfall: Shortfall | None = None
    # Pods that are stranded if the empty nodes retired at the start linger.
    need_empties_gone: Ints = field(default_factory=ints)
    runs: int = 0
    script: Script = field(default_factory=script_of)
    # [run, operation], for a few of the runs.
    landed: Ints = field(default_factory=ints)


def validate(
    problem: Problem,
    steps: Sequence[PlannedStep],
    changed: Sequence[Partition],
    *,
    again: bool = False,
    most_runs: int | None = None,
) -> Validation:
    """Apply the rules, then carry the steps out many times in the scheduler simulation.

    The scenarios are tried in the partitions that the steps change. A plan that is checked `again`
    is tried in them once, or sooner or later chance alone would withdraw it.
    """
    if faults := [*_blocks(problem, steps), *_order(problem, steps), *_group_sizes(problem, steps)]:
        return Validation(tuple(faults))
    simulation = problem.simulation
    seed = _FIRST_SEED + (problem.situation.seed % 2**30 << 30)
    script, need_gone, work = script_for(steps), ints(), simulation.work
    sample = run_trials(simulation, script, 2, seed, patience=2, keep=2)
    runs = affordable_runs((simulation.work - work) / 2)
    runs = min(runs, most_runs or runs)
    if sample.failures == 1 and steps[0].retire and not steps[0].evict:
        # Of those two runs, the first lets retired nodes linger and the second does not.
        lingering = run_trials(simulation, script, runs, seed, patience=runs)
        need_gone = script[lingering.strandings > 0, 1]
        script = script_for(steps, empties_gone=True)
        sample = run_trials(simulation, script, 2, seed, keep=2)
    trials = sample
    if not sample.failures:
        # Spare room is judged first, because a plan that lacks it would pass every run.
        pods = np.any([each.members for each in changed], axis=0) & np.ones_like(simulation.moved)
        if shortfall := _shortfall(problem, script, sample, pods, 1 if again else runs, seed):
            fault = f"The plan would take the room that is kept {shortfall.had.scenario.purpose}."
            return Validation((fault,), shortfall=shortfall)
        trials = run_trials(simulation, script, runs - 2, seed + 2, keep=runs)
    if trials.failures:
        stranded = script[(trials.strandings > 0) & (script[:, 0] == Op.EVICT), 1]
        keys = (simulation.pods[pod].key for pod in stranded)
        faults = [f"The successor of {key} could be left without a node." for key in keys]
        return Validation(tuple(faults), stranded=stranded)
    if len(strays := moved_twice(script, trials.landed)):
        keys = (simulation.pods[pod].key for pod in strays)
        faults = [f"The successor of {key} could land on a node that is to go." for key in keys]
        return Validation(tuple(faults), stranded=strays)
    landed = trials.landed[: tuning.DESTINATION_RUNS].copy()
    if faults := _preemptions(problem, script, landed):
        return Validation(tuple(faults))
    return Validation(need_empties_gone=need_gone, runs=runs, script=script, landed=landed)


def moved_twice(script: Script, landings: Ints) -> Ints:
    """The evicted pods that in some run land on a node which the script cordons later."""
    evicts = script[:, 0] == Op.EVICT
    strays = np.isin(landings[:, evicts], subjects(script, Op.CORDON)).any(axis=0)
    return ints(script[evicts, 1][strays])


def holds_on(problem: Problem, name: str) -> list[Reason]:
    """Waiting times are the planner's concern, and a node that is going anyway may be drained."""
    of_pods = problem.drain.blocks[name]
    return [
        reason
        for reason in problem.selection.rejected.get(name, of_pods)
        if reason in of_pods
        or (reason.code.verdict == "blocked" and reason.code != Code.BEING_DELETED)
    ]


def _blocks(problem: Problem, steps: Sequence[PlannedStep]) -> Iterator[str]:
    for name in problem.names(node for step in steps for node in step.retire):
        for reason in holds_on(problem, name):
            yield f"{name} may not be retired: {reason.message}"


def _order(problem: Problem, steps: Sequence[PlannedStep]) -> Iterator[str]:
    simulation = problem.simulation
    home, pods = simulation.home.tolist(), simulation.cluster.pods
    to_evict = set(problem.movable.tolist())
    left = Counter(home[pod] for pod in to_evict)
    closed = {node for node, is_open in enumerate(simulation.schedulable) if not is_open}
    for step in steps:
        closed.update(step.cordon)
        for pod in step.evict:
            if pod not in to_evict:
                yield f"{pods[pod].key} may not be evicted, or is evicted twice."
                continue
            if home[pod] not in closed:
                yield f"{pods[pod].key} is evicted from a node that is not cordoned."
            to_evict.remove(pod)
            left[home[pod]] -= 1
        for node in step.retire:
            if left[node] or node not in closed:
                yield f"{simulation.node_name(node)} is retired before it is cordoned and drained."
    retired = {node for step in steps for node in step.retire}
    for node in sorted({node for step in steps for node in step.cordon} - retired):
        yield f"{simulation.node_name(node)} is cordoned and never retired."


def _group_sizes(problem: Problem, steps: Sequence[PlannedStep]) -> Iterator[str]:
    situation, simulation = problem.situation, problem.simulation
    sizes = {name: max(group.size, len(group.nodes)) for name, group in situation.groups.items()}
    spare = dict(problem.selection.spare)
    for step in steps:
        for offer in step.add:
            group = situation.groups[simulation.offers[offer].group]
            sizes[group.name] += 1
            if group.max_size is not None and sizes[group.name] > group.max_size:
                yield f"Group {group.name} would exceed its maximum of {group.max_size}."
        for name in map(simulation.node_name, step.retire):
            going = any(
                r.code == Code.BEING_DELETED for r in problem.selection.rejected.get(name, ())
            )
            if (owner := situation.group_by_node.get(name)) and not going:
                sizes[owner.name] -= 1
                spare[owner.name] -= 1
                if spare[owner.name] == -1:
                    yield f"Group {owner.name} would fall below its minimum of {owner.min_size}."


def _shortfall(
    problem: Problem, script: Script, sample: Trials, pods: Mask, runs: int, seed: int
) -> Shortfall | None:
    """Try each scenario after as many runs of the plan as it asks for, if there is time."""
    capacity = problem.capacity
    if not capacity or runs < tuning.ENOUGH_RUNS:
        return shortfall_after(problem, script, sample.landed[:1], pods, seed)
    affordable = max(tuning.VALIDATION_SCENARIO_PODS // (int(pods.sum()) + 1), len(sample.landed))
    for scenario in capacity.scenarios:
        count = min(scenario.outcomes, affordable)
        trials = run_trials(problem.simulation, script, count, seed, patience=count, keep=count)
        alone = replace(problem, capacity=capacity.only(scenario))
        if shortfall := shortfall_after(alone, script, trials.landed, pods, seed):
            return shortfall
    return None


def _preemptions(problem: Problem, script: Script, landings: Ints) -> list[str]:
    """A moved peer or a lost domain may open full nodes to a Pending pod of high priority."""
    simulation, pods = problem.simulation, problem.pending.preemptors
    for landed in landings if pods else ():
        with simulation.tentatively():
            follow(simulation, script, landed)
            keys = [simulation.cluster.pods[p].key for p in pods if would_preempt(simulation, p)]
        if keys:
            return [f"Pending pod {key} could preempt running pods." for key in keys]
    return []
