"""Whether moves that were advised a while ago may still be made."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from kube_sunset.candidates.eligibility import going_nodes
from kube_sunset.drain.assess import assess_drain
from kube_sunset.eviction.forced import moot_rules
from kube_sunset.eviction.queue import protection
from kube_sunset.eviction.ranking import FORCE
from kube_sunset.eviction.round import rivals_of
from kube_sunset.model.drain import DrainReport
from kube_sunset.model.evictions import Move
from kube_sunset.model.pod import Pod
from kube_sunset.model.reasons import Code
from kube_sunset.model.situation import Situation
from kube_sunset.planner.pending import PendingPods
from kube_sunset.rightsizing.targets import resized_successors
from kube_sunset.scheduler.simulation import Simulation


def objections(
    situation: Situation, moves: Sequence[Move], cordoned: Collection[str]
) -> Iterator[tuple[Move, str]]:
    """Try the moves in order, and yield each that is no longer as advised, with a sentence.

    Usage is not read again, so the nodes that the advice named are taken to be cool still.
    """
    cluster, drain = situation.cluster, assess_drain(situation)
    simulation = Simulation(cluster, successors=resized_successors(cluster))
    for name in cordoned:
        if name in simulation.node_index:
            simulation.cordon(simulation.node_index[name])
    PendingPods(situation, simulation).place()
    unfit = {node.name for node in cluster.nodes if "MemoryPressure" in node.conditions}
    unfit.update(going_nodes(situation))
    for move in moves:
        if pod := move.find_in(cluster):
            why = _rule_against(situation, drain, move, pod) or _land(simulation, move, unfit)
            if why:
                yield move, why


def _rule_against(situation: Situation, drain: DrainReport, move: Move, pod: Pod) -> str | None:
    # A budget may only be waiting for the last successor, and the eviction API enforces it.
    moot = {Code.BUDGET}
    if move.scope == FORCE:
        moot |= moot_rules(is_imminent=move.imminent)
    elif why := protection(pod, situation.policy.eviction):
        return f"It is {why}."
    if pod.dies_with_node:
        return "It belongs to its node."
    for hold in drain.blocks[move.node]:
        if hold.pod == pod.key and hold.code not in moot:
            return hold.message
    if pod.key in drain.only_replicas and not (move.outage or move.imminent):
        return "It has become the only Ready pod of its workload."
    return None


def _land(simulation: Simulation, move: Move, unfit: Collection[str]) -> str | None:
    """Leave the successor on its likeliest node, unless there is something against the move."""
    pod, mark = simulation.pod_index[move.key], simulation.mark()
    simulation.lift(pod)
    scores = np.where(simulation.open, simulation.scores(pod), -1)
    best, why = int(scores.argmax()), None
    if scores[best] < 0:
        why = None if move.imminent else "No other node has room for it."
    else:
        if move.scope != FORCE:
            places = {*map(simulation.node_name, rivals_of(simulation, pod, best).tolist())}
            # Of many equal places the advice names only some.
            is_whole = move.places == len(move.may_land_on) or places.isdisjoint(move.may_land_on)
            strange = places.difference(move.may_land_on) if is_whole else places & {move.node}
            if strange := strange | places.intersection(unfit):
                why = f"It could now land on {min(strange)}, which is not known to stay cool."
        simulation.place(pod, best)
    if why:
        simulation.undo(mark)
    return why
