"""One change to a configuration. A search takes at most one for each subject."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from kube_sunset.model.configuration import Configuration, GroupSpec


@dataclass(frozen=True, eq=False)
class Edit:
    subject: str
    kind: Literal["flags", "groups", "node-pools"]
    summary: str
    flags: Mapping[str, str] = field(default_factory=dict)
    # The present groups that go or change, and what takes their place.
    groups: tuple[str, ...] = ()
    specs: tuple[GroupSpec, ...] = ()


def edited(base: Configuration, edits: Iterable[Edit]) -> Configuration:
    groups, flags = [*base.groups], dict(base.cluster_autoscaler_flags)
    for edit in edits:
        groups = [*(each for each in groups if each.name not in edit.groups), *edit.specs]
        flags |= edit.flags
    groups.sort(key=lambda each: (each.like, each.name))
    return Configuration(groups=tuple(groups), cluster_autoscaler_flags=flags)
