"""The ways to grow the cluster, each with the Pending pods packed onto its new nodes."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kube_sunset.expander.scoring import Option
from kube_sunset.model.advice import SkippedOption
from kube_sunset.model.autoscaling import nodes_within
from kube_sunset.model.groups import NodeGroup
from kube_sunset.model.offers import Offer
from kube_sunset.model.pod import Pod
from kube_sunset.model.requests import CPU, MEMORY, requested
from kube_sunset.model.situation import Situation
from kube_sunset.pricing.prices import Prices
from kube_sunset.scheduler.new_node.daemons import Daemons
from kube_sunset.scheduler.new_node.template import GroupTemplate
from kube_sunset.scheduler.simulation import Simulation

# Cluster Autoscaler's `max-nodes-per-scaleup`.
MOST_NODES = 1000


@dataclass(frozen=True)
class Growth:
    group: NodeGroup
    instance_type: str
    # One for each zone that can launch the type; none if its node cannot be modelled.
    offers: tuple[Offer, ...]
    # The most nodes that may be added.
    room: int

    @property
    def new_group(self) -> str | None:
        return self.offers[0].new_group if self.offers else None


def find_growths(situation: Situation) -> tuple[list[Growth], list[SkippedOption]]:
    growths = []
    skipped = [
        SkippedOption(node_group=name, reason="It has no node to model a new one on.")
        for name in {*situation.cloud.groups, *situation.policy.groups} - set(situation.groups)
    ]
    daemons = Daemons(situation.cluster)
    for group in situation.groups.values():
        template = GroupTemplate(situation, group, daemons, grows_anyway=True)
        types = template.own_types | set(situation.policy.expander.new_group_types)
        for instance_type in sorted(types):
            growth = _growth(situation, template, instance_type)
            if isinstance(growth, Growth):
                growths.append(growth)
            else:
                skipped.append(
                    SkippedOption(
                        node_group=group.name, instance_type=instance_type or None, reason=growth
                    )
                )
    return growths, skipped


def _growth(situation: Situation, template: GroupTemplate, instance_type: str) -> Growth | str:
    """Return the growth, or why there is none."""
    group, offerings = template.group, situation.cloud.offerings
    if not instance_type:
        return "Its nodes have no instance type label."
    if refusal := template.pool_refusal:
        return f"{refusal[0].upper()}{refusal[1:]}."
    entry = situation.catalog.types.get(instance_type)
    arches = {node.arch for node in group.nodes} - {""}
    is_own = instance_type in template.own_types
    if not is_own and entry and entry.arch and arches and entry.arch not in arches:
        return f"The type is {entry.arch}, and the group is {', '.join(sorted(arches))}."
    zones = [zone for zone in group.zones if instance_type in offerings.get(zone, [instance_type])]
    if not zones:
        return "EC2 offers the type in none of the group's zones."
    zones = [zone for zone in zones if not template.failed_to_launch(instance_type, zone)]
    if not zones:
        return "The type has just failed to launch in each of the group's zones."
    if entry:
        zones = [zone for zone in zones if template.pool_allows(entry, zone)]
        if not (zones and template.pool_allows(entry)):
            return "The NodePool's requirements do not allow the type in any zone of its nodes."
    offers = tuple(offer for zone in zones if (offer := template.offer(instance_type, zone)))
    # Where the group itself launches the type in some zones, it is grown only there.
    offers = tuple(offer for offer in offers if not offer.new_group) or offers
    most = (
        nodes_within(template.room, offers[0].node.capacity, MOST_NODES) if offers else MOST_NODES
    )
    if not most:
        return "The NodePool's limits leave no room for a node of the type."
    if group.max_size is None or (offers and offers[0].new_group):
        return Growth(group, instance_type, offers, most)
    if group.size >= group.max_size:
        return f"It is at its maximum size of {group.max_size}."
    return Growth(group, instance_type, offers, min(group.max_size - group.size, most))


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
