"""ImageLocality: a node scores for the pod's images that it already has."""

from collections.abc import Sequence

from kube_sunset.scheduler.classes import PodClass
from kube_sunset.scheduler.plugins.base import Plugin
from kube_sunset.scheduler.rules import Kind, Rule
from kube_sunset.scheduler.tables import Tables


def _with_tag(image: str) -> str:
    return image if image.rfind(":") > image.rfind("/") else f"{image}:latest"


class ImageLocality(Plugin):
    name = "ImageLocality"

    def __init__(self, tables: Tables) -> None:
        super().__init__(tables)
        self._pulled = {image for node in tables.cluster.nodes for image in node.images}
        self._counts_volumes = (tables.cluster.minor_version or 0) >= 36

    def rules(self, pods: PodClass) -> Sequence[Rule]:
        if not self._pulled:
            return ()
        images = [container.image for container in pods.spec.init_containers + pods.spec.containers]
        images += pods.spec.image_volumes if self._counts_volumes else ()
        return [
            Rule(Kind.IMAGE, self.tables.images(image), amount=len(images))
            for image in map(_with_tag, images)
            if image in self._pulled
        ]
