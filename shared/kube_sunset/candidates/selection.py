"""Which nodes may be considered for retirement, and in what order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kube_sunset.candidates.eligibility import DepartureFilter, find_departures, ineligibility
from kube_sunset.candidates.group_limits import GroupLimits
from kube_sunset.candidates.memory import cool_downs, is_foreign, recall
from kube_sunset.candidates.node_pools import pace_assumptions, pool_holds
from kube_sunset.candidates.overrides import Overrides
from kube_sunset.candidates.processors import (
    Chain,
    Filter,
    Processor,
    Sorter,
    by_name,
    empty_first,
    most_wasteful_first,
    previous_first,
)
from kube_sunset.candidates.utilization import Meter
from kube_sunset.model.drain import DrainReport
from kube_sunset.model.memory import Memory
from kube_sunset.model.node import Node
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.model.situation import Situation


@dataclass(frozen=True)
class Selection:
    ordered: tuple[Node, ...]
    # Every reason of every node that is no candidate.
    rejected: Mapping[str, tuple[Reason, ...]]
    destinations: tuple[Node, ...]
    warnings: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    # The nodes that the last run found unneeded, whose clocks are running.
    previous: frozenset[str] = frozenset()
    # By group name, how many nodes may go before the group is at its minimum.
    spare: Mapping[str, int] = field(default_factory=dict)


class _DrainFilter(Filter):
    """A pod that only has to finish may leave its node a candidate, for the clock to hold."""

    def __init__(self, drain: DrainReport, *, waits: bool) -> None:
        super().__init__(lambda node: drain.blocks[node.name])
        self._bearable = {Code.ON_COMPLETION} if waits else set()

    def candidates(self, nodes: Sequence[Node]) -> Sequence[Node]:
        return [n for n in nodes if all(hold.code in self._bearable for hold in self.reasons(n))]


def select_candidates(situation: Situation, drain: DrainReport) -> Selection:
    nodes, memory = situation.cluster.nodes, recall(situation)
    departures = find_departures(situation)
    limits = GroupLimits(situation, departures)
    held = pool_holds(situation, drain, departures)
    overrides = Overrides(situation)
    meter = Meter(situation, drain.expendable)
    # A one-off plan spends no room on a node that cannot go now.
    waits = situation.memory is not None or situation.policy.preset == "cluster-autoscaler"
    chain = Chain(
        Filter(limits.reasons),
        Filter(lambda node: [held[node.name]] if node.name in held else []),
        Sorter(
            empty_first(drain),
            previous_first(memory.unneeded_since),
            most_wasteful_first(meter.wasted_memory()),
            by_name,
        ),
        _local_cool_down(situation, memory),
        DepartureFilter(departures),
        Filter(lambda n: ineligibility(n, overrides.settings_for(n), meter, situation.now)),
        _DrainFilter(drain, waits=waits),
    )
    warnings = [*overrides.warnings]
    if is_foreign(situation):
        warnings.append("The saved state is of another cluster, so every clock starts again.")
    try:
        ordered = tuple(chain.candidates(nodes))
        chosen = {node.name for node in ordered}
        return Selection(
            ordered=ordered,
            rejected={n.name: tuple(chain.reasons(n)) for n in nodes if n.name not in chosen},
            destinations=tuple(chain.destinations(nodes)),
            warnings=tuple(warnings),
            assumptions=(*limits.assumptions(), *pace_assumptions(situation, chosen)),
            previous=frozenset(memory.unneeded_since),
            spare=limits.spare,
        )
    finally:
        chain.clean_up()


def _local_cool_down(situation: Situation, memory: Memory) -> Processor:
    if not situation.policy.scale_down.delay_type_local:
        return Processor()
    by_node = {
        node.name: (reason,)
        for name, reason in cool_downs(situation, memory).items()
        if name in situation.groups
        for node in situation.groups[name].nodes
    }
    return Filter(lambda node: by_node.get(node.name, ()))
