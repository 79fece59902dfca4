"""The queue between runs: what the last one left, and what this one changes and releases."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby

from kube_sunset.eviction.order import batch_numbers
from kube_sunset.eviction.queue import EvictionQueue
from kube_sunset.eviction.ranking import FORCE, Entry
from kube_sunset.model.drain import DrainReport
from kube_sunset.model.duration import after
from kube_sunset.model.evictions import HotStretch, LastingQueue, Move, Queued, Withdrawal
from kube_sunset.model.pod import Pod
from kube_sunset.model.situation import Situation

# Two hot readings that are further apart than this may be two spikes.
_LONGEST_GAP = timedelta(hours=2)
# The kubelet reports MemoryPressure for five minutes after it has passed.
_LEAST_SETTLING = timedelta(minutes=6)


def _owner(pod: Pod) -> str:
    return f"{pod.owner.kind}/{pod.owner.name}" if pod.owner else ""


def _follows(pod: Pod, moved: Queued) -> bool:
    """Whether a pod of the same owner could be the successor. Kubernetes' times are in seconds."""
    since = moved.queued_at.replace(microsecond=0)
    return pod.name == moved.move.name or bool(pod.created and pod.created >= since)


class Recalled:
    """The last run's queue, as this run's cluster shows it."""

    def __init__(self, situation: Situation, last: LastingQueue | None) -> None:
        cluster, self._now = situation.cluster, situation.now
        self._settings, self.lasts = situation.policy.eviction, last is not None
        if last is None or len({last.cluster_uid, cluster.uid} - {""}) > 1:
            last = LastingQueue()
        self.last = last
        # Two runs on one dump have seen one reading.
        self.read_at = min(cluster.measured_at or self._now, self._now)
        # By pod key, the entries whose pods are still where they were.
        self.waiting: dict[str, Queued] = {}
        moved = list(last.moved)
        for each in last.entries:
            if each.move.find_in(cluster):
                self.waiting[each.move.key] = each
            else:
                moved.append(each.model_copy(update={"left_at": self._now}))
        self._settling = max(self._settings.sustained, _LEAST_SETTLING)
        kept = max(self._settings.rest_time, self._settling)
        self.moved = [
            each
            for each in moved
            if self._end(each, self._settling if each.move.scope == FORCE else kept)
        ]
        self._moved_of: dict[tuple[str, str], list[Queued]] = defaultdict(list)
        self._moved_off: dict[str, list[Queued]] = defaultdict(list)
        for each in self.moved:
            self._moved_of[each.move.namespace, each.owner].append(each)
            self._moved_off[each.move.node].append(each)
        nodes = cluster.node_by_name
        self.cordoned = [n for n in last.cordoned if n in nodes and nodes[n].unschedulable]
        self.hot: dict[str, dict[str, HotStretch]] = defaultdict(dict)
        self._relieving = {(each.move.node, each.move.scope) for each in self.waiting.values()}

    def _end(self, moved: Queued, span: timedelta) -> datetime | None:
        end = after(moved.left_at or moved.queued_at, span)
        return end if end > self._now else None

    def has(self, pod: Pod) -> bool:
        return pod.key in self.waiting

    def is_relieving(self, node: str, scope: str) -> bool:
        return (node, scope) in self._relieving

    def settling_until(self, node: str) -> datetime | None:
        """Conditions and readings lag, so a node that pods just left may only seem hot."""
        ends = (self._end(each, self._settling) for each in self._moved_off.get(node, ()))
        return max(filter(None, ends), default=None)

    def rests_until(self, pod: Pod) -> datetime | None:
        """A successor has a new name, so any replica that could be one counts as one."""
        ends = (
            self._end(each, self._settings.rest_time)
            for each in self._moved_of.get((pod.namespace, _owner(pod)), ())
            if each.move.scope != FORCE
            and (pod.node_name in each.move.may_land_on or _follows(pod, each))
        )
        return max(filter(None, ends), default=None)

    def awaited(self, pods: Iterable[Pod]) -> Iterator[str]:
        """Those that the last batch left not Ready. One that never starts is given up on."""
        for pod in pods if self.moved else ():
            if not pod.ready and any(
                each.released_at and self._end(each, self._settling) and _follows(pod, each)
                for each in self._moved_of.get((pod.namespace, _owner(pod)), ())
            ):
                yield pod.key

    def note_hot(self, node: str, scope: str) -> datetime:
        """Record a hot reading, and return when such readings will have lasted long enough."""
        before = self.last.hot.get(scope, {}).get(node)
        unbroken = before and timedelta() <= self.read_at - before.last <= _LONGEST_GAP
        first = before.first if before and unbroken else self.read_at
        self.hot[scope][node] = HotStretch(first=first, last=self.read_at)
        return first + self._settings.sustained


