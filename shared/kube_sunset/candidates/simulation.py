"""Cluster Autoscaler's search for unneeded nodes: one at a time, in the candidates' order."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from kube_sunset.candidates.group_limits import minimum_reached
from kube_sunset.candidates.selection import Selection
from kube_sunset.drain.budgets import budget_ref
from kube_sunset.model.drain import DrainReport, spends
from kube_sunset.model.node import Node
from kube_sunset.model.pod import Pod
from kube_sunset.model.reasons import Code, Reason
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import counted
from kube_sunset.model.workloads import Budget
from kube_sunset.scheduler.arrays import ints
from kube_sunset.scheduler.packing import empty_node
from kube_sunset.scheduler.rejections import no_place
from kube_sunset.scheduler.simulation import Simulation


@dataclass(frozen=True)
class Unneeded:
    # Empty nodes, then nodes to drain, then the risky ones.
    nodes: tuple[str, ...]
    # Those that hold more of a budget's pods than it had left.
    risky: frozenset[str]
    rejected: Mapping[str, tuple[Reason, ...]]


def find_unneeded(
    situation: Situation, drain: DrainReport, selection: Selection, simulation: Simulation
) -> Unneeded:
    """Leaves the simulation as it was."""
    with simulation.tentatively():
        return _Search(situation, drain, selection, simulation).run(selection.ordered)


class _Search:
    def __init__(
        self, situation: Situation, drain: DrainReport, selection: Selection, simulation: Simulation
    ) -> None:
        self._situation, self._drain, self._simulation = situation, drain, simulation
        self._spare = dict(selection.spare)
        # A pod goes to the node that is tried last, or never, so that few move again.
        turn = {node.name: turn for turn, node in enumerate(selection.ordered)}
        hosts = sorted(selection.destinations, key=lambda node: -turn.get(node.name, len(turn)))
        self._hosts = simulation.nodes_named(node.name for node in hosts)
        # Pods that came from unneeded nodes, by the node that took them.
        self._guests: dict[int, list[int]] = {}
        self._spent: Counter[Budget] = Counter()
        for key in sorted(drain.expendable):
            simulation.lift(simulation.pod_index[key])

    def run(self, candidates: Sequence[Node]) -> Unneeded:
        unneeded, risky, rejected = [], set(), {}
        for node in candidates:
            if reasons := tuple(self._limits(node)) or self._empty(node):
                rejected[node.name] = reasons
                continue
            unneeded.append(node.name)
            self._spare[self._situation.group_by_node[node.name].name] -= 1
            # A guest has been counted already, when it left its own node.
            for _, budget in self._spending(node):
                self._spent[budget] += 1
                if self._spent[budget] > budget.disruptions_allowed:
                    risky.add(node.name)
        unneeded.sort(key=lambda name: (name in risky, bool(self._drain.leaving[name])))
        return Unneeded(tuple(unneeded), frozenset(risky), rejected)

    def _limits(self, node: Node) -> Iterator[Reason]:
        group = self._situation.group_by_node[node.name]
        if self._spare[group.name] < 1:
            yield minimum_reached(group, group.size - group.min_size)
        for pod, budget in self._spending(node):
            if self._spent[budget] >= budget.disruptions_allowed:
                ref = budget_ref(budget)
                message = (
                    f"Pod {pod.key} is covered by {ref}, which allows "
                    f"{counted(budget.disruptions_allowed, 'disruption')}; nodes that go "
                    f"earlier take {self._spent[budget]}."
                )
                yield Reason(code=Code.BUDGET, message=message, object=ref, pod=pod.key)

    def _spending(self, node: Node) -> Iterator[tuple[Pod, Budget]]:
        for pod in self._drain.leaving[node.name]:
            for budget in self._drain.budgets.get(pod.key, ()):
                if spends(pod, budget):
                    yield pod, budget

    def _empty(self, node: Node) -> tuple[Reason, ...]:
        """Move a node's pods away, or change nothing and say which pod has no place."""
        simulation = self._simulation
        source, before = simulation.node_index[node.name], simulation.mark()
        own = (simulation.pod_index[pod.key] for pod in self._drain.leaving[node.name])
        pods = ints([*own, *self._guests.get(source, ())])
        # Upstream takes the node out before it places the pods, so it is no spread domain.
        simulation.lift_all(pods)
        simulation.delete(source)
        for pod in empty_node(simulation, source, pods, self._hosts, choices=1):
            reason = no_place(simulation, pod)
            simulation.undo(before)
            return (reason,)
        for pod in pods.tolist():
            self._guests.setdefault(simulation.node_of(pod), []).append(pod)
        return ()
