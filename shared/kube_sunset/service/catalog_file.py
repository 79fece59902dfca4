"""Reads instance types and prices: the bundled table, a spreadsheet's CSV, or our own JSON."""

import csv
import json
import re
from functools import cache
from importlib.resources import files
from pathlib import Path

from pydantic import ValidationError

from kube_sunset.model.catalog import Catalog, InstanceType
from kube_sunset.model.errors import BadInputError
from kube_sunset.service.catalog_sheet import HIGHEST_PRICE, types_in_csv

MAX_BYTES = 32 * 2**20


def read_catalog(path: Path | None) -> Catalog:
    """Read the user's catalogue, or with no path the bundled one."""
    if path is None:
        return _bundled()
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        return _parse(content, path.name)
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from None
    except (BadInputError, csv.Error) as error:
        raise BadInputError(f"{path}: {error}") from None


@cache
def _bundled() -> Catalog:
    return Catalog.model_validate_json((files("kube_sunset") / "data/prices.json").read_bytes())


def _parse(content: bytes, name: str) -> Catalog:
    if len(content) > MAX_BYTES:
        raise BadInputError(f"it is larger than {MAX_BYTES // 2**20} MiB, which is the limit")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise BadInputError("it is a workbook; save the sheet as CSV")
    # Only titles and notes have other letters than ASCII, so their code page does not matter.
    text = content.decode(json.detect_encoding(content), errors="replace")
    if not text.strip():
        raise BadInputError("it is empty")
    if text.lstrip().startswith("{"):
        return _from_json(text)
    types = {name: _completed(entry) for name, entry in sorted(types_in_csv(text).items())}
    return Catalog(types=types, source=name)


def _from_json(text: str) -> Catalog:
    try:
        version = json.loads(text).get("schema_version")
        if isinstance(version, int) and version > Catalog.model_fields["schema_version"].default:
            raise BadInputError(f"a newer kube-sunset wrote it (format {version}); upgrade")
        catalog = Catalog.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInputError(f"{'.'.join(map(str, first['loc']))!r}: {first['msg']}") from None
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"the JSON is damaged or cut off: {error}") from None
    for name, entry in catalog.types.items():
        prices = (entry.hourly_usd or 0, *entry.spot_hourly_usd.values())
        if not all(0 <= price < HIGHEST_PRICE for price in prices):
            raise BadInputError(f"{name!r} has a negative or absurd price")
    return catalog


def _completed(entry: InstanceType) -> InstanceType:
    """Take the shape that a row leaves out from the bundled table, but never the price."""
    burstable = re.match(r"t\d", entry.name) is not None
    known = _bundled().types.get(entry.name) or InstanceType(name=entry.name, burstable=burstable)
    return known.model_copy(update={"hourly_usd": None} | entry.model_dump(exclude_unset=True))
