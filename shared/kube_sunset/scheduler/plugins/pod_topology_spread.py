"""PodTopologySpread: hard constraints filter, and soft or system default ones score."""

from collections import defaultdict
from collections.abc import Sequence

from kube_sunset.model.node import HOSTNAME, ZONE
from kube_sunset.model.pod import PodSpec, SpreadConstraint
from kube_sunset.model.selectors import Selector
from kube_sunset.scheduler.classes import PodClass
from kube_sunset.scheduler.plugins.base import Plugin
from kube_sunset.scheduler.plugins.label_keys import with_label_keys
from kube_sunset.scheduler.plugins.node_affinity import required_nodes
from kube_sunset.scheduler.plugins.node_unschedulable import tolerates_cordon
from kube_sunset.scheduler.plugins.taint_toleration import tolerable_nodes
from kube_sunset.scheduler.rules import BY_HOSTNAME, NEEDS_KEYS, Kind, Rule
from kube_sunset.scheduler.tables import Tables

_SPREAD_OWNERS = ("ReplicaSet", "StatefulSet", "ReplicationController")


class PodTopologySpread(Plugin):
    name = "PodTopologySpread"

    def __init__(self, tables: Tables) -> None:
        super().__init__(tables)
        self._hostname, self._zone = tables.label_key(HOSTNAME), tables.label_key(ZONE)
        # For each class, the classes behind each Service that it is behind itself.
        self._service_peers: dict[int, list[list[int]]] = defaultdict(list)
        for service in tables.cluster.services:
            if service.selector:
                behind = tables.index.having(service.namespace, service.selector)
                for position in behind:
                    self._service_peers[position].append(behind)

    def rules(self, pods: PodClass) -> Sequence[Rule]:
        if not pods.spec.spread:
            return self._system_defaults(pods)
        return [self._rule(pods, constraint) for constraint in pods.spec.spread]

    def objection(self, pods: PodClass) -> str:
        hard = (f"{c.topology_key}, maxSkew {c.max_skew}" for c in pods.spec.spread if c.hard)
        return f"a breach of its topology spread ({'; '.join(hard)})"

    def _rule(self, pods: PodClass, constraint: SpreadConstraint) -> Rule:
        tables = self.tables
        selector = with_label_keys(constraint.selector, pods.labels, constraint.match_label_keys)
        # An empty selector matches the pod itself, yet upstream counts no pod for it.
        counted = selector if selector and selector.requirements else None
        group = tables.group(tables.selected(pods.namespace, counted))
        key = tables.label_key(constraint.topology_key)
        scope = self._scope(pods.spec, constraint, key)
        if not constraint.hard:
            flags = NEEDS_KEYS | BY_HOSTNAME * (constraint.topology_key == HOSTNAME)
            return Rule(Kind.SOFT_SPREAD, group, key, constraint.max_skew, flags, scope)
        itself = selector is not None and selector.matches(pods.labels)
        return Rule(
            Kind.SPREAD, group, key, constraint.max_skew - itself, constraint.min_domains, scope
        )

    def _scope(self, spec: PodSpec, constraint: SpreadConstraint, key: int) -> int:
        tables = self.tables
        keys = frozenset(c.topology_key for c in spec.spread if c.hard == constraint.hard)
        mask = tables.mask(("has keys", keys), lambda node: keys <= node.labels.keys())
        if constraint.honor_node_affinity:
            mask = tables.both(mask, required_nodes(tables, spec))
        if constraint.honor_taints:
            mask = tables.both(mask, tolerable_nodes(tables, spec.tolerations))
        skips_cordoned = constraint.honor_taints and not tolerates_cordon(spec.tolerations)
        return tables.scopes((mask, key, skips_cordoned))

    def _system_defaults(self, pods: PodClass) -> Sequence[Rule]:
        """Spread the pods that share this one's controller and all of its Services."""
        tables = self.tables
        peers = self._service_peers.get(pods.position, [])
        if selector := _owner_selector(pods):
            peers = [*peers, tables.selected(pods.namespace, selector)]
        if not peers:
            return ()
        common = peers[0]
        for others in peers[1:]:
            common = common if others == common else sorted(set(common).intersection(others))
        group, mask = tables.group(common), required_nodes(tables, pods.spec)
        by_hostname = tables.scopes((mask, self._hostname, False))
        by_zone = tables.scopes((mask, self._zone, False))
        return [
            Rule(Kind.SOFT_SPREAD, group, self._hostname, 3, BY_HOSTNAME, by_hostname),
            Rule(Kind.SOFT_SPREAD, group, self._zone, 5, 0, by_zone),
        ]


def _owner_selector(pods: PodClass) -> Selector | None:
    controller = pods.controller
    selector = controller.selector if controller and controller.kind in _SPREAD_OWNERS else None
    return selector if selector and selector.requirements else None
