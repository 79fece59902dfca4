"""One change to a configuration. A search takes at most one for each subject."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from kube_sunset.model.configuration import Configuration, GroupSpec, PoolSettings


@dataclass(frozen=True, eq=False)
class Edit:
    subject: str
    kind: Literal["flags", "groups", "node-pools"]
    summary: str
    flags: Mapping[str, str] = field(default_factory=dict)
    # The present groups that go or change, and what takes their place.
    groups: tuple[str, ...] = ()
    specs: tuple[GroupSpec, ...] = ()
    # Or the fields of their NodePool that change.
    node_pool: Mapping[str, object] = field(default_factory=dict)
    # Or the groups that take their pods, and so have to stay.
    heirs: tuple[str, ...] = ()


def edited(base: Configuration, edits: Iterable[Edit]) -> Configuration:
    groups, flags = [*base.groups], dict(base.cluster_autoscaler_flags)
    for edit in edits:
        own = [each for each in groups if each.name in edit.groups]
        groups = [each for each in groups if each.name not in edit.groups]
        groups += [_with_pool(each, edit) for each in own] if edit.node_pool else edit.specs
        flags |= edit.flags
    groups.sort(key=lambda each: (each.like, each.name))
    return Configuration(groups=tuple(groups), cluster_autoscaler_flags=flags)


def _with_pool(spec: GroupSpec, edit: Edit) -> GroupSpec:
    settings = (spec.node_pool or PoolSettings()).model_copy(update=edit.node_pool)
    return spec.model_copy(update={"node_pool": settings})
