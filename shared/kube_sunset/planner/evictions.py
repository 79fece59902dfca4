"""The whole story of eviction advice: each source adds to one round, which then meets the queue."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from kube_sunset.candidates.eligibility import find_departures, going_nodes
from kube_sunset.drain.assess import assess_drain
from kube_sunset.eviction.forced import leave_going_nodes
from kube_sunset.eviction.lasting import Recalled, next_turn
from kube_sunset.eviction.load import has_stale_metrics, measure
from kube_sunset.eviction.order import is_protected
from kube_sunset.eviction.pressure import Relief
from kube_sunset.eviction.ranking import FORCE, Entry, candidate_sort
from kube_sunset.eviction.round import SOFT, Round
from kube_sunset.model.duration import time_text
from kube_sunset.model.evictions import Evictions, LastingQueue, Move
from kube_sunset.model.offers import Offers
from kube_sunset.model.pod import Pod
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.model.situation import Situation
from kube_sunset.planner import pipeline
from kube_sunset.planner.pending import PendingPods
from kube_sunset.planner.problem import prepare
from kube_sunset.rightsizing.targets import resized_successors
from kube_sunset.scheduler.simulation import Simulation

Source = Callable[[Round], None]

_MOST_NODES_TRIED = 3
_CAVEATS = {
    "requests": "There is no recent usage, from a history or from metrics.k8s.io, so this goes by "
    "conditions and requests: only MemoryPressure makes a node hot.",
    "workload-history": "The history has no recent usage of single pods, so each is taken to use "
    "the mean cpu of its workload's replicas, and the memory of the largest.",
}


def free_a_node(round: Round) -> None:
    """The `soft` source: a node's last pod, if a plan could retire that node with no other."""
    situation, simulation = round.situation, round.simulation
    troubled = round.going or any(each.outcome != "relieved" for each in round.pressure)
    if troubled or not round.settings.soft:
        return
    busy = {simulation.node_name(node) for places in round.landing.places for node in places}
    busy |= {each.node for each in round.pressure}
    last = [
        Entry(pods[0], scope=SOFT)
        for name, pods in round.drain.leaving.items()
        if len(pods) == 1
        and not (name in busy or round.drain.blocks[name])
        and _is_at_leisure(round, pods[0])
    ]
    pods = [each.pod for each in reversed(candidate_sort(last, round.settings))]
    pods.sort(key=lambda pod: not round.past.has(pod))
    problem, tried = None, 0
    for pod in pods:
        if tried == _MOST_NODES_TRIED or round.is_full:
            return
        if not round.best_places(round.index(pod))[1]:
            continue
        problem = problem or prepare(situation, Offers())
        if pod.node_name in problem.blocked:
            continue
        tried += 1
        if not _lands_among_others(round, pod):
            continue
        solution = pipeline.solve(problem.among([pod.node_name]), round.work)
        saving = f", which saves ${solution.monthly_saving:,.0f} a month"
        reason = f"It is the last pod that keeps node {pod.node_name} from being retired"
        reason += f"{saving * (solution.monthly_saving > 0)}."
        if solution.retired and not round.add([Entry(pod, reason, SOFT)]):
            return


def _lands_among_others(round: Round, pod: Pod) -> bool:
    """The scheduler favours an empty node, and a move to one only trades it for another."""
    before = round.landing
    if round.add([Entry(pod, scope=SOFT)]):
        return False
    places, round.landing = round.landing.places[-1], before
    return all(round.drain.leaving[round.simulation.node_name(node)] for node in places)


def _is_at_leisure(round: Round, pod: Pod) -> bool:
    """A young pod may have been moved by a run that kept no state."""
    young = pod.created and round.situation.now - pod.created < round.settings.rest_time
    outage = pod.key in round.drain.only_replicas
    return not (
        young
        or outage
        or pod.deleted
        or is_protected(pod, round.settings)
        or round.past.rests_until(pod)
    )


# The most urgent first, since each takes its room before the next.
SOURCES: tuple[Source, ...] = (leave_going_nodes, Relief("memory"), Relief("cpu"), free_a_node)


