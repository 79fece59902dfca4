"""Lists a live cluster, a page at a time."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

import msgspec

from kube_sunset.kube.assembly import Assembly, collector_paused
from kube_sunset.kube.client import Connection, server_message
from kube_sunset.kube.kinds import KINDS, METRIC_KINDS, Kind
from kube_sunset.kube.objects.autoscaling import STATUS_NAME
from kube_sunset.kube.partial import Scope, judged
from kube_sunset.kube.stripped import SnapshotWriter
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.errors import BadInputError, UnreachableError

PAGE_SIZE = 1000

_LIST_TRIES = 3
_ESSENTIAL = ("Node", "Pod")
_EKS_ENDPOINT = re.compile(r"https://[\w.-]+\.(eks\.amazonaws\.com|api\.aws)(:443)?/?$")


class _ListMetadata(msgspec.Struct):
    token: str | None = msgspec.field(default=None, name="continue")


class _Page(msgspec.Struct):
    items: list[msgspec.Raw] | None
    metadata: _ListMetadata = msgspec.field(default_factory=_ListMetadata)


def read_live(
    connection: Connection,
    copy_to: BinaryIO | None = None,
    *,
    keep_annotations: Collection[str] = (),
    metrics: bool = False,
) -> Cluster:
    """Read every kind. `copy_to` receives the stripped snapshot, which reads back the same."""
    copy = None if copy_to is None else SnapshotWriter(copy_to)
    assembly = Assembly(keep_annotations, copy)
    with collector_paused():
        for kind in KINDS:
            _list(connection, kind, assembly)
        _read_autoscaler_status(connection, assembly)
        faults = [_list_metrics(connection, kind, assembly) for kind in METRIC_KINDS if metrics]
        cluster = assembly.cluster()
    if fault := next(filter(None, faults), None):
        cluster = replace(cluster, warnings=(*cluster.warnings, fault))
    if _EKS_ENDPOINT.match(connection.endpoint):
        cluster = replace(cluster, is_live_eks=True)
    if not cluster.nodes:
        raise BadInputError(f"{connection.endpoint}: there are no nodes in the cluster")
    if not cluster.pods:
        raise BadInputError(
            f"{connection.endpoint}: there are nodes but no pods, so every node would look empty"
        )
    if copy:
        copy.finish(assembly.listed, assembly.forbidden, all_namespaces=True)
    # No other command would show more, so a burst of new pods or a filtering proxy is not refused.
    return judged(cluster, Scope(all_namespaces=True), allow_partial=True)


def _list(connection: Connection, kind: Kind, assembly: Assembly) -> None:
    # Pages after a 410 would be of a later moment, so only a new start gives one consistent list.
    for _ in range(_LIST_TRIES):
        assembly.begin_list()
        status, content = _read_pages(connection, kind, assembly, kind.path)
        if status == 404 and kind.older_version:
            older = kind.path.replace(f"/{kind.version}/", f"/{kind.older_version}/")
            status, content = _read_pages(connection, kind, assembly, older)
        assembly.end_list(kind, complete=status == 200)
        if status != 410:
            break
    if status == 403 and kind.name not in _ESSENTIAL:
        assembly.forbidden.add(kind.name)
    elif status != 200 and not (status == 404 and kind.custom):
        raise UnreachableError(
            f"{connection.endpoint} did not list {kind.resource} ({status}): "
            f"{server_message(content)}"
        )


def _list_metrics(connection: Connection, kind: Kind, assembly: Assembly) -> str | None:
    """Return a warning if the API is installed and does not answer. Advice can do without it."""
    assembly.begin_list()
    try:
        status, _ = _read_pages(connection, kind, assembly, kind.path)
        cause = f"status {status}{'; apply deploy/cluster-role.yaml again' * (status == 403)}"
    except UnreachableError as error:
        status, cause = 0, str(error)
    assembly.end_list(kind, complete=status == 200)
    return None if status in (200, 404) else f"{kind.resource} could not be listed: {cause}."


def _read_autoscaler_status(connection: Connection, assembly: Assembly) -> None:
    """RBAC can grant this list alone, in every namespace. No plan needs it, so it may fail."""
    query = {"fieldSelector": f"metadata.name={STATUS_NAME}"}
    status, content = connection.request("GET", "/api/v1/configmaps", query)
    with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        items = msgspec.json.decode(content, type=_Page).items if status == 200 else None
        for item in items or ():
            assembly.add_config_map(item)


def _read_pages(
    connection: Connection, kind: Kind, assembly: Assembly, path: str
) -> tuple[int, bytes]:
    """Return the last reply. A page may be short or empty: only a missing token ends the list."""
    query: dict[str, str | int] = {"limit": PAGE_SIZE}
    while True:
        status, content = connection.request("GET", path, query)
        if status != 200:
            return status, content
        try:
            page = msgspec.json.decode(content, type=_Page)
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            raise UnreachableError(
                f"{connection.endpoint} sent something other than a list of {kind.plural}: {error}"
            ) from None
        for item in page.items or ():
            assembly.add(kind, item)
        if not page.metadata.token:
            return status, content
        if page.metadata.token == query.get("continue"):
            raise UnreachableError(f"{connection.endpoint} repeats one page of {kind.plural}")
        query["continue"] = page.metadata.token
