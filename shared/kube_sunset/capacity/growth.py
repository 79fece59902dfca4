"""A VerticalPodAutoscaler is about to enlarge some pods, though no plan evicts them."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from kube_sunset.capacity.scenario import Demand, Event, Scenario
from kube_sunset.model.reasons import Code
from kube_sunset.model.situation import Situation
from kube_sunset.rightsizing.ranking import UPDATING_MODES, due_pods
from kube_sunset.scheduler.arrays import NOWHERE, Ints, Mask, ints
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.scheduler.trials import Op, operations, script_of

_NAME = "the resizing of pods by their VerticalPodAutoscalers"


class Growth(Scenario):
    """The simulation must have the resized successors."""

    code = Code.GROWTH
    purpose = "for pods that a VPA is about to enlarge"
    freezes = False
    replicas_are_alike = False

    def __init__(self, simulation: Simulation, in_place: Ints, evicted: Ints) -> None:
        super().__init__(simulation, np.isin(range(len(simulation.pods)), [*in_place, *evicted]))
        self._in_place, self._evicted = in_place, evicted

    @classmethod
    def of(cls, situation: Situation, simulation: Simulation) -> Self | None:
        in_place: list[int] = []
        evicted: list[int] = []
        for due in due_pods(situation):
            if not (due.priority.scale_up and due.autoscaler.mode in UPDATING_MODES):
                continue
            pod, home = (
                simulation.pod_index[due.pod.key],
                situation.cluster.node_by_name.get(due.pod.node_name),
            )
            grows = (simulation.request(pod) > simulation.occupied(ints([pod]))[0])[:2].any()
            if grows and home and not home.is_fargate:
                stays = due.pod.dies_with_node or due.autoscaler.mode == "InPlace"
                (in_place if stays else evicted).append(pod)
        return cls(simulation, ints(in_place), ints(evicted)) if in_place or evicted else None

    def events(self, pods: Mask) -> Iterator[Event]:
        """A pod that the plan has moved has its new size already."""
        simulation, where = self.simulation, self.simulation.where
        due = pods & ~simulation.moved & (where != NOWHERE) & simulation.present[where]
        in_place, evicted = (each[due[each]] for each in (self._in_place, self._evicted))
        script = script_of(operations(Op.RESIZE, in_place), operations(Op.EVICT, evicted))
        yield Event(_NAME, np.concatenate([in_place, evicted]), lambda *_: [ints([script] * 2)])

    def demands(self, excused: Mask) -> Iterator[Demand]:
        yield Demand(_NAME, self.running_now() & ~excused[0])
