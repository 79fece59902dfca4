"""Decide what is unneeded, and plan for the part of it that the clock lets go now."""

from dataclasses import dataclass

from kube_sunset.advisor.decision import Decision, decide
from kube_sunset.advisor.groundwork import Groundwork
from kube_sunset.candidates.clock import apply_clock
from kube_sunset.candidates.simulation import find_unneeded
from kube_sunset.model.memory import Memory
from kube_sunset.model.reasons import Reason
from kube_sunset.model.work import Work


@dataclass(frozen=True)
class Timed:
    decision: Decision
    # Candidates that were ruled out before the final decision, with their reasons.
    set_aside: dict[str, tuple[Reason, ...]]
    memory: Memory


def decide_in_time(ground: Groundwork, work: Work) -> Timed:
    situation, drain = ground.situation, ground.drain
    decision, rejected = None, {}
    if situation.policy.preset == "cluster-autoscaler":
        found = find_unneeded(situation, drain, ground.selection, ground.simulation)
        unneeded = [name for name in found.nodes if name not in ground.held]
        rejected = dict(found.rejected)
    else:
        decision = decide(ground, ground.candidates, work)
        unneeded = [ground.simulation.node_name(node) for node in decision.retired]
    timing = apply_clock(situation, drain, unneeded)
    if decision is None or timing.waiting:
        decision = decide(ground, timing.removable, work)
    return Timed(decision, rejected | dict(timing.waiting), timing.memory)
