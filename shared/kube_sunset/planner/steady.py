"""Advice stays put: the last run's plan stands while a new one is hardly better."""

from collections import Counter
from collections.abc import Iterator

from kube_sunset.model.memory import Memory, PastStep
from kube_sunset.model.plan import Addition, Eviction, Step
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.planner import tuning
from kube_sunset.planner.mending import nearer
from kube_sunset.planner.problem import Problem
from kube_sunset.planner.repair import replanned
from kube_sunset.planner.solution import Solution, validated


def remembered(solution: Solution) -> tuple[PastStep, ...]:
    """A plan that is too long for a state record is remembered by its nodes' clocks alone."""
    problem, simulation = solution.problem, solution.problem.simulation
    if sum(len(step.evict) + len(step.retire) for step in solution.steps) > tuning.MOST_REMEMBERED:
        return ()
    return tuple(
        PastStep(
            add=tuple(
                (each.group, each.instance_type, each.zone)
                for each in map(simulation.offers.__getitem__, step.add)
            ),
            evict=tuple(simulation.pods[pod].key for pod in step.evict),
            retire=tuple(problem.names(step.retire)),
        )
        for step in solution.steps
    )


def as_last_time(problem: Problem, fresh: Solution, budget: SearchBudget) -> Solution | None:
    """The last plan mended for this reading or, if that saves clearly less, the fresh one with as
    many of the last one's nodes as will do.
    """
    memory = problem.situation.memory
    if memory is None or not budget.may_continue():
        return None
    steps, candidates = [*_steps(problem, memory)], problem.names(problem.candidates)
    allowed = problem.selection.previous.intersection(candidates)
    if not (nodes := [name for step in steps for name in step.retire if name in allowed]):
        return None
    solution, last = replanned(problem, steps, nodes, budget), problem.simulation.nodes_named(nodes)
    if not is_nearly_as_good(solution, fresh):
        solution = validated(problem, [[nearer(each, last, budget)] for each in fresh.proposals])
    return solution if is_nearly_as_good(solution, fresh) else None


def is_nearly_as_good(steady: Solution, fresh: Solution) -> bool:
    return steady.gain >= (1 - tuning.WORTH_A_NEW_WAIT) * fresh.gain


def _steps(problem: Problem, memory: Memory) -> Iterator[Step]:
    """Without the new nodes that have joined since."""
    since, nodes = memory.observed_at, problem.situation.cluster.nodes
    joined = Counter(
        (n.instance_type, n.zone) for n in nodes if since and n.created and n.created > since
    )
    for step in memory.last_plan:
        add = []
        for group, instance_type, zone in step.add:
            joined[instance_type, zone] -= 1
            if joined[instance_type, zone] < 0:
                add += [Addition(name="", node_group=group, instance_type=instance_type, zone=zone)]
        keys = (key.partition("/") for key in dict.fromkeys(step.evict))
        evict = (Eviction(namespace=namespace, name=name, to="") for namespace, _, name in keys)
        yield Step(add=tuple(add), evict=tuple(evict), retire=step.retire)
