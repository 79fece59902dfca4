"""Dumps as people save them give the same cluster as a clean one."""

import gzip
import io
import json
from dataclasses import replace
from functools import cache
from itertools import groupby

import msgspec
import pytest
import yaml

from kube_sunset.kube.dumps import files
from kube_sunset.kube.snapshot import cluster_from_objects, read_cluster
from tests.kube import every_kind
from tests.support import objects as make
from tests.support.data import cluster_path, read_items

ITEMS = every_kind.items()
CLEAN = cluster_from_objects(ITEMS)
LIST = make.as_list(ITEMS)
LOG = "==== START logs for container c of pod n/p ====\n{not: [json\n==== END logs for c ====\n"


def raw_lists(items):
    """Return lists as the API server gives them, whose items have no kind."""
    for (kind, version), alike in groupby(items, lambda item: (item["kind"], item["apiVersion"])):
        bare = [
            {k: v for k, v in item.items() if k not in ("kind", "apiVersion")} for item in alike
        ]
        yield {"kind": f"{kind}List", "apiVersion": version, "metadata": {}, "items": bare}


def indented(value):
    return msgspec.json.format(json.dumps(value, sort_keys=True), indent=4) + "\n"


def as_yaml(value):
    return yaml.dump(json.loads(json.dumps(value)), Dumper=yaml.CSafeDumper)


FORMS = {
    "kubectl": lambda items: indented(make.as_list(items)),
    "compact": lambda items: json.dumps(make.as_list(items), separators=(",", ":")),
    "array": indented,
    "one object a line": lambda items: "\n".join(map(json.dumps, items)),
    "raw lists": lambda items: "".join(map(json.dumps, raw_lists(items))),
    "raw lists, kind last": lambda items: "".join(map(indented, raw_lists(items))),
    "array of raw lists": lambda items: json.dumps(list(raw_lists(items))),
    "cluster-info dump": lambda items: LOG.join(map(indented, raw_lists(items))) + LOG,
    "yaml": lambda items: as_yaml(make.as_list(items)),
    "yaml documents": lambda items: "# ours\n---\n" + "---\n".join(map(as_yaml, items)) + "---\n",
    "yaml appended": lambda items: "".join(map(as_yaml, raw_lists(items))),
    "yaml cluster-info": lambda items: f"{LOG}---\n".join(map(as_yaml, raw_lists(items))),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_layout(read, form):
    assert read(FORMS[form](ITEMS)) == CLEAN


@cache
def part_of_shop(count):
    items = read_items(cluster_path("shop"))[:count]
    return items, cluster_from_objects(items)


@pytest.mark.parametrize("form", FORMS)
def test_every_layout_when_it_is_read_in_many_stretches(read, monkeypatch, form):
    items, clean = part_of_shop(80 if "yaml" in form else None)
    monkeypatch.setattr(files, "BLOCK_BYTES", 4099)
    cluster = read(FORMS[form](items))
    assert replace(cluster, partial=False, warnings=clean.warnings) == clean


def test_text_that_looks_like_the_start_of_an_object_is_no_boundary(read, monkeypatch):
    decoys = [{"kind": "Pod", "metadata": {"name": "decoy"}}] * 200
    items = [*ITEMS, *(make.pod(f"p{n}", "acme-a", extra=decoys) for n in range(40))]
    monkeypatch.setattr(files, "BLOCK_BYTES", 4099)
    assert read(make.as_list(items)) == cluster_from_objects(items)


@pytest.mark.parametrize("form", ["kubectl", "yaml", "cluster-info dump"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_what_windows_writes(read, form, encoding, pack):
    assert read(pack(FORMS[form](ITEMS).replace("\n", "\r\n").encode(encoding))) == CLEAN


def test_standard_input(monkeypatch):
    packed = gzip.compress(json.dumps(LIST).encode())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(packed)))
    assert read_cluster(["-"]) == CLEAN


def test_a_folder_with_other_files_in_it(tmp_path):
    (tmp_path / "team/web").mkdir(parents=True)
    (tmp_path / "nodes.YAML").write_text(as_yaml(make.as_list(ITEMS[:3])))
    (tmp_path / "team/rest.json.gz").write_bytes(gzip.compress(json.dumps(ITEMS[3:]).encode()))
    (tmp_path / "team/web/logs.txt").write_text("{ panic")
    (tmp_path / "team/web/log.json").write_text('{"level": "info"}\n{"level": "warn"}\n')
    (tmp_path / "errors.json").write_text('["could not list widgets"]')
    (tmp_path / "._nodes.YAML").write_bytes(b"\0\5\x16\7")
    cluster = read_cluster([str(tmp_path)])
    assert replace(cluster, warnings=()) == CLEAN
    assert cluster.warnings[0].startswith("Skipped 3 files")


def test_kinds_that_are_not_used_are_passed_over(read):
    others = [
        make.resource("v1", "Secret", "s", "default", data={"key": "aHVudGVyMg=="}),
        make.resource(
            "longhorn.io/v1beta2", "Node", "acme-a", "longhorn", status={"conditions": {}}
        ),
        make.resource("serving.knative.dev/v1", "Service", "web", "default", spec={"selector": 1}),
    ]
    assert read(make.as_list(ITEMS + others)) == CLEAN


def test_an_empty_list_tells_that_there_are_none(read):
    text = json.dumps(make.as_list([make.node("a"), make.pod("p", "a")]))
    none = '{"kind": "PodDisruptionBudgetList", "apiVersion": "policy/v1", "items": null}'
    unasked = read(text)

    assert "PodDisruptionBudget" in unasked.absent_kinds
    expected = replace(unasked, absent_kinds=unasked.absent_kinds - {"PodDisruptionBudget"})
    assert read(text + none) == expected


def test_an_object_given_twice_counts_once(read):
    assert read(make.as_list(ITEMS + ITEMS)) == CLEAN


@pytest.mark.parametrize("direction", [1, -1])
def test_of_two_versions_the_newer_counts(read, direction):
    versions = [
        make.pod("p", "acme-a", metadata={"resourceVersion": "99"}),
        make.pod("p", "acme-a", metadata={"resourceVersion": "100"}, phase="Succeeded"),
    ]
    assert read(make.as_list(ITEMS + versions[::direction])) == CLEAN


def test_a_hand_written_file_with_anchors_and_bare_numbers(read):
    cluster = read("""
        - kind: Node
          metadata: {name: a, creationTimestamp: 2026-12-01T08:00:00Z, labels: null}
          status: {capacity: {cpu: 4, memory: 8Gi, pods: 110}}
        - &pod
          kind: Pod
          metadata: {name: one}
          spec: {nodeName: a, containers: [{name: app, resources: {limits: {cpu: 0.1}}}]}
        - {<<: *pod, metadata: {name: two}}
    """)

    assert cluster.nodes[0].allocatable["cpu"] == 4000
    assert [pod.key for pod in cluster.pods] == ["default/one", "default/two"]
    assert cluster.pods[1].spec.containers[0].milli_requests == {"cpu": 100}


def test_a_dump_that_seems_to_lack_objects_gets_a_warning(read):
    cluster = read(make.as_list([make.node("a", images={"pause:3": 1}), make.pod("p", "gone")]))

    assert "default/p on gone" in cluster.warnings[0]
    assert "without -A" in cluster.warnings[1]
