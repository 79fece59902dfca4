"""Nodes that could be added."""

from kube_sunset.model.frozen import Record
from kube_sunset.model.node import Node
from kube_sunset.model.pod import Pod


class Offer(Record, frozen=True):
    """One instance type in one zone of one group, as it would register."""

    group: str
    instance_type: str
    zone: str
    hourly_price: float
    # Each node added from it has these labels, apart from a hostname of its own.
    node: Node
    daemons: tuple[Pod, ...] = ()
    # The group that must be created, where the existing one cannot launch this type.
    new_group: str | None = None
    # The subnet addresses that one such node may take.
    addresses: int = 1
    # Keys of labels that the real node may have, with values that cannot be foretold.
    unknown_labels: frozenset[str] = frozenset()
    # What the reader of a plan that adds this node has to be told.
    notes: tuple[str, ...] = ()

    @property
    def is_spot(self) -> bool:
        return self.node.is_spot


class Offers(Record, frozen=True):
    offers: tuple[Offer, ...] = ()
    warnings: tuple[str, ...] = ()
