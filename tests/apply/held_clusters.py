"""Clusters of two nodes in which one cause keeps a node, with the kind of that cause."""

from tests.support.objects import (
    ZONE,
    apart,
    bound_claim,
    budget,
    node,
    pod,
    spread,
    storage_class,
    workload,
)

NOT_SAFE = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
DO_NOT_DISRUPT = {"karpenter.sh/do-not-disrupt": "true"}
DISABLED = {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}
# Its pod tolerates every taint, which holds node b in a way that has no fix.
ANCHOR = [node("b"), *workload("anchor", ["b"], cpu="1", tolerations=[{"operator": "Exists"}])]
A_AND_B = [node("a"), *ANCHOR]


def web(nodes="a", **fields):
    return workload("web", list(nodes), kind="Deployment", **fields)


HELD = {
    "min-available": ("budget", [*web("ab"), budget("web", allowed=0, minAvailable=2)]),
    "max-unavailable": ("budget", [*web("ab"), budget("web", allowed=0)]),
    "percent": ("budget", [*web("ab"), budget("web", allowed=0, minAvailable="100%")]),
    "two-budgets": ("budget", [*web("ab"), budget("web"), budget("web-too", "web")]),
    "pod-annotations": ("annotation", web("aa", annotations=NOT_SAFE | DO_NOT_DISRUPT)),
    "node-annotation": ("annotation", [*web(), node("a", annotations=DISABLED)]),
    "bare-pod": ("bare-pod", [pod("debug", "a")]),
    "scratch": ("local-storage", web(volumes=[{"name": "tmp", "emptyDir": {}}])),
    "anti-affinity": ("anti-affinity", web("ab", affinity=apart("web"))),
    "one-sided": ("anti-affinity", [*web(), *workload("shy", ["b"], affinity=apart("web"))]),
    "spread": ("spread", web("ab", topologySpreadConstraints=[spread("web", minDomains=2)])),
    "spread-and-soft": (
        "spread",
        web(
            "ab", topologySpreadConstraints=[spread("web", hard=False), spread("web", minDomains=2)]
        ),
    ),
    "volume": (
        "volume-zone",
        [
            node("a", labels={ZONE: "us-east-1c"}),
            storage_class(),
            *bound_claim("data", "us-east-1c"),
            *web(claims=["data"]),
        ],
    ),
    "cpu": ("oversized-request", web(cpu="3500m")),
    "memory": ("oversized-request", [*web(memory="10Gi"), *workload("fat", ["b"], memory="8Gi")]),
}


def held_cluster(name):
    own = HELD[name][1]
    has_a = any(item["kind"] == "Node" for item in own)
    return [*(ANCHOR if has_a else A_AND_B), *own]
