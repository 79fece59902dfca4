"""Rebuild the bundled price table from a CSV: make_prices.py CSV REGION DATE."""

import argparse
import json
from datetime import date
from pathlib import Path

from kube_sunset.model.catalog import Catalog
from kube_sunset.service.catalog_sheet import types_in_csv

BUNDLED = Path(__file__).parents[1] / "shared/kube_sunset/data/prices.json"


def table_text(catalog: Catalog) -> str:
    """Put each type on a line of its own, so that a change of price is a one-line diff."""
    head = json.dumps(catalog.model_dump(mode="json", exclude={"types"}))
    lines = ",\n".join(
        f"{json.dumps(name)}:{entry.model_dump_json(exclude_defaults=True)}"
        for name, entry in sorted(catalog.types.items())
    )
    return f'{head[:-1]}, "types": {{\n{lines}\n}}}}\n'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path)
    parser.add_argument("region")
    parser.add_argument("date", type=date.fromisoformat, help="the day the prices were in force")
    args = parser.parse_args()
    types = types_in_csv(args.csv.read_text(encoding="utf-8-sig"))
    catalog = Catalog(types=types, source="bundled", region=args.region, as_of=args.date)
    BUNDLED.write_text(table_text(catalog), encoding="utf-8")


if __name__ == "__main__":
    main()
