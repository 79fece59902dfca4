"""One workload's new requests, and the pod spec that they give."""

from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from kube_sunset.model.autoscaling import HorizontalAutoscaler
from kube_sunset.model.frozen import FrozenMap
from kube_sunset.model.history import (
    PastContainer,
    WorkloadKey,
)
from kube_sunset.model.pod import Container, Pod, PodSpec
from kube_sunset.model.requests import CPU, MEMORY
from kube_sunset.model.rightsizing import ScalingAdvice
from kube_sunset.model.workloads import Controller
from kube_sunset.rightsizing.horizontal import Target
from kube_sunset.rightsizing.priority import PodPriority, relative_change
from kube_sunset.rightsizing.usage import Sizing

RESOURCES = (CPU, MEMORY)


@dataclass
class Resize:
    """One workload, and its advice."""

    key: WorkloadKey
    # Its row in the history.
    row: int
    past: dict[str, PastContainer]
    pods: list[Pod]
    controller: Controller | None
    # What its pods have now.
    spec: PodSpec
    # What its next pods are made from, if that was read.
    template: PodSpec | None
    scaler: HorizontalAutoscaler | None = None
    sizings: list[Sizing] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    scaling: list[ScalingAdvice] = field(default_factory=list)
    # Its past replicas as they would have been. None if they are the same.
    replicas: NDArray[np.uint16] | None = None

    @property
    def changes(self) -> bool:
        return any(each.changes for each in self.sizings)

    @property
    def priority(self) -> PodPriority:
        scale_up = any(each.advised > each.request for each in self.sizings)
        change = sum(
            relative_change(sum(s.request for s in some), sum(s.advised for s in some))
            for some in map(self.of, RESOURCES)
            if any(each.changes for each in some)
        )
        return PodPriority(scale_up, resource_diff=change)

    def of(self, resource: str) -> list[Sizing]:
        return [each for each in self.sizings if each.resource == resource]

    def applied(self, spec: PodSpec) -> PodSpec:
        def resized(container: Container) -> Container:
            requests, limits = dict(container.milli_requests), dict(container.milli_limits)
            for each in self.sizings:
                if each.changes and each.container.name == container.name:
                    unit = 1 if each.resource == CPU else 1000
                    requests[each.resource] = each.advised * unit
                    if each.advised_limit != each.limit:
                        limits[each.resource] = each.advised_limit * unit
            return replace(
                container, milli_requests=FrozenMap(requests), milli_limits=FrozenMap(limits)
            )

        return replace(
            spec,
            containers=tuple(map(resized, spec.containers)),
            init_containers=tuple(map(resized, spec.init_containers)),
        )


def running_containers(spec: PodSpec) -> dict[str, Container]:
    sidecars = (each for each in spec.init_containers if each.sidecar)
    return {each.name: each for each in (*spec.containers, *sidecars)}
