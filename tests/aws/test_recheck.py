"""What withdraws a plan that is being carried out, and what passes by itself."""

from datetime import timedelta

import pytest

from kube_sunset.advisor import make_plan
from kube_sunset.model.cloud import CloudFacts, CloudGroup
from kube_sunset.model.launches import FailedLaunch
from kube_sunset.model.plan import Addition, Step
from kube_sunset.planner.recheck import check_steps
from kube_sunset.planner.remaining import find_remaining
from kube_sunset.serverless.review import review
from tests.aws.small_cluster import NOT_SAFE, without
from tests.support.data import NOW
from tests.support.objects import budget, node, pod, situation, workload

QUICK = {"replace": False, "effort": 0.01, "priced_blockers": 0}
BASE = [*map(node, "abc"), *workload("base", ["a"], cpu="1", annotations=NOT_SAFE)]
ONE_DOWN = {"expectedPods": 2, "desiredHealthy": 1}
SPENT = budget("web", maxUnavailable=1, allowed=0, healthy=1, status=ONE_DOWN)


@pytest.fixture(scope="module")
def plan():
    """Retires `b` and `c`, whose pods `web-0` and `web-1` move to `a`."""
    made, _ = make_plan(situation([*BASE, *workload("web", "bc", cpu="500m")], plan=QUICK))
    assert sorted(name for step in made.steps for name in step.retire) == ["b", "c"]
    return made


def ago(minutes):
    return (NOW - timedelta(minutes=minutes)).isoformat()


def half_way(on="a", *, kind="ReplicaSet", ready=False, **metadata):
    """`web-0` has been evicted, and the keywords describe what stands in its place."""
    controller, _, second = workload("web", "bc", kind=kind, cpu="500m")
    common = {"owner": controller, "labels": {"app": "web"}, "cpu": "500m"}
    return [*BASE, controller, second, pod("web-0", on, ready=ready, metadata=metadata, **common)]


def faults(plan, /, items, **options):
    return " ".join(review(plan, situation(items, **options)).faults)


def strict_faults(plan, items, **options):
    given = situation(items, **options)
    return " ".join(check_steps(given, find_remaining(plan, given.cluster, NOW).steps).faults)


STARTING = half_way(creationTimestamp=ago(9))
EVICTING = ONE_DOWN | {"disruptedPods": {"web-0": ago(0)}}
PASSING = {
    "a successor is starting": ([*STARTING, SPENT], {}),
    "it is not yet bound": ([*half_way(None, creationTimestamp=ago(0.5)), SPENT], {}),
    "the budget was read before it was Ready": ([*half_way(ready=True), SPENT], {}),
    "the eviction was just granted": (
        [*half_way("b", ready=True), budget("web", maxUnavailable=1, allowed=0, status=EVICTING)],
        {},
    ),
    "a StatefulSet's pod is terminating": (
        [*half_way("b", kind="StatefulSet", deletionTimestamp=ago(0)), SPENT],
        {},
    ),
    "an earlier replica is starting": (half_way(kind="StatefulSet", creationTimestamp=ago(1)), {}),
    "the other replica is starting": (STARTING, {"drain": {"allow_outages": False}}),
}


@pytest.mark.parametrize(("items", "options"), PASSING.values(), ids=PASSING)
def test_what_passes_by_itself_holds_apply_and_withdraws_nothing(plan, items, options):
    assert "c may not be retired" in strict_faults(plan, items, **options)
    assert faults(plan, items, **options) == ""


NONE_SPARE = budget("web", allowed=0, healthy=1, status={"expectedPods": 2, "desiredHealthy": 2})
LABELLED = {"labels": {"app": "web"}}
VOUCHED = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}
LASTING = {
    "maxUnavailable is 0": ([*STARTING, NONE_SPARE], "allows 0"),
    "it is 0 in a rollout": ([*STARTING, pod("surge", "a", **LABELLED), NONE_SPARE], "allows 0"),
    "a pod stays unhealthy": ([*half_way(creationTimestamp=ago(11)), SPENT], "allows 0"),
    "a pod finds no node": ([*half_way(None, creationTimestamp=ago(2)), SPENT], "allows 0"),
    "no successor was made": ([*without(STARTING, "web-0"), SPENT], "allows 0"),
    "a pod never ends": (
        [*half_way("b", kind="StatefulSet", deletionTimestamp=ago(5)), SPENT],
        "allows 0",
    ),
    "budgets overlap": ([*STARTING, SPENT, budget("other", "web")], "2 budgets"),
    "the status is stale": (
        [
            *STARTING,
            budget("web", allowed=0, healthy=1, status=ONE_DOWN | {"observedGeneration": 0}),
        ],
        "out of date",
    ),
    "the budget's controller gave up": (
        [*STARTING, budget("web", allowed=0, status={"expectedPods": 3, "desiredHealthy": 1})],
        "allows 0",
    ),
    "a bare pod would spend what returns": (
        [
            *STARTING,
            pod("bare", "c", annotations=VOUCHED, **LABELLED),
            budget("web", maxUnavailable=1, allowed=0, status={"expectedPods": 3}),
        ],
        "for good",
    ),
    "the room has gone": (
        [*STARTING, SPENT, *workload("crowd", ["a"], cpu="2")],
        "default/web-1 could be left without a node",
    ),
}


