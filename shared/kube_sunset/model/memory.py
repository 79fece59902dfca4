"""What one run hands to the next."""

from datetime import datetime

from pydantic import Field

from kube_sunset.model.frozen import Document


class GroupMemory(Document):
    size: int | None = None
    last_scale_up: datetime | None = None
    last_scale_down: datetime | None = None
    last_failed_scale_down: datetime | None = None


class Memory(Document):
    schema_version: int = 1
    cluster_uid: str = ""
    # Its keys are the previous candidates.
    unneeded_since: dict[str, datetime] = Field(default_factory=dict)
    groups: dict[str, GroupMemory] = Field(default_factory=dict)
