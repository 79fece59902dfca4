"""The allocatable resources and volume limits of a new node.

The rules are those of the EKS node image (nodeadm), with Karpenter's guess at the memory that
the hypervisor and the kernel keep.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from kube_sunset.model.catalog import InstanceType
from kube_sunset.model.frozen import FrozenMap, Resources
from kube_sunset.model.instance_name import parse_instance_name
from kube_sunset.model.node import GPU_RESOURCES, Node
from kube_sunset.model.requests import CPU, EPHEMERAL_STORAGE, MEMORY, PODS

MIB = 2**20
_EVICTION_THRESHOLD_MIB = 100
_AUTO_MODE_PODS = 110
# Most Nitro types share 28 attachments among volumes, the root disk and network interfaces.
_EBS_LIMIT = {"ebs.csi.aws.com": 25}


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


def _reserved(vcpu: int, pods: int) -> dict[str, int]:
    cores = (60, 10, 5, 5)
    return {
        CPU: sum(cores[:vcpu]) + max(0, vcpu - len(cores)) * 5 // 2,
        MEMORY: (255 + 11 * pods + _EVICTION_THRESHOLD_MIB) * MIB,
    }


def _stated(entry: InstanceType) -> dict[str, int]:
    memory = entry.allocatable_memory_mib and entry.allocatable_memory_mib * MIB
    amounts = {CPU: entry.allocatable_cpu_m, MEMORY: memory, PODS: entry.max_pods}
    return {name: amount for name, amount in amounts.items() if amount is not None}


def _by_rule(entry: InstanceType) -> dict[str, int]:
    pods = _interface_pods(entry)
    if not (entry.vcpu and entry.memory_mib and pods):
        return {}
    memory_mib = (entry.memory_mib - 64 * (entry.arch == "arm64")) * 925 // 1000
    reserved = _reserved(entry.vcpu, pods)
    return {
        CPU: entry.vcpu * 1000 - reserved[CPU],
        MEMORY: memory_mib * MIB - reserved[MEMORY],
        PODS: min(pods, 110 if entry.vcpu < 30 else 250),
    }


def catalog_shape(entry: InstanceType) -> tuple[int, int, int] | None:
    """Return allocatable cpu, memory and pods as the catalogue alone gives them."""
    amounts = _by_rule(entry) | _stated(entry)
    return (amounts[CPU], amounts[MEMORY], amounts[PODS]) if len(amounts) == 3 else None


def addresses(entry: InstanceType, pods: int) -> int:
    """Return the most subnet addresses that the VPC CNI takes, with its one spare interface."""
    if entry.enis and entry.ipv4_per_eni and pods <= entry.enis * entry.ipv4_per_eni:
        return min(entry.enis * entry.ipv4_per_eni, pods + entry.enis + entry.ipv4_per_eni)
    return pods + 1


@dataclass(frozen=True)
class _Live:
    """The live nodes of one type."""

    entry: InstanceType | None
    allocatable: dict[str, int]
    capacity: dict[str, int]
    volume_limits: dict[str, int]


class GroupResources:
    """What the live nodes of a group say about the resources of its next node."""

    def __init__(
        self,
        nodes_by_type: Mapping[str, Sequence[Node]],
        types: Mapping[str, InstanceType],
        auto_mode: bool,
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
        self._auto_mode = auto_mode
        self._common = lowest(live.allocatable for live in self._live.values())
        self._limits = _lowest_limits(live.volume_limits for live in self._live.values())

    def allocatable(self, entry: InstanceType) -> Resources | None:
        stated = _stated(entry)
        if live := self._live.get(entry.name):
            capped = {name: min(live.allocatable.get(name, 0), stated[name]) for name in stated}
            return FrozenMap(live.allocatable | capped)
        amounts = self._corrected(_by_rule(entry)) | stated
        if len(amounts) < 3:
            return None
        return FrozenMap(self._inherited(entry) | amounts)

    def capacity(self, entry: InstanceType, allocatable: Resources) -> Resources:
        if live := self._live.get(entry.name):
            return FrozenMap(allocatable | live.capacity)
        whole = {CPU: (entry.vcpu or 0) * 1000, MEMORY: (entry.memory_mib or 0) * MIB}
        return FrozenMap({name: max(n, whole.get(name, 0)) for name, n in allocatable.items()})

    def volume_limits(self, entry: InstanceType) -> FrozenMap[str, int]:
        if live := self._live.get(entry.name):
            return FrozenMap(self._limits | live.volume_limits)
        return FrozenMap({d: min(n, _EBS_LIMIT.get(d, n)) for d, n in self._limits.items()})

    def _corrected(self, by_rule: dict[str, int]) -> dict[str, int]:
        """Take off what the group's kubelets keep back beyond the rules."""
        amounts = dict(by_rule)
        if not amounts:
            return amounts
        if self._auto_mode:
            amounts[PODS] = min(amounts[PODS], _AUTO_MODE_PODS)
        for live in self._live.values():
            if not (live.entry and live.entry.vcpu and (expected := _by_rule(live.entry))):
                continue
            for name, usual in _reserved(live.entry.vcpu, _interface_pods(live.entry) or 0).items():
                kept = live.capacity.get(name, 0) - live.allocatable.get(name, 0)
                amounts[name] = min(amounts[name], by_rule[name] - (kept - usual))
            pods = live.allocatable.get(PODS, 0)
            if pods < expected[PODS]:  # a fixed maxPods, or custom networking
                amounts[PODS] = min(amounts[PODS], pods, by_rule[PODS] * pods // expected[PODS])
        return amounts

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
