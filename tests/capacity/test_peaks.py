"""Plans that are sized for the peak. An m5.xlarge holds three pods of one cpu, and no fourth."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from msgspec import structs

from kube_sunset.advisor import make_plan
from kube_sunset.apply.checking import Checker
from kube_sunset.capacity.forecast import Forecast
from kube_sunset.capacity.workloads import find_workloads
from kube_sunset.model.frozen import FrozenMap
from kube_sunset.model.history import History, PastNode, PastWorkload, RequestPeriod
from kube_sunset.model.policy import Policy
from kube_sunset.model.reasons import Code
from kube_sunset.planner.recheck import check_steps
from kube_sunset.report.demand import sized_for
from tests.support.objects import (
    NOW,
    ZONE,
    apart,
    catalog,
    cron_job,
    hpa,
    node,
    owner_reference,
    situation,
    spread,
    workload,
)

HOUR = timedelta(hours=1)
WEEK = 7 * 24
GPU = "nvidia.com/gpu"


def nodes(count, prefix="n", **fields):
    return [node(f"{prefix}{index}", **fields) for index in range(count)]


def deployment(name, places, cpu="1", strategy=None, **spec):
    objects = workload(name, places, kind="Deployment", cpu=cpu, **spec)
    if strategy:
        objects[0]["spec"]["strategy"] = {"type": strategy}
    return objects


def history(rows, hours=WEEK, observed=None, past_nodes=()):
    """`rows` gives each workload, by kind and name, its usual replicas and those of some hours."""
    replicas = np.zeros((len(rows), hours), np.uint16)
    for line, (usual, others) in zip(replicas, rows.values(), strict=True):
        line[:] = usual
        line[[*others]] = [*others.values()]
    asked = (RequestPeriod(0, FrozenMap({"cpu": 1000})),)
    workloads = tuple(PastWorkload("default", kind, name, asked) for kind, name in rows)
    seen = np.ones(hours, bool) if observed is None else observed
    return History(
        "prometheus", NOW - (hours - 1) * HOUR, HOUR, seen, workloads, replicas, past_nodes
    )


def at_peak(items, past=None, groups=None, **plan):
    settings = {"demand": "peak", "replace": False, "priced_blockers": 0, "peak_margin": 0} | plan
    return replace(situation(items, plan=settings, groups=groups or {}), history=past)


def planned(*arguments, **settings):
    return make_plan(at_peak(*arguments, **settings))[0]


def staying(plan):
    return [each for each in plan.nodes if each.verdict != "retire"]


def web(most=40, **spec):
    return [*deployment("web", ["n0", "n1"], **spec), hpa("web", 2, most)]


def test_the_fleet_holds_the_past_peak_and_says_when_that_was():
    items, past = nodes(8) + web(), history({("Deployment", "web"): (2, {30: 12})})
    plan = planned(items, past)
    assert len(staying(plan)) == 4
    assert len(staying(planned(items, past, demand="now"))) == 1
    reason = staying(plan)[-1].reasons[0]
    assert reason.code is Code.PEAK
    assert f"{past.time_of(30):%a %d %b, %H:%M}" in reason.message
    assert "default/web" in reason.message
    demand = plan.demand
    assert (demand.basis, demand.history_days) == ("history", 7)
    assert (demand.peak.at, demand.peak.cpu_m, demand.now.cpu_m) == (past.time_of(30), 12000, 2000)
    assert max(each.cpu_m for each in demand.series) == 12000
    assert demand.capacity_before.cpu_m == 2 * demand.capacity_after.cpu_m
    assert 3 * 0.192 < plan.cost.hourly_lower_bound <= plan.cost.hourly_after


@pytest.mark.parametrize(("hour", "kept"), [(30, 8), (90, 5)])
def test_only_peaks_that_coincided_add_up(hour, kept):
    items = nodes(10) + web() + deployment("api", ["n2", "n3"]) + [hpa("api", 2, 40)]
    past = history({("Deployment", "web"): (2, {30: 11}), ("Deployment", "api"): (2, {hour: 11})})
    assert len(staying(planned(items, past))) == kept


def test_the_margin_is_added_and_today_s_maximum_still_binds():
    past = history({("Deployment", "web"): (2, {30: 12})})
    assert len(staying(planned(nodes(8) + web(), past, peak_margin=20))) == 5
    assert len(staying(planned(nodes(8) + web(most=9), past, peak_margin=20))) == 3


def test_a_gap_is_no_peak_and_a_short_history_is_trusted_less():
    rows = {("Deployment", "web"): (2, {30: 20, 40: 10})}

    def most(past):
        found = at_peak(nodes(8) + web(), past, peak_margin=10)
        return max(peak.replicas[0] for peak in Forecast(found, find_workloads(found)).peaks)

    assert most(history(rows)) == 22
    assert most(history(rows, observed=np.arange(WEEK) != 30)) == 11
    assert most(history(rows, hours=4 * 24)) == 26
    # Two quiet days say less than the HPA's range does.
    assert most(history({("Deployment", "web"): (2, {})}, hours=48)) >= 9


@pytest.mark.parametrize(
    ("owner", "row"),
    [
        ([cron_job("late", cpu="1")], ("CronJob", "late")),
        (deployment("late", []), ("Deployment", "late")),
        ([], ("Job", "")),
    ],
)
def test_a_workload_with_no_pod_now_counts(owner, row):
    items = nodes(8) + workload("db", ["n0"], cpu="1") + owner
    assert len(staying(planned(items, history({row: (0, {50: 8})})))) == 3


def test_a_deleted_deployment_and_a_suspended_cron_job_do_not_count():
    stopped = cron_job("late", cpu="1", cron={"suspend": True})
    past = history({("Deployment", "gone"): (0, {50: 8}), ("CronJob", "late"): (0, {60: 8})})
    assert len(staying(planned([*nodes(8), *workload("db", ["n0"]), stopped], past))) == 1


def test_with_no_history_the_snapshot_gives_a_guess():
    job = cron_job("late", "0 3 * * *", cpu="1", job={"parallelism": 3})
    plan = planned([*nodes(8), *web(most=6), job])
    assert len(staying(plan)) == 3
    assert (plan.demand.basis, plan.demand.peak.at) == ("snapshot", None)
    assert "guess" in plan.demand.confidence


@pytest.mark.parametrize(
    ("spec", "kept"),
    [
        ({}, 2),
        ({"strategy": "Recreate"}, 1),
        ({"cpu": "100m"}, 1),
        ({"cpu": "100m", "affinity": apart("api")}, 4),
    ],
)
def test_a_rollout_that_must_surge_keeps_a_place(spec, kept):
    plan = planned(nodes(6) + deployment("api", ["n0", "n1", "n2"], **spec))
    assert len(staying(plan)) == kept
    assert (Code.ROLLOUT in {r.code for each in staying(plan) for r in each.reasons}) == (kept > 1)


def test_a_rollout_that_is_stuck_today_holds_nothing():
    pinned = {"nodeSelector": {"eks.amazonaws.com/nodegroup": "edge"}, "affinity": apart("proxy")}
    items = nodes(2, "e", group="edge") + nodes(3) + deployment("proxy", ["e0", "e1"], **pinned)
    assert {each.name for each in staying(planned(items))} == {"e0", "e1"}


def test_a_hard_spread_needs_its_room_in_every_zone():
    zones = [*nodes(5, "a", zone="us-east-1a"), *nodes(5, "b", zone="us-east-1b")]
    even = deployment("web", ["a0", "b0"], topologySpreadConstraints=[spread("web", ZONE)])
    plan = planned(
        [*zones, *even, hpa("web", 2, 40)], history({("Deployment", "web"): (2, {9: 14})})
    )
    assert sorted(each.name[0] for each in staying(plan)) == [*"aaabbb"]


def test_a_fleet_that_already_lacks_the_room_is_left_alone():
    plan = planned(nodes(3) + web(), history({("Deployment", "web"): (2, {30: 12})}))
    assert not plan.steps
    assert any("already lacks the room for the peak" in each for each in plan.warnings)
    (said,) = sized_for(plan)
    assert said.startswith("The fleet is too small") and "room costs" not in said


def test_in_an_autoscaled_group_no_saving_lasts():
    items = nodes(4) + workload("db", ["n0", "n0", "n1", "n1", "n2", "n2"], cpu="1")
    launches = tuple(PastNode(f"p{d}", 24 * d + 5, 24 * d + 9, {}, "general") for d in range(7))
    past = history({}, past_nodes=launches)
    scaled = {"general": {"scaled_by": "cluster-autoscaler"}}
    plan = planned(items, past, scaled)
    cost = plan.cost
    assert (len(staying(plan)), plan.demand.basis) == (2, "autoscaled")
    assert "needs a history" not in plan.overview.levers[2].action
    # The empty node was about to go, and the half-full one was not.
    assert (cost.monthly_saving, cost.moot_hourly_saving) == (0, 0.192)
    assert (cost.passing_hourly_saving, cost.passing_hours) == (0.192, 6)
    assert planned(items, past, scaled, demand="now").cost.monthly_saving == 280.32


@pytest.mark.parametrize(("pinned", "lasting"), [(True, 280.32), (False, 0)])
def test_a_fixed_group_s_saving_lasts_unless_its_pods_can_spill(pinned, lasting):
    def own(group):
        return {"nodeSelector": {"eks.amazonaws.com/nodegroup": group}}

    items = [
        *nodes(3),
        *nodes(1, "s", group="scaled"),
        *workload("job", ["s0"] * 3, cpu="1", **own("scaled")),
        *workload("db", ["n0", "n1"], cpu="1", **(own("general") if pinned else {})),
    ]
    plan = planned(items, groups={"scaled": {"scaled_by": "cluster-autoscaler"}})
    assert (len(staying(plan)), plan.cost.monthly_saving) == (2, lasting)
    assert {g.name: g.saving_lasts for g in plan.groups} == {"general": pinned, "scaled": False}


@pytest.mark.parametrize("paused", [True, False])
def test_a_rollout_to_larger_pods_gets_the_room_to_finish(paused):
    old, new = deployment("web", ["n0", "n1"], cpu="500m"), deployment("web", ["n2"], cpu="3")
    new[0]["spec"] |= {"replicas": 2, "paused": paused}
    new[1]["metadata"] |= {"name": "web-new", "uid": "new"}
    new[2]["metadata"] |= {"name": "web-new-0", "ownerReferences": [owner_reference(new[1])]}
    items = nodes(6) + old[1:] + (new[:1] if paused else new)
    assert len(staying(planned(items))) == 3


def test_replicas_that_are_wanted_and_not_made_yet_count():
    between = deployment("api", [], strategy="Recreate")
    between[0]["spec"]["replicas"] = 8
    assert len(staying(planned(nodes(6) + workload("db", ["n0"], cpu="1") + between))) == 3


@pytest.mark.parametrize("known", ["Argo", "no template", "only pods"])
def test_a_rollout_of_unknown_strategy_keeps_a_place(known):
    owner, revision, *pods = deployment(
        "api", ["n0", "n1", "n2"], labels={"pod-template-hash": "a"}
    )
    if known == "Argo":
        revision["metadata"]["ownerReferences"][0]["kind"] = "Rollout"
    found = at_peak(
        nodes(4) + pods + {"Argo": [revision], "only pods": []}.get(known, [owner, revision])
    )
    if known == "no template":
        bare = [
            structs.replace(c, template=None, max_surge=None) for c in found.cluster.controllers
        ]
        found = replace(found, cluster=replace(found.cluster, controllers=tuple(bare)))
    assert len(staying(make_plan(found)[0])) == 2


def test_a_workload_that_is_new_to_the_history_is_guessed():
    plan = planned(nodes(8) + web(), history({("Deployment", "web"): (0, {WEEK - 1: 2})}))
    assert len(staying(plan)) == 3
    assert "default/web is a guess" in plan.demand.confidence


def gpu_nodes(count, **fields):
    return nodes(count, "g", group="gpu", allocatable={GPU: "1"}, **fields)


def gpu_job(name):
    return cron_job(name, "0 3 * * *", requests={GPU: 1}, limits={GPU: "1"})


def test_cron_jobs_that_share_scarce_nodes_have_a_busiest_hour_of_their_own():
    jobs = [*map(gpu_job, "abc"), cron_job("report", "0 9 * * *", cpu="2", memory="4Gi")]
    plan = planned(gpu_nodes(5) + workload("db", ["g0"]) + jobs)
    assert len(staying(plan)) == 3


@pytest.mark.parametrize(
    "past",
    [None, history({("CronJob", "many"): (0, {30: 4}), ("CronJob", "large"): (0, {60: 1})})],
)
def test_a_large_pod_of_a_quiet_hour_keeps_a_large_node(past):
    items = [
        *nodes(3),
        node("big", instance_type="m5.4xlarge", group="big"),
        *workload("db", ["n0"]),
        cron_job("many", "0 3 * * *", cpu="1", memory="7Gi", job={"parallelism": 4}),
        cron_job("large", "0 9 * * *", cpu="1", memory="20Gi"),
    ]
    assert "big" in {each.name for each in staying(planned(items, past))}


@pytest.mark.parametrize(("maximum", "holds"), [(2, True), (5, False)])
def test_an_autoscaler_provides_only_up_to_its_maximum(maximum, holds):
    scaled = {"s": {"scaled_by": "cluster-autoscaler", "max_size": maximum}}
    past = history({("Deployment", "web"): (2, {30: 15})})
    plan = planned(nodes(6) + nodes(1, "s", group="s") + web(), past, scaled)
    assert len(staying(plan)) == (5 if holds else 1)


def test_a_pool_is_not_trusted_with_a_device_that_its_nodes_lack():
    pool = node("k", group=None, labels={"karpenter.sh/nodepool": "default"})
    plan = planned([pool, *gpu_nodes(2), *workload("db", ["k"]), gpu_job("train")])
    assert any(each.node_group == "gpu" for each in staying(plan))


def test_a_history_of_a_cluster_with_no_workloads():
    assert len(staying(planned(nodes(3), history({})))) == 1


def test_pods_that_could_go_elsewhere_may_fill_a_fixed_group_first():
    pinned = {"nodeSelector": {"eks.amazonaws.com/nodegroup": "general"}}
    items = [*nodes(8), *nodes(1, "s", group="scaled"), hpa("any", 1, 40), hpa("pin", 1, 40)]
    items += deployment("any", ["n0"], cpu="1200m") + deployment("pin", ["n1"], **pinned)
    past = history({("Deployment", "any"): (1, {30: 9}), ("Deployment", "pin"): (1, {30: 5})})
    plan = planned(items, past, {"scaled": {"scaled_by": "cluster-autoscaler"}})
    # Five pinned pods alone would fit on two nodes.
    assert 4 <= sum(each.node_group == "general" for each in staying(plan)) < 8


def test_a_huge_maximum_does_not_make_a_huge_guess():
    assert len(staying(planned(nodes(8) + web(most=10_000)))) == 4


def test_apply_does_not_judge_a_plan_by_a_guess_at_the_peak():
    items = nodes(8) + web()
    plan = planned(items, history({("Deployment", "web"): (2, {30: 5})}))
    assert check_steps(at_peak(items), plan.steps).faults != ()
    checker = Checker(plan, lambda: at_peak(items).cluster, catalog(), Policy())
    assert len(checker.checked(timedelta(0)).steps) == len(plan.steps)
