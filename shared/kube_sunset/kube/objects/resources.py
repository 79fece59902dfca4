"""Lists of resources, such as a container's requests or a node's allocatable."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from sys import intern

from kube_sunset.kube.objects.base import Int64, Wire
from kube_sunset.kube.objects.pool import Pool
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.frozen import EMPTY, FrozenMap, Resources
from kube_sunset.model.node import Node
from kube_sunset.model.pod import Pod
from kube_sunset.model.requests import CPU, requested, requested_now
from kube_sunset.model.units import parse_milli
from kube_sunset.model.workloads import Controller

Quantity = str | Int64 | float
Quantities = dict[str, Quantity]

# A billion cores and 4Pi: past any machine, and small enough for sums and scores in 64 bits.
_LARGEST_MILLICORES = 10**12
_LARGEST_AMOUNT = 2**52


class Requirements(Wire):
    requests: Quantities | None = None
    limits: Quantities | None = None


def milli_amounts(quantities: Quantities | None, pool: Pool) -> Resources:
    """Return amounts in thousandths."""
    return pool.convert(_checked, quantities) if quantities else EMPTY


def milli_ceilings(quantities: Quantities | None) -> Resources:
    """Return upper limits in thousandths. People write huge ones to mean that there is none."""
    return FrozenMap(
        {
            name: min(_milli(name, quantity), _largest_milli(name))
            for name, quantity in sorted((quantities or {}).items())
        }
    )


def in_node_units(milli: Resources) -> Resources:
    """Return cpu in millicores, and everything else in whole units."""
    return FrozenMap({name: n if name == CPU else -(-n // 1000) for name, n in milli.items()})


def storage_bytes(quantity: Quantity | None) -> int:
    """Return the size of a volume. Elastic file systems state theirs in exabytes."""
    return min(-(-_milli("storage", quantity or 0) // 1000), _LARGEST_AMOUNT)


def check_sums(
    nodes: Sequence[Node], pods: Sequence[Pod], controllers: Sequence[Controller]
) -> None:
    """Refuse amounts that each fit in 64 bits, and whose sum on a pod, node or cluster may not."""
    _check_sum("the nodes offer", Counter(node.allocatable for node in nodes).items(), 1024)
    templates = [(each, requested(each.template)) for each in controllers if each.template]
    for amounts, each in {amounts: each for each, amounts in templates}.items():
        _check_sum(f"{each.kind} {each.namespace}/{each.name} requests", [(amounts, 1)], 1)
    daemons = [(amounts, 1) for each, amounts in templates if each.kind == "DaemonSet"]
    _check_sum("the DaemonSets request", daemons, 8)
    specs = Counter(pod.spec for pod in pods)
    requests = [(requested(spec), count) for spec, count in specs.items()]
    requests += [(requested_now(pod), 1) for pod in pods if pod.statuses]
    if not _excess(requests, 1):
        return
    on_node = defaultdict(list)
    for pod in pods:
        for amounts in {requested(pod.spec), requested_now(pod)}:
            _check_sum(f"Pod {pod.key} requests", [(amounts, 1)], 1)
            on_node[pod.node_name].append((amounts, 1))
    for name in filter(None, on_node):
        _check_sum(f"the pods on node {name} request", on_node[name], 8)
    _check_sum("the pods request", requests, 1024)


def _check_sum(subject: str, amounts: Iterable[tuple[Resources, int]], factor: int) -> None:
    if name := _excess(amounts, factor):
        raise BadInputError(f"{subject} more {name} in all than any machines have")


def _excess(amounts: Iterable[tuple[Resources, int]], factor: int) -> str | None:
    """Return a resource whose total is above `factor` times the largest single amount."""
    totals: dict[str, int] = {}
    for resources, count in amounts:
        for name, amount in resources.items():
            totals[name] = totals.get(name, 0) + amount * count
            if totals[name] > factor * (_LARGEST_MILLICORES if name == CPU else _LARGEST_AMOUNT):
                return name or "of a resource"
    return None


def _checked(quantities: Quantities, pool: Pool) -> Resources:
    amounts = {intern(name): _milli(name, quantities[name]) for name in sorted(quantities)}
    for name, amount in amounts.items():
        if amount > _largest_milli(name):
            raise BadInputError(f"{name}: the quantity {quantities[name]} is too large")
    return FrozenMap(amounts)


def _largest_milli(name: str) -> int:
    return _LARGEST_MILLICORES if name == CPU else _LARGEST_AMOUNT * 1000


def _milli(name: str, quantity: Quantity) -> int:
    try:
        return parse_milli(str(quantity))
    except BadInputError as error:
        raise BadInputError(f"{name}: {error}") from None
