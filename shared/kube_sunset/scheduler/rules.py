"""The few kinds of rule that every plugin is expressed in, and that the kernel evaluates."""

from enum import IntEnum
from typing import NamedTuple

from kube_sunset.scheduler.kernel.native import lib

NEEDS_KEYS: int = lib.NEEDS_KEYS
BY_HOSTNAME: int = lib.BY_HOSTNAME


class Kind(IntEnum):
    # No pod of `group` may be in the node's domain of `key`.
    AVOID = lib.AVOID
    # A pod of `group` must be in it. `amount` is 1 if this pod may be the group's first.
    JOIN = lib.JOIN
    # The domain may hold `amount` more than the emptiest one. `extra` is minDomains.
    SPREAD = lib.SPREAD
    # `group` shares one volume, which takes a single slot of resource `amount` on a node.
    SHARED_VOLUME = lib.SHARED_VOLUME
    # `amount` is maxSkew, and `extra` has NEEDS_KEYS and BY_HOSTNAME.
    SOFT_SPREAD = lib.SOFT_SPREAD
    # Each pod of `group` in the node's domain adds `amount`.
    PREFER_PODS = lib.PREFER_PODS
    # For these two, `group` is a row of weights by node profile.
    TAINT_SCORE = lib.TAINT_SCORE
    PREFER_NODES = lib.PREFER_NODES
    # `group` is an image, and `amount` the number of images in the pod.
    IMAGE = lib.IMAGE


class Rule(NamedTuple):
    kind: int
    group: int
    key: int = 0
    amount: int = 0
    extra: int = 0
    # For spread rules, the nodes whose pods count.
    scope: int = -1
