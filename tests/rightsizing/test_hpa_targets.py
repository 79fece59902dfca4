"""Requests and HPA targets, which are advised as a pair."""

import math
from dataclasses import replace

import numpy as np
import pytest

from kube_sunset.model.autoscaling import HorizontalAutoscaler
from kube_sunset.rightsizing.horizontal import replay
from kube_sunset.rightsizing.recommending import recommend
from tests.rightsizing.builders import app, deployment
from tests.rightsizing.usage import (
    BIG,
    CPU_CUT,
    SCALED,
    STEP,
    advised,
    codes,
    commands,
    first,
    patches,
    situation,
    used,
    web,
)
from tests.support import objects
from tests.support.objects import hpa


def test_under_an_hpa_the_target_rises_as_the_request_falls_and_the_replicas_stay():
    found = advised(*web(), hpa("web", 2, 20, cpu=40), **SCALED)
    [row] = found.recommendations
    request, target = row.resources[0].advised, row.hpa_target_utilization
    assert request < 600
    assert request * target == pytest.approx(1000 * 40, rel=0.01)
    before, after = row.scaling.before, row.scaling.after
    assert after.mean_replicas == pytest.approx(before.mean_replicas, rel=0.02)
    assert 15 < after.rise_room_percent < before.rise_room_percent
    # The higher target would remove replicas while they have the old requests.
    assert [each[0] for each in commands(found)] == ["patch", "patch", "rollout", "patch"]
    assert patches(found)[-1][1][-1] == {
        "op": "replace",
        "path": "/spec/metrics/0/resource/target/averageUtilization",
        "value": target,
    }


def test_a_raise_that_a_limit_stops_is_not_counted_as_room_under_a_target():
    capped = app(cpu=300, memory=354, limits={"cpu": "300m"})
    items = deployment("web", capped, app("log", 1000, 354), replicas=2)
    scaler = hpa("web", 2, 20, cpu=40)
    found = advised(*items, scaler, usage=used(cpu=600), others={"log": used(cpu=10)})
    [row] = found.changes
    assert (row.container, 40 < row.hpa_target_utilization <= 80) == ("log", True)


def test_a_workload_that_idles_at_its_minimum_is_cut_and_keeps_its_target():
    row = first(*web(), hpa("web", 2, 20, cpu=80), usage=used(cpu=100))
    assert (row.requests["cpu"], row.hpa_target_utilization) == ("160m", None)
    assert row.scaling.after.percent_at_min == 100


def test_a_raise_lowers_the_target_first():
    found = advised(*web(cpu=200), hpa("web", 2, 20, cpu=200), **SCALED)
    row = found.recommendations[0]
    assert row.resources[0].advised * row.hpa_target_utilization == pytest.approx(40_000, rel=0.01)
    assert [name.partition(".")[0] for name, _ in patches(found)] == [
        "horizontalpodautoscalers",
        "deployment/web",
    ]


def test_keda_is_changed_in_its_scaled_object():
    triggers = [{"type": "cron"}, {"type": "cpu", "metadata": {"value": "40"}}]
    found = advised(*web(), objects.scaled_object("web", triggers=triggers), **SCALED)
    name, patch = patches(found)[-1]
    assert (name, patch[-1]["path"]) == (
        "scaledobjects.keda.sh/web",
        "/spec/triggers/1/metadata/value",
    )
    assert patch[-1]["value"] == str(found.recommendations[0].hpa_target_utilization)


def test_memory_that_an_hpa_scales_on_is_left_alone_as_is_a_workload_with_an_unseen_scaler():
    goal = {"name": "memory", "target": {"type": "Utilization", "averageUtilization": 70}}
    row = first(*web(), hpa("web", metrics=[{"type": "Resource", "resource": goal}]))
    assert (row.requests, codes(row)) == (CPU_CUT, {"hpa"})
    known = situation([BIG, *web()], **SCALED)
    cluster = replace(known.cluster, forbidden_kinds=frozenset({"HorizontalPodAutoscaler"}))
    assert not recommend(replace(known, cluster=cluster))[0].changes


def test_the_replay_agrees_with_the_formula_written_plainly():
    wanted = np.random.default_rng(0).lognormal(1.5, 0.5, (3, 200)).astype(np.float32)
    wanted[:, 50:55] = np.nan
    scalers = [
        HorizontalAutoscaler(
            "", "", "", "", 2, 9, min_active_replicas=2, scale_down_stabilization=n * STEP
        )
        for n in range(3)
    ]
    for window, replayed in enumerate(replay(scalers, wanted, STEP)):
        counts, proposals = [2], []
        for load in wanted[window]:
            now = counts[-1]
            proposals.append(min(max(math.ceil(load), 2), 9) if abs(load / now - 1) > 0.1 else now)
            counts.append(max(proposals[-1], min(max(proposals[-window - 1 :]), now)))
        assert replayed.tolist() == counts[1:]
