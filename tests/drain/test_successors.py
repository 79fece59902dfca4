"""An evicted pod needs a successor that is made, admitted and able to start."""

import copy

import pytest

from kube_sunset.advisor import make_plan
from kube_sunset.drain.assess import assess_drain
from kube_sunset.model.reasons import Code
from tests.support import objects as make
from tests.support.api import condition, is_ready, url, wait
from tests.support.objects import csi_node, node, pod, resource, situation, workload

EVICTED = {"onPodConditions": [{"type": "DisruptionTarget"}]}
INDEX_FAILURES = "batch.kubernetes.io/job-index-failure-count"


def assess(items, nodes=("a", "b"), **policy):
    return assess_drain(situation([*map(node, nodes), *items], **policy))


def codes(items, **policy):
    return [reason.code for reason in assess(items, **policy).blocks["a"]]


def job(nodes=("a",), status=None, pods=None, **spec):
    items = workload("import", nodes, kind="Job", **(pods or {}))
    items[0]["spec"].update(spec)
    items[0]["status"].update(status or {})
    return items


def policy(*rules, limit=0):
    rules = [{"action": action, **match} for action, match in rules]
    return job(backoffLimit=limit, podFailurePolicy={"rules": rules})


def exits(operator, *values):
    return {"onExitCodes": {"operator": operator, "values": values}}


