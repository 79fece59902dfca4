"""Claims, volumes and what provisions them. Sizes are bytes."""

from kube_sunset.model.frozen import EMPTY, Labels, Record
from kube_sunset.model.selectors import NodeSelector, Selector

# The CSI driver of each kind of inline disk.
MIGRATED = {
    "awsElasticBlockStore": "ebs.csi.aws.com",
    "gcePersistentDisk": "pd.csi.storage.gke.io",
}


class Claim(Record, frozen=True):
    namespace: str
    name: str
    volume_name: str = ""
    storage_class: str | None = None
    access_modes: tuple[str, ...] = ("ReadWriteOnce",)
    size: int = 0
    phase: str = "Bound"
    deleting: bool = False
    selected_node: str = ""
    selector: Selector | None = None
    volume_mode: str = "Filesystem"


class Volume(Record, frozen=True):
    """A PersistentVolume. An in-tree disk has the name of the CSI driver it migrated to."""

    name: str
    driver: str = ""
    handle: str = ""
    labels: Labels = EMPTY
    required_nodes: NodeSelector = None
    storage_class: str = ""
    access_modes: tuple[str, ...] = ("ReadWriteOnce",)
    size: int = 0
    phase: str = "Bound"
    # `namespace/name` of the claim that it is bound to or reserved for.
    claim: str = ""
    volume_mode: str = "Filesystem"
    deleting: bool = False


class StorageClass(Record, frozen=True):
    """An in-tree provisioner has the name of the CSI driver it migrated to."""

    name: str
    provisioner: str
    waits_for_consumer: bool = False
    allowed_nodes: NodeSelector = None
    is_default: bool = False


class StorageCapacity(Record, frozen=True):
    """A CSIStorageCapacity: the largest volume that can be made for the nodes selected."""

    storage_class: str
    nodes: Selector | None
    size: int


class Attachment(Record, frozen=True):
    node_name: str
    driver: str
    volume_name: str
