"""A verdict for every node, with all its reasons."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kube_sunset.explain.staying import RoomFinder
from kube_sunset.model.node import Node
from kube_sunset.model.plan import NodeVerdict
from kube_sunset.model.reasons import Code, Reason, Verdict
from kube_sunset.model.situation import Situation
from kube_sunset.planner.decision import Decision
from kube_sunset.planner.groundwork import Groundwork
from kube_sunset.planner.search.limits import Limits
from kube_sunset.planner.search.problem import Draft
from kube_sunset.planner.search.proposal import pools_of
from kube_sunset.planner.timing import OUT_OF_TIME
from kube_sunset.pricing.prices import Prices

Reasons = Mapping[str, Sequence[Reason]]
_GRAVEST_FIRST: tuple[Verdict, ...] = ("blocked", "keep", "waiting")


def limit_reasons(ground: Groundwork, decision: Decision) -> dict[int, list[Reason]]:
    """For each candidate, the limits that retiring it too would break. Needs the first state."""
    chosen = [(option.limits, option.draft) for option in decision.options]
    headroom = ground.situation.policy.plan.headroom / 100
    if ground.reserved_for:
        # The search padded the headroom to find that room, which is no limit of the user's.
        chosen = [(Limits(limits.pool, headroom), draft) for limits, draft in chosen]
    for pool in pools_of(decision.problem) if len(decision.problem.candidates) else ():
        if not np.isin(pool.candidates, decision.retired).any():
            chosen.append(
                (Limits(replace(pool, offers=pool.offers[:0]), headroom), Draft.nothing())
            )
    return {
        node: reasons
        for limits, draft in chosen
        for node, reasons in limits.against_retiring(draft).items()
    }


def stuck_pod_reasons(ground: Groundwork) -> dict[str, list[Reason]]:
    """For nodes that a rule holds, the pods that would have no place even without that rule."""
    simulation = ground.simulation
    held = [name for name in ground.held if name in ground.situation.group_by_node]
    pods = ground.movable[np.isin(simulation.home[ground.movable], ground.nodes_named(held))]
    stuck = pods[~simulation.have_other_places(pods)]
    finder = RoomFinder(simulation, stuck, len(np.unique(simulation.home[stuck])))
    return {
        simulation.node_name(node): finder.reasons(node)
        for node in np.unique(simulation.home[stuck]).tolist()
    }


def write_verdicts(
    ground: Groundwork,
    decision: Decision,
    known: Reasons,
    limits: Mapping[int, list[Reason]],
    *,
    cut_short: bool,
) -> tuple[NodeVerdict, ...]:
    """The simulation must show the cluster after the plan. `known` has the nodes ruled out."""
    situation, retired = ground.situation, set(decision.retired)
    nodes = situation.cluster.nodes
    finder = RoomFinder(ground.simulation, ground.movable, len(nodes) - len(retired))

    def reasons_of(position: int, node: Node) -> Sequence[Reason]:
        if position in retired or node.name in known:
            return known.get(node.name, ())
        found = [*limits.get(position, ()), *finder.reasons(position)]
        return found or [_unexplained(ground, node, cut_short)]

    return tuple(
        _verdict(situation, node, reasons_of(position, node)) for position, node in enumerate(nodes)
    )


def _unexplained(ground: Groundwork, node: Node, cut_short: bool) -> Reason:
    """The reason of a node whose pods would fit elsewhere if someone placed them by hand."""
    settings = ground.situation.policy.plan
    if cut_short:
        return OUT_OF_TIME
    if ground.reserved_for:
        code = Code.GROWTH if settings.survive == "none" else Code.SURVIVAL
        return Reason(code=code, message=f"Its room is kept {ground.reserved_for}.")
    remedy = "A higher --effort" if settings.strategy == "best" else "--strategy best"
    message = (
        "Its pods would fit elsewhere, but no order was found in which the scheduler is sure "
        "to place them."
        if ground.drain.leaving[node.name]
        else "It has no pod to evict, but without it no order was found in which the scheduler "
        "is sure to place the pods that move or are Pending."
    )
    return Reason(code=Code.NOT_CHECKED, message=f"{message} {remedy} may find one.")


def _verdict(situation: Situation, node: Node, reasons: Sequence[Reason]) -> NodeVerdict:
    verdicts = {reason.code.verdict for reason in reasons}
    verdict: Verdict = next((each for each in _GRAVEST_FIRST if each in verdicts), "retire")
    times = [reason.until for reason in reasons if reason.until]
    group = situation.group_by_node.get(node.name)
    instance = situation.cloud.instances.get(node.instance_id or "")
    price = Prices(situation).of_node(node)
    return NodeVerdict(
        name=node.name,
        verdict=verdict,
        hourly_price=price and round(price, 6),
        reasons=tuple(reasons),
        due=max(times, default=None) if verdict == "waiting" else None,
        node_group=group.name if group else None,
        zone=node.zone or None,
        instance_type=situation.instance_type(node),
        instance_id=node.instance_id,
        auto_scaling_group=instance.auto_scaling_group if instance else None,
        uid=node.uid,
    )
