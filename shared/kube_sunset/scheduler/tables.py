"""The numbered masks, groups, topology keys and scopes that rules refer to."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.label_index import LabelIndex
from kube_sunset.model.node import Node
from kube_sunset.model.selectors import Selector
from kube_sunset.scheduler.arrays import Mask
from kube_sunset.scheduler.classes import Classes

EVERY_NODE = 0
# Two topology keys that no label has: each node alone, and all nodes together.
PER_NODE, WHOLE_CLUSTER = 0, 1

T = TypeVar("T", bound=Hashable)


class Numbering(Generic[T]):
    """Gives each distinct value the next number."""

    def __init__(self, *first: T) -> None:
        self.values: list[T] = []
        self._numbers: dict[T, int] = {}
        for value in first:
            self(value)

    def __call__(self, value: T) -> int:
        number = self._numbers.setdefault(value, len(self.values))
        if number == len(self.values):
            self.values.append(value)
        return number


class Tables:
    def __init__(self, cluster: Cluster, classes: Classes, profiles: Sequence[Node]) -> None:
        self.cluster = cluster
        self.classes = classes.all
        self.class_sizes = Counter(classes.of_pod)
        self.profiles = profiles
        self.masks = Numbering(bytes([True]) * len(profiles))
        self.weights: Numbering[tuple[int, ...]] = Numbering()
        self.groups: Numbering[tuple[int, ...]] = Numbering()
        self.keys = Numbering("node", "cluster")
        # (mask, key, whether a cordon takes a node out)
        self.scopes: Numbering[tuple[int, int, bool]] = Numbering()
        self.images: Numbering[str] = Numbering()
        self.resources = Numbering("cpu", "memory", "pods")
        self._mask_of: dict[Hashable, int] = {}
        self._selected: dict[tuple[str, Selector | None], list[int]] = {}

    def mask(self, name: Hashable, admits: Callable[[Node], bool]) -> int:
        """Number the profiles that `admits` accepts. Equal names must mean equal tests."""
        if name not in self._mask_of:
            self._mask_of[name] = self.masks(bytes(map(admits, self.profiles)))
        return self._mask_of[name]

    def both(self, first: int, second: int) -> int:
        if EVERY_NODE in (first, second):
            return first + second
        if (first, second) not in self._mask_of:
            common = self.mask_row(first) & self.mask_row(second)
            self._mask_of[first, second] = self.masks(common.tobytes())
        return self._mask_of[first, second]

    def mask_row(self, mask: int) -> Mask:
        return np.frombuffer(self.masks.values[mask], dtype=np.bool_)

    def label_key(self, label: str) -> int:
        return self.keys(f"label {label}")

    def group(self, classes: Iterable[int]) -> int:
        return self.groups(tuple(classes))

    def selected(self, namespace: str, selector: Selector | None) -> list[int]:
        """Return the classes in a namespace that a selector matches."""
        found = self._selected.get((namespace, selector))
        if found is None:
            found = self._selected[namespace, selector] = self.index.matching(namespace, selector)
        return found

    @cached_property
    def index(self) -> LabelIndex:
        return LabelIndex((each.namespace, each.labels) for each in self.classes)
