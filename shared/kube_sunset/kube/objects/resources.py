"""Lists of resources, such as a container's requests or a node's allocatable."""

from sys import intern

from kube_sunset.kube.objects.base import Int64, Wire
from kube_sunset.kube.objects.pool import Pool
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.frozen import EMPTY, FrozenMap, Resources
from kube_sunset.model.quantity import parse_milli
from kube_sunset.model.requests import CPU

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
