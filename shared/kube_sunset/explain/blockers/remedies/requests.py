"""Requests that are too large for the room left on any other node."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from msgspec import structs

from kube_sunset.explain.blockers.remedy import Remedy, template_patch
from kube_sunset.explain.blockers.subjects import Inventory, Subject
from kube_sunset.model.frozen import FrozenMap
from kube_sunset.model.plan import Cause
from kube_sunset.model.pod import Container, PodSpec
from kube_sunset.model.requests import CPU, MEMORY, requested
from kube_sunset.model.situation import Situation
from kube_sunset.model.units import amount_text


@dataclass(frozen=True)
class OversizedRequest(Remedy):
    """Its ID ends in the percentage of the request that is kept."""

    kind = "oversized-request"
    pod_field = "resources"
    # The thousandths in one millicore or one mebibyte, to which a new request is rounded down.
    grain: ClassVar[int]
    unit: ClassVar[str]
    danger: ClassVar[str]
    percent: int = 50

    @property
    def id(self) -> str:
        return f"{super().id}-{self.percent}"

    @classmethod
    def named(cls, inventory: Inventory, cause_id: str) -> Remedy | None:
        if not (percent := re.search(r"-([1-9][0-9]?)\Z", cause_id)):
            return None
        remedies = (cls(subject, int(percent[1])) for subject in cls.subjects(inventory))
        return next((remedy for remedy in remedies if remedy.id == cause_id), None)

    @classmethod
    def subjects(cls, inventory: Inventory) -> Iterable[Subject]:
        workloads = inventory.workloads.items()
        return (each for each, pods in workloads if cls.prefix in requested(pods[0].spec))

    def _describe(self, inventory: Inventory) -> Cause:
        resource, spec = self.prefix, inventory.pods_of(self.subject)[0].spec
        lowered = self._lowered_spec(spec)
        containers = [
            {"name": each.name, "resources": {"requests": {resource: self._quantity(amount)}}}
            for each in lowered.containers
            if (amount := each.milli_requests.get(resource))
        ]
        patch = {"spec": {"template": {"spec": {"containers": containers}}}}
        now, then = (amount_text(resource, requested(s).get(resource, 0)) for s in (spec, lowered))
        return self._cause(
            message=f"A pod of {self.subject.ref} requests {now} of {resource}, "
            "more than any other node has left.",
            pattern=f"a request for more {resource} than other nodes have left",
            fix=f"If it uses less, lower the request to {then}.",
            risk=f"The pods restart, and {self.danger} if they need what they asked for. "
            "Usage was not measured.",
            patch=template_patch(self.subject, "strategic", patch),
            workload=self.subject,
        )

    def fixed(self, inventory: Inventory) -> Situation:
        return inventory.with_template(self.subject, self._lowered_spec)

    def brings_within(self, spec: PodSpec, amount: int) -> bool:
        """Init containers, overhead and pod-level requests are not cut, and may not let it."""
        return requested(self._lowered_spec(spec)).get(self.prefix, 0) <= amount

    def _lowered_spec(self, spec: PodSpec) -> PodSpec:
        return structs.replace(spec, containers=tuple(map(self._lowered, spec.containers)))

    def _lowered(self, container: Container) -> Container:
        amount = container.milli_requests.get(self.prefix, 0)
        if not (kept := amount * self.percent // 100 // self.grain * self.grain):
            return container
        requests = FrozenMap({**container.milli_requests, self.prefix: kept})
        return structs.replace(container, milli_requests=requests)

    def _quantity(self, milli: int) -> str:
        return f"{milli}m" if milli % self.grain else f"{milli // self.grain}{self.unit}"


class OversizedCpu(OversizedRequest):
    prefix = CPU
    grain = 1
    unit = "m"
    danger = "run slower on a busy node"


class OversizedMemory(OversizedRequest):
    prefix = MEMORY
    grain = 2**20 * 1000
    unit = "Mi"
    danger = "may be evicted or killed for memory"
