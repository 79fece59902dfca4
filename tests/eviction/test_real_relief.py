"""Following the advice on a real control plane, with usage in a real Prometheus."""

import json
import time

from tests.apply.live import cli
from tests.eviction.hot_clusters import CRITICAL, GIB, RECLAIMED, node
from tests.support.api import is_ready, owner, url, wait
from tests.support.objects import budget, workload
from tests.support.prometheus import write_series

# By workload, the GiB that each replica uses. Node a is at 97%, and looks the emptiest.
USE = {"etl": 0.7, "web": 0.8, "dns": 7.4, "db": 2, "cache": 2}


def cluster():
    return [
        *map(node, "abc"),
        *workload("etl", "a", annotations=RECLAIMED, priority=9000),
        *workload("web", "aa", priority=10),
        budget("web"),
        *workload("dns", "a", **CRITICAL),
        *workload("db", "bb", cpu="500m", memory="2Gi"),
        *workload("cache", "cc", cpu="1", memory="4Gi"),
    ]


def scrape(plane, prometheus, name, minutes=range(-30, 0)):
    """Write what cAdvisor and kube-state-metrics would have said of the pods that run now."""
    times = [int(time.time()) + 60 * minute for minute in minutes]
    series = []
    for pod in plane.list("Pod"):
        who = {"cluster": name, "namespace": "default", "pod": pod["metadata"]["name"]}
        by = {"owner_kind": "ReplicaSet", "owner_name": owner(pod)["name"]}
        app, memory = who | {"container": "app"}, USE[owner(pod)["name"]] * GIB
        series += [
            ("kube_pod_owner", who | by, dict.fromkeys(times, 1)),
            ("container_memory_working_set_bytes", app, dict.fromkeys(times, memory)),
            ("container_cpu_usage_seconds_total", app, {at: at / 10 for at in times}),
        ]
    write_series(prometheus, series)


def advice_from(plane, prometheus, name, *flags):
    source = ("--prometheus", prometheus, "--prometheus-selector", f'cluster="{name}"')
    done = cli(plane, "evictions", *source, "--history-days", 1, "-o", "json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def set_cordons(plane, advice, on):
    for cordon in advice["cordons"]:
        plane.must("PATCH", url("Node", None, cordon["node"]), {"spec": {"unschedulable": on}})
    plane.await_scheduler()


def evict(plane, name):
    """Return the node of its successor."""
    born = len(plane.born)
    body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    plane.must("POST", f"{url('Pod', 'default', name)}/eviction", body)
    assert wait(lambda: plane.born[born:] and is_ready(plane.pods[plane.born[born]]), 60)
    return plane.pods[plane.born[born]]["spec"]["nodeName"]


def gib_on(plane, name):
    pods = [pod for pod in plane.list("Pod") if "deletionTimestamp" not in pod["metadata"]]
    return sum(USE[owner(pod)["name"]] for pod in pods if pod["spec"].get("nodeName") == name)


def test_following_the_advice_cools_the_node_and_the_next_run_advises_nothing(plane, prometheus):
    plane.load(cluster())
    plane.run()
    scrape(plane, prometheus, "hot")
    advice = advice_from(plane, prometheus, "hot")
    moves = [move for batch in advice["batches"] for move in batch]
    assert advice["usage"] == "history" and gib_on(plane, "a") > 9
    assert [(move["name"], move["places"]) for move in moves] == [("etl-0", 1), ("web-0", 1)]
    assert [(each["name"], each["protected"]) for each in advice["passed_over"]] == [
        ("dns-0", True)
    ]

    set_cordons(plane, advice, True)
    assert [evict(plane, move["name"]) for move in moves] == [move["to"] for move in moves]
    set_cordons(plane, advice, False)
    assert max(gib_on(plane, name) for name in "abc") <= 8.5

    # Prometheus still has the evicted pods, at first without their successors.
    for _ in range(2):
        after = advice_from(plane, prometheus, "hot")
        assert (after["usage"], after["batches"], after["pressure"]) == ("history", [], [])
        scrape(plane, prometheus, "hot", [0])
    # The cordon was needed.
    assert evict(plane, "web-1") == "a"
