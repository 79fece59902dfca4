"""`apply --strict` and the runbook on a real control plane."""

import json
import os
import subprocess

from tests.apply import live
from tests.apply.live import cli, cordoned, evicted, hosts, read_until, saved, start
from tests.apply.plans import NODES, PLAN, STEPS, addition, plan_of
from tests.apply.scripts import run_runbook
from tests.support.api import url, wait
from tests.support.control_plane import CONTROLLERS
from tests.support.objects import node, taint, workload
from tests.support.tools import tool


def test_a_deployment_scaled_up_since_the_plan_stops_it_before_any_harm(plane, tmp_path):
    plane.load([node("a"), node("b"), *workload("web", ["a", "b"], kind="Deployment", cpu="1")])
    plane.run(f"{CONTROLLERS},deployment")
    assert wait(lambda: hosts(plane) == ["a", "b"], 20)
    planned = cli(plane, "plan", "--no-replace", "-o", "json")
    assert json.loads(planned.stdout)["steps"]
    (tmp_path / "plan.json").write_text(planned.stdout)
    plane.must("PATCH", url("Deployment", "default", "web"), {"spec": {"replicas": 5}})
    assert wait(lambda: len(hosts(plane)) == 5 and None not in hosts(plane), 20)
    gone = evicted(plane)

    result = cli(plane, "apply", tmp_path / "plan.json", "--strict", "--yes", "--timeout", "1s")

    assert result.returncode == 1
    assert "the cluster has changed" in result.stderr
    assert (cordoned(plane), evicted(plane)) == (set(), gone)


def test_a_second_run_finishes_what_a_kill_interrupted(cluster, tmp_path):
    live.hold(cluster, "db-0")
    with start(cluster, "apply", saved(PLAN, tmp_path), "--strict", "--yes") as first:
        live.await_held(cluster, "db-0")
        first.kill()
    live.shorten_lease(cluster)
    assert cordoned(cluster) == {"a", "b", "theirs"}

    with start(
        cluster, "apply", tmp_path / "plan.json", "--strict", "--yes", "--timeout", "30s"
    ) as second:
        read_until(second, "Waiting for default/db-0 to be gone")
        assert evicted(cluster) == ["web-0"]
        live.release(cluster, "db-0")
        assert second.wait(60) == 0, second.stderr.read()
    assert evicted(cluster) == ["web-0", "db-0", "web-1"]
    assert hosts(cluster) == ["c", "c", "c"]


def test_a_pending_successor_stops_it_and_a_second_run_moves_that_too(cluster, tmp_path):
    def set_taints(*taints):
        cluster.must("PATCH", url("Node", name="c"), {"spec": {"taints": taints}})

    steps = [{**STEPS[0], "evict": STEPS[0]["evict"][::-1]}, STEPS[1]]
    path = saved(plan_of(NODES, steps), tmp_path)
    live.hold(cluster, "db-0")
    with start(cluster, "apply", path, "--strict", "--yes", "--timeout", "3s") as process:
        live.await_held(cluster, "db-0")
        set_taints(taint("closed"))
        live.release(cluster, "db-0")
        _, errors = process.communicate(timeout=30)
    assert (process.returncode, cordoned(cluster)) == (1, {"theirs"})
    assert "Pod default/db-0 went Pending" in errors
    assert wait(lambda: None not in hosts(cluster), 20)

    set_taints()
    result = cli(cluster, "apply", path, "--strict", "--yes", "--timeout", "30s")
    assert result.returncode == 0, result.stderr
    assert hosts(cluster) == ["c", "c", "c"]


def test_it_changes_nothing_unless_it_is_told_to_and_may(cluster, tmp_path):
    def outcome(plan, *flags, answers=""):
        result = cli(cluster, "apply", saved(plan, tmp_path), *flags, answers=answers)
        assert (cordoned(cluster), evicted(cluster)) == ({"theirs"}, [])
        return result.returncode, result.stdout + result.stderr

    code, printed = outcome(PLAN, "--dry-run", "--strict", "--yes")
    assert code == 0
    assert "evict      default/web-1 from b" in printed
    code, printed = outcome(PLAN, "--strict", answers="n\n")
    assert code == 1
    assert "Run step 1? [y/N] error: step 1 was not confirmed" in printed
    code, printed = outcome(plan_of(NODES, STEPS, uid="another"), "--strict", "--yes")
    assert code == 2
    assert "made for another cluster" in printed
    code, printed = outcome(PLAN.model_copy(update={"hypothetical": True}), "--strict", "--yes")
    assert code == 2
    assert "hypothetical" in printed

    cluster.must("PATCH", url("Node", name="c"), {"spec": {"unschedulable": True}})
    result = cli(cluster, "apply", saved(PLAN, tmp_path), "--strict", "--yes", "--timeout", "1s")
    assert "the plan no longer holds" in result.stderr
    assert (cordoned(cluster), evicted(cluster)) == ({"c", "theirs"}, [])


