"""What limits each pod wherever the others are, in the terms that a planner reasons in."""

from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kube_sunset.model.node import HOSTNAME, ZONE
from kube_sunset.model.pod import Pod
from kube_sunset.scheduler.arrays import Ints, Mask, ints, read_only
from kube_sunset.scheduler.classes import PodClass
from kube_sunset.scheduler.compiler import Compiled
from kube_sunset.scheduler.kernel.native import lib
from kube_sunset.scheduler.rules import Kind
from kube_sunset.scheduler.tables import PER_NODE

NO_RIVALS = -1


class Constraints:
    """Arrays are by pod, or by host: the cluster's nodes, and then the offers.

    Hosts that no selector, toleration or volume can tell apart are of one *node class*. Pods
    that the same node classes admit have one *reach*.
    """

    def __init__(self, compiled: Compiled, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._compiled, self._arrays, self._class_of = compiled, arrays, compiled.class_of
        self._node_keys = (PER_NODE, compiled.tables.label_key(HOSTNAME))
        # [reach, node class]
        self.admits: Mask = read_only(arrays["masks"])
        self.node_class: Ints = read_only(compiled.profile)
        key, count = compiled.tables.label_key(ZONE), len(compiled.cluster.nodes)
        zones = np.concatenate([arrays["domain"][key, :count], arrays["offer_domain"][key]])
        self.zone: Ints = read_only(zones)

    @cached_property
    def reach(self) -> Ints:
        return self._by_pod(self._arrays["classes"]["mask"])

    @cached_property
    def priority(self) -> Ints:
        return self._by_pod(self._arrays["classes"]["priority"])

    @cached_property
    def may_preempt(self) -> Mask:
        return self._by_pod(self._arrays["classes"]["flags"] & lib.MAY_PREEMPT != 0)

    @cached_property
    def tolerates_cordon(self) -> Mask:
        return self._by_pod(self._arrays["classes"]["flags"] & lib.TOLERATES_CORDON != 0)

    @cached_property
    def depends_on_pods(self) -> Mask:
        """Whether other pods can close a node to it by more than their requests."""
        classes = self._arrays["classes"]
        return self._by_pod(classes["scores"] > classes["filters"])

    @cached_property
    def tied_to_zone(self) -> Mask:
        """Whether a rule about zones, or other large domains, limits it."""
        return self._having((Kind.AVOID, Kind.JOIN, Kind.SPREAD), per_node=False)

    @cached_property
    def spreads_over_zones(self) -> Mask:
        return self._having((Kind.SPREAD,), per_node=False)

    @cached_property
    def keeps_apart(self) -> Mask:
        """Whether a rule limits which pods may share its node."""
        return self._having((Kind.AVOID, Kind.SPREAD), per_node=True)

    @cached_property
    def rivalry(self) -> Ints:
        """Pods with the same number cannot share a node, now or as successors; or NO_RIVALS."""
        named = all(HOSTNAME in node.labels for node in self._compiled.cluster.nodes)
        numbers: dict[Hashable, int] = {None: NO_RIVALS}
        classes = self._compiled.classes.all
        found = [numbers.setdefault(_rivalry(each, named), len(numbers) - 1) for each in classes]
        return self._by_pod(ints(found))

    @property
    def examples(self) -> list[Pod]:
        """One pod of each class, in the order of the classes."""
        return [each.pod for each in self._compiled.classes.all]

    def hosts_for(self, pod: int) -> Mask:
        admitting: Mask = self.admits[self.reach[pod]][self.node_class]
        return admitting

    def counted_by_rules(self, pods: Ints) -> Iterator[Ints]:
        """Yield sets of these pods of which one's place can open or close a node to another."""
        compiled, groups = self._compiled, self._compiled.tables.groups.values
        example = dict(zip(self._class_of[pods].tolist(), pods.tolist(), strict=True))
        for position, pod in example.items():
            for rule in compiled.filters(position):
                if rule.key != PER_NODE and groups[rule.group] != (position,):
                    yield ints([pod, *(example[c] for c in groups[rule.group] if c in example)])

    def _by_pod(self, by_class: NDArray[Any]) -> NDArray[Any]:
        return read_only(by_class[self._class_of])

    def _having(self, kinds: tuple[Kind, ...], *, per_node: bool) -> Mask:
        rules, classes = self._arrays["rules"], self._arrays["classes"]
        on_nodes = np.isin(rules["key"], self._node_keys)
        before = np.concatenate(
            [[0], np.cumsum(np.isin(rules["kind"], kinds) & (on_nodes == per_node))]
        )
        return self._by_pod(before[classes["scores"]] > before[classes["filters"]])


def _rivalry(pods: PodClass, nodes_are_named: bool) -> Hashable:
    """Return what these pods, and their successors too, keep to themselves on a node."""
    now = pods.pod.spec
    for term in pods.spec.anti_affinity if nodes_are_named else ():
        if (
            term.topology_key == HOSTNAME
            and term.selector
            and term.selector.matches(pods.labels)
            and term.namespaces in ((), (pods.namespace,))
            and term.namespace_selector is None
            and not (term.match_label_keys or term.mismatch_label_keys)
        ):
            return pods.namespace, term.selector
    for container in pods.spec.containers:
        for port in container.host_ports:
            if any(port in each.host_ports for each in now.containers):
                return port
    return None