FAILS = [Code.JOB_FAILS]
JOBS = {
    "no retries": (job(backoffLimit=0), FAILS),
    "restarted in place": (job(backoffLimit=0, pods={"restartPolicy": "OnFailure"}), FAILS),
    "one retry left": (job(backoffLimit=3, status={"failed": 2}), []),
    "retries spent": (job(backoffLimit=3, status={"failed": 3}), FAILS),
    "default spent": (job(status={"failed": 6}), FAILS),
    "not counted yet": (
        job(backoffLimit=1, status={"uncountedTerminatedPods": {"failed": ["x"]}}),
        FAILS,
    ),
    "more pods than retries": (job(["a", "a"], backoffLimit=1), FAILS * 2),
    "ignored": (policy(("Ignore", EVICTED)), []),
    "counted": (policy(("Count", EVICTED), ("Ignore", EVICTED)), FAILS),
    "fatal": (policy(("FailJob", EVICTED), limit=6), FAILS),
    "its own exit code is fatal": (policy(("FailJob", exits("In", 42)), ("Ignore", EVICTED)), []),
    "most exit codes are fatal": (
        policy(("FailJob", exits("NotIn", 1)), ("Ignore", EVICTED)),
        FAILS,
    ),
    "both signals ignored": (policy(("Ignore", exits("In", 137, 143))), []),
    "one signal ignored": (policy(("Ignore", exits("In", 143))), FAILS),
    "index has a retry": (job(["a"] * 8, backoffLimitPerIndex=1), []),
    "index has none": (
        job(backoffLimitPerIndex=1, pods={"annotations": {INDEX_FAILURES: "1"}}),
        FAILS,
    ),
    "work queue": (job(status={"succeeded": 1}), FAILS),
    "fixed count": (job(completions=3, status={"succeeded": 1}), []),
    "suspended": (job(suspend=True, backoffLimit=0), [Code.SHUTTING_DOWN]),
    "failing": (
        job(status={"conditions": [{"type": "FailureTarget", "status": "True"}]}),
        [Code.SHUTTING_DOWN],
    ),
    "may be lost": (
        job(
            backoffLimit=0,
            pods={"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}},
        ),
        [],
    ),
}


@pytest.mark.parametrize("case", JOBS)
def test_a_job_s_pod_moves_only_if_the_job_goes_on(case):
    items, expected = JOBS[case]
    assert codes(items) == expected


def test_a_whole_plan_spends_no_more_retries_than_a_job_has():
    items = [*map(node, "abcde"), *job([*"abcde"], backoffLimit=3, status={"failed": 1})]
    plan = make_plan(situation(items, plan={"replace": False}))[0]
    assert sum(len(step.evict) for step in plan.steps) == 2


def quota(hard, used=None, **spec):
    status = {"hard": hard, "used": used or hard}
    return resource(
        "v1", "ResourceQuota", "team", "default", spec={"hard": hard, **spec}, status=status
    )


def over(name, **spec):
    return quota({name: "1"}, {name: "1Ti"}, **spec)


def limit_range(kind="Container", **item):
    return resource(
        "v1", "LimitRange", "sizes", "default", spec={"limits": [{"type": kind, **item}]}
    )


def in_class(operator, *values):
    scope = {"scopeName": "PriorityClass", "operator": operator, "values": values}
    return {"scopeSelector": {"matchExpressions": [scope]}}


NOTHING = {"cpu": None, "memory": None}
GPU = {"requests": {"nvidia.com/gpu": 1}, "limits": {"nvidia.com/gpu": "1"}}
CRITICAL = {"priorityClassName": "system-cluster-critical"}
# The pod, what judges it, and whether its successor is admitted.
ADMISSION = {
    "pods": ({}, [over("pods")], False),
    "count": ({}, [over("count/pods")], False),
    "cpu": ({}, [quota({"cpu": "1"}, {"cpu": "1100m"})], False),
    "full": ({}, [quota({"requests.cpu": "1", "pods": "3"})], True),
    "memory": ({}, [over("requests.memory")], False),
    "limits": ({"limits": {"memory": "1Gi"}}, [over("limits.memory")], False),
    "gpu": (GPU, [over("requests.nvidia.com/gpu")], False),
    "no-gpu": ({}, [over("requests.nvidia.com/gpu")], True),
    "secrets": ({}, [over("count/secrets")], True),
    "best-effort": (NOTHING, [over("pods", scopes=["BestEffort"])], False),
    "burstable": ({}, [over("pods", scopes=["BestEffort"])], True),
    "endless": ({}, [over("pods", scopes=["NotTerminating", "NotBestEffort"])], False),
    "no-deadline": ({}, [over("pods", scopes=["Terminating"])], True),
    "class": (CRITICAL, [over("pods", **in_class("In", "system-cluster-critical"))], False),
    "other-class": (CRITICAL, [over("pods", **in_class("In", "low"))], True),
    "no-class": ({}, [over("pods", **in_class("NotIn", "low"))], False),
    "across": (
        {"affinity": make.apart("x", namespaces=["y"])},
        [over("pods", scopes=["CrossNamespacePodAffinity"])],
        False,
    ),
    "unstated": ({}, [quota({"limits.cpu": "9"}, {"limits.cpu": "0"})], False),
    "defaulted": (
        {},
        [quota({"limits.cpu": "9"}, {"limits.cpu": "0"}), limit_range(default={"cpu": "1"})],
        True,
    ),
    "defaulted-over": (
        {},
        [quota({"limits.cpu": "1"}, {"limits.cpu": "0"}), limit_range(default={"cpu": "2"})],
        False,
    ),
    "below-min": ({}, [limit_range(min={"cpu": "200m"})], False),
    "above-max": ({"limits": {"cpu": "2"}}, [limit_range(max={"cpu": "1"})], False),
    "within": ({}, [limit_range(min={"cpu": "50m"}, max={"cpu": "1"})], True),
    "above-default": ({}, [limit_range(default={"cpu": "50m"})], False),
    "ratio": ({"limits": {"cpu": "1"}}, [limit_range(maxLimitRequestRatio={"cpu": "4"})], False),
    "pod-max": ({}, [limit_range("Pod", max={"cpu": "1"})], False),
    "pod-within": ({"limits": {"cpu": "1"}}, [limit_range("Pod", max={"cpu": "1"})], True),
}


@pytest.mark.parametrize("case", ADMISSION)
def test_a_pod_moves_only_if_its_successor_is_admitted(case):
    fields, judges, admitted = ADMISSION[case]
    assert codes(workload("web", ["a"], **fields) + judges) == [Code.NOT_ADMITTED] * (not admitted)


def test_the_api_server_admits_the_same_successors(plane):
    real = {}
    for case, (fields, judges, _) in ADMISSION.items():
        plane.load([make.namespace(case), pod("old", "a", namespace=case, **fields)])
        for judge in copy.deepcopy(judges):
            judge["metadata"]["namespace"] = case
            plane.load([judge])
            if status := judge.get("status"):
                # As the quota controller leaves it once the evicted pod has gone.
                if case == "full":
                    status["used"] = {"requests.cpu": "900m", "pods": "2"}
                path = url("ResourceQuota", case, "team")
                plane.must("PATCH", f"{path}/status", {"status": status})

    def all_agree():
        for case, (fields, _, _) in ADMISSION.items():
            successor = pod("new", namespace=case, **fields)
            real[case] = plane.call("POST", url("Pod", case) + "?dryRun=All", successor)[0] < 300
        return real == expected

    expected = {case: admitted for case, (_, _, admitted) in ADMISSION.items()}
    wait(all_agree, 10)
    assert real == expected


def test_the_real_controllers_fail_the_same_jobs(plane):
    limits = {"none": job(backoffLimit=0), "one": job(backoffLimit=1)}
    limits["restarts"] = JOBS["restarted in place"][0]
    limits["ignored"] = JOBS["ignored"][0]
    accounts = [resource("v1", "ServiceAccount", "default", case) for case in limits]
    plane.load([node("a"), *map(make.namespace, limits), *accounts])
    plane.run("job,replicaset,statefulset,daemonset,disruption,serviceaccount")
    for case, items in limits.items():
        wanted = copy.deepcopy(items[0])
        wanted["metadata"]["namespace"] = case
        plane.load([wanted])

    def running(case):
        pods = plane.must("GET", url("Pod", case))["items"]
        return [each["metadata"]["name"] for each in pods if is_ready(each)]

    def outcome(case, evicted):
        status = plane.must("GET", url("Job", case, "import"))
        if condition(status, "FailureTarget") or condition(status, "Failed"):
            return FAILS
        return [] if set(running(case)) - {evicted} else None

    assert wait(lambda: all(map(running, limits)), 30)
    evicted = {case: running(case)[0] for case in limits}
    for case, name in evicted.items():
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        plane.must("POST", url("Pod", case, name) + "/eviction", eviction)
        # As a kubelet would. A Job with a podFailurePolicy waits for this.
        # The Job's back-off counts from the container's end, so that lies in the past.
        ended = {"terminated": {"exitCode": 143, "finishedAt": "2020-01-01T00:00:00Z"}}
        status = {"phase": "Failed", "containerStatuses": [{"name": "app", "state": ended}]}
        plane.call("PATCH", url("Pod", case, name) + "/status", {"status": status})
    ours = {case: codes(items) for case, items in limits.items()}
    wait(lambda: ours == {case: outcome(case, name) for case, name in evicted.items()}, 40)
    assert ours == {case: outcome(case, name) for case, name in evicted.items()}


def test_a_snapshot_without_quotas_or_backoff_limits_gets_one_warning():
    (warning,) = assess([*job(), make.budget("x")]).assumptions
    assert "no ResourceQuota objects" in warning
    assert "has 6 retries" in warning


def test_a_full_quota_is_said_to_delay_the_successor():
    (note,) = assess([*workload("web", ["a"]), quota({"pods": "1"}), make.budget("x")]).assumptions
    assert "default/team has no room for one more pod" in note


def test_a_full_quota_blocks_if_another_workload_waits_for_it():
    waiting = workload("api", ["b", "b"])[:-1]
    assert codes([*workload("web", ["a"]), *waiting, quota({"pods": "2"})]) == [Code.NOT_ADMITTED]


def test_larger_successors_share_the_room_in_a_quota():
    items = workload("web", ["a", "b"], kind="StatefulSet")
    items[0]["spec"]["template"]["spec"]["containers"] = [make.container(cpu="400m")]
    blocks = assess([*items, quota({"cpu": "600m"}, {"cpu": "200m"})]).blocks
    assert [len(blocks[name]) for name in "ab"] == [0, 1]


def test_what_a_deleted_limit_range_gave_a_pod_does_not_count():
    def web(annotations):
        items = workload("web", ["a"], annotations=annotations)
        items[0]["spec"]["template"]["spec"]["containers"] = [make.container(**NOTHING)]
        return [*items, quota({"cpu": "9"}, {"cpu": "100m"})]

    assert codes(web({"kubernetes.io/limit-ranger": "set: cpu"})) == [Code.NOT_ADMITTED]
    assert codes(web(None)) == []


def test_a_new_default_request_takes_room():
    items = [node("a"), node("b"), *workload("web", ["a", "b"], **NOTHING)]
    for extra, steps in (([], 1), ([limit_range(defaultRequest={"cpu": "5"})], 0)):
        assert len(make_plan(situation(items + extra, plan={"replace": False}))[0].steps) == steps


EPHEMERAL = {
    "name": "v",
    "ephemeral": {"volumeClaimTemplate": {"spec": {"storageClassName": "gp3"}}},
}
VOLUMES = {
    "bound": ({"claims": ["data"]}, make.bound_claim("data")),
    "migrated": (
        {"claims": ["data"]},
        make.bound_claim("data", csi=None, awsElasticBlockStore={"volumeID": "vol-1"}),
    ),
    "unbound": ({"claims": ["data"]}, [make.claim("data"), make.storage_class()]),
    "ephemeral": ({"volumes": [EPHEMERAL]}, [make.storage_class()]),
    "inline": ({"volumes": [{"name": "v", "csi": {"driver": make.EBS}}]}, []),
    "inline disk": ({"volumes": [{"name": "v", "awsElasticBlockStore": {"volumeID": "1"}}]}, []),
}


@pytest.mark.parametrize("case", VOLUMES)
def test_a_pod_stays_if_the_scheduler_could_send_it_where_its_driver_is_not(case):
    fields, storage = VOLUMES[case]
    items = [*workload("db", ["a"], **fields), *storage, csi_node("a", 25), csi_node("b", 25)]
    assert codes([*items, node("c"), csi_node("c", 25)]) == []
    assert codes([*items, node("c"), csi_node("c", 25, "other")]) == [Code.NO_DRIVER]
    assert codes([*items, node("c")]) == [Code.NO_DRIVER]


@pytest.mark.parametrize(
    ("fields", "replace", "blocked"),
    [
        ({"taints": [make.taint("windows")]}, True, False),
        ({"zone": "us-east-1b"}, True, False),
        ({"unschedulable": True}, False, False),
        ({"unschedulable": True}, True, True),
    ],
)
def test_a_node_without_the_driver_matters_only_if_it_or_a_new_twin_suits(fields, replace, blocked):
    items = [
        *workload("db", ["a"], claims=["data"]),
        *make.bound_claim("data"),
        node("c", **fields),
    ]
    items += [csi_node("a", 25), csi_node("b", 25), csi_node("c", 25, "other")]
    assert codes(items, plan={"replace": replace}) == [Code.NO_DRIVER] * blocked


SPARK = resource("sparkoperator.k8s.io/v1beta2", "SparkApplication", "etl", "default")
WORKFLOW = resource("argoproj.io/v1alpha1", "Workflow", "etl", "default")
CLIENT = workload("notebook", ["a"])


@pytest.mark.parametrize(
    "items",
    [
        [pod("driver", "a", owner=SPARK)],
        [pod("step", "a", owner=WORKFLOW)],
        job(pods={"labels": {"spark-role": "driver"}}),
        workload("ray", ["a"], labels={"ray.io/node-type": "head"}),
        [*CLIENT, pod("executor", "b", owner=CLIENT[1])],
    ],
)
def test_a_pod_whose_death_ends_its_application_stays_even_under_karpenter(items):
    pooled = node("a", group=None, labels={"karpenter.sh/nodepool": "main"})
    drain = {"skip_nodes_with_custom_controller_pods": False}
    assert codes([pooled, *items], nodes=["b"], drain=drain) == [Code.FATAL]