def test_it_waits_for_a_new_node_and_pauses_until_a_drained_one_is_gone(cluster, tmp_path):
    steps = [
        {**STEPS[0], "add": [addition(instance_type="c6a.large", new_group="general-c6a-large")]},
        {**STEPS[1], "needs_retired_gone": True},
    ]
    path = saved(plan_of(NODES, steps), tmp_path)
    with start(cluster, "apply", path, "--strict", "--yes", "--timeout", "30s") as process:
        assert "copy_managed_group 'us-east-1'" in read_until(
            process, "Waiting until each has joined"
        )
        assert cordoned(cluster) == {"theirs"}
        cluster.create(node("fresh", instance_type="c6a.large", group="general-c6a-large"))
        read_until(process, "Paused: step 2")
        read_until(process, "kubectl delete node --ignore-not-found 'a'")
        assert evicted(cluster) == ["web-0", "db-0"]
        cluster.must("DELETE", url("Node", name="a"))
        assert process.wait(60) == 0, process.stderr.read()
    assert set(hosts(cluster)) <= {"c", "fresh"}


def test_the_runbook_drains_and_deletes_the_nodes(cluster, tmp_path):
    def run(uid):
        plan = plan_of(NODES, STEPS, uid=uid)
        return run_runbook(plan, tmp_path, recorded={"aws": ""}, KUBECONFIG=str(cluster.kubeconfig))

    result, _ = run("another")
    assert (result.returncode, cordoned(cluster)) == (1, {"theirs"})

    result, calls = run(
        cluster.must("GET", url("Namespace", name="kube-system"))["metadata"]["uid"]
    )
    assert result.returncode == 0, result.stderr
    assert evicted(cluster) == ["web-0", "db-0", "web-1"]
    assert hosts(cluster) == ["c", "c", "c"]
    assert [each["metadata"]["name"] for each in cluster.list("Node")] == ["c"]
    assert [call[5] for call in calls] == [n.instance_id for n in PLAN.nodes if n.name != "c"]


def test_the_runbook_compares_nodes_and_lifts_its_own_cordons(cluster, tmp_path):
    def run(plan, *arguments, **options):
        options |= {"recorded": {"aws": ""}, "KUBECONFIG": str(cluster.kubeconfig)}
        return run_runbook(plan, tmp_path, *arguments, **options)[0]

    twin = node("a")
    twin["spec"]["providerID"] = "aws:///us-east-1a/i-0123"
    for nodes in ([*NODES, node("absent")], [twin, *NODES[1:]]):
        result = run(plan_of(nodes, STEPS))
        assert (result.returncode, evicted(cluster)) == (1, [])
        assert b"context lacks node" in result.stderr

    result = run(PLAN, answers="y\nn\n")
    assert (result.returncode, cordoned(cluster), live.marked(cluster)) == (1, {"theirs"}, set())
    assert b"Uncordoned b." in result.stderr
    assert b"does not plan again" in result.stdout

    live.hold(cluster, "web-1")
    with subprocess.Popen(
        ["bash", tmp_path / "runbook.sh", "2"],
        stdin=subprocess.PIPE,
        env={
            "PATH": f"{tool('kubectl').parent}:{os.defpath}",
            "KUBECONFIG": cluster.kubeconfig,
            "HOME": tmp_path,
        },
        cwd=tmp_path,
    ) as process:
        process.stdin.write(b"y\n")
        process.stdin.close()
        live.await_held(cluster, "web-1")
        assert cordoned(cluster) == {"b", "theirs"}
        process.terminate()
    assert (process.returncode, cordoned(cluster)) == (143, {"theirs"})
