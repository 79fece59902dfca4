"""Plan the rest of an approved plan again, for a cluster that has changed since.

What was approved is an outcome and its limits. Its nodes and its order stand while they validate,
and only then is there a search, among the same nodes.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import chain

import numpy as np
from msgspec import structs

from kube_sunset.capacity.kept import keeping_room_of
from kube_sunset.drain.assume_ready import assume_ready
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.frozen import EMPTY
from kube_sunset.model.node import CORDONED_BY, DRAINED_BY
from kube_sunset.model.plan import Addition, Plan, Step
from kube_sunset.model.policy.tables import GroupSettings
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.model.selectors import RETIRING_TAINT
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import counted
from kube_sunset.planner import tuning
from kube_sunset.planner.approval import Approval, saving_of
from kube_sunset.planner.cordons import later_cordons, with_fewest_cordons
from kube_sunset.planner.giving_back import needed_back, reopened
from kube_sunset.planner.mending import mended
from kube_sunset.planner.problem import Problem
from kube_sunset.planner.recheck import kind_of, planned_steps, prepare_for
from kube_sunset.planner.remaining import Remaining, find_remaining
from kube_sunset.planner.search.limits import Limits
from kube_sunset.planner.search.partition import split
from kube_sunset.planner.search.proposal import Proposal
from kube_sunset.planner.search.strategies import search
from kube_sunset.planner.solution import Solution, validated
from kube_sunset.planner.steps import write_steps
from kube_sunset.planner.validate import (
    PlannedStep,
    Validation,
    holds_on,
    script_for,
    validate,
)
from kube_sunset.scheduler.trials import Op

_LACK_OF_ROOM = (
    Code.GIVEN_BACK,
    Code.ROOM_NEEDED,
    Code.PEAK,
    Code.ROLLOUT,
    Code.SURVIVAL,
    Code.GROWTH,
    Code.RETURNING,
)


@dataclass(frozen=True)
class Repair:
    approval: Approval
    # The rest, with the pods of this reading. Drained nodes that are still there go first.
    steps: tuple[Step, ...]
    # Why each approved node stays that the rest does not retire.
    skipped: Mapping[str, tuple[Reason, ...]]
    # Dollars a month once the rest is done too, as `planned_saving` counts them.
    saving: float
    # What was left of the approved steps.
    remaining: Remaining
    solution: Solution
    # The evictions and outages that it took to be made already.
    spent: tuple[int, int] = (0, 0)
    # The old order did not hold, so it took a search, and time.
    searched: bool = False

    @property
    def holds(self) -> bool:
        staying = self.remaining.retiring.keys() - {*self.retiring}
        return self.approval.is_met(self.saving, len(staying))

    @property
    def is_short_of_room(self) -> bool:
        """Whether it would hold but for the nodes whose room is needed."""
        needed = [name for name, why in self.skipped.items() if why[0].code in _LACK_OF_ROOM]
        going = {*self.retiring, *needed}
        added = [each for step in self.steps for each in step.add]
        saving = saving_of(self.approval.plan, self.remaining, going, added)
        staying = self.remaining.retiring.keys() - going
        return not self.holds and self.approval.is_met(saving, len(staying))

    @property
    def retiring(self) -> list[str]:
        return [name for step in self.steps for name in step.retire]

    @property
    def additions(self) -> list[Addition]:
        """All the plan's new nodes: those that joined, those that are due, and the others.

        A new group is made for them all, since a skipped node may go after all.
        """
        unjoined = {each.name for step in self.remaining.steps for each in step.add}
        planned = [each for step in self.approval.plan.steps for each in step.add]
        joined = [each for each in planned if each.name not in unjoined]
        due = [each for step in self.steps for each in step.add]
        return [*{each.name: each for each in (*joined, *due, *planned)}.values()]


@dataclass(frozen=True)
class Repaired:
    """As much of an earlier repair as another process needs to go on from it."""

    steps: tuple[Step, ...]
    skipped: Mapping[str, tuple[Reason, ...]]


def repair(
    approval: Approval,
    situation: Situation,
    last: Repair | Repaired | None = None,
    *,
    spent: tuple[int, int] | None = None,
    barred: Mapping[str, Reason] = EMPTY,
    tainted: bool = False,
    budget: SearchBudget | None = None,
) -> Repair:
    """Return the rest of the plan for this reading. What only makes a step wait skips no node.

    With `last`, it goes on from an earlier repair, whose skipped nodes stay skipped. `spent` are
    the evictions and outages so far; by default, those planned for the nodes that are drained.
    `barred` are nodes that must stay. With `tainted`, the caller puts `RETIRING_TAINT` on the nodes
    of the rest, and takes its cordons from `next_batch`.
    """
    plan, cluster, now = approval.plan, situation.cluster, situation.now
    remaining = find_remaining(plan, cluster, now)
    steps = find_remaining(plan, cluster, now, last.steps).steps if last else remaining.steps
    wanted = [name for step in steps for name in step.retire]
    skipped = {n: why for n, why in last.skipped.items() if n in remaining.retiring} if last else {}
    situation = _as_planned(plan, situation, remaining.retiring)
    for turn in range(tuning.RECHECK_SEEDS):
        reseeded = replace(situation, seed=situation.seed + turn)
        problem = prepare_for(_tainting(reseeded, wanted if tainted else ()), steps)
        spent = spent or _spent(plan, problem)
        held = _held(problem, [n for n in wanted if n not in barred], approval, spent)
        held |= {name: (barred[name],) for name in wanted if name in barred}
        kept = _as_it_was(problem, steps, [n for n in wanted if n not in held], closed=tainted)
        if held or not kept.validation.shortfall:
            break
    solution, searched = kept, bool(kept.validation.faults or held)
    if searched:
        problem = prepare_for(reseeded, steps) if tainted else problem
        held = {
            n: problem.capacity.frozen[n] for n in wanted if n in problem.capacity.frozen
        } | held
        allowed = [name for name in wanted if name not in held]
        solution = replanned(problem, steps, allowed, budget or SearchBudget(), again=True)
        solution = solution if tainted else with_fewest_cordons(solution)
        for name in {*wanted} - {*solution.retired}:
            skipped[name] = held.get(name) or (_no_room(kept.validation),)
    rest = _with_approved_additions(write_steps(solution), steps)
    added = [each for step in rest for each in step.add]
    saving = saving_of(plan, remaining, solution.retired, added)
    skipped = dict(sorted(skipped.items()))
    return Repair(approval, rest, skipped, saving, remaining, solution, spent or (0, 0), searched)


def replanned(
    problem: Problem,
    steps: Sequence[Step],
    nodes: Sequence[str],
    budget: SearchBudget,
    *,
    again: bool = False,
) -> Solution:
    """Retire as many of these nodes as can still go, and add no node that the steps do not."""
    planned = _planned(problem, steps, nodes)
    proposals = _proposals(problem, planned)
    approved = Counter(offer for step in planned for offer in step.add)
    shrunk = again and len(nodes) < sum(len(step.retire) for step in steps)
    kept = validated(problem, [[mended(p, budget, shrunk=shrunk)] for p in proposals], again=again)
    if len(kept.retired) == len(nodes):
        return kept
    rivals = []
    for partition in (each.partition for each in proposals):
        own = [each for each in kept.proposals if each.partition is partition]
        if not own or len(own[0].retired) < len(partition.candidates):
            [found] = search([partition], problem.situation.policy.plan.strategy, budget)
            own += [each for each in found if Counter(each.added.tolist()) <= approved]
        rivals.append(own)
    searched = validated(problem, rivals, again=again)
    return searched if searched.gain > (1 + tuning.NOISE) * kept.gain else kept


def _as_planned(plan: Plan, situation: Situation, approved: Collection[str]) -> Situation:
    """The situation as the plan saw such things, with our own cordons lifted, as they can be."""
    situation = keeping_room_of(plan, situation)
    policy, cluster = situation.policy, assume_ready(situation.cluster, situation.now)
    ours = {n for n in approved if CORDONED_BY in cluster.node_by_name[n].annotations}
    # AWS may have told of a group's scaler and minimum, and not have been asked this time.
    groups = dict(policy.groups)
    for group in plan.groups if not situation.cloud.groups else ():
        settings = groups.get(group.name, GroupSettings())
        scaler = settings.scaled_by or policy.scale_down.scaled_by or group.scaled_by
        least = (group.min_size or None) if settings.min_size is None else settings.min_size
        groups[group.name] = settings.model_copy(update={"scaled_by": scaler, "min_size": least})
    unlimited = policy.plan.model_copy(update={"max_evictions": None, "max_new_groups": 10**9})
    return replace(
        situation,
        cluster=reopened(_without_waiting_for_the_dead(cluster, situation.now), ours),
        policy=policy.model_copy(update={"groups": groups, "plan": unlimited}),
        # Timers say when to advise, and not whether the advice holds.
        memory=None,
    )


def _without_waiting_for_the_dead(cluster: Cluster, now: datetime) -> Cluster:
    """A pod that is terminating on a dead node stays so, and needs no second eviction."""
    dead = {node.name for node in cluster.nodes if "Ready" not in node.conditions}
    pods = (
        structs.replace(pod, deleted=now - timedelta(days=1, seconds=pod.grace_seconds))
        if pod.deleted and pod.node_name in dead
        else pod
        for pod in cluster.pods
    )
    return replace(cluster, pods=tuple(pods)) if dead else cluster


def _tainting(situation: Situation, names: Collection[str]) -> Situation:
    chosen, cluster = set(names), situation.cluster
    nodes = (
        structs.replace(n, taints=(*n.taints, RETIRING_TAINT)) if n.name in chosen else n
        for n in cluster.nodes
    )
    return replace(situation, cluster=replace(cluster, nodes=tuple(nodes))) if names else situation


def _spent(plan: Plan, problem: Problem) -> tuple[int, int]:
    planned = (each for step in plan.steps for each in step.evict)
    done = [each.outage for each in planned if not problem.drain.leaving.get(each.node)]
    return len(done), sum(done)


def _held(
    problem: Problem, wanted: Sequence[str], approval: Approval, spent: tuple[int, int]
) -> dict[str, tuple[Reason, ...]]:
    """The nodes that a rule holds, and those for which the approved limits leave nothing."""
    drain, held = problem.drain, {}
    listed: dict[str, list[bool]] = defaultdict(list)
    for eviction in (each for step in approval.plan.steps for each in step.evict):
        listed[eviction.node].append(eviction.outage)
    (evictions, outages), needed = spent, _needed_again(problem, approval.plan, wanted)
    down = {n: [p.key for p in drain.leaving[n] if p.key in drain.only_replicas] for n in wanted}
    # The outages that were approved come before any new one.
    for name in sorted(wanted, key=lambda name: len(down[name]) > sum(listed[name])):
        pods = drain.leaving[name]
        if reasons := holds_on(problem, name) or needed.get(name):
            held[name] = tuple(reasons)
        elif down[name] and outages + len(down[name]) > approval.most_outages:
            limit = counted(approval.most_outages, "outage")
            message = (
                f"Pod {down[name][0]} is the only one Ready, which would pass the limit of {limit}."
            )
            held[name] = (Reason(code=Code.ONLY_REPLICA, message=message, pod=down[name][0]),)
        elif pods and evictions + len(pods) > approval.most_evictions:
            limit = counted(approval.most_evictions, "eviction")
            message = f"Its {counted(len(pods), 'pod')} would pass the limit of {limit}."
            held[name] = (Reason(code=Code.EVICTION_LIMIT, message=message),)
        else:
            evictions, outages = evictions + len(pods), outages + len(down[name])
    return held


def _needed_again(problem: Problem, plan: Plan, wanted: Sequence[str]) -> dict[str, list[Reason]]:
    """Nothing counts on a node that an earlier run drained, but it need not be removed."""
    situation, frozen = problem.situation, problem.capacity.frozen
    nodes = map(situation.cluster.node_by_name.__getitem__, wanted)
    drained = [
        n.name for n in nodes if DRAINED_BY in n.annotations and n.unschedulable and not n.deleted
    ]
    remedy, needed = "`kube-sunset uncordon --drained` gives it back.", {}
    for name in drained:
        group = situation.group_by_node.get(name)
        lacks = [frozen[n.name][0] for n in (group.nodes if group else ()) if n.name in frozen]
        needed[name] = [Reason(code=r.code, message=f"{r.message} {remedy}") for r in lacks[:1]]
    stuck = {problem.simulation.pods[pod].key for pod in problem.pending.stuck.tolist()}
    if drained and (stuck := stuck - {each.pod for each in plan.pending}):
        for name, key in needed_back(situation.cluster, drained, stuck, ()).items():
            message = f"Pending pod {key} needs its room. {remedy}"
            needed[name] = [Reason(code=Code.ROOM_NEEDED, message=message, pod=key)]
    return needed


def _planned(problem: Problem, steps: Sequence[Step], nodes: Collection[str]) -> list[PlannedStep]:
    """The steps for these nodes alone. The empty ones go first, and the others are all closed."""
    chosen, leaving = set(nodes), problem.drain.leaving
    # Deleting a dead node brings its pods back, so it keeps its place.
    dead = problem.names(problem.simulation.home[problem.pending.returning])
    empty = {name for name in chosen if not leaving[name]}.difference(dead)
    first = Step(retire=tuple(sorted(empty)))
    rest = (
        step.model_copy(update={"retire": tuple(n for n in step.retire if n in chosen - empty)})
        for step in steps
    )
    planned = planned_steps(problem, [first, *rest])[0]
    later = [node for step in planned[1:] for node in step.retire]
    start = next((at for at, s in enumerate(planned) if at and (s.evict or s.retire)), None)
    return [
        replace(step, cordon=later if at == start else () if at else step.retire)
        for at, step in enumerate(planned)
        if step.add or step.evict or step.retire
    ]


def _proposals(problem: Problem, steps: Sequence[PlannedStep]) -> list[Proposal]:
    retired, script = [node for step in steps for node in step.retire], script_for(steps)
    proposals = []
    for partition in split(problem.among(problem.names(retired))):
        adds = (script[:, 0] == Op.ADD) & np.isin(script[:, 1], partition.offers)
        evicts = (script[:, 0] == Op.EVICT) & np.isin(script[:, 1], partition.pods)
        offers = np.unique(script[adds, 1])
        limits = Limits(replace(partition, offers=offers), in_turns=True)
        proposal = Proposal(limits, partition.candidates, script[adds | evicts])
        # The node that takes over in a zone may have joined already, in a group of its own.
        zones = [bool(each and each.code == Code.LAST_IN_ZONE) for each in limits.reasons]
        limits.bounds[zones] = np.maximum(limits.bounds, limits.matrix @ proposal.columns)[zones]
        proposals.append(proposal)
    return proposals


def _as_it_was(
    problem: Problem, steps: Sequence[Step], nodes: Collection[str], *, closed: bool
) -> Solution:
    """Validate the same fleet in the same order. The result may have faults."""
    planned = _planned(problem, steps, nodes)
    proposals = _proposals(problem, planned)
    added = sum(len(step.add) for step in steps)
    if sum(len(each.added) for each in proposals) < added:
        fault = "A node that the plan adds can no longer be added, or has nothing to replace."
        return Solution(problem, validation=Validation((fault,)))
    if not planned:
        return Solution(problem)
    for each in proposals:
        is_over = each.limits.matrix @ each.columns > each.limits.bounds
        for reason, over in zip(each.limits.reasons, is_over, strict=True):
            if over and reason and reason.code == Code.HEADROOM:
                return Solution(problem, validation=Validation((reason.message,)))
    changed = [each.partition for each in proposals]
    later = () if closed else later_cordons(problem, planned, tuning.MOST_EVICTIONS_WITH_OPEN_NODES)
    for attempt in chain(later, [planned]):
        validation = validate(problem, attempt, changed, again=True, most_runs=tuning.RECHECK_RUNS)
        if not len(validation.stranded):
            break
    return Solution(problem, proposals, attempt, validation)


def _no_room(validation: Validation) -> Reason:
    if shortfall := validation.shortfall:
        scenario = shortfall.had.scenario
        return Reason(code=scenario.code, message=f"Its room is now needed {scenario.purpose}.")
    fault = validation.faults[0] if validation.faults else "It pays only with a node that stays."
    return Reason(code=Code.ROOM_NEEDED, message=f"Not every node can go any longer. {fault}")


def _with_approved_additions(rest: Sequence[Step], steps: Sequence[Step]) -> tuple[Step, ...]:
    """New nodes keep the names and the groups that they were approved with."""
    approved = defaultdict(list)
    for addition in (each for step in steps for each in step.add):
        approved[kind_of(addition)].append(addition)
    own = {each.name: approved[kind_of(each)].pop(0) for step in rest for each in step.add}
    return tuple(
        step.model_copy(
            update={
                "add": tuple(own[each.name] for each in step.add),
                "evict": tuple(
                    e.model_copy(update={"to": own[e.to].name}) if e.to in own else e
                    for e in step.evict
                ),
            }
        )
        for step in rest
    )
