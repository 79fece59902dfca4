"""What one run hands to the next."""

from pydantic import AwareDatetime, Field

from kube_sunset.model.evictions import LastingQueue
from kube_sunset.model.frozen import Document
from kube_sunset.model.launches import FailedLaunch

MEMORY_VERSION = 1


class GroupMemory(Document):
    size: int | None = None
    last_scale_up: AwareDatetime | None = None
    last_scale_down: AwareDatetime | None = None
    last_failed_scale_down: AwareDatetime | None = None
    failed_launches: tuple[FailedLaunch, ...] = ()


class PastStep(Document):
    # Each new node's group, instance type and zone.
    add: tuple[tuple[str, str, str], ...] = ()
    evict: tuple[str, ...] = ()
    retire: tuple[str, ...] = ()


class Memory(Document):
    schema_version: int = MEMORY_VERSION
    cluster_uid: str = ""
    # When the run that made it took place.
    observed_at: AwareDatetime | None = None
    # Its keys are the previous candidates.
    unneeded_since: dict[str, AwareDatetime] = Field(default_factory=dict)
    groups: dict[str, GroupMemory] = Field(default_factory=dict)
    evictions: LastingQueue | None = None
    # What the last run would have done if nothing had to wait.
    last_plan: tuple[PastStep, ...] = ()
