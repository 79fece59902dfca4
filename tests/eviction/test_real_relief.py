"""Following the advice on a real control plane, with usage in a real Prometheus."""

import json
import signal
import time

import pytest

from tests.apply.live import await_held, cli, cordoned, hold, hosts, start
from tests.eviction.hot_clusters import CRITICAL, GIB, RECLAIMED, node
from tests.support.api import is_ready, owner, url, wait
from tests.support.objects import budget, taint, workload
from tests.support.prometheus import running_prometheus, write_series

# By workload, the GiB that each replica uses. Node a is at 97%, and looks the emptiest.
USE = {"etl": 0.7, "web": 0.8, "dns": 7.4, "db": 2, "cache": 2}


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    """Samples of today could make the shared one refuse those of its fixed past."""
    with running_prometheus(tmp_path_factory.mktemp("prometheus")) as address:
        yield address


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


def saved(folder, advice):
    (folder / "batch.json").write_text(json.dumps(advice))
    return folder / "batch.json"


def test_apply_carries_out_one_batch_at_a_time(plane, prometheus, tmp_path):
    plane.load(cluster())
    plane.run()
    scrape(plane, prometheus, "applied")
    (tmp_path / "config.toml").write_text("[eviction]\nbatch_limit = 1\n")
    flags = ("--state", tmp_path / "state.json", "--config", tmp_path / "config.toml")
    advice = advice_from(plane, prometheus, "applied", *flags)
    before, batch = hosts(plane), saved(tmp_path, advice)

    assert "evict   default/etl-0 (memory)" in cli(plane, "apply", batch, "--dry-run").stdout
    assert "not confirmed" in cli(plane, "apply", batch, answers="n\n").stderr
    for change, cause in (
        ({"generated_at": "2025-01-01T00:00:00Z"}, "holds for 15m"),
        ({"cluster_uid": "another"}, "another cluster"),
        ({"cordons": []}, "no longer holds for 1 pod"),
    ):
        assert cause in cli(plane, "apply", saved(tmp_path, advice | change), "--yes").stderr
    assert (hosts(plane), cordoned(plane), plane.gone) == (before, set(), [])

    for name in ("etl-0", "web-0"):
        [move] = advice["batches"][0]
        done = cli(plane, "apply", saved(tmp_path, advice), "--yes")
        assert done.returncode == 0, done.stderr
        assert f"default/{name} moved to {move['to']}." in done.stdout and not cordoned(plane)
        assert "No pod of the batch is left" in cli(plane, "apply", batch, "--yes").stdout
        advice = advice_from(plane, prometheus, "applied", *flags)
    assert (advice["batches"], advice["withdrawn"], len(plane.gone)) == ([], [], 2)
    assert gib_on(plane, "a") <= 8.5


def test_apply_lifts_only_its_own_cordon_when_it_is_stopped(plane, prometheus, tmp_path):
    plane.load([*cluster(), node("d", unschedulable=True)])
    plane.run()
    scrape(plane, prometheus, "stopped")
    advice = advice_from(plane, prometheus, "stopped")
    advice["cordons"].append(advice["cordons"][0] | {"node": "d"})
    hold(plane, "etl-0")
    with start(plane, "apply", saved(tmp_path, advice), "--yes") as process:
        await_held(plane, "etl-0")
        assert cordoned(plane) == {"a", "d"}
        process.send_signal(signal.SIGTERM)
        assert "Uncordoned a." in process.communicate()[0]
    assert (process.returncode, cordoned(plane), plane.gone) == (143, {"d"}, [])


def test_apply_empties_an_interrupted_node_with_the_protected_pod_last(plane, tmp_path):
    notice = taint("aws-node-termination-handler/spot-itn")
    plane.load([node("a", taints=[notice]), *cluster()[1:]])
    plane.run()
    advice = json.loads(cli(plane, "evictions", "-o", "json").stdout)
    done = cli(plane, "apply", saved(tmp_path, advice), "--yes")
    assert done.returncode == 0, done.stderr
    assert [pod["metadata"]["name"] for pod in plane.gone] == ["etl-0", "web-0", "web-1", "dns-0"]
    assert set(hosts(plane)) == {"b", "c"} and cordoned(plane) == {"a"}
