"""The `memory` and `cpu` sources: the fewest pods whose leaving cools a hot node."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cmp_to_key
from itertools import groupby
from typing import Literal

import numpy as np

from kube_sunset.eviction.queue import protection
from kube_sunset.eviction.ranking import Entry, by_priority, by_qos, compare
from kube_sunset.eviction.round import Refusal, Round
from kube_sunset.model.duration import duration_text, time_text
from kube_sunset.model.evictions import Pressure
from kube_sunset.model.node import Node
from kube_sunset.model.pod import Pod
from kube_sunset.model.units import amount_text, counted, listed
from kube_sunset.scheduler.arrays import CPU, MEMORY, positions

Resource = Literal["memory", "cpu"]
_COLUMNS = {"cpu": CPU, "memory": MEMORY}
_REQUESTS_NAMED = 3
# A request is called too low once use is this many times as much.
_TOO_LOW = 1.2


@dataclass(frozen=True)
class Relief:
    scope: Resource

    def __call__(self, round: Round) -> None:
        column, nodes = _COLUMNS[self.scope], round.situation.cluster.nodes
        load, sized = round.load, round.allocatable[:, column] > 0
        hot = load.least[:, column] >= round.hot_from[:, column]
        # Relief that has begun goes on until the node is cool.
        begun = np.array([round.past.is_relieving(node.name, self.scope) for node in nodes], bool)
        hot |= begun & (load.least[:, column] > round.cool_below[:, column])
        reported = np.array([_reports(node, self.scope) for node in nodes], bool)
        share = load.mean[:, column] / np.maximum(round.allocatable[:, column], 1)
        found = positions((hot | reported) & sized).tolist()
        for node in sorted(found, key=lambda node: (not reported[node], -share[node])):
            if nodes[node].name not in round.going and not nodes[node].is_fargate:
                round.pressure.append(_HotNode(round, node, self.scope).relieve())


def _reports(node: Node, scope: Resource) -> bool:
    return scope == "memory" and "MemoryPressure" in node.conditions


class _HotNode:
    def __init__(self, round: Round, node: int, scope: Resource) -> None:
        self.round, self.node, self.scope, self.column = round, node, scope, _COLUMNS[scope]
        self.name = round.simulation.node_name(node)
        self.reported = _reports(round.situation.cluster.nodes[node], scope)
        self.begun = round.past.is_relieving(self.name, scope)
        self.pods = [p for p in round.situation.cluster.pods_by_node[self.name] if not p.deleted]
        self.size = int(round.allocatable[node, self.column])
        self.level = float(round.load.mean[node, self.column])
        self.lacks_room: list[Pod] = []
        # Nodes that the scheduler took for emptier than they are.
        self.misjudged: set[int] = set()

    def frees(self, pod: Pod) -> float:
        return float(self.round.load.frees[self.round.index(pod), self.column])

    @property
    def named(self) -> list[Pod]:
        """The node's pods that the round moves, for whichever scope."""
        return [each.pod for each in self.round.landing.entries if each.pod.node_name == self.name]

    def _freed(self) -> float:
        """What the round takes off the node, less what a going node's pods may bring."""
        round, landing = self.round, self.round.landing
        pairs = zip(landing.entries, landing.places, strict=True)
        coming = [round.index(entry.pod) for entry, places in pairs if self.node in places]
        return sum(map(self.frees, self.named)) - float(round.load.needs[coming, self.column].sum())

    def relieve(self) -> Pressure:
        round, past = self.round, self.round.past
        if round.load.source == "metrics-api":
            due = past.note_hot(self.name, self.scope)
            if due > past.read_at and not (self.reported or self.begun):
                again = (
                    f"Run again on readings from {time_text(due)} or later."
                    if past.lasts
                    else "Keep a --state between runs, or give --sustained 0 to act on it."
                )
                return self._outcome("waiting", f"That may be a spike, so nothing moves. {again}")
        if round.is_full:
            return self._outcome("waiting", "This round is full, so it waits for the next.")
        wanted, least = self.excess()
        settling, before = past.settling_until(self.name), len(self.named)
        if wanted > 0:
            pool = self._movable(only_queued=settling is not None)
            # The figures may still count the pods that left, so any that are queued may follow.
            queued = sum(self.frees(pod) for pod, _ in pool.values())
            self._move(pool, min(wanted, queued) if settling else wanted, least)
        has_added = len(self.named) > before
        if has_added and before and self.scope == "cpu":
            self._spare_needless(_HotNode(round, self.node, "memory"))
        if has_added or self.excess()[1] <= 0:
            return self.relieved()
        if settling:
            text = f"Pods have just left it, so no more move until {time_text(settling)}."
            return self._outcome("waiting", text)
        if round.is_full:
            return self._outcome("waiting", "This round is full, so it waits for the next.")
        return self._outcome("stuck", "No move brings relief.", tuple(self._remedies()))

    def excess(self) -> tuple[float, float]:
        """What must leave for the node to be cool, and for it to be no longer hot."""
        round, at = self.round, (self.node, self.column)
        wanted, least = self.level - round.cool_below[at], self.level - round.hot_from[at] + 1
        if round.load.source == "requests":
            least = 1
        elif self.reported:
            # The kubelet sees a shortage that the figures do not.
            wanted = max(wanted, round.hot_from[at] - round.cool_below[at])
        freed = self._freed()
        return max(wanted, 1) - freed, max(least, 1) - freed

    def _movable(self, *, only_queued: bool) -> dict[str, tuple[Pod, bool]]:
        """By key, each pod that may move, and whether the scheduler has a choice of places."""
        round, named = self.round, {pod.key for pod in self.named}
        holds = round.holds(self.name)
        leaving, pool = {pod.key for pod in round.drain.leaving[self.name]}, {}
        for pod in self.pods:
            if pod.key in named:
                continue
            if why := protection(pod, round.settings):
                round.pass_over(pod, f"It is {why}, and is never moved for pressure.")
            elif pod.is_daemon:
                round.pass_over(pod, "It is a DaemonSet's pod, which would start again in place.")
            elif hold := holds.get(pod.key):
                round.pass_over(pod, hold.message)
            elif pod.key not in leaving:
                round.pass_over(pod, "Its priority is below the cutoff, so no rule vouches for it.")
            elif until := round.past.rests_until(pod):
                round.pass_over(pod, f"It has just been moved, and rests until {time_text(until)}.")
            elif self.frees(pod) > 0 and (round.past.has(pod) or not only_queued):
                fits, best = round.best_places(round.index(pod))
                if best:
                    pool[pod.key] = pod, best > 1
                else:
                    self._no_room(
                        pod,
                        f"It fits on {counted(int(fits.sum()), 'other node')}, but none stays cool."
                        if fits.any()
                        else "It fits on no other node.",
                    )
        return pool

    def _no_room(self, pod: Pod, reason: str) -> None:
        self.lacks_room.append(pod)
        self.round.pass_over(pod, reason)

    def _move(self, pool: Mapping[str, tuple[Pod, bool]], wanted: float, least: float) -> None:
        round, tier = self.round, cmp_to_key(self._rank)

        def turn(pod: Pod) -> tuple[object, ...]:
            outage, tied = pod.key in round.drain.only_replicas, pool[pod.key][1]
            return tier(pod), not round.past.has(pod), outage, tied, pod.name, pod.namespace

        pods = sorted((pod for pod, _ in pool.values()), key=turn)
        while not round.is_full and (
            chosen := self.fewest(pods, wanted) or self.fewest(pods, least)
        ):
            refusal = round.add([*map(self.entry, chosen)])
            if refusal is None:
                return
            culprit = refusal.pod if refusal.pod in chosen else chosen[-1]
            pods.remove(culprit)
            self.misjudged.update(refusal.nodes[:_REQUESTS_NAMED])
            self._no_room(culprit, self._refused(culprit, refusal))

    def _spare_needless(self, memory: "_HotNode") -> None:
        """A pod that must leave for its cpu may make one that was chosen for memory needless."""
        round, kept = self.round, self.named
        wanted = {each: each.excess()[0] + sum(map(each.frees, kept)) for each in (memory, self)}
        for pod in kept[::-1]:
            rest = [other for other in kept if other is not pod]
            if all(sum(map(each.frees, rest)) >= amount for each, amount in wanted.items()):
                kept = rest
        if len(kept) < len(self.named):
            for_memory = memory.fewest(kept, wanted[memory])
            entries = [(memory if pod in for_memory else self).entry(pod) for pod in kept]
            # The scope is part of the order, which decides where the pods land.
            if not round.revise(self.name, entries):
                round.revise(self.name, [e for e in round.landing.entries if e.pod in kept])
        for at, each in enumerate(round.pressure):
            if (each.node, each.outcome) == (self.name, "relieved"):
                round.pressure[at] = memory.relieved()

    def _rank(self, first: Pod, second: Pod) -> int:
        """Negative if the first is to go earlier, by its QoS or else by its priority."""
        pair = Entry(second), Entry(first), self.round.settings
        return compare(by_qos, *pair) or compare(by_priority, *pair)

    def fewest(self, pods: Sequence[Pod], amount: float) -> list[Pod]:
        """Go by QoS and priority. Among equals take the first that is enough, else the largest."""
        chosen: list[Pod] = []
        for _, equals in groupby(pods, cmp_to_key(self._rank)):
            tier = list(equals)
            while tier and amount > 0:
                enough = (pod for pod in tier if self.frees(pod) >= amount)
                tier.remove(pod := next(enough, None) or max(tier, key=self.frees))
                chosen.append(pod)
                amount -= self.frees(pod)
        if amount > 0:
            return []
        # A pod that a later, larger one made needless stays.
        for pod in chosen[::-1]:
            if amount + self.frees(pod) <= 0:
                chosen.remove(pod)
                amount += self.frees(pod)
        return chosen

    def _refused(self, culprit: Pod, refusal: Refusal) -> str:
        names = listed([*map(self.round.simulation.node_name, refusal.nodes)], 3)
        who = "It" if refusal.pod is culprit else f"If it moved, {refusal.pod.key}"
        if not names:
            return f"{who} might find no room."
        return f"{who} could land on {names}, which would not stay cool."

    def _text(self, amount: float) -> str:
        return amount_text(self.scope, round(amount))

    def _cause(self) -> str:
        source, share = self.round.load.source, f"{self.level / self.size:.0%}"
        if self.reported:
            verb = "request" if source == "requests" else "use"
            return f"Node {self.name} reports MemoryPressure; pods {verb} {share} of its memory."
        if source == "metrics-api":
            return f"Node {self.name} uses {share} of its {self.scope}."
        span = duration_text(self.round.settings.sustained)
        return f"Node {self.name} has used {share} of its {self.scope} over the last {span}."

    def entry(self, pod: Pod) -> Entry:
        return Entry(pod, self._reason(pod), self.scope)

    def _reason(self, pod: Pod) -> str:
        if self.round.load.measured[self.round.index(pod), self.column]:
            return f"{self._cause()} This pod uses {self._text(self.frees(pod))}."
        asked = self.round.simulation.request(self.round.index(pod))[self.column]
        return f"{self._cause()} This pod requests {self._text(asked) if asked else 'none'}."

    def _remedies(self) -> Iterator[str]:
        round, cluster = self.round, self.round.situation.cluster
        low: dict[str, tuple[float, float]] = {}
        others = map(round.simulation.node_name, sorted(self.misjudged))
        elsewhere = [pod for name in others for pod in cluster.pods_by_node[name]]
        for pod in sorted([*self.pods, *elsewhere], key=self.frees):
            index = round.index(pod)
            asked, used = float(round.simulation.request(index)[self.column]), self.frees(pod)
            measured = round.load.measured[index, self.column]
            if measured and used > max(_TOO_LOW * asked, asked + self.size / 100):
                owner = cluster.workload_of(pod)
                name = f"{owner.kind} {pod.namespace}/{owner.name}" if owner else f"Pod {pod.key}"
                low[name] = asked, used
        for name in sorted(low, key=lambda name: low[name][0] - low[name][1])[:_REQUESTS_NAMED]:
            asked, used = low[name]
            yield (
                f"Raise the {self.scope} request of {name}, which is too low: it requests "
                f"{self._text(asked) if asked else 'none'} and uses {self._text(used)}."
            )
        if self.lacks_room:
            group = round.situation.group_by_node.get(self.name)
            pod = max(self.lacks_room, key=self.frees)
            yield f"Add one more node{f' to group {group.name}' if group else ''}, for {pod.key}."
        elif not low:
            yield "Lift what holds one of its pods, or give them a larger node."

    def relieved(self) -> Pressure:
        return self._outcome("relieved", f"Move {counted(len(self.named), 'pod')}.")

    def _outcome(
        self,
        outcome: Literal["relieved", "waiting", "stuck"],
        text: str,
        remedies: tuple[str, ...] = (),
    ) -> Pressure:
        after = max(self.level - self._freed(), 0)
        return Pressure(
            node=self.name,
            scope=self.scope,
            outcome=outcome,
            share=round(self.level / self.size, 4),
            share_after=round(after / self.size, 4),
            message=f"{self._cause()} {text}",
            remedies=remedies,
        )
