"""Claims, volumes, storage classes and the CSI objects that the scheduler reads."""

from sys import intern

from msgspec import field

from kube_sunset.kube.objects.base import KubeObject, Metadata, Wire, labels_of
from kube_sunset.kube.objects.pool import Pool
from kube_sunset.kube.objects.resources import Quantities, Quantity, Requirements, storage_bytes
from kube_sunset.kube.objects.selectors import (
    LabelSelector,
    NodeTerms,
    node_selector_of,
    selector_of,
)
from kube_sunset.model import storage
from kube_sunset.model.selectors import NodeSelectorTerm, Requirement

_SELECTED_NODE = "volume.kubernetes.io/selected-node"
BETA_CLASS = "volume.beta.kubernetes.io/storage-class"
_DEFAULT_CLASS = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)
_MIGRATED = {
    "kubernetes.io/aws-ebs": "ebs.csi.aws.com",
    "kubernetes.io/azure-disk": "disk.csi.azure.com",
    "kubernetes.io/azure-file": "file.csi.azure.com",
    "kubernetes.io/cinder": "cinder.csi.openstack.org",
    "kubernetes.io/gce-pd": "pd.csi.storage.gke.io",
    "kubernetes.io/portworx-volume": "pxd.portworx.com",
    "kubernetes.io/vsphere-volume": "csi.vsphere.vmware.com",
}


def _keep_annotations(metadata: Metadata, *keys: str) -> None:
    annotations = metadata.annotations or {}
    metadata.annotations = {key: annotations[key] for key in keys if key in annotations} or None
    metadata.owner_references = None


class Phase(Wire):
    phase: str = ""


class ClaimSpec(Wire):
    volume_name: str = ""
    storage_class_name: str | None = None
    access_modes: list[str] | None = None
    resources: Requirements | None = None
    selector: LabelSelector | None = None
    volume_mode: str | None = None

    @property
    def size(self) -> int:
        requests = self.resources.requests if self.resources else None
        return storage_bytes((requests or {}).get("storage"))


class Claim(KubeObject):
    spec: ClaimSpec | None = None
    status: Phase | None = None

    def record(self, pool: Pool) -> storage.Claim:
        metadata, spec = self.metadata, self.spec or ClaimSpec()
        annotations = metadata.annotations or {}
        return storage.Claim(
            namespace=intern(metadata.namespace),
            name=metadata.name,
            volume_name=spec.volume_name,
            storage_class=annotations.get(BETA_CLASS, spec.storage_class_name),
            access_modes=pool.share(tuple(spec.access_modes or ())),
            size=spec.size,
            phase=(self.status and self.status.phase)
            or ("Bound" if spec.volume_name else "Pending"),
            deleting=metadata.deletion_timestamp is not None,
            selected_node=annotations.get(_SELECTED_NODE, ""),
            selector=selector_of(spec.selector, pool),
            volume_mode=intern(spec.volume_mode or "Filesystem"),
        )

    def strip(self, pool: Pool) -> None:
        self.metadata.labels = None
        _keep_annotations(self.metadata, _SELECTED_NODE, BETA_CLASS)


class CsiSource(Wire):
    driver: str
    volume_handle: str = ""


class EbsDisk(Wire):
    volume_id: str = field(name="volumeID")
    read_only: bool = False

    @property
    def handle(self) -> str:
        """The ID is `vol-…` or `aws://<zone>/vol-…`."""
        return self.volume_id.rpartition("/")[2]


class GceDisk(Wire):
    pd_name: str
    read_only: bool = False


class ClaimReference(Wire):
    namespace: str = ""
    name: str = ""


class VolumeAffinity(Wire):
    required: NodeTerms | None = None


class VolumeSpec(Wire):
    capacity: Quantities | None = None
    access_modes: list[str] | None = None
    storage_class_name: str | None = None
    volume_mode: str | None = None
    claim_ref: ClaimReference | None = None
    node_affinity: VolumeAffinity | None = None
    csi: CsiSource | None = None
    ebs: EbsDisk | None = field(default=None, name="awsElasticBlockStore")
    gce: GceDisk | None = field(default=None, name="gcePersistentDisk")
    azure_disk: Wire | None = None
    cinder: Wire | None = None
    portworx_volume: Wire | None = None
    vsphere_volume: Wire | None = None

    def driver_and_handle(self, volume_name: str) -> tuple[str, str]:
        if self.csi:
            return self.csi.driver, self.csi.volume_handle
        if self.ebs:
            return _MIGRATED["kubernetes.io/aws-ebs"], self.ebs.handle
        if self.gce:
            return _MIGRATED["kubernetes.io/gce-pd"], self.gce.pd_name
        for plugin, source in (
            ("azure-disk", self.azure_disk),
            ("cinder", self.cinder),
            ("portworx-volume", self.portworx_volume),
            ("vsphere-volume", self.vsphere_volume),
        ):
            if source:
                return _MIGRATED[f"kubernetes.io/{plugin}"], volume_name
        return "", ""


