"""Which of the unneeded nodes may go now, and what the others wait for."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from kube_sunset.candidates.memory import cool_downs, recall
from kube_sunset.candidates.overrides import Overrides
from kube_sunset.candidates.reasons import node_reason
from kube_sunset.model.drain import DrainReport
from kube_sunset.model.duration import after, duration_text, time_text
from kube_sunset.model.memory import Memory
from kube_sunset.model.node import Node
from kube_sunset.model.policy.tables import ScaleDownSettings
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import counted

# Is told each run's unneeded nodes.
Observer = Callable[[Sequence[str]], None]


@dataclass(frozen=True)
class Timing:
    # Empty nodes first; otherwise in the order given.
    removable: tuple[str, ...]
    waiting: Mapping[str, tuple[Reason, ...]]
    memory: Memory


class _UnneededClock:
    """The built-in observer. Its nodes are the next run's previous candidates."""

    def __init__(self, since: Mapping[str, datetime], now: datetime) -> None:
        self.since = dict(since)
        self._now = now

    def observe(self, unneeded: Sequence[str]) -> None:
        self.since = {name: self.since.get(name, self._now) for name in sorted(unneeded)}

    def reasons(self, node: Node, settings: ScaleDownSettings) -> list[Reason]:
        since = self.since[node.name]
        if node.is_ready:
            code, wait, subject = Code.UNNEEDED_CLOCK, settings.unneeded_time, "The node"
        else:
            code, wait, subject = Code.UNREADY_CLOCK, settings.unready_time, "The unready node"
        due = after(since, wait)
        if not wait or due < self._now:
            return []
        message = (
            f"{subject} has been unneeded since {time_text(since)}, and must stay so "
            f"for {duration_text(wait)}, until {time_text(due)}."
        )
        return [node_reason(node, code, message, due)]


def apply_clock(
    situation: Situation,
    drain: DrainReport,
    unneeded: Sequence[str],
    observers: Iterable[Observer] = (),
    *,
    at_once: bool = True,
) -> Timing:
    """Time the nodes that this run would retire, with or without a replacement.

    The limits on parallelism are for nodes that go `at_once`, and not over many loops.
    """
    memory, settings = recall(situation), situation.policy.scale_down
    clock = _UnneededClock(memory.unneeded_since, situation.now)
    for observe in (clock.observe, *observers):
        observe(unneeded)

    overrides = Overrides(situation)
    everywhere = [] if settings.delay_type_local else list(cool_downs(situation, memory).values())
    removable: list[str] = []
    waiting = {}
    draining = 0
    for name in sorted(unneeded, key=lambda name: bool(drain.leaving[name])):
        node, drains = situation.cluster.node_by_name[name], bool(drain.leaving[name])
        reasons = [*everywhere, *drain.blocks[name]]
        if situation.memory is not None:
            reasons += clock.reasons(node, overrides.settings_for(node))
        limit = _limit_reached(settings, len(removable), draining, drains)
        if at_once and limit and not reasons:
            reasons.append(Reason(code=Code.PARALLELISM, message=limit))
        if reasons:
            waiting[name] = tuple(reasons)
        else:
            removable.append(name)
            draining += drains
    return Timing(
        tuple(removable), waiting, memory.model_copy(update={"unneeded_since": clock.since})
    )


def _limit_reached(settings: ScaleDownSettings, going: int, draining: int, drains: bool) -> str:
    if going == settings.max_scale_down_parallelism:
        return f"scale_down.max_scale_down_parallelism lets {counted(going, 'node')} go at once."
    if drains and draining == settings.max_drain_parallelism:
        return f"scale_down.max_drain_parallelism lets {counted(draining, 'node')} drain at once."
    return ""
