"""Runs a test over a table of `{plugin: {name: (expected, objects)}}`."""

import pytest

from tests.support.objects import node

ZONES = {"a": "us-east-1a", "b": "us-east-1a", "c": "us-east-1b"}


def each_case(table):
    rows = [
        pytest.param(plugin, expected, _on_three_nodes(items), id=f"{plugin}: {name}")
        for plugin, cases in table.items()
        for name, (expected, items) in cases.items()
    ]
    return pytest.mark.parametrize(("plugin", "expected", "items"), rows)


def _on_three_nodes(items):
    """A case that describes one of the nodes replaces it."""
    given = {item["metadata"]["name"] for item in items if item["kind"] == "Node"}
    return [*(node(name, zone=zone) for name, zone in ZONES.items() if name not in given), *items]
