"""VerticalPodAutoscalers as raw objects. Cpu is in millicores and memory in MiB."""

from datetime import timedelta

from tests.support import objects
from tests.support.data import NOW

_UNITS = {"cpu": "m", "memory": "Mi"}


def ago(**span):
    return (NOW - timedelta(**span)).strftime("%Y-%m-%dT%H:%M:%SZ")


def amounts(**values):
    return {name: f"{value}{_UNITS[name]}" for name, value in values.items() if value is not None}


def advice(container="app", **ranges):
    """Each range is (lower, target, upper)."""
    fields = enumerate(("lowerBound", "target", "upperBound"))
    return {"containerName": container} | {
        field: amounts(**{name: each[place] for name, each in ranges.items()})
        for place, field in fields
    }


def vpa(
    target, *recommendations, name=None, kind="Deployment", policies=(), created=None, **update
):
    """`update` is the `updatePolicy`."""
    spec = {
        "targetRef": {"apiVersion": "apps/v1", "kind": kind, "name": target},
        "updatePolicy": update,
        "resourcePolicy": {"containerPolicies": [*policies]},
    }
    return objects.resource(
        "autoscaling.k8s.io/v1",
        "VerticalPodAutoscaler",
        name or target,
        "default",
        metadata={"creationTimestamp": created},
        spec=spec,
        status={"recommendation": {"containerRecommendations": [*recommendations]}},
    )


def app(name="app", cpu=None, memory=None, **fields):
    wanted = amounts(cpu=cpu, memory=memory)
    return objects.container(name, wanted.get("cpu"), wanted.get("memory"), **fields)


def deployment(name, *containers, replicas=1, hours=13, nodes=None, kind="Deployment", **fields):
    items = objects.workload(
        name, nodes or ["a"] * replicas, kind=kind, containers=[*containers], **fields
    )
    for pod in pods_of(items):
        pod["status"]["startTime"] = ago(hours=hours)
    return items


def pods_of(items):
    return [item for item in items if item["kind"] == "Pod"]


def oom_killed(items, minutes, container="app", reason="OOMKilled"):
    ended = {"reason": reason, "startedAt": ago(days=9, minutes=minutes), "finishedAt": ago(days=9)}
    for pod in pods_of(items):
        pod["status"]["containerStatuses"] = [
            {"name": container, "lastState": {"terminated": ended}}
        ]
    return items


def situation(*items, **settings):
    return objects.situation(
        [objects.node("a", cpu=64, memory="256Gi"), *items], rightsizing=settings
    )
