"""Decide what is unneeded, and plan for the part of it that the clock lets go now."""

from collections.abc import Sequence
from dataclasses import dataclass

from kube_sunset.candidates.clock import apply_clock
from kube_sunset.candidates.memory import recall
from kube_sunset.candidates.simulation import find_unneeded
from kube_sunset.model.memory import Memory
from kube_sunset.model.plan import NodeVerdict
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.model.work import Work
from kube_sunset.planner.decision import Decision, decide, narrowed
from kube_sunset.planner.groundwork import Groundwork

# Other nodes than those on the clock must save this much more, as a share, to replace them.
_WORTH_A_NEW_WAIT = 0.03
OUT_OF_TIME = Reason(
    code=Code.CUT_SHORT,
    message="The search ran out of time before it settled this node. Allow it longer.",
)


@dataclass(frozen=True)
class Outlook:
    """What would be done if nothing had to wait."""

    decision: Decision
    unneeded: list[str]
    rejected: dict[str, tuple[Reason, ...]]


@dataclass(frozen=True)
class Timed:
    decision: Decision
    waiting: dict[str, tuple[Reason, ...]]
    memory: Memory


def look_ahead(ground: Groundwork, work: Work) -> Outlook:
    situation, name_of = ground.situation, ground.simulation.node_name
    if situation.policy.preset == "cluster-autoscaler":
        found = find_unneeded(situation, ground.drain, ground.selection, ground.simulation)
        unneeded = [name for name in found.nodes if name not in ground.held]
        decision = decide(ground, unneeded, work)
        retired = set(map(name_of, decision.retired))
        return Outlook(decision, [name for name in unneeded if name in retired], {**found.rejected})
    decision = decide(ground, ground.candidates, work)
    previous = [name for name in ground.candidates if name in ground.selection.previous]
    if previous and not ground.selection.previous.issuperset(map(name_of, decision.retired)):
        steady = decide(ground, previous, work)
        if steady.saving >= (1 - _WORTH_A_NEW_WAIT) * decision.saving:
            decision = steady
    return Outlook(decision, list(map(name_of, decision.retired)), {})


def decide_for_now(ground: Groundwork, outlook: Outlook, work: Work) -> Timed:
    timing = apply_clock(ground.situation, ground.drain, outlook.unneeded)
    if not timing.waiting:
        return Timed(outlook.decision, {}, timing.memory)
    decision = decide(ground, timing.removable, work)
    if work.cut_short:
        known = narrowed(ground, outlook.decision, timing.removable)
        decision = known if known.saving > decision.saving else decision
    retired = set(map(ground.simulation.node_name, decision.retired))
    times = (reason.until for reasons in timing.waiting.values() for reason in reasons)
    with_others = Reason(
        code=Code.WITH_OTHERS,
        message="Retiring it pays only together with nodes that are still waiting.",
        until=max(filter(None, times), default=None),
    )
    reason = OUT_OF_TIME if work.cut_short else with_others
    left = {name: (reason,) for name in timing.removable if name not in retired}
    return Timed(decision, left | dict(timing.waiting), timing.memory)


def with_old_clocks(ground: Groundwork, memory: Memory, nodes: Sequence[NodeVerdict]) -> Memory:
    """A node that stays only because time ran out has not been shown to be needed."""
    old = recall(ground.situation).unneeded_since
    unsettled = (node.name for node in nodes if node.reasons == (OUT_OF_TIME,))
    since = {name: old[name] for name in unsettled if name in old} | memory.unneeded_since
    return memory.model_copy(update={"unneeded_since": dict(sorted(since.items()))})
