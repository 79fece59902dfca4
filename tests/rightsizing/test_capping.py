import pytest

from kube_sunset.rightsizing.ranking import rank_pods
from kube_sunset.rightsizing.targets import recommended_specs, resized_successors
from tests.rightsizing.builders import advice, amounts, app, deployment, situation, vpa
from tests.support import objects


def limit_range(kind="Container", name="limits", **cpus):
    item = {"type": kind} | {field: amounts(cpu=value) for field, value in cpus.items()}
    return objects.resource("v1", "LimitRange", name, "default", spec={"limits": [item]})


def capped(*extra, request=400, limit=None, policies=()):
    container = app(cpu=request, limits=amounts(cpu=limit))
    autoscaler = vpa("w", advice(cpu=(700, 900, 1200)), policies=policies)
    items = [*deployment("w", container), autoscaler, *extra]
    [pod] = rank_pods(situation(*items, min_change_priority=0))
    [change] = pod.changes
    return change.lower, change.target, change.upper, pod.resource_diff


def policy(name="*", least=None, most=None, **fields):
    bounds = {"minAllowed": amounts(cpu=least), "maxAllowed": amounts(cpu=most)}
    return {"containerName": name, **bounds, **fields}


def test_max_allowed_caps_the_target_and_both_bounds():
    assert capped(policies=[policy(most=600)]) == (600, 600, 600, 0.5)


def test_requests_only_caps_at_the_limit():
    only = policy(most=600, controlledValues="RequestsOnly")
    assert capped(policies=[only], limit=500) == (500, 500, 500, 0.25)
    assert capped(policies=[policy(most=600)], limit=500)[1] == 600


@pytest.mark.parametrize(
    ("policies", "expected"),
    [
        ([policy(least=1000)], (1000, 1000, 1200)),
        ([policy(least=1000, most=800)], (800, 800, 800)),
        ([policy(most=0)], (700, 900, 1200)),
        ([policy(most=600), policy("app", most=800)], (700, 800, 800)),
        ([policy("other", most=600)], (700, 900, 1200)),
    ],
)
def test_the_container_policy(policies, expected):
    assert capped(policies=policies)[:3] == expected


@pytest.mark.parametrize(
    ("ranges", "limit", "expected"),
    [
        ([limit_range(max=1601)], 800, (700, 800, 800)),
        ([limit_range(max=1600, default=800)], None, (700, 800, 800)),
        ([limit_range(max=100)], None, (700, 900, 1200)),
        ([limit_range(min=1000)], 800, (1000, 1000, 1200)),
        ([limit_range(max=4000), limit_range(name="tight", max=1600)], 800, (700, 800, 800)),
        ([limit_range("Pod", max=100)], 800, (700, 900, 1200)),
    ],
)
def test_a_limit_range_keeps_the_scaled_limit_within_bounds(ranges, limit, expected):
    assert capped(*ranges, limit=limit)[:3] == expected


def test_with_no_request_the_limit_ranges_bounds_apply_as_they_are():
    assert capped(limit_range(max=800, default=500), request=None)[:3] == (700, 800, 800)


def test_min_allowed_wins_over_a_limit_range():
    assert capped(limit_range(max=1600), limit=800, policies=[policy(least=850)])[1] == 850


def test_absent_containers_those_in_mode_off_and_uncontrolled_resources_are_dropped():
    wanted = [
        advice(name, cpu=(200, 300, 400), memory=(200, 300, 400)) for name in ("app", "log", "gone")
    ]
    policies = [policy("log", mode="Off"), policy(controlledResources=["memory"])]
    items = deployment("w", app(cpu=100, memory=100), app("log", cpu=100, memory=100))
    [pod] = rank_pods(situation(*items, vpa("w", *wanted, policies=policies)))
    assert [str(change) for change in pod.changes] == ["app memory 100Mi -> 300Mi"]


def requests(specs):
    return {key: dict(spec.containers[0].milli_requests) for key, spec in specs.items()}


@pytest.mark.parametrize("mode", ["Recreate", "Auto", "Initial", "InPlaceOrRecreate", "Off"])
def test_a_plan_counts_on_growth_in_every_mode_but_off_and_never_on_shrinking(mode):
    autoscaler = vpa("w", advice(cpu=(200, 300, 400), memory=(10, 50, 60)), updateMode=mode)
    cluster = situation(*deployment("w", app(cpu=100, memory=100)), autoscaler).cluster
    grown = {"default/w-0": {"cpu": 300, "memory": 100 * 2**20 * 1000}}
    assert requests(resized_successors(cluster)) == ({} if mode == "Off" else grown)
    assert requests(recommended_specs(cluster)) == {
        "default/w-0": {"cpu": 300, "memory": 50 * 2**20 * 1000}
    }
