"""Packs the Pending pods onto new nodes of one type: first fit, by memory descending."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from kube_sunset.expander.growth import Growth
from kube_sunset.expander.scoring import Option
from kube_sunset.model.offers import Offer
from kube_sunset.model.pod import Pod
from kube_sunset.model.requests import CPU, MEMORY, requested
from kube_sunset.model.situation import Situation
from kube_sunset.pricing.prices import Prices
from kube_sunset.scheduler.simulation import Simulation


class OptionBuilder:
    def __init__(
        self, situation: Situation, growths: Sequence[Growth], pods: Sequence[Pod]
    ) -> None:
        self._situation = situation
        self._offers = [offer for growth in growths for offer in growth.offers]
        self._position = {offer.node.name: place for place, offer in enumerate(self._offers)}
        most = min(len(pods), max((growth.room for growth in growths), default=0))
        self._simulation = Simulation(situation.cluster, offers=self._offers, spare_nodes=most)
        self._pods = {self._simulation.pod_index[pod.key]: pod for pod in sorted(pods, key=_size)}

    def build(self, growth: Growth) -> Option:
        simulation, start = self._simulation, self._simulation.mark()
        zone_sizes = Counter(() if growth.new_group else (node.zone for node in growth.group.nodes))
        nodes = np.empty(0, dtype=np.intp)
        added: list[Offer] = []
        hosted = []
        for position, pod in self._pods.items():
            matching = simulation.static_offers(position)
            offers = [offer for offer in growth.offers if matching[self._position[offer.node.name]]]
            if not offers:
                continue
            simulation.lift(position)
            if len(fitting := nodes[simulation.feasible(position)[nodes]]):
                simulation.place(position, int(fitting[0]))
                hosted.append(pod)
            elif len(added) < growth.room:
                # An Auto Scaling group launches in its smallest zone.
                for offer in sorted(offers, key=lambda each: zone_sizes[each.zone]):
                    if (node := self._place_on_new(position, offer)) is not None:
                        nodes = np.append(nodes, node)
                        zone_sizes[offer.zone] += 1
                        added.append(offer)
                        hosted.append(pod)
                        break
        simulation.undo(start)
        return Option(
            group=growth.new_group or growth.group.name,
            instance_type=growth.instance_type,
            template=growth.offers[0].node if growth.offers else None,
            node_price=_mean_price(added)
            or Prices(self._situation).on_demand(growth.instance_type),
            zones=tuple(offer.zone for offer in added),
            pods=tuple(hosted),
            exists=growth.new_group is None,
        )

    def fitting_already(self) -> list[Pod]:
        """Return the pods that the scheduler can place together without any new node."""
        simulation, start = self._simulation, self._simulation.mark()
        fitting = []
        for position, pod in self._pods.items():
            simulation.lift(position)
            scores = np.where(simulation.usable, simulation.scores(position), -1)
            if scores.max(initial=-1) >= 0:
                simulation.place(position, int(scores.argmax()))
                fitting.append(pod)
        simulation.undo(start)
        return fitting

    def _place_on_new(self, pod: int, offer: Offer) -> int | None:
        mark = self._simulation.mark()
        node = self._simulation.add(self._position[offer.node.name])
        if not self._simulation.feasible(pod)[node]:
            self._simulation.undo(mark)
            return None
        self._simulation.place(pod, node)
        return node


def _size(pod: Pod) -> tuple[int, int, str]:
    request = requested(pod.spec)
    return -request.get(MEMORY, 0), -request.get(CPU, 0), pod.key


def _mean_price(offers: Sequence[Offer]) -> float | None:
    """Spot prices differ by zone."""
    return math.fsum(offer.hourly_price for offer in offers) / len(offers) if offers else None
