"""Signals, a kill, a second run and an outage of the API server, on a real control plane."""

import signal

import pytest

from kube_sunset.apply.signals import Interrupted, Stopper
from kube_sunset.kube.actions import Actions, DeniedError
from kube_sunset.model.errors import UnreachableError
from tests.apply import live
from tests.apply.live import LEASE, cli, cordoned, evicted, hosts, marked, read_until, saved, start
from tests.apply.plans import NODES, STEPS, evict, plan_of
from tests.support.api import wait

# b is drained before db-0 is evicted from a.
PLAN = plan_of(
    NODES,
    [
        {"cordon": ["b"], "evict": [evict("web-1", "b")], "retire": ["b"]},
        {
            "cordon": ["a"],
            "evict": [evict("db-0", "a", outage=True), evict("web-0", "a")],
            "retire": ["a"],
        },
    ],
)


def test_every_way_of_stopping_leaves_only_the_drained_node_cordoned(cluster, tmp_path):
    live.hold(cluster, "db-0")
    with start(cluster, "apply", saved(PLAN, tmp_path), "--yes") as process:
        live.await_held(cluster, "db-0")
        assert cordoned(cluster) == {"a", "b", "theirs"}
        process.send_signal(signal.SIGTERM)
        process.send_signal(signal.SIGTERM)
        printed, errors = process.communicate(timeout=30)
    assert (process.returncode, errors) == (143, "")
    assert (cordoned(cluster), marked(cluster)) == ({"b", "theirs"}, set())
    assert "Uncordoned 1 node: a." in printed
    assert "kubectl delete node --ignore-not-found 'b'" in printed
    assert "'a'" not in printed

    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGPIPE):
        with start(cluster, "apply", tmp_path / "plan.json", "--yes") as process:
            assert wait(lambda: marked(cluster) == {"a"}, 60, 0.05)
            if number == signal.SIGPIPE:
                # It has nothing more to write for a minute.
                read_until(process, "Waiting: ")
                process.stdout.close()
            else:
                process.send_signal(number)
            assert (process.wait(30), process.stderr.read()) == (128 + number, "")
        assert (cordoned(cluster), marked(cluster)) == ({"b", "theirs"}, set())
        assert not cluster.must("GET", LEASE)["spec"]["holderIdentity"]


def test_under_nohup_a_hang_up_stops_nothing():
    usual = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with Stopper().listening():
            signal.raise_signal(signal.SIGHUP)
            with pytest.raises(Interrupted, match="SIGTERM"):
                signal.raise_signal(signal.SIGTERM)
    finally:
        signal.signal(signal.SIGHUP, usual)


def test_a_node_that_cannot_be_changed_keeps_no_other_cordoned(cluster, tmp_path, monkeypatch):
    def fail(*_, dry_run=False):
        if not dry_run:
            raise UnreachableError("the eviction failed")

    def refuse_a(actions, name, uncordon=Actions.uncordon):
        if name == "a":
            raise DeniedError("a webhook protects a")
        uncordon(actions, name)

    monkeypatch.setattr(Actions, "evict", fail)
    monkeypatch.setattr(Actions, "uncordon", refuse_a)
    result = cli(cluster, "apply", saved(plan_of(NODES, STEPS), tmp_path), "--strict", "--yes")
    assert (result.returncode, cordoned(cluster)) == (1, {"a", "theirs"})
    assert "Could not tidy every node: a webhook protects a" in result.stdout


def test_a_second_run_is_refused_and_what_a_kill_left_is_lifted(cluster, tmp_path):
    live.hold(cluster, "db-0")
    with start(cluster, "apply", saved(PLAN, tmp_path), "--yes") as first:
        live.await_held(cluster, "db-0")
        second = cli(cluster, "apply", tmp_path / "plan.json", "--yes")
        assert second.returncode == 1
        assert f"(process {first.pid}," in second.stderr
        first.kill()
    shown = cli(cluster, "uncordon", "--dry-run").stdout
    assert "lift  a: cordoned by plan-" in shown
    assert "keep  b: drained" in shown
    assert cordoned(cluster) == {"a", "b", "theirs"}

    live.shorten_lease(cluster)
    assert cli(cluster, "uncordon", answers="y\n").returncode == 0
    assert (cordoned(cluster), marked(cluster)) == ({"b", "theirs"}, {"b"})
    assert cli(cluster, "uncordon", "--drained", "--yes").returncode == 0
    assert (cordoned(cluster), marked(cluster)) == ({"theirs"}, set())

    live.release(cluster, "db-0")
    result = cli(cluster, "apply", tmp_path / "plan.json", "--yes", "--max-outages", "2")
    assert (result.returncode, hosts(cluster)) == (0, ["c", "c", "c"])


def test_a_run_that_loses_the_lease_changes_nothing_more(cluster, tmp_path):
    live.hold(cluster, "db-0")
    with start(cluster, "apply", saved(PLAN, tmp_path), "--yes") as process:
        live.await_held(cluster, "db-0")
        cluster.must("PATCH", LEASE, {"spec": {"holderIdentity": "another"}})
        assert process.wait(30) == 1
        assert "another has taken over" in process.stderr.read()
    assert cordoned(cluster) == {"a", "b", "theirs"}
    assert cluster.must("GET", LEASE)["spec"]["holderIdentity"] == "another"


def test_it_writes_events_and_outlasts_a_restart_of_the_api_server(cluster, tmp_path):
    """The controllers back off for longer with each restart, so it waits through only one."""
    plan = PLAN.model_copy(update={"steps": PLAN.steps[::-1]})
    live.hold(cluster, "db-0")
    with start(cluster, "apply", saved(plan, tmp_path), "--yes") as process:
        live.await_held(cluster, "db-0")
        # An eviction that is cut off midway stays charged to its budget for two minutes.
        assert wait(lambda: "web-0" in evicted(cluster), 60, 0.05)
        with cluster.api_server_down(events=True):
            read_until(process, "Trying again for up to 15m")
        live.release(cluster, "db-0")
        assert process.wait(180) == 0, process.stderr.read()
    events = cluster.must("GET", "/api/v1/namespaces/default/events")["items"]
    assert (sorted(evicted(cluster)), hosts(cluster)) == (["db-0", "web-0", "web-1"], ["c"] * 3)
    with cluster.api_server_down():  # the next tests' server has no Events
        pass
    ours = (each for each in events if each["source"].get("component") == "kube-sunset")
    assert sorted((each["involvedObject"]["name"], each["reason"]) for each in ours) == [
        ("a", "Drained"),
        ("b", "Drained"),
        ("b", "Draining"),
    ]
