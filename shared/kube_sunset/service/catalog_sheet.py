"""Instance types from a table as a spreadsheet saves it: any separator, headings and numbers."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from kube_sunset.model.catalog import InstanceType
from kube_sunset.model.errors import BadInputError

HIGHEST_PRICE = 10_000

_TYPE, _PRICE = "instance_type", "hourly_usd"
_COUNTS = ("vcpu", "max_pods", "enis", "ipv4_per_eni", "gpus")
_LARGE_COUNTS = ("memory_mib", "allocatable_cpu_m", "allocatable_memory_mib")
_COLUMNS = (_TYPE, _PRICE, "arch", "gpu_maker", "burstable", *_COUNTS, *_LARGE_COUNTS)
_OTHER_NAMES = {
    _TYPE: ("type", "apiname", "instance"),
    _PRICE: ("price", "priceusd", "hourlyprice", "priceperhour", "usdperhour"),
    "vcpu": ("vcpus",),
    "arch": ("architecture",),
}
_ARCHITECTURES = {"amd64": "amd64", "x86_64": "amd64", "arm64": "arm64", "aarch64": "arm64"}
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_UNKNOWN = ("", "-", "n/a", "#n/a", "na", "nan", "null", "unavailable")
_TITLE_ROWS = 50

_DECIMAL = re.compile(r"(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,2})?", re.ASCII)
_WHOLE = re.compile(r"(\d{1,9})(?:[.,]0+)?", re.ASCII)
_GROUPED = re.compile(r"([1-9]\d{0,2}(?:[.,'\s]\d{3}){1,2})(?:[.,]00?)?")


def types_in_csv(text: str) -> dict[str, InstanceType]:
    """Return the types of a table, each with just the fields that its row states."""
    types: dict[str, InstanceType] = {}
    for line, cells in _rows(text):
        try:
            entry = _instance_type(cells)
        except ValueError as error:
            raise BadInputError(f"line {line}: {error}") from None
        if types.setdefault(entry.name, entry) != entry:
            raise BadInputError(f"line {line}: {entry.name} is listed again, with other values")
    if not types:
        raise BadInputError("it lists no instance type below its header")
    return types


def _rows(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Find the header under whichever separator shows one, and give the rows below it."""
    for delimiter in ",;\t":
        reader = csv.reader(
            io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True
        )
        for _, header in zip(range(_TITLE_ROWS), reader, strict=False):
            if positions := _positions(header):
                for row in reader:
                    if any(cell.strip() for cell in row[len(header) :]):
                        raise BadInputError(
                            f"line {reader.line_num} has more cells than the header; "
                            "a decimal comma needs quotes, or semicolons between the cells"
                        )
                    cells = {name: row[i].strip() for name, i in positions.items() if i < len(row)}
                    if any(cells.values()) and not _is_remark(row) and _positions(row) != positions:
                        yield reader.line_num, cells
                return
    raise BadInputError(f"no row has the column headings {_TYPE} and {_PRICE}")


def _is_remark(row: list[str]) -> bool:
    """A row of totals, or a footnote: a sentence in the first cell, and nothing else."""
    first = row[0].strip().lower()
    return first in ("total", "sum") or (" " in first and not "".join(row[1:]).strip())


def _positions(header: list[str]) -> dict[str, int]:
    if not any(name in cell.lower() for cell in header for name in ("type", "name", "instance")):
        return {}
    headings = [re.sub(r"[^a-z0-9]", "", cell.lower()) for cell in header]
    found = {}
    for column in _COLUMNS:
        for names in ((column.replace("_", ""),), _OTHER_NAMES.get(column, ())):
            if matches := [i for i, heading in enumerate(headings) if heading in names]:
                found[column] = matches
                break
    if _TYPE not in found or _PRICE not in found:
        return {}
    for column, matches in found.items():
        if len(matches) > 1:
            twins = " and ".join(repr(header[i].strip()) for i in matches[:2])
            raise BadInputError(f"the columns {twins} could both be {column}")
    return {column: matches[0] for column, matches in found.items()}


def _instance_type(cells: dict[str, str]) -> InstanceType:
    name = cells.get(_TYPE, "")
    if not re.fullmatch(r"[\w.-]{1,63}", name, re.ASCII):
        raise ValueError(f"{name[:70]!r} is not an instance type")
    # EC2's names are in lower case. Other clouds' have no dot, and must match a label exactly.
    fields: dict[str, Any] = {"name": name.lower() if "." in name else name}
    for column, cell in cells.items():
        if column != _TYPE and cell.lower() not in _UNKNOWN:
            try:
                fields[column] = _value(column, cell)
            except ValueError as error:
                raise ValueError(f"{column} of {name} is {cell[:40]!r}, {error}") from None
    return InstanceType(**fields)


def _value(column: str, cell: str) -> Any:
    text = cell.lower()
    if column == _PRICE:
        return _price(text)
    if column == "gpu_maker":
        return cell
    if column in ("arch", "burstable"):
        choices: dict[str, Any] = _ARCHITECTURES if column == "arch" else _TRUTHS
        if text not in choices:
            raise ValueError(f"and not one of {', '.join(choices)}")
        return choices[text]
    match = (column in _LARGE_COUNTS and _GROUPED.fullmatch(text)) or _WHOLE.fullmatch(text)
    count = int(re.sub(r"\D", "", match[1])) if match else -1
    if count < (0 if column == "gpus" else 1):
        raise ValueError("and not a positive whole number")
    return count


def _price(text: str) -> float | None:
    """No instance costs $1,000 an hour, so a comma in a price is always the decimal mark."""
    number = text.removeprefix("usd").removesuffix("usd").strip().strip("$").strip()
    if not _DECIMAL.fullmatch(number):
        raise ValueError("and not a price in dollars such as 0.096")
    price = float(number.replace(",", "."))
    if price >= HIGHEST_PRICE:
        raise ValueError("which is too high for one hour")
    return price or None
