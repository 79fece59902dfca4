"""The part of a plan that the unneeded clock lets go now, and why the rest waits."""

from collections.abc import Sequence

import numpy as np

from kube_sunset.candidates.clock import Timing
from kube_sunset.candidates.memory import recall
from kube_sunset.model.memory import Memory
from kube_sunset.model.plan import NodeVerdict
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.model.situation import Situation
from kube_sunset.planner.search.proposal import Proposal
from kube_sunset.planner.solution import Solution

OUT_OF_TIME = Reason(
    code=Code.CUT_SHORT,
    message="The search ran out of time before it settled this node. Allow it longer.",
)


def parts_that_may_go(eventual: Solution, timing: Timing) -> list[list[Proposal]]:
    """Return the eventual plan without the nodes that wait, for when no time is left to search."""
    allowed, parts = eventual.problem.simulation.nodes_named(timing.removable), []
    for proposal in eventual.proposals:
        part = proposal.keeping(np.setdiff1d(proposal.retired, allowed))
        # The part may need only some of the new nodes, or none.
        plain = Proposal.hardest_first(part.limits, part.retired)
        parts.append([part, part.without_idle_additions(), plain])
    return parts


def waiting_reasons(
    now: Solution, timing: Timing, *, cut_short: bool
) -> dict[str, tuple[Reason, ...]]:
    times = (reason.until for reasons in timing.waiting.values() for reason in reasons)
    with_others = Reason(
        code=Code.WITH_OTHERS,
        message="Retiring it pays only together with nodes that are still waiting.",
        until=max(filter(None, times), default=None),
    )
    reason, retired = OUT_OF_TIME if cut_short else with_others, set(now.retired)
    return {name: (reason,) for name in timing.removable if name not in retired} | {
        **timing.waiting
    }


def with_old_clocks(situation: Situation, memory: Memory, nodes: Sequence[NodeVerdict]) -> Memory:
    """A node that stays only because time ran out has not been shown to be needed."""
    old = recall(situation).unneeded_since
    unsettled = (node.name for node in nodes if node.reasons == (OUT_OF_TIME,))
    since = {name: old[name] for name in unsettled if name in old} | memory.unneeded_since
    return memory.model_copy(update={"unneeded_since": dict(sorted(since.items()))})
