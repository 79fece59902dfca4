"""The sample clusters, the small cases and their catalogue."""

import csv
import gzip
import json
from datetime import UTC, datetime
from pathlib import Path

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests/data"
CATALOG = DATA / "catalog.csv"
# The day after the samples were generated.
NOW = datetime(2026, 12, 2, tzinfo=UTC)


def case_path(name):
    return DATA / "cases" / f"{name}.json.gz"


def cluster_path(name):
    return DATA / "clusters" / f"{name}.json.gz"


def read_items(path):
    """Return the items of a `kubectl get -o json` List, gzipped or not."""
    opener = gzip.open if str(path).endswith(".gz") else open
    with opener(path, "rb") as file:
        return json.load(file)["items"]


def read_rows(path):
    """Return the rows of a CSV file, by their first column."""
    with Path(path).open(newline="", encoding="utf-8") as file:
        return {next(iter(row.values())): row for row in csv.DictReader(file)}


SHAPES = read_rows(CATALOG)
ANSWERS = read_rows(DATA / "cases/answers.csv")
FIGURES = read_rows(DATA / "clusters/figures.csv")
