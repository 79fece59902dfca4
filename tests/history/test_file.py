import io
import zipfile
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

import kube_sunset
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.history import workload_key
from kube_sunset.model.recording import joined, of_moment
from kube_sunset.service.history_file import history_bytes, parse_history, read_history_file
from tests.history.past import NOW, NOW_FLAG
from tests.support import objects
from tools.make_sample_history import DATA, sample_history

HOUR = timedelta(hours=1)
ITEMS = [objects.node("a"), *objects.workload("web", ["a", "a"], kind="Deployment")]


@pytest.fixture
def saved(history, tmp_path):
    path = tmp_path / "saved.history"
    path.write_bytes(history_bytes(history))
    return path


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_it_reads_back_up_to_now_and_usage_only_on_request(history, saved, dump):
    snapshot = dump(ITEMS)[1]
    assert kube_sunset.load(snapshot, history=saved, now=NOW).history.containers == ()
    cut = kube_sunset.load(snapshot, history=saved, now=NOW - HOUR, usage=True).history
    np.testing.assert_array_equal(cut.replicas, history.replicas[:, :24])
    again = parse_history(io.BytesIO(history_bytes(cut)), "cut", usage=True)
    before, after = (each.usage_of(each.containers[1]).cpu_max for each in (history, again))
    np.testing.assert_array_equal(after, before[:24])
    with pytest.raises(BadInputError, match="has no data up to"):
        kube_sunset.load(snapshot, history=saved, now=NOW - 9 * HOUR)


def test_no_damage_changes_what_is_read(history):
    whole = history_bytes(history)
    refused = 0
    for at in range(0, len(whole), 11):
        damaged = whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]
        try:
            assert history_bytes(parse_history(io.BytesIO(damaged), "file", usage=True)) == whole
        except BadInputError:
            refused += 1
    assert refused > len(whole) / 22


def test_a_newer_version_and_parts_that_disagree_are_refused(cli, history, saved, dump):
    flags = ("plan", *dump(ITEMS, NOW_FLAG[1]), "--history", saved)
    saved.write_bytes(history_bytes(replace(history, workloads=history.workloads[1:])))
    assert "a damaged one" in cli(*flags).refusal
    with zipfile.ZipFile(saved, "w") as archive:
        archive.writestr("history.json", '{"schema_version": 2}')
    assert "Upgrade kube-sunset" in cli(*flags).refusal


def test_another_clusters_history_is_refused(cli, saved, dump):
    other = dump(
        [objects.node("n"), *objects.workload("api", ["n"], kind="Deployment")], NOW_FLAG[1]
    )
    assert "of another cluster" in cli("plan", *other, "--history", saved).refusal


def test_it_is_anonymised_with_its_snapshot(cli, saved, dump, tmp_path):
    masked, snapshot = tmp_path / "masked.history", tmp_path / "masked.json"
    flags = ("--anonymize", "--history", saved, "--history-output", masked)
    snapshot.write_text(cli("snapshot", *dump(ITEMS)[:2], *flags).out)
    situation = kube_sunset.load(snapshot, history=masked, now=NOW)
    cluster, history = situation.cluster, situation.history
    assert workload_key(cluster, cluster.pods[0]) in [each.key for each in history.workloads]
    assert history.nodes[0].name == cluster.nodes[0].name
    content = b"".join(members(masked.read_bytes()).values())
    assert not [name for name in (b"web", b"report", b"default", b"proxy") if name in content]


def test_runs_keep_an_hours_highest_count_and_leave_other_hours_unknown():
    def run(minutes, replicas):
        items = [objects.node("a"), *objects.workload("web", ["a"] * replicas)]
        return of_moment(objects.situation(items, now=NOW + timedelta(minutes=minutes)), HOUR)

    history = run(0, 3)
    for later in (run(30, 1), run(125, 2)):
        history = joined(history, later, 24 * HOUR)
    assert history.observed.tolist() == [True, False, True]
    assert history.replicas.tolist() == [[3, 0, 2]]
    assert [(node.first_step, node.end_step) for node in history.nodes] == [(0, 3)]
    assert joined(history, run(60 * 50, 1), 24 * HOUR).replicas.sum() == 1


def test_the_bundled_history_is_what_its_generator_makes():
    bundled, made = read_history_file(DATA / "sample.history"), sample_history()
    assert (bundled.source, bundled.workloads) == ("generated", made.workloads)
    np.testing.assert_array_equal(bundled.replicas, made.replicas)