def advise_evictions(
    situation: Situation,
    last: LastingQueue | None = None,
    work: SearchBudget | None = None,
    *,
    forced_only: bool = False,
    sources: Sequence[Source] = SOURCES,
) -> tuple[Evictions, LastingQueue]:
    """Return which pods to move now, and the next run's queue. `last` is None for a one-off run.

    `forced_only` answers an interruption: it needs no usage, and leaves the other entries queued.
    """
    round = _begin(situation, last, work or SearchBudget(), forced_only)
    for source in (leave_going_nodes,) if forced_only else sources:
        source(round)
    past, moves, going = round.past, round.moves(), round.going
    unjudged = {
        key: each
        for key, each in past.waiting.items()
        if forced_only
        and each.move.scope != FORCE
        and going.keys().isdisjoint((each.move.node, each.move.to))
    }
    earlier = {key: each for key, each in past.waiting.items() if key not in unjudged}
    why = partial(_why_withdrawn, round)
    awaited = tuple(past.awaited(situation.cluster.pods))
    turn = next_turn(situation, round.drain, earlier, moves, why, held_up=bool(awaited))
    named, cordons = {move.key for move in moves}, round.cordons()
    for_now = {each.node for each in cordons if each.temporary}
    # A successor that has no node yet could still return.
    unbound = any(not situation.cluster.pod_by_key[key].node_name for key in awaited)
    is_over = not (moves or unjudged or unbound)
    advice = Evictions(
        generated_at=situation.now,
        cluster_uid=situation.cluster.uid,
        usage=round.load.source,
        cordons=tuple(cordons),
        batches=turn.batches,
        released=turn.released,
        awaited=awaited if moves else (),
        withdrawn=turn.withdrawn,
        uncordon=tuple(name for name in past.cordoned if is_over and name not in going),
        pressure=tuple(round.pressure),
        passed_over=tuple(each for key, each in round.passed_over.items() if key not in named),
        warnings=(*round.warnings, *(() if forced_only else _warnings(round))),
    )
    return advice, LastingQueue(
        cluster_uid=situation.cluster.uid,
        usage=past.last.usage if forced_only else round.load.source,
        cordoned=tuple(sorted(for_now.union(past.last.cordoned if unjudged else past.cordoned))),
        entries=(*turn.entries, *unjudged.values()),
        moved=tuple(past.moved),
        hot=past.last.hot if forced_only else past.hot,
    )


def _begin(
    situation: Situation, last: LastingQueue | None, work: SearchBudget, forced_only: bool
) -> Round:
    cluster, going = situation.cluster, going_nodes(situation)
    simulation = Simulation(cluster, successors=resized_successors(cluster))
    for name in going:
        simulation.cordon(simulation.node_index[name])
    PendingPods(situation, simulation).place()
    return Round(
        situation,
        assess_drain(situation),
        simulation,
        measure(situation, simulation, by_requests=forced_only),
        going,
        find_departures(situation).keys(),
        Recalled(situation, last),
        work,
    )


def _why_withdrawn(round: Round, move: Move) -> str:
    if passed := round.passed_over.get(move.key):
        return passed.reason
    if move.to in round.going:
        return f"Its destination, node {move.to}, is going."
    if move.scope == FORCE:
        return f"Node {move.node} is no longer going."
    if move.scope == SOFT:
        return f"Freeing node {move.node} is no longer advised."
    for each in round.pressure:
        if (each.node, each.scope) == (move.node, move.scope):
            others = f"Other pods bring node {move.node} relief."
            return others if each.outcome == "relieved" else each.message
    if round.load.source == "requests" and round.past.last.usage != "requests":
        return f"The {move.scope} use of node {move.node} is no longer known."
    return f"The pressure on the {move.scope} of node {move.node} has passed."


def _warnings(round: Round) -> Iterator[str]:
    if caveat := _CAVEATS.get(round.load.source):
        yield caveat
        if (at := round.situation.cluster.measured_at) and has_stale_metrics(round.situation):
            yield (
                f"The readings from metrics.k8s.io are of {time_text(at)}, which is too long ago. "
                "To see the advice of that moment, give it as --now."
            )
    if round.work.cut_short:
        yield "The deadline came before every node was judged."
