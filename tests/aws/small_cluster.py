"""Three nodes, of which only `b` can go, and only because `a` has room for its pod."""

from tests.support.objects import namespace, node, workload

NOT_SAFE = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
ITEMS = [
    namespace("kube-system"),
    *map(node, "abc"),
    *workload("base", ["a"], cpu="2", annotations=NOT_SAFE),
    *workload("web", ["b"], cpu="1"),
    *workload("large", ["c"], cpu="3500m"),
]
# What takes the room on `a`.
CROWD = workload("crowd", ["a"], cpu="1500m", annotations=NOT_SAFE)


def without(items, *names):
    return [item for item in items if item["metadata"]["name"] not in names]
