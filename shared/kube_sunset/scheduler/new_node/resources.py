"""The allocatable resources and volume limits of a new node.

The rules are those of the EKS node image (nodeadm) and of Bottlerocket, with Karpenter's guess at
the memory that the hypervisor and the kernel keep.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from kube_sunset.model.catalog import InstanceType
from kube_sunset.model.frozen import FrozenMap, Resources
from kube_sunset.model.groups import NodeGroup
from kube_sunset.model.instance_name import parse_instance_name
from kube_sunset.model.node import GPU_RESOURCES, Node
from kube_sunset.model.requests import CPU, EPHEMERAL_STORAGE, MEMORY, PODS
from kube_sunset.scheduler.new_node.attachments import EBS_DRIVERS, ebs_limit

MIB = 2**20
_EVICTION_THRESHOLD_MIB = 100
_POD_MIB = 11
_AUTO_MODE_PODS = 110
_PREFIX_ADDRESSES = 16
# With prefixes, one interface serves the pods. Custom networking or a trunk takes another.
_INTERFACES_WITH_PREFIXES = 2
# The most vCPUs, and the interfaces and addresses on each that such types usually have.
_USUAL_INTERFACES = ((2, 3, 10), (8, 4, 15), (48, 8, 30))


def lowest(amounts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    """Return the least of each resource that every one of the maps has."""
    first, *others = dict.fromkeys(map(FrozenMap, amounts))
    return {
        name: min((amount, *(other[name] for other in others)))
        for name, amount in sorted(first.items())
        if all(name in other for other in others)
    }


def _interface_pods(entry: InstanceType) -> int | None:
    if entry.enis and entry.ipv4_per_eni:
        return entry.enis * (entry.ipv4_per_eni - 1) + 2
    return entry.max_pods


def _prefix_pods(entry: InstanceType) -> int:
    return ((_interface_pods(entry) or 2) - 2) * _PREFIX_ADDRESSES + 2


def _reserved(vcpu: int, pods: int) -> dict[str, int]:
    cores = (60, 10, 5, 5)
    return {
        CPU: sum(cores[:vcpu]) + max(0, vcpu - len(cores)) * 5 // 2,
        MEMORY: (255 + _POD_MIB * pods + _EVICTION_THRESHOLD_MIB) * MIB,
    }


def _stated(entry: InstanceType) -> dict[str, int]:
    memory = entry.allocatable_memory_mib and entry.allocatable_memory_mib * MIB
    amounts = {CPU: entry.allocatable_cpu_m, MEMORY: memory, PODS: entry.max_pods}
    return {name: amount for name, amount in amounts.items() if amount is not None}


def _managed_cap(entry: InstanceType) -> int:
    return 110 if (entry.vcpu or 0) < 30 else 250


def _by_rule(entry: InstanceType) -> dict[str, int]:
    pods = _interface_pods(entry)
    if not (entry.vcpu and entry.memory_mib and pods):
        return {}
    memory_mib = (entry.memory_mib - 64 * (entry.arch == "arm64")) * 925 // 1000
    reserved = _reserved(entry.vcpu, pods)
    return {
        CPU: entry.vcpu * 1000 - reserved[CPU],
        MEMORY: memory_mib * MIB - reserved[MEMORY],
        PODS: min(pods, _managed_cap(entry)),
    }


def catalog_shape(entry: InstanceType) -> tuple[int, int, int] | None:
    """Return allocatable cpu, memory and pods as the catalogue alone gives them."""
    amounts = _by_rule(entry) | _stated(entry)
    return (amounts[CPU], amounts[MEMORY], amounts[PODS]) if len(amounts) == 3 else None


def addresses(entry: InstanceType, pods: int) -> int:
    """Return the most subnet addresses that the VPC CNI takes, with its one spare interface."""
    if entry.enis and entry.ipv4_per_eni and pods <= entry.enis * entry.ipv4_per_eni:
        return min(entry.enis * entry.ipv4_per_eni, pods + entry.enis + entry.ipv4_per_eni)
    return (-(-pods // _PREFIX_ADDRESSES) + 1) * _PREFIX_ADDRESSES + 1


def _interfaces(entry: InstanceType, pods: int) -> int:
    """Return how many interfaces the VPC CNI has attached to a full node, with its spare one."""
    usual = next((each[1:] for each in _USUAL_INTERFACES if (entry.vcpu or 0) <= each[0]), (15, 50))
    most, each = entry.enis or usual[0], max(1, (entry.ipv4_per_eni or usual[1]) - 1)
    if entry.enis and pods > most * each + 2:
        return min(most, _INTERFACES_WITH_PREFIXES)
    return min(most, -(-pods // each) + 1)


@dataclass(frozen=True)
class _Live:
    """The live nodes of one type."""

    entry: InstanceType | None
    allocatable: dict[str, int]
    capacity: dict[str, int]
    volume_limits: dict[str, int]

    @property
    def pods(self) -> int:
        return self.allocatable.get(PODS, 0)

    def kept(self, resource: str) -> int:
        return self.capacity.get(resource, 0) - self.allocatable.get(resource, 0)

    @property
    def exceeds_interfaces(self) -> bool:
        """So many pods need prefix delegation, IPv6 or an overlay network."""
        entry = self.entry
        return bool(entry and entry.enis and self.pods > (_interface_pods(entry) or self.pods))

    @property
    def has_set_limit(self) -> bool:
        """Its maxPods is not what its interfaces give, with or without custom networking."""
        if self.entry is None or (usual := _interface_pods(self.entry)) is None:
            return False
        return self.pods not in (usual, usual - (self.entry.ipv4_per_eni or 1) + 1)


class GroupResources:
    """What the live nodes of a group say about the resources of its next node."""

    def __init__(
        self,
        group: NodeGroup,
        nodes_by_type: Mapping[str, Sequence[Node]],
        types: Mapping[str, InstanceType],
    ) -> None:
        self._live = {
            name: _Live(
                types.get(name),
                lowest(node.allocatable for node in nodes),
                lowest(node.capacity for node in nodes),
                _lowest_limits(node.volume_limits for node in nodes),
            )
            for name, nodes in nodes_by_type.items()
        }
        self._group = group
        self._is_bottlerocket = any("bottlerocket" in n.os_image.lower() for n in group.nodes)
        self._set_limits = [live for live in self._live.values() if live.has_set_limit]
        self._has_prefixes = any(live.exceeds_interfaces for live in self._live.values())
        # Amazon Linux reserves memory for the pods that the interfaces allow, unless told not to.
        self._reserves_by_limit = self._is_bottlerocket or any(
            live.kept(MEMORY) == _reserved(0, live.pods)[MEMORY] for live in self._set_limits
        )
        self._common = lowest(live.allocatable for live in self._live.values())
        self._limits = _lowest_limits(live.volume_limits for live in self._live.values())

    def allocatable(self, entry: InstanceType) -> Resources | None:
        stated = _stated(entry)
        if live := self._live.get(entry.name):
            capped = {name: min(live.allocatable.get(name, 0), stated[name]) for name in stated}
            return FrozenMap(live.allocatable | capped)
        amounts = self._corrected(entry) | stated
        if len(amounts) < 3:
            return None
        if MEMORY in stated and self._reserved_pods(entry) > (_interface_pods(entry) or 0):
            amounts[MEMORY] = min(
                stated[MEMORY], self._corrected(entry).get(MEMORY, stated[MEMORY])
            )
        return FrozenMap(self._inherited(entry) | amounts)

    def capacity(self, entry: InstanceType, allocatable: Resources) -> Resources:
        if live := self._live.get(entry.name):
            return FrozenMap(allocatable | live.capacity)
        whole = {CPU: (entry.vcpu or 0) * 1000, MEMORY: (entry.memory_mib or 0) * MIB}
        return FrozenMap({name: max(n, whole.get(name, 0)) for name, n in allocatable.items()})

    def volume_limits(self, entry: InstanceType, pods: int) -> FrozenMap[str, int]:
        """No new type gets more than the live nodes have, whose limit may be set by a flag."""
        if live := self._live.get(entry.name):
            return FrozenMap(self._limits | live.volume_limits)
        limits = dict(self._limits)
        for driver in filter(limits.__contains__, EBS_DRIVERS):
            by_rule = ebs_limit(entry, _interfaces(entry, pods), self._own_volumes(driver))
            limits[driver] = min(limits[driver], by_rule)
        return FrozenMap(limits)

    def _own_volumes(self, driver: str) -> int:
        """Return the root and data volumes, or more if the live limits show more reserved."""
        shown = (
            ebs_limit(live.entry, _interfaces(live.entry, live.pods), 0) - limit
            for live in self._live.values()
            if live.entry and (limit := live.volume_limits.get(driver))
        )
        return max([1 + self._is_bottlerocket, *shown])

    def _reserved_pods(self, entry: InstanceType) -> int:
        """Return the number of pods that the kubelet of a new node keeps memory back for."""
        usual = _interface_pods(entry) or 0
        if not (self._reserves_by_limit and self._set_limits):
            return usual
        limit = max(live.pods for live in self._set_limits)
        return limit if self._has_prefixes and self._group.is_pool else max(limit, usual)

    def _corrected(self, entry: InstanceType) -> dict[str, int]:
        """Apply the group's pod limit, and take off what its kubelets keep beyond the rules."""
        by_rule = _by_rule(entry)
        if not by_rule:
            return by_rule
        further_pods = self._reserved_pods(entry) - (_interface_pods(entry) or 0)
        by_rule[MEMORY] -= _POD_MIB * further_pods * MIB
        amounts = by_rule | {PODS: self._pods(entry, by_rule[PODS])}
        for live in self._live.values():
            if live.entry and live.entry.vcpu and (usual := _interface_pods(live.entry)):
                pods = live.pods if self._reserves_by_limit else usual
                for name, reserved in _reserved(live.entry.vcpu, pods).items():
                    amounts[name] = min(amounts[name], by_rule[name] - (live.kept(name) - reserved))
        return amounts

    def _pods(self, entry: InstanceType, by_rule: int) -> int:
        most = _AUTO_MODE_PODS if self._group.owner == "auto-mode" else _managed_cap(entry)
        if self._has_prefixes and parse_instance_name(entry.name).is_nitro:
            # A managed group works its limit out for each type. Elsewhere it is one setting.
            limits = [live.pods for live in self._live.values()]
            is_capped = self._group.owner in ("managed-group", "auto-mode")
            if len(set(limits)) > 1:  # it may be podsPerCore
                limits += (
                    max(by_rule, live.pods * (entry.vcpu or 0) // live.entry.vcpu)
                    for live in self._live.values()
                    if live.entry and live.entry.vcpu
                )
            return min(*limits, most if is_capped else limits[0], _prefix_pods(entry))
        pods = min(by_rule, most)
        for live in self._live.values():
            expected = _by_rule(live.entry).get(PODS, 0) if live.entry else 0
            if live.pods < expected:  # a fixed maxPods, or custom networking
                pods = min(pods, live.pods, by_rule * live.pods // expected)
        return pods

    def _inherited(self, entry: InstanceType) -> dict[str, int]:
        """Return the disk, huge pages and GPUs. Other devices cannot be foretold for a type."""
        amounts = {
            name: amount
            for name, amount in self._common.items()
            if name == EPHEMERAL_STORAGE or name.startswith("hugepages-")
        }
        for name, live in self._live.items():
            if not (live.entry and live.entry.vcpu and entry.vcpu):
                continue
            if parse_instance_name(name).has_local_disk and EPHEMERAL_STORAGE in amounts:
                # The kubelet may live on the instance store, which shrinks with the size.
                scaled = live.allocatable[EPHEMERAL_STORAGE] * entry.vcpu // live.entry.vcpu
                amounts[EPHEMERAL_STORAGE] = min(amounts[EPHEMERAL_STORAGE], scaled)
            if entry.gpus and live.entry.gpus and live.entry.gpu_maker == entry.gpu_maker:
                for resource in filter(live.allocatable.__contains__, GPU_RESOURCES):
                    scaled = live.allocatable[resource] * entry.gpus // live.entry.gpus
                    amounts[resource] = min(amounts.get(resource, scaled), scaled)
        return amounts


def _lowest_limits(limits: Iterable[Mapping[str, int]]) -> dict[str, int]:
    found: dict[str, int] = {}
    for each in limits:
        for driver, limit in each.items():
            found[driver] = min(limit, found.get(driver, limit))
    return found
