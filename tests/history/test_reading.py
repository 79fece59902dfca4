from datetime import timedelta

import numpy as np
import pytest

from kube_sunset.model.errors import BadInputError
from kube_sunset.model.recording import joined
from kube_sunset.prometheus.reading import read_history
from kube_sunset.service.histories import with_coverage
from tests.history.past import MIB, NOW, PROD

HOUR = timedelta(hours=1)


def counts(history):
    return {
        (each.kind, each.name): {int(step): row[step] for step in np.flatnonzero(row)}
        for each, row in zip(history.workloads, history.replicas, strict=True)
    }


def cpu(periods):
    return [(each.first_step, each.requests["cpu"]) for each in periods]


def test_replicas_go_by_owner_and_keep_short_peaks_but_no_finished_pods(history):
    assert counts(history) == {
        ("Deployment", "web"): {step: 2 for step in range(36) if step not in (30, 31)} | {6: 9},
        ("Rollout", "gone"): dict.fromkeys(range(6), 1),
        ("CronJob", "report"): {8: 1},
        ("Job", ""): {12: 2, 13: 2},
        ("Pod", ""): {0: 1},
        ("Workflow", ""): {1: 1},
    }


def test_requests_have_sidecars_and_follow_a_rollout(history):
    rows = {each.kind: each for each in history.workloads}
    assert cpu(rows["Deployment"].periods) == [(0, 550), (24, 300)]
    assert cpu(rows["Job"].periods) == [(12, 2000)]
    assert rows["CronJob"].nodes == ("b",)


def test_a_node_lives_through_a_gap(history):
    lives = [(n.name, n.first_step, n.end_step, n.group, n.zone) for n in history.nodes]
    assert lives == [("a", 0, 36, "pool", "us-east-1b"), ("b", 8, 12, "", "us-east-1b")]
    assert history.nodes[0].allocatable == {"cpu": 3920}


def test_usage_counts_each_container_once(history):
    app, proxy = (c for c in history.containers if history.workloads[c.workload].name == "web")
    usage = history.usage_of(app)
    at_rest = [usage.cpu_total[9], usage.cpu_max[9], usage.throttled_percent[9], usage.measured[9]]
    assert at_rest == pytest.approx([300, 200, 10, 2], rel=0.003)
    assert usage.memory_max[3:6] / MIB == pytest.approx([100, 400, 100], rel=0.003)
    assert np.isnan(usage.cpu_total[30:32]).all()
    assert (usage.memory_kills[4], np.nansum(usage.memory_kills)) == (1, 1)
    assert np.flatnonzero(usage.pod_starts > 0).tolist() == [0, 23]
    assert app.images == ((0, "web:1"), (12, "web:2"))
    assert app.limits[0].requests == {"memory": 512 * MIB}
    assert cpu(proxy.requests) == [(0, 50)]
    assert np.isnan(history.usage_of(proxy).cpu_total).all()


def test_short_retention_and_gaps_are_stated(history):
    short, gaps = with_coverage(history, 14).warnings
    assert "starts at 2025-06-01T21:05:00Z, so it has 0.1 of the 14 days" in short
    assert "no data for 0.2 hours" in gaps


def test_missing_series_are_stated(client):
    sparse = read_history(client, 'cluster="sparse"', NOW, HOUR)
    assert set(counts(sparse)["StatefulSet", "db"].values()) == {1}
    assert sparse.workloads[0].periods == ()
    assert "so past requests are unknown" in " ".join(sparse.warnings)


@pytest.mark.parametrize(
    ("selector", "message"),
    [("", 'several clusters.*such as cluster="prod" or'), ('cluster="x"', "has no kube_pod_owner")],
)
def test_the_selector_must_pick_one_cluster(client, selector, message):
    with pytest.raises(BadInputError, match=message):
        read_history(client, selector, NOW, HOUR)


def test_two_stretches_join_into_what_one_reading_gives(client, history):
    old, new = history.until(NOW - HOUR), read_history(client, PROD, NOW, 2 * HOUR)
    whole = joined(old, new, 3 * HOUR)
    assert (counts(whole), whole.nodes) == (counts(history), history.nodes)
    assert [w.periods for w in whole.workloads] == [w.periods for w in history.workloads]
    recent = joined(old, new, 2 * HOUR)
    assert (recent.start, counts(recent)) == (new.start, counts(new))