@dataclass(frozen=True)
class Turn:
    batches: tuple[tuple[Move, ...], ...]
    released: tuple[int, ...]
    withdrawn: tuple[Withdrawal, ...]
    entries: tuple[Queued, ...]


def next_turn(
    situation: Situation,
    drain: DrainReport,
    earlier: Mapping[str, Queued],
    moves: Sequence[Move],
    why_withdrawn: Callable[[Move], str],
    *,
    held_up: bool,
) -> Turn:
    """Let this round's moves override the queue, and release its first batch.

    Nothing more is released while a released pod is still there, or while `held_up` by a successor.
    A going node's pods do not wait for the relief of others, and an imminent node's for nothing.
    """
    pods, now = situation.cluster.pod_by_key, situation.now
    advised = {move.key: _against(move, earlier.get(move.key)) for move in moves}

    def entry(move: Move) -> Entry:
        return Entry(pods[move.key], move.reason, move.scope)

    queue = EvictionQueue(situation.policy.eviction.batch_limit)
    queue.add(entry(each.move) for each in earlier.values())
    queue.withdraw(map(entry, moves))
    passed = [earlier[each.pod.key] for each in queue.entries()]
    queue.add(map(entry, moves), override=True)

    def urgency(each: Entry) -> tuple[bool, bool, bool]:
        return advised[each.pod.key].imminent, each.scope == FORCE, each.scope == "soft"

    batches: list[tuple[Move, ...]] = []
    for _, alike in groupby(queue.entries(), urgency):
        going = [each.pod for each in alike]
        numbers = batch_numbers(going, situation.policy.eviction, drain.batch_budgets(going))
        for _, batch in groupby(zip(numbers, going, strict=True), lambda pair: pair[0]):
            batches.append(tuple(advised[pod.key] for _, pod in batch))

    kept = {key: earlier[key] for key, move in advised.items() if move.status == "kept"}
    out = {key for key, each in kept.items() if each.released_at}
    released, entries = [], []
    for position, members in enumerate(batches):
        first = members[0]
        is_busy = held_up or any(advised[key].scope == FORCE or first.scope != FORCE for key in out)
        # Advice that has changed since its release must be told at once.
        is_changed = any(m.status == "overridden" and earlier[m.key].released_at for m in members)
        is_due = first.imminent or is_changed or (position == 0 and not is_busy)
        if is_due and not all(m.key in out for m in members):
            released.append(position)
        for move in members:
            before = kept.get(move.key)
            entries.append(
                Queued(
                    move=move,
                    owner=_owner(pods[move.key]),
                    queued_at=before.queued_at if before else now,
                    released_at=(before and before.released_at) or (now if is_due else None),
                )
            )
    withdrawn = tuple(
        Withdrawal(
            **each.move.model_dump(include={"namespace", "name", "uid", "node", "scope"}),
            reason=why_withdrawn(each.move),
            was_released=each.released_at is not None,
        )
        for each in passed
    )
    return Turn(tuple(batches), tuple(released), withdrawn, tuple(entries))


def _against(move: Move, earlier: Queued | None) -> Move:
    """Another of several likely destinations is no new advice."""
    if earlier is None:
        return move
    before = earlier.move
    overlaps = move.to == before.to or bool({*move.may_land_on} & {*before.may_land_on})
    same = (move.scope, move.imminent) == (
        before.scope,
        before.imminent,
    ) and move.cordon <= before.cordon
    same &= overlaps or move.places > len(move.may_land_on)
    return move.model_copy(update={"status": "kept" if same else "overridden"})
