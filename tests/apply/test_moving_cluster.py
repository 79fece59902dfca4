"""`apply` in a cluster that changes, on a real control plane."""

from tests.apply import live
from tests.apply.live import cli, cordoned, evicted, hosts, marked, read_until, saved, start
from tests.apply.plans import NODES, PLAN, STEPS, addition, evict, plan_of
from tests.releases.record import RELEASES
from tests.support.api import url, url_of, wait
from tests.support.churn import soak
from tests.support.data import cluster_path, read_items
from tests.support.objects import ZONE, node, resource, spread, workload

RBAC = "rbac.authorization.k8s.io/v1"


def test_shop_is_drained_while_pods_restart_and_workloads_scale(plane, tmp_path):
    items = read_items(cluster_path("shop"))
    result = soak(plane, items, tmp_path, 1, "--no-replace", "--effort", "0.2", every=2)
    assert (result.finished, result.faults) == (True, []), result.output
    assert result.approved >= 8 > result.most_closed
    assert result.changes > 5


def test_a_node_that_can_no_longer_go_is_skipped_and_the_others_go(cluster, tmp_path):
    keep = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
    cluster.must("PATCH", url("Pod", "default", "db-0"), {"metadata": {"annotations": keep}})
    before = cluster.must("GET", url("Node", name="c"))
    assert cli(cluster, "apply", saved(PLAN, tmp_path), "--dry-run").returncode == 4
    assert cli(cluster, "apply", tmp_path / "plan.json", answers="n\n").returncode == 1
    assert (cordoned(cluster), marked(cluster), evicted(cluster)) == ({"theirs"}, set(), [])

    result = cli(cluster, "apply", tmp_path / "plan.json", answers="y\n")

    assert (result.returncode, cordoned(cluster), marked(cluster)) == (4, {"b", "theirs"}, set())
    assert "Skipped a: Pod default/db-0" in result.stdout.partition("Result: 2 of 3")[2]
    assert "$292 a month, and the least that was approved is $307" in result.stderr
    assert cluster.must("GET", url("Node", name="c")) == before
    assert cli(cluster, "apply", tmp_path / "plan.json", "-y", "--least-saving=290").returncode == 0
    assert evicted(cluster) == ["web-1"]


def test_a_workload_that_triples_gets_its_room_and_the_run_ends_early(plane, tmp_path):
    nodes = [node(name) for name in "abcde"]
    small = [each for name in "abc" for each in workload(name, [name, "e"], cpu="100m")]
    plane.load([*nodes, *small, *workload("big", ["d", "d", "e"], cpu="1800m")])
    plane.run()
    steps = [{"cordon": [n], "evict": [evict(f"{n}-0", n)], "retire": [n]} for n in "abc"]
    live.hold(plane, "b-0")
    with start(plane, "apply", saved(plan_of(nodes, steps), tmp_path), "--yes") as process:
        live.await_held(plane, "b-0")
        assert cordoned(plane) == {"a", "b"}
        live.scale(plane, "big", 9)
        # The run is still waiting for b-0.
        assert wait(lambda: len(hosts(plane)) == 16 and None not in hosts(plane), 30, 0.1)
        live.release(plane, "b-0")
        printed, errors = process.communicate(timeout=60)
    assert (process.returncode, marked(plane)) == (4, set())
    assert cordoned(plane).isdisjoint(hosts(plane))
    assert "went Pending, and needs its room" in printed
    assert "it ended early, as the cluster now needs the room" in errors
    assert "c-0" not in evicted(plane)


def test_it_waits_for_a_new_node_with_every_busy_node_open(cluster, tmp_path):
    cluster.must("PATCH", url("Node", name="c"), {"spec": {"unschedulable": True}})
    steps = [{**STEPS[0], "add": [addition(hourly_price=0.1)]}, STEPS[1]]
    with start(cluster, "apply", saved(plan_of(NODES, steps), tmp_path), "--yes") as process:
        read_until(process, "Waiting until each has joined")
        assert (cordoned(cluster), marked(cluster)) == ({"c", "theirs"}, {"a", "b"})
        cluster.create(node("fresh"))
        assert process.wait(60) == 0, process.stderr.read()
    assert hosts(cluster) == ["fresh"] * 3


def test_a_plan_file_of_the_first_release_still_applies(plane, tmp_path):
    release = RELEASES / "f29bebf"
    items, text = read_items(release / "snapshot.json.gz"), (release / "plan.json").read_text()
    plane.load(items)
    plane.run()
    for item in items:  # the server gives each object a new UID
        text = text.replace(
            item["metadata"]["uid"], plane.must("GET", url_of(item))["metadata"]["uid"]
        )
    (tmp_path / "plan.json").write_text(text)
    with start(plane, "apply", tmp_path / "plan.json", "--yes", "--timeout", "1m") as process:
        read_until(process, "Waiting until each has joined")
        plane.create(node("fresh", instance_type="c6a.xlarge", group="general-c6a-xlarge"))
        assert process.wait(60) == 0, process.stderr.read()
    assert (cordoned(plane), hosts(plane)) == ({"b", "c"}, ["a", "a", "fresh"])


