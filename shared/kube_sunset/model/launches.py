"""Launches that failed, as Auto Scaling's events and Cluster Autoscaler's status report them."""

import re
from datetime import datetime, timedelta
from typing import Literal

from pydantic import AwareDatetime, Field

from kube_sunset.model.duration import after, time_text
from kube_sunset.model.frozen import Document

LaunchFault = Literal["capacity", "quota", "addresses", "unsupported", "timeout", "other"]

# Twice Cluster Autoscaler's longest back-off, since a plan is read later than it is made.
AVOIDED_FOR = timedelta(hours=1)

_FAULTS: dict[LaunchFault, tuple[str, str]] = {
    "quota": (r"LimitExceeded|CountExceeded|vCPU limit|quota", "an EC2 quota was reached"),
    "addresses": (r"FreeAddresses|free addresses", "the subnet had no free address"),
    "unsupported": (r"is not supported in your", "EC2 does not offer it there"),
    "capacity": (
        r"sufficient \S* ?capacity|InstanceCapacity|Unfulfillable|no Spot capacity|be-fulfilled",
        "EC2 had no capacity",
    ),
    "timeout": (r"timed out|timeout", "no node joined in time"),
    "other": ("", "see the group's scaling activities"),
}
# EC2 goes on to name the zones that do have capacity, so only these places count.
_TYPE = re.compile(r"(?:sufficient |instance type \()([a-z][a-z0-9-]{0,20}\.[a-z0-9-]{1,20})")
_ZONE = re.compile(r"Availability Zone(?: you requested)? \(([a-z0-9-]{1,40})\)")


class FailedLaunch(Document):
    node_group: str
    at: AwareDatetime
    instance_type: str = Field(default="", description="Empty if not told: the group's own types.")
    zone: str = Field(default="", description="Empty if not told: all of the group's zones.")
    spot: bool = False
    reason: LaunchFault = "other"

    @classmethod
    def of(cls, group: str, at: datetime, message: str, zone: str = "") -> "FailedLaunch":
        """Keep what the message means and none of its text, which may name private things."""
        text = " ".join(message.split())
        instance_type, named_zone = _TYPE.search(text), _ZONE.search(text)
        reason = next(k for k, (sign, _) in _FAULTS.items() if re.search(sign, text, re.I))
        return cls(
            node_group=group,
            at=at,
            instance_type=instance_type[1] if instance_type else "",
            # A quota is the whole region's.
            zone="" if reason == "quota" else named_zone[1] if named_zone else zone,
            spot="Spot" in text,
            reason=reason,
        )

    @property
    def until(self) -> datetime:
        return after(self.at, AVOIDED_FOR)

    def rules_out(
        self, group: str, instance_type: str, zone: str, *, is_own: bool, spot: bool
    ) -> bool:
        """A shortage of one type holds for every group. Any other fault is the group's own."""
        if self.zone not in ("", zone):
            return False
        if not self.instance_type:
            return group == self.node_group and is_own
        same_market = group == self.node_group or spot == self.spot
        return instance_type == self.instance_type and same_market

    def __str__(self) -> str:
        node = f"a node of type {self.instance_type}" if self.instance_type else "a node"
        return (
            f"Node group {self.node_group} failed to launch {node}"
            f"{f' in {self.zone}' if self.zone else ''} at {time_text(self.at)}: "
            f"{_FAULTS[self.reason][1]}. No such node is counted on until {time_text(self.until)}."
        )
