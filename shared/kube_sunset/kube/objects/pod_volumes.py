"""The volumes that a pod names."""

from msgspec import field

from kube_sunset.kube.objects.base import Wire
from kube_sunset.kube.objects.storage import ClaimSpec, EbsDisk, GceDisk
from kube_sunset.model.pod import EphemeralClaim, InlineDisk


class EmptyDir(Wire):
    medium: str = ""


class ClaimSource(Wire):
    claim_name: str


class ClaimTemplate(Wire):
    spec: ClaimSpec


class EphemeralSource(Wire):
    volume_claim_template: ClaimTemplate


class ImageSource(Wire):
    reference: str = ""


class InlineCsi(Wire):
    driver: str


class IscsiDisk(Wire):
    iqn: str
    read_only: bool = False


class RbdDisk(Wire):
    image: str
    pool: str = "rbd"
    read_only: bool = False


class PodVolume(Wire):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    host_path: Wire | None = None
    empty_dir: EmptyDir | None = None
    ephemeral: EphemeralSource | None = None
    image: ImageSource | None = None
    ebs: EbsDisk | None = field(default=None, name="awsElasticBlockStore")
    gce: GceDisk | None = field(default=None, name="gcePersistentDisk")
    iscsi: IscsiDisk | None = None
    rbd: RbdDisk | None = None
    csi: InlineCsi | None = None

    @property
    def shapes_spec(self) -> bool:
        """False for secrets, tokens and claims, whose names differ between replicas."""
        return bool(
            self.host_path
            or self.empty_dir
            or self.ephemeral
            or self.image
            or self.ebs
            or self.gce
            or self.iscsi
            or self.rbd
            or self.csi
        )

    @property
    def is_local(self) -> bool:
        return bool(self.host_path or (self.empty_dir and self.empty_dir.medium != "Memory"))

    def inline_disk(self) -> InlineDisk | None:
        if self.ebs:
            return InlineDisk("awsElasticBlockStore", self.ebs.handle, self.ebs.read_only)
        if self.gce:
            return InlineDisk("gcePersistentDisk", self.gce.pd_name, self.gce.read_only)
        if self.iscsi:
            return InlineDisk("iscsi", self.iscsi.iqn, self.iscsi.read_only)
        if self.rbd:
            return InlineDisk("rbd", f"{self.rbd.pool}/{self.rbd.image}", self.rbd.read_only)
        return None

    def ephemeral_claim(self) -> EphemeralClaim | None:
        if self.ephemeral is None:
            return None
        spec = self.ephemeral.volume_claim_template.spec
        return EphemeralClaim(
            self.name, spec.storage_class_name, spec.size, tuple(spec.access_modes or ())
        )
