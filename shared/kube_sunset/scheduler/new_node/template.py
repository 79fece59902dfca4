"""The next node of one group, for any instance type and zone."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from kube_sunset.model.autoscaling import CAPACITY_TYPE, room_in_pool
from kube_sunset.model.catalog import InstanceType
from kube_sunset.model.frozen import FrozenMap, Resources
from kube_sunset.model.groups import LONGEST_NAME, NodeGroup
from kube_sunset.model.node import Node
from kube_sunset.model.offers import Offer
from kube_sunset.model.pod import Pod
from kube_sunset.model.requests import CPU, MEMORY, PODS, requested
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import amount_text
from kube_sunset.pricing.prices import Prices
from kube_sunset.scheduler.new_node.daemons import Daemons
from kube_sunset.scheduler.new_node.labels import GroupLabels, lasting_taints, pool_allows_type
from kube_sunset.scheduler.new_node.resources import MIB, GroupResources, addresses, catalog_shape

# What a system pod that requests no memory is taken to use. A CNI and kube-proxy always run.
_UNREQUESTED_MEMORY = 128 * MIB
_FEWEST_SYSTEM_PODS = 2
# What a type that the group has never run must have left beside them.
_SPARE_MEMORY = 512 * MIB


class GroupTemplate:
    def __init__(
        self,
        situation: Situation,
        group: NodeGroup,
        daemons: Daemons,
        *,
        grows_anyway: bool = False,
    ) -> None:
        """With `grows_anyway`, a group that may launch any of its types launches its smallest."""
        self._situation = situation
        self.group = group
        self.pool = pool = group.node_pool(situation.cluster.node_pools)
        # What the pool's limits leave.
        self.room = room_in_pool(pool, (node.capacity for node in group.nodes)) if pool else {}
        self.is_spot = self._launches_spot()
        alike = [node for node in group.nodes if situation.is_spot(node) == self.is_spot]
        self.nodes: Sequence[Node] = alike or group.nodes
        self._grows_anyway = grows_anyway
        by_type = _split(self.nodes, lambda node: situation.instance_type(node) or "")
        self.own_types = frozenset(by_type) | set(group.cloud.instance_types if group.cloud else ())
        self._live_types = frozenset(by_type)
        self.labels = GroupLabels(_split(group.nodes, lambda node: node.zone), by_type, pool)
        self._zones = group.zones
        self._taints, self._certain_taints = lasting_taints(self.nodes, pool)
        self._resources = GroupResources(group, by_type, situation.catalog.types)
        self._daemons = daemons.for_group(group.nodes, self._certain_taints)
        self._prices = Prices(situation)
        self._at_spot_prices = self.is_spot and all(
            self._prices.spot(situation.instance_type(node) or "", node.zone) for node in self.nodes
        )

    def _launches_spot(self) -> bool:
        """Where capacity types are mixed, a new node is on demand: that loses no guarantee."""
        if self.pool and self.pool.launches("spot") != self.pool.launches("on-demand"):
            return self.pool.launches("spot")
        return all(map(self._situation.is_spot, self.group.nodes))

    @property
    def pool_refusal(self) -> str | None:
        """Why the NodePool launches no node for a Pending pod."""
        if self.pool and self.pool.replicas is not None:
            return "the NodePool is static, and grows only with its spec.replicas"
        if self.pool and not (self.pool.launches("spot") or self.pool.launches("on-demand")):
            return "the NodePool launches only reserved capacity"
        return None

    def pool_allows(self, entry: InstanceType, zone: str | None = None) -> bool:
        """Without a zone, judge the type alone."""
        if self.pool is None:
            return True
        if zone is None:
            return pool_allows_type(self.pool, entry, self.labels.of_type(entry))
        return self.pool.allows(self._labels(entry, zone, ""))

    def failed_to_launch(self, instance_type: str, zone: str) -> bool:
        is_own = instance_type in self.own_types
        return any(
            each.rules_out(self.group.name, instance_type, zone, is_own=is_own, spot=self.is_spot)
            for each in self._situation.failed_launches
        )

    def _labels(self, entry: InstanceType, zone: str, name: str) -> dict[str, str]:
        labels = self.labels.of_node(entry, zone, name)
        if self.group.is_pool:
            labels[CAPACITY_TYPE] = "spot" if self.is_spot else "on-demand"
        return labels

    def price(self, entry: InstanceType, zone: str) -> float | None:
        """Return a price that compares with those of the group's nodes: spot with spot."""
        if self._at_spot_prices:
            return self._prices.spot(entry.name, zone)
        return self._prices.on_demand(entry.name)

    def offer(self, instance_type: str, zone: str, in_group: str | None = None) -> Offer | None:
        """Return None if the type has no price or no shape, or does not suit the DaemonSets.

        `in_group` names the group that launches it, in place of the one that a plan would use.
        """
        entry = self._situation.catalog.types.get(instance_type)
        if entry is None or zone not in self._zones:
            return None
        price, allocatable = self.price(entry, zone), self._resources.allocatable(entry)
        if price is None or allocatable is None:
            return None
        name = f"{in_group or self.group.name}/{instance_type}/{zone}"
        in_old_group = self._labels(entry, zone, name)
        new_group = in_group or self._new_group(instance_type, zone)
        new_group = None if new_group == self.group.name else new_group
        labels = in_old_group | self.labels.renamed(new_group) if new_group else in_old_group
        # A daemon that hangs on the group's name or on an unknown label is counted too.
        at_most = self.labels.seen | in_old_group
        is_new_type = instance_type not in self._live_types
        daemons, doubtful = [], []
        for daemon in self._daemons:
            if daemon.selects(labels):
                daemons.append(daemon.pod)
            elif daemon.runs_in_group and daemon.selects(at_most):
                daemons.append(daemon.pod)
                doubtful.append(daemon.pod)
            elif daemon.runs_in_group and daemon.is_csi_driver and is_new_type:
                return None  # pods would be bound to it, and their volumes never mounted
        spare = _SPARE_MEMORY if is_new_type else 0
        if not _fit(daemons, allocatable, spare):
            return None
        node = Node(
            name=name,
            allocatable=allocatable,
            capacity=self._resources.capacity(entry, allocatable),
            labels=FrozenMap(labels),
            taints=self._taints,
            volume_limits=self._resources.volume_limits(entry, allocatable.get(PODS, 0)),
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
            notes=tuple(self._notes(entry, zone, new_group, doubtful)),
        )

    def _may_launch(self, zone: str) -> Sequence[str]:
        """Return the types of which the group, when it grows, launches one."""
        cloud = self.group.cloud
        offered = self._situation.cloud.offerings.get(zone)
        listed = cloud.instance_types if cloud and cloud.instance_types else sorted(self.own_types)
        types = [name for name in listed if offered is None or name in offered]
        in_order = cloud and cloud.instance_types and cloud.launches_in_order
        # Spot launches go by EC2's spare capacity, and a dump does not show the order.
        if in_order and not any(map(self._situation.is_spot, self.group.nodes)):
            return types[:1]
        return types

    def _size(self, instance_type: str) -> tuple[int, ...]:
        entry = self._situation.catalog.types.get(instance_type)
        cpu, memory, pods = (catalog_shape(entry) if entry else None) or (0, 0, 0)
        return memory, cpu, pods

    def _new_group(self, instance_type: str, zone: str) -> str | None:
        """A pool launches any type. A group cannot be asked for one of its several."""
        if self.group.is_pool:
            return None
        types = self._may_launch(zone)
        if self._grows_anyway:
            types = sorted(types, key=self._size)[:1]
        return None if list(types) == [instance_type] else self.name_of_copy(instance_type)

    def name_of_copy(self, instance_type: str) -> str:
        suffix = instance_type.replace(".", "-")
        name = f"{self.group.name}-{suffix}"
        taken = name in self._situation.groups or name in self._situation.cloud.groups
        if taken or len(name) > LONGEST_NAME:
            suffix = f"{zlib.crc32(name.encode()):08x}-{suffix}"
            name = f"{self.group.name[: LONGEST_NAME - len(suffix) - 1]}-{suffix}"
        return name

    def _notes(
        self, entry: InstanceType, zone: str, new_group: str | None, doubtful: Iterable[Pod]
    ) -> Iterable[str]:
        group, pool = self.group.name, self.pool
        if entry.name not in self._live_types:
            yield (
                "A node of a new type is assumed to have the disk and the kubelet settings of "
                "its group's live nodes: give it the same."
            )
        if not self.group.is_pool and len(self.own_types) > 1:
            if new_group and entry.name in self.own_types:
                yield (
                    "A group with several instance types cannot be asked for one of them, so a "
                    "type that it is not sure to launch gets a group of its own."
                )
            elif not new_group and len(self._may_launch(zone)) > 1:
                yield (
                    "A group that may launch any of several instance types is assumed to launch "
                    "its smallest. A larger one costs more."
                )
        if not self.group.is_pool and len(self.nodes) < len(self.group.nodes):
            yield "A group that mixes spot and on-demand nodes is assumed to add on-demand ones."
        if new_group and self.is_spot:
            yield "A new spot group has one instance type, so its nodes may be reclaimed together."
        if pool and not self.is_spot and pool.launches("spot"):
            yield (
                "A new node of a NodePool that also allows spot is taken to be on demand. "
                f"Karpenter prefers spot, unless the Pending pod selects {CAPACITY_TYPE}."
            )
        if self.group.is_pool and pool is None:
            yield "A NodePool that was not read is assumed to allow the nodes that are added to it."
        if (baseline := entry.baseline_cpu_m) is not None:
            yield (
                f"{entry.name} is burstable: above {amount_text(CPU, baseline)} cpu on average, "
                "it is throttled or charged for CPU credits, which the price leaves out."
            )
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


def _fit(daemons: Sequence[Pod], allocatable: Resources, spare_memory: int) -> bool:
    """The system pods must have what they use, whatever they request, and leave a pod slot."""
    unseen = max(0, _FEWEST_SYSTEM_PODS - len(daemons))
    needed = Counter({PODS: len(daemons) + 1, MEMORY: spare_memory + unseen * _UNREQUESTED_MEMORY})
    for pod in daemons:
        asked = requested(pod.spec)
        needed.update({**asked, MEMORY: asked.get(MEMORY) or _UNREQUESTED_MEMORY})
    return min(allocatable.values(), default=0) >= 0 and all(
        amount <= allocatable.get(name, 0) for name, amount in needed.items()
    )
