"""Single pods' usage, from a real Prometheus to a saved history."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from kube_sunset.advisor import advise_evictions
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.policy.history import HistorySettings
from kube_sunset.service.histories import load_history
from kube_sunset.service.history_file import history_bytes, read_history_file
from tests.eviction.hot_clusters import GIB, named, node, with_usage
from tests.history.past import NOW, PROD
from tests.support.objects import situation, workload
from tests.support.prometheus import write_series

ITEMS = [node("a"), node("b"), *workload("web", "aaa", memory="2Gi")]


def read(prometheus, selector, **options):
    settings = HistorySettings(prometheus=prometheus, selector=selector, days=1)
    return load_history(settings, NOW, **options)


def test_a_pod_counts_once_although_two_servers_and_its_cgroup_report_it(prometheus):
    recent = read(prometheus, PROD, recent=True).recent
    assert (recent.end, recent.pods) == (NOW, ("default/y1", "default/y2"))
    assert recent.amounts[:, :, -1] == pytest.approx(
        np.array([[200, 100 * 2**20], [100, 100 * 2**20]])
    )


@pytest.mark.parametrize(("minutes", "moves"), [(2, 0), (6, 0), (16, 1)])
def test_only_heat_that_lasts_moves_a_pod(prometheus, minutes, moves):
    cluster, ago = f"warm-{minutes}", {int(NOW.timestamp()) - 60 * m: m for m in range(30, -1, -1)}
    for name in ("web-0", "web-1", "web-2"):
        who = {"cluster": cluster, "namespace": "default", "pod": name}
        used = {at: (3.3 if m < minutes else 2.9) * GIB for at, m in ago.items()}
        owned = who | {"owner_kind": "ReplicaSet", "owner_name": "web"}
        series = [
            ("kube_pod_owner", owned, dict.fromkeys(ago, 1)),
            ("container_memory_working_set_bytes", who | {"container": "app"}, used),
        ]
        write_series(prometheus, series)
    history = read(prometheus, f'cluster="{cluster}"', recent=True)
    advice, _ = advise_evictions(replace(situation(ITEMS, now=NOW), history=history))
    assert (advice.usage, len(advice.moves)) == ("history", moves)


def test_a_history_by_workload_stands_in_and_says_so(prometheus):
    items = [node("a", memory="210Mi"), node("b")]
    items += workload("web", "aa", kind="Deployment", memory="10Mi")
    history = read(prometheus, PROD, usage=True)
    advice, _ = advise_evictions(replace(situation(items, now=NOW), history=history))
    assert (advice.usage, named(advice)) == ("workload-history", [[("web-0", "b", "memory")]])
    assert "single pods" in advice.warnings[0]


def test_a_saved_history_keeps_it_and_a_damaged_one_is_refused(tmp_path):
    given, path = with_usage(ITEMS, {"web-0": 3, "web-1": 3, "web-2": 3.5}), tmp_path / "history"
    path.write_bytes(history_bytes(given.history))
    saved = replace(given, history=read_history_file(path))
    assert advise_evictions(saved) == advise_evictions(given) and advise_evictions(saved)[0].moves
    # A history from after --now says nothing of that time.
    assert (
        advise_evictions(replace(saved, now=given.now - timedelta(minutes=1)))[0].usage
        == "requests"
    )

    recent = given.history.recent
    for fault in ({"amounts": -recent.amounts}, {"pods": (*recent.pods, "default/more")}):
        path.write_bytes(history_bytes(replace(given.history, recent=replace(recent, **fault))))
        with pytest.raises(BadInputError, match="history"):
            read_history_file(path)
