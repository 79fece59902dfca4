"""Three hours of two clusters in one store, scraped each minute. `prod` is scraped twice."""

from datetime import UTC, datetime

# In the past by any clock, since Prometheus takes no samples from the future.
NOW = datetime(2025, 6, 2, tzinfo=UTC)
NOW_FLAG = ("--now", "2025-06-02T00:00:00Z")
PROD = 'cluster="prod"'
MIB = 2**20
# Minutes count from 1, so that step N has the minutes 5N+1 to 5N+5.
ALWAYS, GAP = range(1, 181), range(151, 161)


def series(name, minutes, value=1, **labels):
    start = int(NOW.timestamp()) - 180 * 60
    values = {
        start + m * 60: value(m) if callable(value) else value for m in minutes if m not in GAP
    }
    return name, labels, values


def pod(name, kind, owner, minutes=ALWAYS, cpu=0.1, runs=None, node="a"):
    who = {"namespace": "default", "pod": name}
    yield series("kube_pod_owner", minutes, **who, owner_kind=kind, owner_name=owner)
    yield series("kube_pod_info", minutes, **who, node=node)
    runs = runs or minutes
    yield series("kube_pod_status_phase", minutes, lambda m: m in runs, **who, phase="Running")
    yield series(
        "kube_pod_status_phase", minutes, lambda m: m not in runs, **who, phase="Succeeded"
    )
    requests = "kube_pod_container_resource_requests"
    yield series(requests, minutes, cpu, **who, container="app", resource="cpu")


def owned(kind, name, by_kind, by):
    label = {"job": "job_name"}.get(kind, kind)
    owner = {"owner_kind": by_kind, "owner_name": by}
    return series(f"kube_{kind}_owner", ALWAYS, namespace="default", **{label: name}, **owner)


def web_pod(name, replica_set, minutes, request, used, image):
    yield from pod(name, "ReplicaSet", replica_set, minutes, request)
    who = {"namespace": "default", "pod": name}
    proxy, app = who | {"container": "proxy"}, who | {"container": "app"}
    init = "kube_pod_init_container"
    yield series(f"{init}_info", minutes, **proxy, restart_policy="Always")
    yield series(f"{init}_resource_requests", minutes, 0.05, **proxy, resource="cpu")
    yield series("kube_pod_container_resource_limits", minutes, 512 * MIB, **app, resource="memory")
    yield series(
        "kube_pod_start_time", minutes, NOW.timestamp() - (181 - minutes[0]) * 60 + 30, **who
    )
    for labels in (app | {"image": image}, who, who | {"container": "POD"}):
        yield series(
            "container_cpu_usage_seconds_total", minutes, lambda m: m * 60 * used, **labels
        )
        memory = "container_memory_working_set_bytes"
        yield series(memory, minutes, lambda m: (400 if m == 22 else 100) * MIB, **labels)
    yield series("container_cpu_cfs_periods_total", minutes, lambda m: 600 * m, **app)
    yield series("container_cpu_cfs_throttled_periods_total", minutes, lambda m: 60 * m, **app)
    killed = name == "x1"
    yield series(
        "kube_pod_container_status_restarts_total", minutes, lambda m: killed and m >= 23, **app
    )
    if killed:
        reason = "kube_pod_container_status_last_terminated_reason"
        yield series(reason, range(23, minutes.stop), **app, reason="OOMKilled")


def prod():
    spec = "kube_deployment_spec_replicas"
    yield series(spec, ALWAYS, lambda m: 9 if m == 32 else 2, namespace="default", deployment="web")
    # No name says whose pod it is, and the rollout overlaps for three minutes.
    for name, minutes, request, image in (
        ("x", range(1, 121), 0.5, "web:1"),
        ("y", range(118, 181), 0.25, "web:2"),
    ):
        yield owned("replicaset", f"set-{name}", "Deployment", "web")
        yield from web_pod(f"{name}1", f"set-{name}", minutes, request, 0.2, image)
        yield from web_pod(f"{name}2", f"set-{name}", minutes, request, 0.1, image)
    yield owned("replicaset", "set-z", "Rollout", "gone")
    yield from pod("z", "ReplicaSet", "set-z", range(1, 31))
    for minute in (42, 44):
        yield owned("job", f"run-{minute}", "CronJob", "report")
        yield from pod(
            f"r{minute}", "Job", f"run-{minute}", range(minute, 100), 2, runs=[minute], node="b"
        )
    for name, cpu in (("one", 1), ("two", 3)):
        yield owned("job", name, "<none>", "<none>")
        yield from pod(name, "Job", name, range(61, 71), cpu)
    yield from pod("debug", "<none>", "<none>", range(1, 6))
    yield from pod("step", "Workflow", "build-17", range(6, 11))
    yield from pod("static", "Node", "a")
    for node, minutes in (("a", ALWAYS), ("b", range(41, 61))):
        yield series("kube_node_info", minutes, node=node, provider_id="aws:///us-east-1b/i-0abc")
        yield series("kube_node_status_allocatable", minutes, 3.92, node=node, resource="cpu")
    yield series("kube_node_labels", ALWAYS, node="a", label_karpenter_sh_nodepool="pool")


def all_series():
    for name, labels, values in prod():
        for replica in "01":
            yield name, labels | {"cluster": "prod", "replica": replica}, values
    name, labels, values = next(pod("db-0", "StatefulSet", "db"))
    yield name, labels | {"cluster": "sparse"}, values
