"""Pods that the scheduler cannot tell apart form a class, and are compiled once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.frozen import Labels
from kube_sunset.model.offers import Offer
from kube_sunset.model.pod import Pod, PodSpec
from kube_sunset.model.workloads import Controller
from kube_sunset.scheduler.successor import successor_spec


class PodClass(msgspec.Struct, gc=False):
    position: int
    # The first of its pods, as it is now.
    pod: Pod
    namespace: str
    labels: Labels
    # What the pod's successor will ask for; for a Pending pod, what it asks for itself.
    spec: PodSpec
    controller: Controller | None


@dataclass(frozen=True)
class Classes:
    all: list[PodClass]
    of_pod: list[int]
    of_offer_daemons: list[list[int]]


def classify(
    cluster: Cluster,
    pods: Sequence[Pod],
    offers: Sequence[Offer],
    successors: Mapping[str, PodSpec],
) -> Classes:
    classes: list[PodClass] = []
    positions: dict[object, int] = {}

    def position_of(pod: Pod) -> int:
        resized = successors.get(pod.key) if successors else None
        pending = not pod.node_name
        key = (pod.namespace, pod.labels, pod.spec, pod.owner, pod.claims, resized, pending)
        position = positions.setdefault(key, len(classes))
        if position == len(classes):
            controller = cluster.controller(pod.namespace, pod.owner)
            spec = resized or (pod.spec if pending else successor_spec(pod, controller))
            classes.append(PodClass(position, pod, pod.namespace, pod.labels, spec, controller))
        return position

    of_pod = [position_of(pod) for pod in pods]
    daemons = [[position_of(pod) for pod in offer.daemons] for offer in offers]
    return Classes(classes, of_pod, daemons)
