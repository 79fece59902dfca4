"""What all objects have: metadata, labels and an owner."""

from datetime import datetime
from sys import intern
from typing import Annotated, Any

import msgspec

from kube_sunset.kube.objects.pool import Pool
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.frozen import EMPTY, FrozenMap, Labels
from kube_sunset.model.pod import Owner

Int32 = Annotated[int, msgspec.Meta(ge=-(2**31), lt=2**31)]
Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
Time = Annotated[datetime, msgspec.Meta(tz=True)]
Strings = dict[str, str]


class Wire(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """A part of an object. One with no fields stands for a part whose presence alone counts."""


class OwnerReference(Wire):
    kind: str
    name: str
    api_version: str = ""
    uid: str = ""
    controller: bool | None = None


class Metadata(Wire):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: Int64 = 0
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    labels: Strings | None = None
    annotations: Strings | None = None
    owner_references: list[OwnerReference] | None = None

    def __post_init__(self) -> None:
        if "\0" in self.name or "\0" in self.namespace:
            raise ValueError("its name has a NUL character")


class KubeObject(Wire):
    api_version: str = ""
    kind: str = ""
    metadata: Metadata = msgspec.field(default_factory=Metadata)

    def record(self, pool: Pool) -> Any:
        """Return what the model keeps of this object, or None. It may take the object apart."""
        raise NotImplementedError

    def strip(self, pool: Pool) -> None:
        """Drop the entries of lists and maps that `record` would pass over."""
        self.metadata.labels = self.metadata.annotations = self.metadata.owner_references = None


def check_time(time: datetime | None) -> None:
    """Durations are added to these times, which must not leave the range of a datetime."""
    if time is not None and time.year > 5000:
        raise BadInputError(f"the time {time.isoformat()} is absurd")


def labels_of(labels: Strings | None, pool: Pool) -> Labels:
    return pool.convert(_labels, labels) if labels else EMPTY


def annotations_of(metadata: Metadata, pool: Pool) -> Labels:
    if not metadata.annotations:
        return EMPTY
    return labels_of(pool.wanted_annotations(metadata.annotations), pool)


def owner_of(metadata: Metadata, pool: Pool) -> Owner | None:
    for owner in metadata.owner_references or ():
        if owner.controller:
            version = intern(owner.api_version or "apps/v1")
            return pool.share(Owner(intern(owner.kind), owner.name, version, owner.uid))
    return None


def other_owner_of(metadata: Metadata) -> Owner | None:
    """Some operators, such as Strimzi, own objects without being marked as their controller."""
    owners = metadata.owner_references
    if not owners or any(each.controller for each in owners):
        return None
    return Owner(owners[0].kind, owners[0].name, owners[0].api_version, owners[0].uid)


def _labels(labels: Strings, pool: Pool) -> Labels:
    # Kubernetes allows none in a label, and numpy drops one from the end of a text.
    for key, value in labels.items():
        if "\0" in key or "\0" in value:
            raise BadInputError(f"the label or annotation {key[:100]!r} has a NUL character")
    return FrozenMap({intern(key): intern(labels[key]) for key in sorted(labels)})
