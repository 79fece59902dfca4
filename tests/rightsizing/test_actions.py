import pytest

from kube_sunset.rightsizing.ranking import rank_pods
from tests.rightsizing.builders import advice, ago, app, deployment, pods_of, situation, vpa
from tests.support.objects import budget

GROW = advice(cpu=(200, 300, 400))


def ranked(*items, **settings):
    return rank_pods(situation(*items, **settings))


def actions(*items, **settings):
    return [pod.action for pod in ranked(*items, **settings)]


def web(replicas, pending=0, **fields):
    items = deployment("web", app(cpu=100), replicas=replicas, **fields)
    for pod in pods_of(items)[replicas - pending :]:
        pod["status"] = {"phase": "Pending"}
    return items


@pytest.mark.parametrize(
    ("configured", "running", "update", "may_go"),
    [
        (2, 2, {}, 1),
        (3, 3, {}, 1),
        (5, 5, {}, 2),
        (5, 4, {}, 1),
        (5, 3, {}, 0),
        (1, 1, {}, 0),
        (1, 1, {"minReplicas": 1}, 1),
    ],
)
def test_the_restriction_limits_the_running_pods_that_go(configured, running, update, may_go):
    found = actions(*web(configured, configured - running), vpa("web", GROW, **update))
    assert found[:running] == ["evict"] * may_go + ["wait"] * (running - may_go)
    assert found[running:] == ["evict"] * (configured - running)


def test_the_tolerance_and_the_minimum_are_settings():
    items = [*web(4), vpa("web", GROW)]
    assert actions(*items, eviction_tolerance=0.75).count("evict") == 3
    assert actions(*items, eviction_tolerance=0).count("evict") == 1
    assert actions(*items, min_replicas=5).count("evict") == 0


@pytest.mark.parametrize("kind", ["StatefulSet", "DaemonSet", "Job"])
def test_every_known_controller_is_restricted(kind):
    assert actions(*web(4, kind=kind), vpa("web", GROW, kind=kind)).count("evict") == 2


def test_an_unknown_controller_is_restricted_by_its_live_pods():
    pods = pods_of(web(4))
    for pod in pods:
        pod["metadata"]["ownerReferences"][0] |= {"kind": "CloneSet", "name": "web"}
    assert actions(*pods, vpa("web", GROW, kind="CloneSet")).count("evict") == 2


def test_no_pod_of_a_missing_or_scaled_down_controller_is_touched():
    controller, *pods = web(4, pending=1, kind="StatefulSet")
    autoscaler = vpa("web", GROW, kind="StatefulSet")
    assert all("StatefulSet web was not found" in pod.reason for pod in ranked(*pods, autoscaler))
    controller["spec"]["replicas"] = 0
    assert actions(controller, *pods, autoscaler) == ["wait"] * 4


def test_evictions_are_charged_to_the_budget_and_resizes_are_not():
    items = [*web(6), budget("web", allowed=2, healthy=6)]
    pods = ranked(*items, vpa("web", GROW))
    assert [pod.action for pod in pods] == ["evict"] * 2 + ["wait"] * 4
    assert "PodDisruptionBudget default/web" in pods[2].reason
    assert actions(*items, vpa("web", GROW, updateMode="InPlace")).count("resize") == 3


def test_two_budgets_refuse_every_eviction():
    budgets = [budget(name, "web", allowed=4, healthy=4) for name in ("one", "two")]
    assert actions(*web(4), *budgets, vpa("web", GROW)) == ["wait"] * 4


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("Off", ["none", "none", "none"]),
        ("Initial", ["none", "none", "none"]),
        ("Recreate", ["evict", "wait", "evict"]),
        ("Auto", ["evict", "wait", "evict"]),
        ("InPlaceOrRecreate", ["resize", "wait", "wait"]),
        ("InPlace", ["resize", "wait", "wait"]),
    ],
)
def test_what_each_mode_does_with_a_free_a_restricted_and_a_pending_pod(mode, expected):
    items = [*web(3, pending=1), vpa("web", GROW, updateMode=mode)]
    assert actions(*items, eviction_tolerance=0.67) == expected


def resizing(kind, minutes, **fields):
    items = web(2)
    condition = {"type": kind, "status": "True", "lastTransitionTime": ago(minutes=minutes)}
    pods_of(items)[0]["status"]["conditions"].append(condition | fields)
    return items


@pytest.mark.parametrize("mode", ["Recreate", "InPlaceOrRecreate", "InPlace"])
@pytest.mark.parametrize(
    ("items", "stuck"),
    [
        (resizing("PodResizePending", 5, reason="Deferred"), False),
        (resizing("PodResizePending", 6, reason="Deferred"), True),
        (resizing("PodResizePending", 0, reason="Infeasible"), True),
        (resizing("PodResizeInProgress", 60), False),
        (resizing("PodResizeInProgress", 61), True),
        (resizing("PodResizeInProgress", 0, reason="Error"), True),
        (resizing("PodResizeInProgress", 0, message="no room"), True),
    ],
)
def test_a_pod_in_mid_resize_is_evicted_only_once_stuck(mode, items, stuck):
    expected = "evict" if stuck and mode != "InPlace" else "wait"
    assert actions(*items, vpa("web", GROW, updateMode=mode))[0] == expected


def test_an_infeasible_resize_is_tried_again_when_a_target_has_dropped():
    items = resizing("PodResizePending", 0, reason="Infeasible")
    assert (
        actions(*items, vpa("web", advice(cpu=(10, 50, 60)), updateMode="InPlace"))[0] == "resize"
    )
