"""Generated clusters, in the form that `kubectl get -o json` prints."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Obj = dict[str, Any]


def write_list(path: Path, items: Iterable[Obj | str]) -> Path:
    """Write a List with one item on each line, holding only one of them in memory."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        file.write('{"apiVersion": "v1", "items": [')
        for position, item in enumerate(items):
            file.write(",\n" if position else "\n")
            file.write(item if isinstance(item, str) else json.dumps(item))
        file.write('\n], "kind": "List"}\n')
    return path
