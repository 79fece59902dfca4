"""What a plugin may contribute."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from kube_sunset.scheduler.classes import PodClass
from kube_sunset.scheduler.rules import Rule
from kube_sunset.scheduler.tables import EVERY_NODE, Tables


class Plugin:
    """Compiles classes of pods. `name` is the upstream plugin's."""

    name: ClassVar[str]

    def __init__(self, tables: Tables) -> None:
        self.tables = tables

    def mask(self, pods: PodClass) -> int:
        """Return the nodes that pass, whatever runs on them."""
        return EVERY_NODE

    def rules(self, pods: PodClass) -> Sequence[Rule]:
        """Return the filters that depend on other pods, and the scores."""
        return ()

    def slots(self, pods: PodClass) -> Mapping[str, int]:
        """Return what one pod takes of a node, besides its requests."""
        return {}

    def objection(self, pods: PodClass) -> str:
        """Say why this plugin refuses a node, to follow "3 nodes have"."""
        return f"an objection from {self.name}"
