"""Which pods the queue refuses. Those that must move all the same go last."""

from kube_sunset.eviction.qos import qos_level
from kube_sunset.model.pod import MIRROR_ANNOTATION, Pod
from kube_sunset.model.policy.eviction import EvictionSettings

_SOURCE_ANNOTATION = "kubernetes.io/config.source"
_CRITICAL_PRIORITY = 2_000_000_000


def is_valid(pod: Pod | None, settings: EvictionSettings) -> bool:
    """Refuse a missing, critical or `system_cores` pod. Its namespace does not matter."""
    if pod is None or (pod.spec.priority or 0) >= _CRITICAL_PRIORITY:
        return False
    return not pod.annotations or (
        pod.annotations.get(_SOURCE_ANNOTATION, "api") == "api"
        and MIRROR_ANNOTATION not in pod.annotations
        and qos_level(pod, settings) != "system_cores"
    )
