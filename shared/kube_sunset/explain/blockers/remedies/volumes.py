"""Volumes that tie a pod to one zone or one node. Moving data is not a patch."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from msgspec import structs

from kube_sunset.explain.blockers.remedy import Remedy
from kube_sunset.explain.blockers.subjects import Inventory, Subject
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.frozen import FrozenMap
from kube_sunset.model.node import BETA_ZONE, ZONE
from kube_sunset.model.plan import Cause
from kube_sunset.model.situation import Situation
from kube_sunset.model.storage import Volume

_ZONE_LABELS = (ZONE, BETA_ZONE)


@dataclass(frozen=True)
class VolumeZone(Remedy):
    prefix = "volume"
    kind = "volume-zone"
    workload: Subject | None = field(default=None, compare=False)

    @classmethod
    def subjects(cls, inventory: Inventory) -> Iterable[Subject]:
        cluster = inventory.situation.cluster
        claims = (claim_subject(claim.namespace, claim.name) for claim in cluster.claims)
        return (claim for claim in claims if tied_volume(cluster, claim))

    def _describe(self, inventory: Inventory) -> Cause:
        volume = tied_volume(inventory.situation.cluster, self.subject)
        assert volume
        places = [str(term) for term in volume.required_nodes or ()] or [
            f"{key}={volume.labels[key]}" for key in _ZONE_LABELS if key in volume.labels
        ]
        return self._cause(
            message=f"{self.subject.ref} is bound to {volume.name}, which only nodes with "
            f"{' or '.join(places)} can attach.",
            pattern="a volume that only some nodes can attach",
            fix="Restore a snapshot of the volume where the other nodes are, and bind the claim "
            "to it.",
            risk="The pod is down while its data moves, and no longer runs in a zone of its own.",
            workload=self.workload,
        )

    def fixed(self, inventory: Inventory) -> Situation:
        cluster = inventory.situation.cluster
        volume = tied_volume(cluster, self.subject)
        assert volume
        labels = {key: value for key, value in volume.labels.items() if key not in _ZONE_LABELS}
        untied = structs.replace(volume, required_nodes=None, labels=FrozenMap(labels))
        volumes = tuple(untied if each is volume else each for each in cluster.volumes)
        return replace(inventory.situation, cluster=replace(cluster, volumes=volumes))


def claim_subject(namespace: str, name: str) -> Subject:
    return Subject("PersistentVolumeClaim", namespace, name)


def tied_volume(cluster: Cluster, subject: Subject) -> Volume | None:
    """Return a claim's volume, if only some nodes can attach it."""
    claim = cluster.claim_by_key.get(f"{subject.namespace}/{subject.name}")
    volume = cluster.volume_by_name.get(claim.volume_name) if claim else None
    if volume and (volume.required_nodes or any(key in volume.labels for key in _ZONE_LABELS)):
        return volume
    return None
