"""NodeVolumeLimits: a CSI driver attaches only so many distinct volumes to a node.

Each driver's slots are one more resource.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.node import Node
from kube_sunset.model.pod import Pod, PodSpec
from kube_sunset.model.storage import MIGRATED
from kube_sunset.scheduler.classes import PodClass
from kube_sunset.scheduler.plugins.base import Plugin
from kube_sunset.scheduler.plugins.volume_binding import storage_class_named
from kube_sunset.scheduler.rules import Kind, Rule
from kube_sunset.scheduler.tables import PER_NODE, Tables

SLOTS = "attachments of "
UNLIMITED = 1 << 30


def _named_volumes(cluster: Cluster, pod: Pod, spec: PodSpec) -> set[tuple[str, str]]:
    """Return (driver, identity) of each volume that the pod's successor will use as well."""
    volumes = {(MIGRATED.get(disk.kind, ""), disk.identity) for disk in spec.inline_disks}
    for name in pod.claims:
        if (claim := cluster.claim_by_key.get(f"{pod.namespace}/{name}")) is None:
            continue
        if volume := cluster.volume_by_name.get(claim.volume_name):
            volumes.add((volume.driver, volume.handle or volume.name))
        elif storage_class := storage_class_named(cluster, claim.storage_class):
            volumes.add((storage_class.provisioner, f"claim {pod.namespace}/{name}"))
    return volumes


class NodeVolumeLimits(Plugin):
    name = "NodeVolumeLimits"

    def __init__(self, tables: Tables) -> None:
        super().__init__(tables)
        cluster = tables.cluster
        self._limited = {driver for node in cluster.nodes for driver in node.volume_limits}
        self._volumes: dict[int, list[tuple[str, str]]] = {}
        self._users: dict[tuple[str, str], list[int]] = defaultdict(list)
        for each in tables.classes:
            if each.pod.claims or each.spec.inline_disks:
                volumes = _named_volumes(cluster, each.pod, each.spec)
                self._volumes[each.position] = sorted(v for v in volumes if v[0] in self._limited)
                for volume in self._volumes[each.position]:
                    self._users[volume].append(each.position)

    def slots(self, pods: PodClass) -> Mapping[str, int]:
        if pods.position not in self._volumes and not pods.spec.ephemeral_claims:
            return {}
        drivers = [driver for driver, _ in self._volumes.get(pods.position, ())]
        for claim in pods.spec.ephemeral_claims:
            storage_class = storage_class_named(self.tables.cluster, claim.storage_class)
            if storage_class and storage_class.provisioner in self._limited:
                drivers.append(storage_class.provisioner)
        return Counter(SLOTS + driver for driver in drivers)

    def rules(self, pods: PodClass) -> Sequence[Rule]:
        tables = self.tables
        return [
            Rule(
                Kind.SHARED_VOLUME,
                tables.group(users),
                PER_NODE,
                tables.resources(SLOTS + volume[0]),
            )
            for volume in self._volumes.get(pods.position, ())
            if len(users := self._users[volume]) > 1 or tables.class_sizes[pods.position] > 1
        ]


def attachment_room(cluster: Cluster, nodes: Sequence[Node], driver: str) -> list[int]:
    """Return each node's limit, less the volumes that are still attached and that no pod uses."""
    leftover: Counter[str] = Counter()
    in_use: dict[str, set[tuple[str, str]]] = {}
    for attachment in cluster.attachments:
        volume = cluster.volume_by_name.get(attachment.volume_name)
        if attachment.driver != driver or volume is None:
            continue
        if attachment.node_name not in in_use:
            pods = cluster.pods_by_node.get(attachment.node_name, ())
            in_use[attachment.node_name] = {
                used for pod in pods for used in _all_volumes(cluster, pod)
            }
        used = (driver, volume.handle or volume.name) in in_use[attachment.node_name]
        leftover[attachment.node_name] += not used
    return [node.volume_limits.get(driver, UNLIMITED) - leftover[node.name] for node in nodes]


def _all_volumes(cluster: Cluster, pod: Pod) -> set[tuple[str, str]]:
    if not (pod.claims or pod.spec.inline_disks or pod.spec.ephemeral_claims):
        return set()
    own_claims = tuple(f"{pod.name}-{claim.name}" for claim in pod.spec.ephemeral_claims)
    return _named_volumes(cluster, replace(pod, claims=pod.claims + own_claims), pod.spec)
