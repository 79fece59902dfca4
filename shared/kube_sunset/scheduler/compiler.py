"""Run every plugin over every class of pods, once."""

from collections.abc import Mapping, Sequence
from operator import itemgetter

import numpy as np

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.offers import Offer
from kube_sunset.model.pod import Pod, PodSpec
from kube_sunset.model.requests import requested, requested_now, scored
from kube_sunset.scheduler.classes import PodClass, classify
from kube_sunset.scheduler.kernel.native import lib
from kube_sunset.scheduler.plugins.base import Plugin
from kube_sunset.scheduler.plugins.node_resources import AmountRows, scored_on_arrival
from kube_sunset.scheduler.plugins.node_unschedulable import tolerates_cordon
from kube_sunset.scheduler.profiles import find_profiles
from kube_sunset.scheduler.registry import PLUGINS
from kube_sunset.scheduler.rules import Kind, Rule
from kube_sunset.scheduler.tables import EVERY_NODE, Tables


class Compiled:
    """A cluster as masks, rules and amounts. Nothing here changes as pods move."""

    def __init__(
        self,
        cluster: Cluster,
        pods: Sequence[Pod],
        offers: Sequence[Offer],
        successors: Mapping[str, PodSpec],
    ) -> None:
        self.cluster = cluster
        self.pods = pods
        self.offers = offers
        self.classes = classify(cluster, pods, offers, successors)
        # The cluster's nodes, then one for each offer.
        self.nodes = [*cluster.nodes, *(offer.node for offer in offers)]
        profiles = find_profiles(cluster, self.classes.all, self.nodes)
        self.profile = np.array(profiles.of_node, dtype=np.int32)
        self.tables = Tables(cluster, self.classes, profiles.examples)
        self.plugins = [plugin(self.tables) for plugin in PLUGINS]

        self.masks = self._compile_masks()
        self.rules = self._compile_rules()
        self.flags = self._compile_flags()
        self._compile_amounts()

    def filters(self, position: int) -> list[Rule]:
        return [rule for rule in self.rules[position] if rule.kind <= Kind.SHARED_VOLUME]

    def _having(self, method: str) -> list[Plugin]:
        return [p for p in self.plugins if getattr(type(p), method) is not getattr(Plugin, method)]

    def _compile_masks(self) -> list[int]:
        masks = [EVERY_NODE] * len(self.classes.all)
        for plugin in self._having("mask"):
            for position, mask in enumerate(map(plugin.mask, self.classes.all)):
                if mask != EVERY_NODE:
                    masks[position] = self.tables.both(masks[position], mask)
        return masks

    def _compile_rules(self) -> list[list[Rule]]:
        rules: list[list[Rule]] = [[] for _ in self.classes.all]
        for plugin in self._having("rules"):
            for own, more in zip(rules, map(plugin.rules, self.classes.all), strict=True):
                own += more
        for own in rules:
            own.sort(key=itemgetter(0))
        return rules

    def _compile_flags(self) -> list[int]:
        running = (each for each in self.classes.all if each.pod.node_name)
        lowest = min((each.spec.priority or 0 for each in running), default=0)
        # A move can free a place for a Pending pod only through one of that pod's own filters.
        watched = {
            rule.group
            for each in self.classes.all
            if not each.pod.node_name and not each.pod.dies_with_node
            for rule in self.filters(each.position)
        }
        waking = {member for group in watched for member in self.tables.groups.values[group]}

        def flags_of(each: PodClass) -> int:
            spec, owner = each.spec, each.pod.owner
            return int(
                lib.TOLERATES_CORDON * tolerates_cordon(spec.tolerations)
                | lib.OVERLAPS * (owner is not None and owner.kind != "StatefulSet")
                | lib.MAY_PREEMPT * (spec.may_preempt and (spec.priority or 0) > lowest)
                | lib.WAKES_WAITING * (each.position in waking)
            )

        return [flags_of(each) for each in self.classes.all]

    def _compile_amounts(self) -> None:
        rows = AmountRows(self.tables)
        slots: list[dict[str, int]] = [{} for _ in self.classes.all]
        for plugin in self._having("slots"):
            for own, more in zip(slots, map(plugin.slots, self.classes.all), strict=True):
                own.update(more)
        asks, occupies = [], []
        for each, own in zip(self.classes.all, slots, strict=True):
            now = each.pod.spec
            asks.append(rows.row(requested(each.spec), scored(each.spec), own))
            occupies.append(
                asks[-1] if now is each.spec else rows.row(requested(now), scored(now), own)
            )

        self.scored_as = [
            rows.row(requested(each.spec), scored_on_arrival(self.cluster, each.spec), {})
            if each.spec.pod_milli_requests
            else row
            for each, row in zip(self.classes.all, asks, strict=True)
        ]
        of_pod = np.array(self.classes.of_pod, dtype=np.int32)
        self.class_of = of_pod
        self.class_asks = np.array(asks, dtype=np.int32)
        self.occupies = np.array(occupies, dtype=np.int32)[of_pod]
        for position, pod in enumerate(self.pods):
            if pod.statuses:
                own = slots[of_pod[position]]
                self.occupies[position] = rows.row(
                    requested_now(pod), requested_now(pod, scoring=True), own
                )
        table = rows.table()
        self.resources = self.tables.resources.values
        self.amounts = np.array(table, dtype=np.int64).reshape(-1, len(self.resources) + 2)
