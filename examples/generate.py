"""Write the example dumps. Run `python -m examples.generate` from the repository's root."""

import json
from pathlib import Path

from tests.eviction.hot_clusters import CRITICAL, RECLAIMED, metrics
from tests.rightsizing.builders import advice, app, deployment, oom_killed, vpa
from tests.support.objects import (
    ZONE,
    apart,
    budget,
    namespace,
    node,
    spread,
    taint,
    workload,
)

FOLDER = Path(__file__).parent


def group(name, size, instance_type, **fields):
    return [
        node(
            f"{name}-{index + 1}",
            group=name,
            instance_type=instance_type,
            zone=f"us-east-1{'abc'[index % 3]}",
            **fields,
        )
        for index in range(size)
    ]


def with_basics(nodes):
    names = [each["metadata"]["name"] for each in nodes]
    agents = workload(
        "kube-proxy",
        names,
        kind="DaemonSet",
        namespace="kube-system",
        memory="64Mi",
        tolerations=[{"operator": "Exists"}],
    )
    return [namespace("default"), namespace("kube-system"), *nodes, *agents]


def autoscaled():
    def on(*numbers):
        return [f"general-{number}" for number in numbers]

    return [
        *with_basics(group("general", 6, "m5.xlarge")),
        *deployment("web", app(cpu=2500, memory=4096), nodes=on(1, 2, 3, 4, 5, 6)),
        vpa("web", advice(cpu=(400, 600, 900), memory=(1024, 1536, 2048))),
        budget("web", allowed=2, healthy=6),
        *oom_killed(deployment("worker", app(cpu=250, memory=512), nodes=on(1, 2), hours=1), 3),
        vpa(
            "worker",
            advice(cpu=(200, 250, 400), memory=(512, 1024, 2048)),
            updateMode="InPlaceOrRecreate",
        ),
        *deployment("reports", app(cpu=500, memory=8192), nodes=on(3)),
        vpa("reports", advice(cpu=(300, 500, 800), memory=(16384, 20480, 24576)), updateMode="Off"),
    ]


def pending():
    nodes = [
        *group("general", 3, "m5.xlarge"),
        *group("compute", 3, "c5.2xlarge"),
        *group("memory", 1, "r5.2xlarge", labels={"pool": "memory"}, taints=[taint("memory")]),
    ]
    busy = [f"general-{number}" for number in (1, 2, 3)]
    busy += [f"compute-{number}" for number in (1, 1, 2, 2, 3, 3)]
    own_pool = {
        "nodeSelector": {"pool": "memory"},
        "tolerations": [{"key": "memory", "operator": "Exists"}],
        "affinity": apart("cache"),
    }
    even = [spread("checkout", ZONE, hard=False)]
    return [
        *with_basics(nodes),
        *workload("api", busy, kind="Deployment", cpu="3500m", memory="6Gi"),
        budget("api", healthy=len(busy)),
        *workload("checkout", [None] * 6, cpu="1", memory="2Gi", topologySpreadConstraints=even),
        *workload("cache", ["memory-1", None], cpu="2", memory="40Gi", **own_pool),
        *workload("training", [None], kind="Job", cpu="48", memory="96Gi"),
    ]


def hot():
    calm = ["general-2", "general-3", "general-3"]
    used = {"etl-0": "5Gi", "api-0": "4Gi", "api-1": "4Gi", "dns-0": "100Mi"}
    nodes = {"general-1": "13700Mi", "general-2": "3Gi", "general-3": "5Gi"}
    return [
        *with_basics(group("general", 3, "m5.xlarge")),
        *workload("etl", ["general-1"], kind="StatefulSet", memory="1Gi", annotations=RECLAIMED),
        *workload("api", ["general-1", "general-1"], kind="Deployment", memory="2Gi"),
        *workload("dns", ["general-1", "general-2"], kind="Deployment", **CRITICAL),
        *workload("web", ["general-2", *calm], kind="Deployment", cpu="1", memory="3Gi"),
        *(metrics("Node", name, "900m", memory) for name, memory in nodes.items()),
        *(metrics("Pod", name, "200m", memory) for name, memory in used.items()),
    ]


def dumps():
    """Return each file's text, with an object on each line."""
    files = {"vpa.json": autoscaled(), "pending.json": pending(), "hot.json": hot()}
    lines = {name: ",\n".join(map(json.dumps, items)) for name, items in files.items()}
    return {
        name: f'{{"apiVersion": "v1", "kind": "List", "items": [\n{text}\n]}}\n'
        for name, text in lines.items()
    }


if __name__ == "__main__":
    for name, text in dumps().items():
        (FOLDER / name).write_text(text)
