"""Cut a proposal into steps, as plainly as the scheduler allows.

The plainest plan drains one node at a time, the best-paying first, each in the usual eviction
order. The tighter the packing, the more of the proposal's own order has to stay.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from kube_sunset.capacity.assessment import Shortfall
from kube_sunset.eviction.order import eviction_order
from kube_sunset.planner import tuning
from kube_sunset.planner.problem import Problem
from kube_sunset.planner.search.proposal import Proposal, ranked
from kube_sunset.planner.search.trimming import affordable_runs, given_way, trimmed
from kube_sunset.planner.validate import PlannedStep, Validation, script_for
from kube_sunset.scheduler.arrays import Ints, ints
from kube_sunset.scheduler.trials import Op, Script, operations, run_trials, script_of


class Attempts:
    """Ever more cautious ways to carry out one partition's proposals."""

    def __init__(self, proposals: list[Proposal]) -> None:
        self._partition = max((each.partition for each in proposals), key=lambda p: len(p.offers))
        self._seed = self._partition.problem.situation.seed
        # What validation last had against it.
        self._fault: Ints | Shortfall | None = None
        self._attempts = self._in_turn(proposals)
        self.current = next(self._attempts, None)

    def answer(self, validation: Validation) -> None:
        """Go on to the next attempt, unless the fault is another partition's."""
        shortfall, members = validation.shortfall, self._partition.members
        pods = shortfall.pods if shortfall else validation.stranded
        if members[pods].any() or not len(pods):
            self._fault = shortfall or pods[members[pods]]
            self.current = next(self._attempts, None)

    def _in_turn(self, proposals: list[Proposal]) -> Iterator[tuple[Proposal, list[PlannedStep]]]:
        setbacks = 0
        while proposals := ranked(self._partition, [each for each in proposals if each.is_allowed]):
            proposal, *proposals = proposals
            thorough = len(proposal.evicted) <= tuning.MOST_TO_REARRANGE
            is_small = len(proposal.evicted) <= tuning.MANY_EVICTIONS
            self._fault, tried = None, []
            for steps in _arrangements(proposal, thorough=thorough):
                self._seed += tuning.ARRANGEMENT_RUNS
                if steps not in tried and (not thorough or self._is_promising(proposal, steps)):
                    yield proposal, steps
                    # Another order leaves the same room in other places, which seldom helps.
                    if isinstance(self._fault, Shortfall) and not is_small:
                        break
                tried.append(steps)
            setbacks += 1
            proposals.append(self._trimmed(proposal, setbacks))

    def _is_promising(self, proposal: Proposal, steps: list[PlannedStep]) -> bool:
        empty = proposal.retired[proposal.problem.evictions_by_node[proposal.retired] == 0]
        script = script_of(operations(Op.DELETE, empty), script_for(steps))
        simulation = self._partition.simulation
        return not run_trials(simulation, script, tuning.ARRANGEMENT_RUNS, self._seed).failures

    def _trimmed(self, proposal: Proposal, setbacks: int) -> Proposal:
        """Return one that retires fewer nodes, by more after each setback."""
        runs = affordable_runs(3000 * len(proposal.moves)) // 4
        if self._fault is None:
            fewer = trimmed(proposal, runs, self._seed)
            if len(fewer.retired) < len(proposal.retired):
                return fewer
        fault = ints() if self._fault is None else self._fault
        return trimmed(given_way(proposal, fault, 2 ** max(setbacks - 4, 0)), runs, self._seed)


def sequence(
    problem: Problem, partitions: Sequence[Attempts]
) -> tuple[list[Proposal], list[PlannedStep]]:
    """Join the present attempts: empty nodes first, and then the partitions that pay best."""
    chosen = [each.current for each in partitions if each.current]
    chosen.sort(key=lambda each: -each[0].gain() / (len(each[0].evicted) + 1))
    retired = np.concatenate([proposal.retired for proposal, _ in chosen])
    empty = np.sort(retired[problem.evictions_by_node[retired] == 0])
    # Deleting a dead node brings its pods back, which must not happen in the middle of a drain.
    is_dead = np.isin(empty, problem.simulation.home[problem.pending.returning])
    first, last = (
        [PlannedStep(cordon=nodes, retire=nodes)] if nodes else []
        for nodes in (empty[~is_dead].tolist(), empty[is_dead].tolist())
    )
    drains = [step for _, steps in chosen for step in steps]
    return [proposal for proposal, _ in chosen], [*first, *drains, *last]


