"""VolumeZone: the zone and region labels of a bound volume."""

from kube_sunset.model.node import BETA_REGION, BETA_ZONE, REGION, ZONE, Node
from kube_sunset.scheduler.classes import PodClass
from kube_sunset.scheduler.plugins.base import Plugin
from kube_sunset.scheduler.tables import EVERY_NODE

_CURRENT_KEY = {ZONE: ZONE, REGION: REGION, BETA_ZONE: ZONE, BETA_REGION: REGION}


class VolumeZone(Plugin):
    name = "VolumeZone"

    def mask(self, pods: PodClass) -> int:
        if not pods.pod.claims:
            return EVERY_NODE
        cluster = self.tables.cluster
        claims = (cluster.claim_by_key.get(f"{pods.namespace}/{name}") for name in pods.pod.claims)
        volumes = (cluster.volume_by_name.get(claim.volume_name) for claim in claims if claim)
        wanted = frozenset(
            label
            for volume in volumes
            if volume
            for label in volume.labels.items()
            if label[0] in _CURRENT_KEY
        )

        def admits(node: Node) -> bool:
            labels = node.labels
            return labels.keys().isdisjoint(_CURRENT_KEY) or all(
                labels.get(key, labels.get(_CURRENT_KEY[key])) in values.split("__")
                for key, values in wanted
            )

        return self.tables.mask((self.name, wanted), admits)

    def objection(self, pods: PodClass) -> str:
        return f"a zone other than its volume's ({', '.join(pods.pod.claims)})"
