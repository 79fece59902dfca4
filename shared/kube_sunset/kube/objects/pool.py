"""Makes equal values one object, which lets every later stage work once per distinct value."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import msgspec

from kube_sunset.model.frozen import EMPTY

Source = TypeVar("Source")
Value = TypeVar("Value", bound=Hashable)

_fingerprint = msgspec.msgpack.Encoder().encode

_ANNOTATION_PREFIXES = (
    "batch.kubernetes.io/job-index-failure-count",
    "cluster-autoscaler.kubernetes.io/",
    "karpenter.sh/",
    "katalyst.kubewharf.io/",
    "kube-sunset.io/",
    "kubernetes.io/config.",
    "kubernetes.io/limit-ranger",
    "vpaObservedContainers",
)


class Pool:
    """The values of one reading of a cluster."""

    def __init__(self, extra_annotations: frozenset[str] = frozenset()) -> None:
        self._extra_annotations = extra_annotations
        self._values: dict[Any, Any] = {EMPTY: EMPTY}
        self._converted: defaultdict[object, dict[bytes, Any]] = defaultdict(dict)

    def share(self, value: Value) -> Value:
        shared: Value = self._values.setdefault(value, value)
        return shared

    def convert(self, conversion: Callable[[Source, "Pool"], Value], source: Source) -> Value:
        """Return `conversion(source, self)`, which runs once for sources with equal content."""
        known, key = self._converted[conversion], _fingerprint(source)
        try:
            value: Value = known[key]
        except KeyError:
            value = conversion(source, self)
            value = known[key] = self._values.setdefault(value, value)
        return value

    def wanted_annotations(self, annotations: dict[str, str] | None) -> dict[str, str]:
        """Return those that some rule reads. The others may be large, or hold secrets."""
        return {
            key: value
            for key, value in (annotations or {}).items()
            if key.startswith(_ANNOTATION_PREFIXES) or key in self._extra_annotations
        }