def _arrangements(proposal: Proposal, *, thorough: bool) -> Iterator[list[PlannedStep]]:
    """Yield ways to carry out the proposal's drains. The last is the proposal's own order."""
    problem = proposal.problem
    if thorough and problem.capacity:
        # With every new node there first, no moment has less room for arrivals than the end.
        roomy = proposal.moves[np.argsort(proposal.moves[:, 0] != Op.ADD, kind="stable")]
        if proposal.limits.allow(proposal.retired, roomy):
            moves = _node_by_node(problem, replace(proposal, moves=roomy), 0)
            yield _in_usual_order(problem, _cut(problem, proposal, moves))
    for share in tuning.STEERED_SHARES if thorough else ():
        yield _in_usual_order(
            problem, _cut(problem, proposal, _node_by_node(problem, proposal, share))
        )
    steps = _cut(problem, proposal, proposal.moves)
    usual = _in_usual_order(problem, steps)
    yield usual
    if thorough:
        yield _departing(
            steps, usual, lambda own, plain: plain if own.add else _protected_last(problem, own)
        )
        yield _departing(steps, usual, lambda own, _: _protected_last(problem, own))
    yield _departing(steps, usual, lambda own, _: own)


def _node_by_node(problem: Problem, proposal: Proposal, steered_share: float) -> Script:
    """New nodes keep their pods. Before and after them, all but a share are sorted by node."""

    def by_node(moves: Script) -> Script:
        steered, rest = np.split(moves, [round(len(moves) * steered_share)])
        homes = problem.simulation.home[rest[:, 1]]
        pay = problem.node_prices[homes] / problem.evictions_by_node[homes]
        return script_of(steered, rest[np.lexsort((homes, -pay))])

    adds = np.flatnonzero(proposal.moves[:, 0] == Op.ADD)
    head, middle, tail = np.split(proposal.moves, [adds[0], adds[-1] + 1] if len(adds) else [0, 0])
    return script_of(by_node(head), middle, by_node(tail))


def _cut(problem: Problem, proposal: Proposal, moves: Script) -> list[PlannedStep]:
    home, left = problem.simulation.home.tolist(), problem.evictions_by_node.tolist()
    draining = sorted(node for node in proposal.retired.tolist() if left[node])
    fewest = (
        1 if len(draining) <= tuning.MOST_SINGLE_NODE_STEPS else tuning.MOST_EVICTIONS_IN_STEP // 2
    )
    steps: list[PlannedStep] = []
    add: list[int] = []
    evict: list[int] = []
    retire: list[int] = []
    unfinished: set[int] = set()
    for op, subject in moves.tolist():
        whole_nodes = len(evict) >= fewest and not unfinished
        if evict and (op == Op.ADD or whole_nodes or len(evict) == tuning.MOST_EVICTIONS_IN_STEP):
            steps.append(PlannedStep(add, (), evict, sorted(retire)))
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
        steps.append(PlannedStep(add, (), evict, sorted(retire)))
    if steps:  # `with_fewest_cordons` puts off those that can wait
        steps[0] = replace(steps[0], cordon=draining)
    return steps


def _in_usual_order(problem: Problem, steps: list[PlannedStep]) -> list[PlannedStep]:
    pods, settings = problem.simulation.cluster.pods, problem.situation.policy.eviction
    ordered = []
    for step in steps:
        position = {id(pods[pod]): pod for pod in step.evict}
        evict = eviction_order([pods[pod] for pod in step.evict], settings)
        ordered.append(replace(step, evict=[position[id(pod)] for pod in evict]))
    return ordered


def _protected_last(problem: Problem, step: PlannedStep) -> PlannedStep:
    return replace(step, evict=sorted(step.evict, key=lambda pod: problem.protected[pod]))


def _departing(
    steps: list[PlannedStep],
    usual: list[PlannedStep],
    choose: Callable[[PlannedStep, PlannedStep], PlannedStep],
) -> list[PlannedStep]:
    chosen = [(choose(own, plain), plain) for own, plain in zip(steps, usual, strict=True)]
    return [replace(step, steered=step.evict != plain.evict) for step, plain in chosen]