@pytest.mark.parametrize(("items", "fault"), LASTING.values(), ids=LASTING)
def test_what_lasts_withdraws_the_plan(plan, items, fault):
    assert fault in faults(plan, items)


def test_more_pods_to_move_withdraw_a_plan_only_where_evictions_are_limited(plan):
    items = [*BASE, *workload("web", "bc" * 14, cpu="10m")]

    assert faults(plan, items) == ""
    assert "would pass the limit" in faults(plan, items, plan={"max_evictions": 2})


def test_steps_that_must_change_are_a_repair_though_no_node_is_lost(plan):
    added = Addition(name="x", node_group="general", instance_type="m5.xlarge", zone="us-east-1a")
    swap = plan.model_copy(update={"steps": (Step(add=[added]), *plan.steps)})
    failed = CloudFacts(failed_launches=[FailedLaunch(node_group="general", at=NOW)])
    given = situation([*BASE, *workload("web", "bc", cpu="500m")], cloud=failed)

    assert (review(swap, given).repair.skipped, review(plan, given).repair) == ({}, None)
    assert review(swap, given, strict=True).faults


def sized(desired, least=0, most=9):
    group = CloudGroup(name="general", desired_size=desired, min_size=least, max_size=most)
    return CloudFacts(groups={"general": group})


@pytest.mark.parametrize(
    ("homes", "desired", "least", "holds"),
    [("ac", 2, 1, True), ("aa", 1, 1, True), ("bc", 2, 1, False), ("aa", 2, 2, False)],
)
def test_a_drained_node_that_outlives_its_instance_counts_once(plan, homes, desired, least, holds):
    items = [*BASE, *workload("web", homes, cpu="500m")]
    below = f"Group general would fall below its minimum of {least}."

    found = faults(plan, items, cloud=sized(desired, least))

    assert found == "" if holds else found.endswith(below)


def test_a_repair_does_not_count_on_a_node_that_has_just_failed_to_launch(plan):
    added = Addition(name="x", node_group="general", instance_type="m5.xlarge", zone="us-east-1a")
    swap = plan.model_copy(update={"steps": (Step(add=[added]), *plan.steps)})
    items = [*BASE, *workload("web", "bc", cpu="500m")]

    def adds(zone):
        failed = [FailedLaunch(node_group="general", at=NOW, zone=zone)]
        found = review(swap, situation(items, cloud=CloudFacts(failed_launches=failed)))
        return any(step.add for step in found.steps)

    assert (adds("us-east-1b"), adds("us-east-1a")) == (True, False)


@pytest.mark.parametrize("limit_in_config", [False, True])
@pytest.mark.parametrize(
    ("newcomers", "desired", "holds"),
    [
        ([], 4, True),
        ([node("new", ready=False)], 4, True),
        ([node("new", zone="us-east-1b")], 4, False),
        ([], 5, False),
    ],
)
def test_a_node_that_is_joining_counts_once(plan, newcomers, desired, holds, limit_in_config):
    added = Addition(name="x", node_group="general", instance_type="m5.xlarge", zone="us-east-1a")
    swap = plan.model_copy(update={"steps": (Step(add=[added]), *plan.steps)})
    items = [*BASE, *newcomers, *workload("web", "bc", cpu="500m")]
    limit = {"general": {"max_size": 4}} if limit_in_config else {}
    cloud = sized(desired, most=9 if limit_in_config else 4)

    found = review(swap, situation(items, cloud=cloud, groups=limit))

    assert (found.faults, any(step.add for step in found.steps)) == ((), holds)
