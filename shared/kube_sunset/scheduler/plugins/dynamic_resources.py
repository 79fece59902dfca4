"""DynamicResources: device claims need a search through CEL, which is not approximated.

Such a pod, like any with a field that is not modelled, is given no node.
"""

from kube_sunset.scheduler.classes import PodClass
from kube_sunset.scheduler.plugins.base import Plugin
from kube_sunset.scheduler.tables import EVERY_NODE


class DynamicResources(Plugin):
    name = "DynamicResources"

    def mask(self, pods: PodClass) -> int:
        return self.tables.mask("no node", lambda _: False) if pods.spec.unmodelled else EVERY_NODE

    def objection(self, pods: PodClass) -> str:
        return f"an unknown answer to its {', '.join(pods.spec.unmodelled)}"
