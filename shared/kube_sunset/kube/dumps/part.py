"""What the JSON and the YAML reader both produce."""

from typing import Any

import msgspec


class Part(msgspec.Struct, rename="camel"):
    """A top-level document, or some of the items of a long one."""

    api_version: Any = None
    kind: Any = None
    metadata: Any = None
    items: list[msgspec.Raw] | msgspec.UnsetType | None = msgspec.UNSET
    # Of a Status, which the API server sends in place of a list that it refuses.
    message: Any = None
    kube_sunset: Any = None
    # The next part has more items of the same list.
    more: bool = msgspec.field(default=False, name="kubeSunsetMore")


# A part, and its JSON, which is the object itself where the part is not a list.
Piece = tuple[Part, bytes | msgspec.Raw]
