"""The bases of the immutable records."""

from typing import Any, TypeVar

import msgspec
from pydantic import BaseModel, ConfigDict

K = TypeVar("K")
V = TypeVar("V")


class FrozenMap(dict[K, V]):
    """A dict that nobody changes once it is built, so that it can key a cache."""

    __slots__ = ("_hash",)
    _hash: int

    def __hash__(self) -> int:  # type: ignore[override]
        try:
            return self._hash
        except AttributeError:
            self._hash = hash(frozenset(self.items()))
            return self._hash


EMPTY: FrozenMap[Any, Any] = FrozenMap()
Labels = FrozenMap[str, str]
Resources = FrozenMap[str, int]


class Record(msgspec.Struct, frozen=True, gc=False):
    """A record of which a cluster may hold 150,000. It is validated where it is read."""


class Document(BaseModel):
    """A record that is published or stored as JSON."""

    model_config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False, defer_build=True)
