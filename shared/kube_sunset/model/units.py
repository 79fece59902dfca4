"""Amounts and lists as they read in a sentence."""

from collections.abc import Sequence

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
