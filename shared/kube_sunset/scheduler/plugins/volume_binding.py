"""VolumeBinding: a bound volume pins its pod, and an unbound claim needs somewhere to bind."""

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.node import Node
from kube_sunset.model.selectors import selects_node
from kube_sunset.model.storage import Claim, StorageClass, Volume
from kube_sunset.scheduler.classes import PodClass
from kube_sunset.scheduler.plugins.base import Plugin
from kube_sunset.scheduler.tables import EVERY_NODE

NO_PROVISIONER = "kubernetes.io/no-provisioner"


def storage_class_named(cluster: Cluster, name: str | None) -> StorageClass | None:
    """A claim that names no class gets the default one."""
    classes = cluster.storage_classes
    return next((c for c in classes if (c.is_default if name is None else c.name == name)), None)


def _reaches(volume: Volume, node: Node) -> bool:
    # Upstream matches on a node that has the labels alone, so matchFields sees no name.
    return selects_node(volume.required_nodes, "", node.labels)


class VolumeBinding(Plugin):
    name = "VolumeBinding"

    def mask(self, pods: PodClass) -> int:
        mask = EVERY_NODE
        for name in pods.pod.claims:
            claim = self.tables.cluster.claim_by_key.get(f"{pods.namespace}/{name}")
            mask = self.tables.both(mask, self._nodes_for(claim))
        for own in pods.spec.ephemeral_claims:
            fresh = Claim("", "", "", own.storage_class, own.access_modes, own.size, "Pending")
            mask = self.tables.both(mask, self._nodes_for(fresh))
        return mask

    def objection(self, pods: PodClass) -> str:
        names = [*pods.pod.claims, *(claim.name for claim in pods.spec.ephemeral_claims)]
        return f"no way to reach its volume ({', '.join(names)})"

    def _nodes_for(self, claim: Claim | None) -> int:
        cluster = self.tables.cluster
        if claim and not claim.deleting and claim.phase != "Lost":
            if volume := cluster.volume_by_name.get(claim.volume_name):
                name = (self.name, volume.required_nodes)
                return self.tables.mask(name, lambda node: _reaches(volume, node))
            storage_class = storage_class_named(cluster, claim.storage_class)
            if not claim.volume_name and storage_class and storage_class.waits_for_consumer:
                return self._nodes_for_unbound(claim, storage_class)
        return self.tables.mask("no node", lambda _: False)

    def _nodes_for_unbound(self, claim: Claim, storage_class: StorageClass) -> int:
        free = [] if claim.selected_node else self._free_volumes(claim, storage_class)
        reserved = [volume for volume in free if volume.claim]

        def admits(node: Node) -> bool:
            if claim.selected_node not in ("", node.name):
                return False
            binds = any(_reaches(volume, node) for volume in reserved or free)
            return binds or self._can_provision(claim, storage_class, node)

        return self.tables.mask((self.name, claim), admits)

    def _free_volumes(self, claim: Claim, storage_class: StorageClass) -> list[Volume]:
        key = f"{claim.namespace}/{claim.name}"
        return [
            volume
            for volume in self.tables.cluster.volumes
            if volume.storage_class == storage_class.name
            and (volume.claim == key or (not volume.claim and volume.phase == "Available"))
            and volume.size >= claim.size
            and volume.volume_mode == claim.volume_mode
            and set(claim.access_modes) <= set(volume.access_modes)
            and (claim.selector is None or claim.selector.matches(volume.labels))
        ]

    def _can_provision(self, claim: Claim, storage_class: StorageClass, node: Node) -> bool:
        cluster = self.tables.cluster
        if storage_class.provisioner in ("", NO_PROVISIONER):
            return False
        if not selects_node(storage_class.allowed_nodes or None, node.name, node.labels):
            return False
        return storage_class.provisioner not in cluster.capacity_drivers or any(
            capacity.storage_class == storage_class.name
            and capacity.size >= claim.size
            and capacity.nodes is not None
            and capacity.nodes.matches(node.labels)
            for capacity in cluster.storage_capacities
        )
