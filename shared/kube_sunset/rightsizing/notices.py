"""What the reader of right-sizing advice has to be told about its input."""

from collections import Counter
from collections.abc import Iterator, Sequence

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.rightsizing import PodResize
from kube_sunset.model.units import counted
from kube_sunset.rightsizing.matching import controlled_pods

_KIND = "VerticalPodAutoscaler"


def no_autoscalers(cluster: Cluster) -> str:
    if _KIND in cluster.forbidden_kinds:
        return f"The API server refused to list {_KIND}s, so right-sizing is unknown."
    return (
        f"No {_KIND} was found: the cluster has none, its CRD is not installed, or the dump "
        "leaves them out."
    )


def summary(cluster: Cluster, pods: Sequence[PodResize]) -> str:
    autoscalers = counted(len(cluster.autoscalers), _KIND)
    if not pods:
        return f"No pod is due for an update under {autoscalers}."
    actions: Counter[str] = Counter(pod.action for pod in pods)
    parts = [
        f"{action} {counted(actions[action], 'pod')} now"
        for action in ("resize", "evict")
        if actions[action]
    ] or ["change no pod now"]
    if actions["wait"]:
        parts.append(f"{actions['wait']:,} must wait")
    modes = Counter(pod.mode for pod in pods if pod.action == "none")
    parts += (
        f"{count:,} {'is' if count == 1 else 'are'} in mode {mode}"
        for mode, count in sorted(modes.items())
    )
    text = "; ".join(parts)
    return f"{text[0].upper()}{text[1:]}."


def warnings(cluster: Cluster) -> Iterator[str]:
    controlled = controlled_pods(cluster)
    idle = [f"{each.namespace}/{each.name}" for each, pods in controlled if not pods]
    if idle:
        yield (
            f"{counted(len(idle), _KIND)} with no running pod, such as {idle[0]}: the target is "
            "absent or scaled to 0, or an older autoscaler has it."
        )
    blank = [f"{each.namespace}/{each.name}" for each, _ in controlled if not each.recommendations]
    if blank:
        yield f"{counted(len(blank), _KIND)} with no recommendation yet, such as {blank[0]}."
    namespaces = {autoscaler.namespace for autoscaler in cluster.autoscalers}
    for limit_range in cluster.limit_ranges:
        if limit_range.type == "Pod" and limit_range.namespace in namespaces:
            yield (
                f"LimitRange {limit_range.namespace}/{limit_range.name} limits whole pods. VPA "
                "scales its targets to fit, and this advice does not."
            )
