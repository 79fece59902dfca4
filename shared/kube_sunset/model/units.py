"""Amounts: Kubernetes' quantities as exact numbers, and numbers and lists as they read."""

import re
from collections.abc import Sequence
from functools import lru_cache

from kube_sunset.model.errors import BadInputError

_QUANTITY = re.compile(
    r"([+-]?)(?=\.?[0-9])([0-9]{0,40})(?:\.([0-9]{0,40}))?"
    r"(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?[0-9]{1,3}))?"
)
_EXPONENTS = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_LARGEST_MILLI = 2**63 * 1000


@lru_cache(maxsize=1 << 14)
def parse_milli(text: str) -> int:
    """Return a quantity in thousandths, rounded up as the API server does."""
    match = _QUANTITY.fullmatch(text.strip())
    if match is None:
        raise BadInputError(f"{text[:60]!r} is not a quantity such as 250m, 2 or 512Mi")
    sign, whole, fraction, binary, decimal, exponent = match.groups("")
    digits = int(whole + fraction)
    if sign == "-" and digits:
        raise BadInputError(f"the quantity {text.strip()} is negative")
    if binary:
        digits <<= 10 * ("KMGTPE".index(binary) + 1)
    power = (_EXPONENTS[decimal] if decimal else int(exponent or 0)) + 3 - len(fraction)
    milli: int = digits * 10**power if power >= 0 else -(-digits // 10**-power)
    if milli > _LARGEST_MILLI:
        raise BadInputError(f"the quantity {text.strip()} is too large")
    return milli


HOURS_PER_MONTH = 730


def amount_text(resource: str, amount: int) -> str:
    """Format an amount that has cpu in millicores and everything else in whole units."""
    if resource == "cpu":
        return f"{amount}m"
    if resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-"):
        return f"{amount // 2**30}Gi" if amount % 2**30 == 0 else f"{amount / 2**20:.0f}Mi"
    return str(amount)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int) -> str:
    """Return `a, b and 3 more`."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
