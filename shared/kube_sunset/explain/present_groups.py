"""Today's groups, as the advice on groups and its code need them."""

from collections import Counter

from kube_sunset.model.configuration import GroupTaint, PresentGroup
from kube_sunset.model.node import NODE_POOL
from kube_sunset.model.situation import Situation
from kube_sunset.scheduler.new_node.labels import chosen_labels, lasting_taints


def present_groups(situation: Situation) -> tuple[PresentGroup, ...]:
    return tuple(
        PresentGroup(
            name=group.name,
            owner=group.owner,
            scaled_by=group.scaled_by,
            instance_types=dict(
                Counter(situation.instance_type(n) or "unknown" for n in group.nodes).most_common()
            ),
            zones=group.zones,
            min_size=group.min_size if group.minimum_known else None,
            max_size=group.max_size,
            labels=chosen_labels(group.nodes),
            taints=tuple(
                GroupTaint(key=each.key, value=each.value, effect=each.effect)
                for each in lasting_taints(group.nodes, None)[1]
            ),
            node_pool=group.nodes[0].labels.get(NODE_POOL),
        )
        for group in situation.groups.values()
    )
