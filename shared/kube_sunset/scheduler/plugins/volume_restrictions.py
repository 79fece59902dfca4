"""VolumeRestrictions: ReadWriteOncePod claims, and inline disks that cannot be shared."""

from collections import defaultdict
from collections.abc import Sequence

from kube_sunset.scheduler.classes import PodClass
from kube_sunset.scheduler.plugins.base import Plugin
from kube_sunset.scheduler.rules import Kind, Rule
from kube_sunset.scheduler.tables import PER_NODE, WHOLE_CLUSTER, Tables

EBS = "awsElasticBlockStore"


class VolumeRestrictions(Plugin):
    name = "VolumeRestrictions"

    def __init__(self, tables: Tables) -> None:
        super().__init__(tables)
        self._exclusive: dict[tuple[str, str], list[int]] = {
            (claim.namespace, claim.name): []
            for claim in tables.cluster.claims
            if "ReadWriteOncePod" in claim.access_modes
        }
        self._disks: dict[tuple[str, str], list[tuple[bool, int]]] = defaultdict(list)
        for each in tables.classes:
            for claim_name in each.pod.claims:
                self._exclusive.get((each.namespace, claim_name), []).append(each.position)
            for disk in each.spec.inline_disks:
                self._disks[disk.kind, disk.identity].append((disk.read_only, each.position))

    def rules(self, pods: PodClass) -> Sequence[Rule]:
        rules = []
        for claim_name in pods.pod.claims:
            if users := self._exclusive.get((pods.namespace, claim_name)):
                rules.append(Rule(Kind.AVOID, self.tables.group(users), WHOLE_CLUSTER))
        for disk in pods.spec.inline_disks:
            rivals = {
                rival
                for read_only, rival in self._disks[disk.kind, disk.identity]
                if disk.kind == EBS or not (read_only and disk.read_only)
            }
            rules.append(Rule(Kind.AVOID, self.tables.group(sorted(rivals)), PER_NODE))
        return rules

    def objection(self, pods: PodClass) -> str:
        return "another pod using a volume that it cannot share"
