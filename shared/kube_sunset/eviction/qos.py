"""Katalyst's QoS levels, which have nothing to do with Guaranteed, Burstable and BestEffort."""

from typing import get_args

from kube_sunset.model.pod import Pod
from kube_sunset.model.policy.eviction import EvictionSettings, QosLevel

QOS_ANNOTATION = "katalyst.kubewharf.io/qos_level"
_LEVELS: tuple[QosLevel, ...] = get_args(QosLevel)


def qos_level(pod: Pod, settings: EvictionSettings) -> QosLevel | None:
    """Return None if the annotations name no valid level, or contradict each other."""
    annotations = pod.annotations
    stated = QOS_ANNOTATION in annotations
    if stated or settings.qos_annotations:
        for level in _LEVELS:
            pairs = {QOS_ANNOTATION: level, **settings.qos_annotations.get(level, {})}
            matches = [annotations[key] == pairs[key] for key in pairs if key in annotations]
            if any(matches):
                return level if all(matches) else None
    return None if stated else "shared_cores"