def test_rights_are_checked_first_and_a_lease_is_not_one_of_them(cluster, tmp_path):
    def grant(name, verbs, resources):
        rule = {"apiGroups": ["*"], "resources": resources, "verbs": verbs}
        role = {"apiGroup": RBAC.partition("/")[0], "kind": "ClusterRole", "name": name}
        user = {"kind": "User", "name": "operator"}
        cluster.create(resource(RBAC, "ClusterRole", name, rules=[rule]))
        cluster.create(resource(RBAC, "ClusterRoleBinding", name, roleRef=role, subjects=[user]))

    access = ("--kubeconfig", cluster.kubeconfig_for("operator"))
    grant("reader", ["list"], ["*"])
    result = cli(cluster, "apply", saved(PLAN, tmp_path), "--yes", *access)
    assert (result.returncode, cordoned(cluster), marked(cluster)) == (1, {"theirs"}, set())
    assert "may not get nodes, patch nodes; and you may not create pods/eviction" in result.stderr

    grant("drainer", ["get", "patch", "create"], ["nodes", "pods/eviction"])
    result = cli(cluster, "apply", tmp_path / "plan.json", "--yes", *access)
    assert (result.returncode, hosts(cluster)) == (0, ["c", "c", "c"]), result.stderr
    assert "Warning: nothing stops a second run" in result.stdout
    assert "It is likely to take" in result.stdout


def test_a_policy_that_denies_evictions_is_found_by_the_dry_run(cluster, tmp_path):
    version = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["*"], "operations": ["CREATE"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule | {"resources": ["pods/eviction"]}]},
        "validations": [{"expression": "request.name != 'web-1'", "message": "a change freeze"}],
    }
    binding = {"policyName": "freeze", "validationActions": ["Deny"]}
    for plural, kind, spec in (
        ("validatingadmissionpolicies", "ValidatingAdmissionPolicy", policy),
        ("validatingadmissionpolicybindings", "ValidatingAdmissionPolicyBinding", binding),
    ):
        cluster.must(
            "POST", f"/apis/{version}/{plural}", resource(version, kind, "freeze", spec=spec)
        )
    probe = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "web-1"}}
    path = url("Pod", "default", "web-1") + "/eviction?dryRun=All"
    assert wait(lambda: cluster.call("POST", path, probe)[0] == 422, 20, 0.1)

    result = cli(cluster, "apply", saved(PLAN, tmp_path), "--yes")

    cluster.must("DELETE", f"/apis/{version}/validatingadmissionpolicybindings/freeze")
    assert (result.returncode, cordoned(cluster), evicted(cluster)) == (1, {"theirs"}, [])
    assert "a change freeze" in result.stderr
    assert wait(lambda: cluster.call("POST", path, probe)[0] < 300, 20, 0.1)


def test_a_dead_node_a_lifted_cordon_and_a_scale_down_hold_nothing_up(plane, tmp_path):
    nodes = [node("dead", ready=False), node("a"), node("b"), node("c")]
    lost = workload("lost", ["dead"], kind="StatefulSet", ready=False)
    plane.load([*nodes, *lost, *workload("web", ["a", "c"]), *workload("api", ["b", "c"])])
    plane.run()
    steps = [{"cordon": [name], "retire": [name]} for name in ("a", "b", "dead")]
    for name in ("lost-0", "web-0", "api-0"):
        live.hold(plane, name)
    path = saved(plan_of(nodes, steps), tmp_path)
    with start(plane, "apply", path, "--yes", "--least-saving=0", "--max-outages=1") as process:
        live.await_held(plane, "web-0")
        plane.must("PATCH", url("Node", name="a"), {"spec": {"unschedulable": False, "taints": []}})
        live.scale(plane, "web", 1)
        assert wait(lambda: len(hosts(plane)) == 5, 20, 0.05)
        live.release(plane, "web-0")
        live.release(plane, "api-0")
        printed, errors = process.communicate(timeout=60)
    assert (process.returncode, cordoned(plane)) == (0, {"b", "dead"}), printed + errors
    assert "Skipped a: Someone has uncordoned it." in printed
    assert "web-0 is gone, and gets no successor now" in printed
    assert printed.count("default/lost-0") == 1


def test_it_pauses_where_a_drained_node_would_count_as_a_spread_domain(plane, tmp_path):
    nodes = [node("a", zone="us-east-1b"), node("b"), node("c")]
    web = workload("web", ["b", "c"], topologySpreadConstraints=[spread("web", ZONE)])
    plane.load([*nodes, *web])
    plane.run()
    plan = plan_of(nodes, [{"cordon": ["a"], "retire": ["a"]}, {"cordon": ["b"], "retire": ["b"]}])
    with start(plane, "apply", saved(plan, tmp_path), "--yes", "--timeout=30s") as process:
        read_until(process, "kubectl delete node --ignore-not-found 'a'")
        assert (cordoned(plane), evicted(plane)) == ({"a"}, [])
        plane.must("DELETE", url("Node", name="a"))
        assert process.wait(60) == 0, process.stderr.read()
    assert hosts(plane) == ["c", "c"]
