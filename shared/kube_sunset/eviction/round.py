"""One round of advice: the moves so far, and the check that together they land on cool nodes."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from kube_sunset.eviction.lasting import Recalled
from kube_sunset.eviction.load import Load
from kube_sunset.eviction.order import is_protected, release_order
from kube_sunset.eviction.ranking import FORCE, Entry
from kube_sunset.model.cloud import Departure
from kube_sunset.model.drain import DrainReport
from kube_sunset.model.evictions import Cordon, Move, PassedOver, Pressure, Scope
from kube_sunset.model.pod import Pod
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.model.situation import Situation
from kube_sunset.scheduler.arrays import NOWHERE, Ints, Mask, ints, positions
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.scheduler.trials import Op, operations, run_trials, script_of

SOFT: Scope = "soft"
_RUNS = 32
# Each check runs every move so far, so a round's work grows as their square.
_MOST_MOVES, _MOST_SIMULATED = 50, 4_000
# Scoring every node for one pod costs about this share of checking one move.
_SCORING = 0.25
_MOST_FURTHER_CORDONS = 10
_PLACES_NAMED = 10
# The scheduler scores a sample of at least this many nodes, and at least this share of them.
_LEAST_SAMPLE, _LEAST_SHARE = 100, 0.05
_NEGLIGIBLE = 0.001


@dataclass(frozen=True)
class Landing:
    """Entries in the order of their release, with the nodes that each may land on."""

    entries: Sequence[Entry] = ()
    # The likeliest first. Empty for a forced pod that may find no room.
    places: Sequence[Sequence[int]] = ()
    cordoned: frozenset[int] = frozenset()

    @property
    def stranded(self) -> int:
        return sum(not each for each in self.places)


@dataclass(frozen=True)
class Refusal:
    pod: Pod
    # Where it may land and must not. Empty if it may find no room.
    nodes: Sequence[int]


@dataclass
class Round:
    """Sources of advice add to it in turn. The simulation has the going nodes cordoned."""

    situation: Situation
    drain: DrainReport
    simulation: Simulation
    load: Load
    going: Mapping[str, Departure]
    # Nodes that no pod should be sent to, although they are neither hot nor going.
    avoided: Collection[str]
    past: Recalled
    work: SearchBudget
    landing: Landing = Landing()
    pressure: list[Pressure] = field(default_factory=list)
    passed_over: dict[str, PassedOver] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    _simulated: float = 0

    def __post_init__(self) -> None:
        self.settings = settings = self.situation.policy.eviction
        nodes = self.situation.cluster.nodes
        thresholds = np.array([settings.cpu_threshold, settings.memory_threshold])
        # [node, resource]
        self.allocatable = self.simulation.allocatable[:2].T
        self.hot_from = self.allocatable * thresholds
        self.cool_below = self.allocatable * (thresholds - settings.cool_margin)
        self.closed: Mask = np.array(
            ["MemoryPressure" in n.conditions or n.name in self.avoided for n in nodes], np.bool_
        )

    @property
    def is_full(self) -> bool:
        chosen = sum(entry.scope != FORCE for entry in self.landing.entries)
        spent = chosen >= _MOST_MOVES or self._simulated >= _MOST_SIMULATED
        return spent or not self.work.may_continue()

    def index(self, pod: Pod) -> int:
        return self.simulation.pod_index[pod.key]

    def holds(self, node: str, moot: Collection[Code] = ()) -> dict[str, Reason]:
        """By pod key, the first drain rule that is against its eviction."""
        reasons = reversed(self.drain.blocks[node])
        return {each.pod: each for each in reasons if each.pod and each.code not in moot}

    def pass_over(self, pod: Pod, reason: str) -> None:
        protected = is_protected(pod, self.settings)
        entry = PassedOver(**identity(pod), reason=reason, protected=protected)
        self.passed_over.setdefault(pod.key, entry)

    def cool_for(self, pod: int) -> Mask:
        """The nodes that would stay cool if this pod alone joined them."""
        cool: Mask = (self.load.most + self.load.needs[pod] <= self.cool_below).all(axis=1)
        return cool & ~self.closed

    def best_places(self, pod: int) -> tuple[Mask, int]:
        """With its node cordoned: where a pod fits, and how many cool nodes tie as the best."""
        simulation = self.simulation
        self._simulated += _SCORING
        with simulation.tentatively():
            simulation.cordon(simulation.node_of(pod))
            simulation.lift(pod)
            scores = np.where(simulation.open, simulation.scores(pod), -1)
        cool = scores[(scores >= 0) & self.cool_for(pod)]
        return scores >= 0, int((cool == cool.max(initial=0)).sum())

    def add(self, entries: Sequence[Entry]) -> Refusal | None:
        """Take all of these or none. Hot nodes, and their own, are cordoned if they draw a pod."""
        every = [*self.landing.entries, *entries]
        homes = self._homes(every)
        hot = self.closed | (self.load.most > self.cool_below).any(axis=1)
        ordered, cordoned = self._ordered(every), self.landing.cordoned
        while isinstance(outcome := self._land(ordered, cordoned, homes), Refusal):
            more = {node for node in outcome.nodes if node in homes or hot[node]} - cordoned
            cordoned |= more
            if not more or len(cordoned - homes) > _MOST_FURTHER_CORDONS:
                return outcome
        if self.landing.stranded < outcome.stranded and entries[0].scope != FORCE:
            # The cordon of this node would take the only room that a forced pod has.
            pairs = zip(outcome.entries, outcome.places, strict=True)
            return Refusal(next(entry.pod for entry, places in pairs if not places), ())
        self.landing = outcome
        return None

    def revise(self, node: str, entries: Sequence[Entry]) -> bool:
        """Take these in place of a node's entries, if all then land no worse."""
        now = self.landing
        every = [*(each for each in now.entries if each.pod.node_name != node), *entries]
        tried = self._land(self._ordered(every), now.cordoned, self._homes(every))
        if isinstance(tried, Landing) and tried.stranded <= now.stranded:
            self.landing = tried
        return self.landing is tried

    def spare_hot_nodes(self) -> None:
        """Cordon the hot nodes that forced pods would land on, if no more pods are stranded."""
        hot = self.closed | (self.load.least >= self.hot_from).any(axis=1)
        while more := {node for places in self.landing.places for node in places if hot[node]}:
            now, cordoned = self.landing, self.landing.cordoned | more
            if len(cordoned) > _MOST_FURTHER_CORDONS or cordoned == now.cordoned:
                return
            tried = self._land(now.entries, cordoned, ())
            if isinstance(tried, Refusal) or tried.stranded > now.stranded:
                return
            self.landing = tried

    def _homes(self, entries: Iterable[Entry]) -> set[int]:
        return {self.simulation.node_of(self.index(entry.pod)) for entry in entries}

    def _ordered(self, entries: Iterable[Entry]) -> list[Entry]:
        """A going node's protected pods cannot wait for the relief of other nodes."""

        def turn(entry: Entry) -> tuple[bool, bool, bool]:
            departure = self.going.get(entry.pod.node_name)
            return not (departure and departure.is_imminent), not departure, entry.scope == SOFT

        return sorted(release_order(entries, self.settings), key=turn)

    def _land(
        self, entries: Sequence[Entry], cordoned: frozenset[int], homes: Collection[int]
    ) -> Landing | Refusal:
        simulation, load = self.simulation, self.load
        pods = ints([self.index(entry.pod) for entry in entries])
        self._simulated += len(pods)
        script = script_of(operations(Op.CORDON, sorted(cordoned)), operations(Op.EVICT, pods))
        # The first run of each four has exact scores.
        seed = self.situation.seed * _RUNS
        landed = run_trials(simulation, script, _RUNS, seed, patience=_RUNS, keep=_RUNS).landed
        # [run, node, resource]. A node that pods leave takes none, so nothing is subtracted.
        room = np.tile(self.cool_below - load.most, (_RUNS, 1, 1))
        room[:, [*homes, *positions(self.closed)]] = -1
        runs, places = np.arange(_RUNS), []
        with simulation.tentatively():
            for node in cordoned:
                simulation.cordon(node)
            for entry, pod, nodes in zip(
                entries, pods.tolist(), landed[:, len(cordoned) :].T, strict=True
            ):
                simulation.lift(pod)
                first, needs, placed = int(nodes[0]), load.needs[pod], nodes != NOWHERE
                rivals = rivals_of(simulation, pod, first)
                if entry.scope != FORCE:
                    warm = {*nodes[placed & (room[runs, nodes] < needs).any(axis=1)].tolist()}
                    warm.update(rivals[(room[0, rivals] < needs).any(axis=1)].tolist())
                    if warm or not placed.all():
                        return Refusal(entry.pod, sorted(warm))
                room[runs[placed], nodes[placed]] -= needs
                possible = dict.fromkeys([*nodes[placed].tolist(), *rivals.tolist()])
                places.append([*possible] if placed[0] else [])
                if placed[0]:
                    simulation.place(pod, first)
        return Landing(entries, places, cordoned)

    def moves(self) -> list[Move]:
        cordoned, moves = {each.node for each in self.cordons()}, []
        for entry, places in zip(self.landing.entries, self.landing.places, strict=True):
            pod = entry.pod
            names = [self.simulation.node_name(node) for node in places[:_PLACES_NAMED]]
            fields = {
                "to": names[0] if names else None,
                "places": len(places),
                "may_land_on": names,
                "scope": entry.scope,
                "reason": entry.reason,
                "cordon": pod.node_name in cordoned,
                "imminent": pod.node_name in self.going and self.going[pod.node_name].is_imminent,
                "protected": is_protected(pod, self.settings),
                "outage": pod.key in self.drain.only_replicas,
            }
            moves.append(Move.model_validate(identity(pod) | fields))
        return moves

    def cordons(self) -> list[Cordon]:
        """Nothing but a cordon keeps the scheduler off a node that EC2 is about to take."""
        if not self.landing.entries:
            return []
        nodes = self.situation.cluster.node_by_name
        homes = {entry.pod.node_name for entry in self.landing.entries}
        # One that was set for the last batch may be lifted before this one goes.
        still = set(self.past.cordoned) - self.going.keys()
        for_now = sorted({*map(self.simulation.node_name, self.landing.cordoned), *still})
        return [
            Cordon(node=name, reason=departure.message, temporary=False, lift="Leave it cordoned.")
            for name, departure in self.going.items()
            if not nodes[name].unschedulable
        ] + [
            Cordon(
                node=name,
                reason=f"The scheduler could put a pod {'back ' * (name in homes)}on it.",
                temporary=True,
                lift="Uncordon it once each successor has a node, or if the advice is withdrawn.",
            )
            for name in for_now
        ]


def rivals_of(simulation: Simulation, pod: int, winner: int) -> Ints:
    """The nodes that could have won instead, of which a few runs show only some."""
    if winner == NOWHERE:
        return ints()
    scores = np.where(simulation.open, simulation.scores(pod), -1)
    fitting, floor = np.sort(scores[scores >= 0])[::-1], max(scores[winner], 0)
    if len(fitting) > _LEAST_SAMPLE:
        # A worse node wins only if the sample misses every better one.
        missed = 1 - max(_LEAST_SAMPLE / len(fitting), _LEAST_SHARE)
        floor = min(floor, fitting[math.ceil(math.log(_NEGLIGIBLE, missed)) - 1])
    return positions(scores >= floor)


def identity(pod: Pod) -> dict[str, str]:
    return {"namespace": pod.namespace, "name": pod.name, "uid": pod.uid, "node": pod.node_name}
