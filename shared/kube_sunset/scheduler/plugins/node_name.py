"""NodeName: a template that names a node bypasses the scheduler."""

from kube_sunset.scheduler.classes import PodClass
from kube_sunset.scheduler.plugins.base import Plugin
from kube_sunset.scheduler.tables import EVERY_NODE


class NodeName(Plugin):
    name = "NodeName"

    def mask(self, pods: PodClass) -> int:
        wanted = pods.controller.template_node_name if pods.controller else ""
        if not wanted:
            return EVERY_NODE
        return self.tables.mask((self.name, wanted), lambda node: node.name == wanted)

    def objection(self, pods: PodClass) -> str:
        return "a name other than the one in its template"
