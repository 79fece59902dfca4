"""NodeUnschedulable: a cordoned node takes only pods that tolerate the cordon."""

from functools import lru_cache

from kube_sunset.model.selectors import CORDON_TAINT, Toleration, tolerated

NAME = "NodeUnschedulable"


@lru_cache(maxsize=4096)
def tolerates_cordon(tolerations: tuple[Toleration, ...]) -> bool:
    return tolerated(CORDON_TAINT, tolerations)
