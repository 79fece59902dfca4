"""A node that does not exist yet, as it will register."""

from kube_sunset.model.groups import NodeGroup
from kube_sunset.model.offers import Offer
from kube_sunset.model.situation import Situation
from kube_sunset.scheduler.new_node.daemons import Daemons
from kube_sunset.scheduler.new_node.template import GroupTemplate


def model_offer(
    situation: Situation, group: NodeGroup, instance_type: str, zone: str
) -> Offer | None:
    """Model one node. For many, keep a `GroupTemplate`, which reads the cluster only once."""
    return GroupTemplate(situation, group, Daemons(situation.cluster)).offer(instance_type, zone)
