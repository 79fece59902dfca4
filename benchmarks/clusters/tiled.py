"""A large cluster made of copies of `dense`.

Each copy has its own nodes, volumes and namespaces, and slightly smaller memory requests, so
that no two copies hold the same workloads. System objects appear once.
"""

import json
import re
import zlib
from collections.abc import Iterator

from benchmarks.clusters import Obj
from tests.support.api import owner
from tests.support.data import cluster_path, read_items

_PER_NODE = ("Node", "CSINode", "PersistentVolume")
_UID = re.compile(r"\b([0-9a-f]{8}-[0-9a-f]{4}-)[0-9a-f]{4}(-[0-9a-f]{4}-[0-9a-f]{12})")
_MEMORY = re.compile(r'"memory": "(\d+)Mi"')


def tiled(copies: int) -> Iterator[str]:
    """Yield each object as JSON. A copy has 100 nodes and about 3,300 pods."""
    for item in read_items(cluster_path("dense")):
        if item["kind"] == "StatefulSet":
            # A copy's template differs from its pods' revision, so a replay would roll them.
            item = item | {"spec": item["spec"] | {"updateStrategy": {"type": "OnDelete"}}}
        text = json.dumps(item)
        if _is_copied(item):
            yield from (_copy(item, text, index) for index in range(copies))
        else:
            yield text


def _is_daemon(item: Obj) -> bool:
    return item["kind"] == "Pod" and owner(item).get("kind") == "DaemonSet"


def _is_copied(item: Obj) -> bool:
    meta = item["metadata"]
    namespace = meta["name"] if item["kind"] == "Namespace" else meta.get("namespace", "")
    return item["kind"] in _PER_NODE or _is_daemon(item) or namespace.startswith("team-")


def _copy(item: Obj, text: str, index: int) -> str:
    text = text.replace("ip-10-0-", f"ip-10-{index}-")
    text = re.sub(r"\b(i|vol)-0[0-9a-f]{3}", rf"\g<1>-0{index:03x}", text)
    text = re.sub(r'"(team-[a-z]|pvc-[0-9a-f]{12})"', rf'"\g<1>-{index}"', text)
    meta, own_uid = item["metadata"], rf"\g<1>{index:04x}\g<2>"
    if _is_daemon(item):  # its owner is shared by all copies
        text = text.replace(f'"{meta["name"]}"', f'"{meta["name"]}-{index}"')
        return text.replace(meta["uid"], _UID.sub(own_uid, meta["uid"]))
    if item["kind"] not in _PER_NODE:
        app = meta.get("labels", {}).get("app", meta["name"])
        less = zlib.crc32(f"{app}/{index}".encode()) % 32
        text = _MEMORY.sub(lambda match: f'"memory": "{int(match[1]) - less}Mi"', text)
    return _UID.sub(own_uid, text)
