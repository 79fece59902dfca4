"""Cut a draft into steps, as plainly as the scheduler allows.

The plainest plan drains one node at a time, the best-paying first, each in the usual eviction
order. The tighter the packing, the more of the draft's own order has to stay.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from kube_sunset.eviction.order import eviction_order
from kube_sunset.planner.search.problem import Draft, Problem
from kube_sunset.planner.stages import Stage
from kube_sunset.scheduler.trials import Op, Script, script_of

_MOST_EVICTIONS = 40
# A larger plan puts several nodes in a step.
_MOST_SINGLE_NODE_STEPS = 100
_STEERED_SHARES = (0.0, 0.2, 0.5)


def arrangements(problem: Problem, draft: Draft, *, thorough: bool) -> Iterator[list[Stage]]:
    """Yield ways to carry out the draft's drains. The last is the draft's own order."""
    for share in _STEERED_SHARES if thorough else ():
        yield _in_usual_order(problem, _cut(problem, draft, _node_by_node(problem, draft, share)))
    stages = _cut(problem, draft, draft.moves)
    usual = _in_usual_order(problem, stages)
    yield usual
    if thorough:
        yield _departing(
            stages, usual, lambda own, plain: plain if own.add else _protected_last(problem, own)
        )
        yield _departing(stages, usual, lambda own, _: _protected_last(problem, own))
    yield _departing(stages, usual, lambda own, _: own)


def _node_by_node(problem: Problem, draft: Draft, steered_share: float) -> Script:
    """New nodes keep their pods. Before and after them, all but a share are sorted by node."""

    def by_node(moves: Script) -> Script:
        steered, rest = np.split(moves, [round(len(moves) * steered_share)])
        homes = problem.simulation.home[rest[:, 1]]
        pay = problem.node_prices[homes] / problem.evictions_by_node[homes]
        return script_of(steered, rest[np.lexsort((homes, -pay))])

    adds = np.flatnonzero(draft.moves[:, 0] == Op.ADD)
    head, middle, tail = np.split(draft.moves, [adds[0], adds[-1] + 1] if len(adds) else [0, 0])
    return script_of(by_node(head), middle, by_node(tail))


def _cut(problem: Problem, draft: Draft, moves: Script) -> list[Stage]:
    home, left = problem.simulation.home.tolist(), problem.evictions_by_node.tolist()
    draining = sorted(node for node in draft.retired.tolist() if left[node])
    fewest = 1 if len(draining) <= _MOST_SINGLE_NODE_STEPS else _MOST_EVICTIONS // 2
    stages: list[Stage] = []
    add: list[int] = []
    evict: list[int] = []
    retire: list[int] = []
    unfinished: set[int] = set()
    for op, subject in moves.tolist():
        whole_nodes = len(evict) >= fewest and not unfinished
        if evict and (op == Op.ADD or whole_nodes or len(evict) == _MOST_EVICTIONS):
            stages.append(Stage(add, (), evict, sorted(retire)))
            add, evict, retire, unfinished = [], [], [], set()
        if op == Op.ADD:
            add.append(subject)
            continue
        node = home[subject]
        evict.append(subject)
        unfinished.add(node)
        left[node] -= 1
        if not left[node]:
            retire.append(node)
            unfinished.remove(node)
    if add or evict:
        stages.append(Stage(add, (), evict, sorted(retire)))
    if stages:
        stages[0] = replace(stages[0], cordon=draining)
    return stages


def _in_usual_order(problem: Problem, stages: list[Stage]) -> list[Stage]:
    pods, settings = problem.simulation.cluster.pods, problem.situation.policy.eviction
    ordered = []
    for stage in stages:
        position = {id(pods[pod]): pod for pod in stage.evict}
        evict = eviction_order([pods[pod] for pod in stage.evict], settings)
        ordered.append(replace(stage, evict=[position[id(pod)] for pod in evict]))
    return ordered


def _protected_last(problem: Problem, stage: Stage) -> Stage:
    return replace(stage, evict=sorted(stage.evict, key=lambda pod: problem.protected[pod]))


def _departing(
    stages: list[Stage], usual: list[Stage], choose: Callable[[Stage, Stage], Stage]
) -> list[Stage]:
    chosen = [(choose(own, plain), plain) for own, plain in zip(stages, usual, strict=True)]
    return [replace(stage, steered=stage.evict != plain.evict) for stage, plain in chosen]
