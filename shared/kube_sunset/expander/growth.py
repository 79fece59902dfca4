"""The ways to grow the cluster: one for each instance type of each group."""

from dataclasses import dataclass

from kube_sunset.model.autoscaling import nodes_within
from kube_sunset.model.expansion import SkippedOption
from kube_sunset.model.groups import NodeGroup
from kube_sunset.model.offers import Offer
from kube_sunset.model.situation import Situation
from kube_sunset.scheduler.new_node.daemons import Daemons
from kube_sunset.scheduler.new_node.template import GroupTemplate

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
