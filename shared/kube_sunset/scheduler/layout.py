"""Lay a compiled cluster out in the arrays that the kernel reads."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kube_sunset.model.node import HOSTNAME
from kube_sunset.scheduler.arrays import Amounts, Ints
from kube_sunset.scheduler.compiler import Compiled
from kube_sunset.scheduler.kernel.native import Struct, call, lib, records
from kube_sunset.scheduler.plugins.node_resources import scores_balance_change
from kube_sunset.scheduler.plugins.node_volume_limits import SLOTS, attachment_room
from kube_sunset.scheduler.rules import Kind, Rule
from kube_sunset.scheduler.tables import PER_NODE, WHOLE_CLUSTER, Numbering

Arrays = dict[str, NDArray[Any]]


def lay_out(compiled: Compiled, spare_nodes: int) -> Struct:
    """Return a world with every node present and no pod bound yet."""
    count, offers = len(compiled.cluster.nodes), len(compiled.offers)
    room = count + spare_nodes
    arrays = _pod_arrays(compiled) | _table_arrays(compiled)
    filters = arrays["classes"]["scores"] - arrays["classes"]["filters"]
    world = Struct(
        "World",
        nominee_count=len(arrays["nominees"]),
        most_filters=int(filters.max(initial=0)) + 1,
        room=room,
        first_added=count,
        node_count=count,
        live_count=count,
        pod_count=len(compiled.pods),
        resources=len(compiled.resources),
        profiles=len(compiled.tables.profiles),
        keys=len(compiled.tables.keys.values),
        offers=offers,
        domain_room=room + offers,
        image_words=room // 64 + 1,
        scores_balance_change=scores_balance_change(compiled.cluster),
        hostname_key=compiled.tables.label_key(HOSTNAME),
        epoch=1,
        open_stale=True,
    )
    world.fields.saved_bytes = call("saved_size", world)
    arrays["logarithms"] = np.array([math.log(max(n, 1)) for n in range(room + 4)])
    world.point_to(arrays | _node_arrays(compiled, room) | _image_arrays(compiled, room))
    return world


def _ints(values: Iterable[int]) -> Ints:
    return np.fromiter(values, dtype=np.int32)


def _starts(lengths: Iterable[int]) -> Ints:
    return np.cumsum(_ints(chain([0], lengths)), dtype=np.int32)


def _pod_arrays(compiled: Compiled) -> Arrays:
    classes, pods = compiled.classes, compiled.pods
    numbers = _ints(chain.from_iterable(chain.from_iterable(compiled.rules)))
    columns = numbers.reshape(-1, len(Rule._fields)).T
    rules = records("Rule", columns.shape[1], **dict(zip(Rule._fields, columns, strict=True)))
    first_rule = _starts(map(len, compiled.rules))
    filters_before = _starts(rules["kind"] <= Kind.SHARED_VOLUME)[first_rule]
    first_pod = _starts(np.bincount(compiled.class_of, minlength=len(classes.all)))

    daemon_classes = sorted(set(chain.from_iterable(classes.of_offer_daemons)))
    daemon_row = np.full(len(classes.all), -1)
    daemon_row[daemon_classes] = range(len(daemon_classes))
    daemon_counts = np.zeros((len(daemon_classes), len(compiled.offers)), dtype=np.int32)
    for offer, daemons in enumerate(classes.of_offer_daemons):
        np.add.at(daemon_counts[:, offer], daemon_row[daemons], 1)

    node_index = {node.name: position for position, node in enumerate(compiled.cluster.nodes)}
    nominated = _ints(
        lib.NOWHERE if pod.node_name or pod.deleted else node_index.get(pod.nominated_node, -1)
        for pod in pods
    )
    return {
        "classes": records(
            "Class",
            len(classes.all),
            mask=compiled.masks,
            flags=compiled.flags,
            priority=[each.spec.priority or 0 for each in classes.all],
            filters=first_rule[:-1],
            scores=first_rule[:-1] + np.diff(filters_before),
            end=first_rule[1:],
            first_pod=first_pod[:-1],
            end_pod=first_pod[1:],
            daemon_row=daemon_row,
            scored_as=compiled.scored_as,
        ),
        "pods": records(
            "Pod",
            len(pods),
            pod_class=compiled.class_of,
            asks=compiled.class_asks[compiled.class_of],
            occupies=compiled.occupies,
            terminating=[pod.deleted is not None for pod in pods],
            nominated=nominated,
        ),
        "rules": rules,
        "class_pods": np.argsort(compiled.class_of, kind="stable").astype(np.int32),
        "daemon_counts": daemon_counts,
        "nominees": np.flatnonzero(nominated >= 0).astype(np.int32),
        "amounts": compiled.amounts,
        "where": np.full(len(pods), lib.NOWHERE, dtype=np.int32),
    }


def _table_arrays(compiled: Compiled) -> Arrays:
    tables = compiled.tables
    mask, key, skips = np.reshape(tables.scopes.values, (-1, 3)).T
    masks = np.frombuffer(b"".join(tables.masks.values), dtype=np.bool_)
    return {
        "scopes": records("Scope", len(mask), mask=mask, key=key, skips_cordoned=skips),
        "group_start": _starts(map(len, tables.groups.values)),
        "group_classes": _ints(chain.from_iterable(tables.groups.values)),
        "masks": masks.reshape(len(tables.masks.values), len(tables.profiles)),
        "weights": np.array(tables.weights.values, np.int32).reshape(
            len(tables.weights.values), len(tables.profiles)
        ),
    }


def _allocatable(compiled: Compiled) -> Amounts:
    rows = [
        attachment_room(compiled.cluster, compiled.nodes, name.removeprefix(SLOTS))
        if name.startswith(SLOTS)
        else [node.allocatable.get(name, 0) for node in compiled.nodes]
        for name in compiled.resources
    ]
    return np.array(rows, dtype=np.int64)


def _domains(compiled: Compiled) -> Ints:
    count = len(compiled.cluster.nodes)
    domains = np.zeros((len(compiled.tables.keys.values), len(compiled.nodes)), dtype=np.int32)
    domains[PER_NODE, :count] = range(count)
    domains[PER_NODE, count:] = lib.OWN_DOMAIN
    for key, name in enumerate(compiled.tables.keys.values):
        if key in (PER_NODE, WHOLE_CLUSTER):
            continue
        label = name.removeprefix("label ")
        number: Numbering[str] = Numbering()
        values = (node.labels.get(label) for node in compiled.nodes)
        domains[key] = [lib.NO_DOMAIN if value is None else number(value) for value in values]
        if label == HOSTNAME:
            domains[key, count:] = lib.OWN_DOMAIN
    return domains


def _node_arrays(compiled: Compiled, room: int) -> Arrays:
    count = len(compiled.cluster.nodes)

    def with_room(array: NDArray[Any]) -> NDArray[Any]:
        roomy = np.zeros((*array.shape[:-1], room), dtype=array.dtype)
        roomy[..., :count] = array[..., :count]
        return roomy

    allocatable, domains = _allocatable(compiled), _domains(compiled)
    daemons = np.zeros((len(compiled.offers), compiled.amounts.shape[1]), dtype=np.int64)
    for offer, classes in enumerate(compiled.classes.of_offer_daemons):
        daemons[offer] = compiled.amounts[compiled.class_asks[classes]].sum(axis=0)
    state = [node.unschedulable * lib.UNSCHEDULABLE for node in compiled.cluster.nodes]
    return {
        "allocatable": with_room(allocatable),
        "free": with_room(allocatable),
        "domain": with_room(domains),
        "profile": with_room(compiled.profile),
        "offer_of": np.full(room, -1, dtype=np.int32),
        "state": with_room(np.array(state, dtype=np.uint8)),
        "live_bits": _bits([range(count)], room)[0],
        "offer_allocatable": allocatable[:, count:].T.copy(),
        "offer_daemons": daemons,
        "offer_profile": compiled.profile[count:].copy(),
        "offer_domain": domains[:, count:].copy(),
    }


def _bits(rows: Sequence[Sequence[int]], room: int) -> NDArray[np.uint64]:
    bits = np.zeros((len(rows), 8 * (room // 64 + 1)), dtype=np.uint8)
    for row, nodes in zip(bits, rows, strict=True):
        flags = np.zeros(8 * len(row), dtype=np.bool_)
        flags[nodes] = True
        row[:] = np.packbits(flags, bitorder="little")
    return bits.view(np.uint64)


def _image_arrays(compiled: Compiled, room: int) -> Arrays:
    holders: dict[str, list[int]] = {image: [] for image in compiled.tables.images.values}
    nodes = compiled.cluster.nodes
    for position, node in enumerate(nodes):
        for image in node.images.keys() & holders.keys():
            holders[image].append(position)
    sizes = [nodes[having[0]].images[image] for image, having in holders.items()]
    return {
        "image_nodes": _bits([*holders.values()], room),
        "image_sizes": np.array(sizes, dtype=np.int64),
    }
