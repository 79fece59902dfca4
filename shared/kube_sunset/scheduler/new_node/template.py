"""The next node of one group, for any instance type and zone."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from kube_sunset.model.catalog import InstanceType
from kube_sunset.model.frozen import FrozenMap, Resources
from kube_sunset.model.groups import NodeGroup
from kube_sunset.model.node import Node
from kube_sunset.model.offers import Offer
from kube_sunset.model.pod import Pod
from kube_sunset.model.requests import PODS, requested
from kube_sunset.model.situation import Situation
from kube_sunset.pricing.prices import Prices
from kube_sunset.scheduler.new_node.daemons import Daemons
from kube_sunset.scheduler.new_node.labels import GroupLabels, lasting_taints
from kube_sunset.scheduler.new_node.resources import GroupResources, addresses

_LONGEST_LABEL = 63


class GroupTemplate:
    def __init__(self, situation: Situation, group: NodeGroup, daemons: Daemons) -> None:
        self._situation = situation
        self.group = group
        # In a pool that mixes capacity types, a new node is on demand: that loses no guarantee.
        on_demand = [node for node in group.nodes if not situation.is_spot(node)]
        self.is_spot = not on_demand
        self.nodes: Sequence[Node] = on_demand or group.nodes
        by_type = _split(self.nodes, lambda node: situation.instance_type(node) or "")
        self.own_types = frozenset(by_type) | set(group.cloud.instance_types if group.cloud else ())
        self._live_types = frozenset(by_type)
        self.labels = GroupLabels(_split(group.nodes, lambda node: node.zone), by_type)
        self._zones = group.zones
        self._taints, self._certain_taints = lasting_taints(self.nodes)
        self._resources = GroupResources(
            by_type, situation.catalog.types, auto_mode=group.owner == "auto-mode"
        )
        self._daemons = daemons.for_group(group.nodes, self._certain_taints)
        self._prices = Prices(situation)
        self._at_spot_prices = self.is_spot and not any(
            map(self._prices.lacks_spot_price, self.nodes)
        )

    def price(self, entry: InstanceType, zone: str) -> float | None:
        """Return a price that compares with those of the group's nodes: spot with spot."""
        if self._at_spot_prices:
            return self._prices.spot(entry.name, zone)
        return self._prices.on_demand(entry.name)

    def offer(self, instance_type: str, zone: str) -> Offer | None:
        """Return None if the type has no price or no shape, or the DaemonSets do not fit."""
        entry = self._situation.catalog.types.get(instance_type)
        if entry is None or zone not in self._zones:
            return None
        price, allocatable = self.price(entry, zone), self._resources.allocatable(entry)
        if price is None or allocatable is None:
            return None
        name = f"{self.group.name}/{instance_type}/{zone}"
        in_old_group = self.labels.of_node(entry, zone, name)
        new_group = self._new_group(instance_type)
        labels = in_old_group | self.labels.renamed(new_group) if new_group else in_old_group
        # A daemon that hangs on the group's name or on an unknown label is counted too.
        at_most = self.labels.seen | in_old_group
        daemons, doubtful = [], []
        for daemon in self._daemons:
            if daemon.selects(labels):
                daemons.append(daemon.pod)
            elif daemon.runs_in_group and daemon.selects(at_most):
                daemons.append(daemon.pod)
                doubtful.append(daemon.pod)
        if not _fit(daemons, allocatable):
            return None
        node = Node(
            name=name,
            allocatable=allocatable,
            capacity=self._resources.capacity(entry, allocatable),
            labels=FrozenMap(labels),
            taints=self._taints,
            volume_limits=self._resources.volume_limits(entry),
            kubelet_version=self.nodes[0].kubelet_version,
            os_image=self.nodes[0].os_image,
        )
        return Offer(
            group=self.group.name,
            instance_type=instance_type,
            zone=zone,
            hourly_price=price,
            node=node,
            daemons=tuple(daemons),
            new_group=new_group,
            addresses=addresses(entry, allocatable.get(PODS, 0)),
            unknown_labels=self.labels.unknown(labels),
            notes=tuple(self._notes(instance_type, doubtful)),
        )

    def _new_group(self, instance_type: str) -> str | None:
        """A pool launches any type. A group's types are fixed when it is made."""
        if self.group.owner in ("karpenter", "auto-mode") or instance_type in self.own_types:
            return None
        suffix = instance_type.replace(".", "-")
        name = f"{self.group.name}-{suffix}"
        taken = name in self._situation.groups or name in self._situation.cloud.groups
        if taken or len(name) > _LONGEST_LABEL:
            suffix = f"{zlib.crc32(name.encode()):08x}-{suffix}"
            name = f"{self.group.name[: _LONGEST_LABEL - len(suffix) - 1]}-{suffix}"
        return name

    def _notes(self, instance_type: str, doubtful: Iterable[Pod]) -> Iterable[str]:
        group = self.group.name
        if instance_type not in self._live_types:
            yield (
                f"New nodes for {group} are assumed to have the disk and the volume limit of "
                "its live nodes: give them the same disk."
            )
        if self.group.owner in ("managed-group", "auto-scaling-group") and (
            instance_type in self.own_types and len(self.own_types) > 1
        ):
            yield f"Group {group} has several instance types: check which one it launches."
        for taint in self._taints:
            if taint not in self._certain_taints:
                yield f"Only some nodes of {group} have the taint {taint}; new ones are given it."
        for pod in doubtful:
            yield (
                f"DaemonSet {pod.key} selects the nodes of {group} by a label that its new nodes "
                "may lack. Room is kept for it: widen its selector before you add them."
            )


def _split(nodes: Iterable[Node], key: Callable[[Node], str]) -> dict[str, list[Node]]:
    found = defaultdict(list)
    for node in nodes:
        found[key(node)].append(node)
    return found


def _fit(daemons: Sequence[Pod], allocatable: Resources) -> bool:
    needed = Counter({PODS: len(daemons)})
    for pod in daemons:
        needed.update(requested(pod.spec))
    return min(allocatable.values(), default=0) >= 0 and all(
        amount <= allocatable.get(name, 0) for name, amount in needed.items()
    )
