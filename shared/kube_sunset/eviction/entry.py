"""A request to evict one pod."""

from kube_sunset.model.frozen import Record
from kube_sunset.model.pod import Pod

FORCE = "force"


class Entry(Record, frozen=True):
    pod: Pod
    reason: str = ""
    # `force`, `memory`, `cpu`, or anything else, such as `soft`.
    scope: str = FORCE
