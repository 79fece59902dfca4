"""The few kinds of rule that every plugin is expressed in, and that the kernel evaluates."""

from enum import IntEnum
from typing import NamedTuple

NEEDS_KEYS, BY_HOSTNAME = 1, 2


class Kind(IntEnum):
    # No pod of `group` may be in the node's domain of `key`.
    AVOID = 0
    # A pod of `group` must be in it. `amount` is 1 if this pod may be the group's first.
    JOIN = 1
    # The domain may hold `amount` more than the emptiest one. `extra` is minDomains.
    SPREAD = 2
    # `group` shares one volume, which takes a single slot of resource `amount` on a node.
    SHARED_VOLUME = 3
    # `amount` is maxSkew, and `extra` has NEEDS_KEYS and BY_HOSTNAME.
    SOFT_SPREAD = 4
    # Each pod of `group` in the node's domain adds `amount`.
    PREFER_PODS = 5
    # For these two, `group` is a row of weights by node profile.
    TAINT_SCORE = 6
    PREFER_NODES = 7
    # `group` is an image, and `amount` the number of images in the pod.
    IMAGE = 8


class Rule(NamedTuple):
    kind: int
    group: int
    key: int = 0
    amount: int = 0
    extra: int = 0
    # For spread rules, the nodes whose pods count.
    scope: int = -1