class Volume(KubeObject):
    spec: VolumeSpec | None = None
    status: Phase | None = None

    def record(self, pool: Pool) -> storage.Volume:
        metadata, spec = self.metadata, self.spec or VolumeSpec()
        driver, handle = spec.driver_and_handle(metadata.name)
        affinity, claim = spec.node_affinity, spec.claim_ref
        storage_class = (metadata.annotations or {}).get(BETA_CLASS, spec.storage_class_name)
        return storage.Volume(
            name=metadata.name,
            driver=intern(driver),
            handle=handle,
            labels=labels_of(metadata.labels, pool),
            required_nodes=node_selector_of(affinity.required if affinity else None, pool),
            storage_class=intern(storage_class or ""),
            access_modes=pool.share(tuple(spec.access_modes or ())),
            size=storage_bytes((spec.capacity or {}).get("storage")),
            phase=(self.status and self.status.phase) or ("Bound" if claim else "Available"),
            deleting=metadata.deletion_timestamp is not None,
            claim=f"{claim.namespace}/{claim.name}" if claim else "",
            volume_mode=intern(spec.volume_mode or "Filesystem"),
        )

    def strip(self, pool: Pool) -> None:
        _keep_annotations(self.metadata, BETA_CLASS)


class TopologyExpression(Wire):
    key: str
    values: list[str] | None = None


class TopologyTerm(Wire):
    match_label_expressions: list[TopologyExpression] | None = None

    def record(self) -> NodeSelectorTerm:
        expressions = self.match_label_expressions or ()
        return NodeSelectorTerm(
            tuple(Requirement(each.key, "In", tuple(each.values or ())) for each in expressions)
        )


class StorageClass(KubeObject):
    provisioner: str = ""
    volume_binding_mode: str | None = None
    allowed_topologies: list[TopologyTerm] | None = None

    def record(self, pool: Pool) -> storage.StorageClass:
        annotations = self.metadata.annotations or {}
        return storage.StorageClass(
            name=self.metadata.name,
            provisioner=_MIGRATED.get(self.provisioner, self.provisioner),
            waits_for_consumer=self.volume_binding_mode == "WaitForFirstConsumer",
            allowed_nodes=tuple(term.record() for term in self.allowed_topologies or ()) or None,
            is_default=any(annotations.get(key) == "true" for key in _DEFAULT_CLASS),
        )

    def strip(self, pool: Pool) -> None:
        self.metadata.labels = None
        _keep_annotations(self.metadata, *_DEFAULT_CLASS)


class StorageCapacity(KubeObject):
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None

    def record(self, pool: Pool) -> storage.StorageCapacity:
        size = self.capacity if self.maximum_volume_size is None else self.maximum_volume_size
        nodes = selector_of(self.node_topology, pool)
        return storage.StorageCapacity(self.storage_class_name, nodes, storage_bytes(size))


class DriverSpec(Wire):
    storage_capacity: bool | None = None


class CsiDriver(KubeObject):
    spec: DriverSpec | None = None

    def record(self, pool: Pool) -> str | None:
        """Return the name of a driver that publishes its capacity."""
        return self.metadata.name if self.spec and self.spec.storage_capacity else None


class AttachmentSource(Wire):
    persistent_volume_name: str | None = None


class AttachmentSpec(Wire):
    attacher: str
    node_name: str
    source: AttachmentSource


class Attachment(KubeObject):
    spec: AttachmentSpec | None = None

    def record(self, pool: Pool) -> storage.Attachment | None:
        spec = self.spec
        if not (spec and spec.source.persistent_volume_name):
            return None
        return storage.Attachment(
            intern(spec.node_name), intern(spec.attacher), spec.source.persistent_volume_name
        )
