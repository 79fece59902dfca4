"""Support bundles, must-gathers and untidy folders, unpacked or not."""

import io
import json
import random
import tarfile
import zipfile
from dataclasses import replace

import pytest
import yaml

from kube_sunset.kube.dumps import folders
from kube_sunset.kube.snapshot import cluster_from_objects, read_cluster
from kube_sunset.model.errors import BadInputError
from tests.support import objects as make

NODE, POD, BUDGET = (
    make.node("a"),
    make.pod("p", "a", namespace="jobs"),
    make.budget("b", healthy=0),
)
CLEAN = cluster_from_objects([NODE, POD])
PLAIN = {"all.json": make.as_list([NODE, POD])}
EVENT = {"involvedObject": {"kind": "Pod", "name": "p"}, "metadata": {"name": "p.1"}}


def typed(kind, *items):
    return {"apiVersion": "v1", "kind": f"{kind}List", "items": items}


def kindless(item):
    return {key: value for key, value in item.items() if key not in ("kind", "apiVersion")}


def as_bytes(name, content):
    if not isinstance(content, str):
        content = json.dumps(content)
        content = yaml.safe_dump(json.loads(content)) if name.endswith("yaml") else content
    return content.encode()


def save(path, files):
    contents = {name: as_bytes(name, content) for name, content in files.items()}
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in contents.items():
                archive.writestr(name, content)
    elif path.suffix:
        with tarfile.open(path, "w:gz") as archive:
            for name, content in contents.items():
                member = tarfile.TarInfo(f"./{name}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    else:
        for name, content in contents.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(content)
    return [str(path)]


@pytest.fixture(params=["dump", "dump.tar.gz", "dump.zip"])
def read_files(request, tmp_path):
    return lambda files: read_cluster(save(tmp_path / request.param, files), allow_partial=False)


LAYOUTS = {
    "bundle": {
        "b/cluster-resources/nodes.json": typed("Node", NODE),
        "b/cluster-resources/pods/jobs.json": typed("Pod", POD),
        "b/cluster-resources/pods-errors.json": "null",
        "b/cluster-resources/pods/logs/jobs/p/app-errors.json": ["no such container"],
        "b/cluster-resources/ingress-errors.json": {"jobs": "not found"},
        "b/cluster-resources/custom-resources/nodes.longhorn.io/l.yaml": (
            "- apiVersion: longhorn.io/v1\n  kind: Node\n  ip: ***HIDDEN***\n  cut: [\n"
        ),
    },
    "older bundle": {
        "cluster-resources/nodes.json": [kindless(NODE)],
        "cluster-resources/pods/jobs.json": [kindless(POD)],
        "cluster-resources/pods/default.json": "null",
        "cluster-resources/events/jobs.json": [EVENT],
    },
    "must-gather": {
        "m/cluster-scoped-resources/core/nodes/a.yaml": NODE,
        "m/namespaces/jobs/core/pods.yaml": typed("Pod", POD),
        "m/namespaces/jobs/pods/p/p.yaml": POD,
        "m/namespaces/jobs/pods/p/app/app/logs/current.log": "{ panic",
    },
    "redacted": {"a.json": NODE, "p.yaml": yaml.safe_dump(POD) + "ip: ***HIDDEN***:80\n"},
}
FOREIGN = {
    "pods.json": {"kind": "Table", "rows": [{"object": {"kind": "Pod"}}]},
    "nodes.yaml": "NAME   STATUS\na      Ready\n",
    "error.json": {"kind": "Status", "message": "widgets not found"},
    "app.json": '{"level": "info"}\npanic: oh\n',
    "pods/app.json": "starting\n",
    "events.json": json.dumps(make.as_list([EVENT]))[:-9],
    "values.yaml": "image: {{ .Values.image }}\n\t- no",
    "package.json": {"metadata": {"name": "tool"}},
    "empty.json": "",
    "notes.txt": "kind: Pod",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_cluster(read_files, layout):
    assert replace(read_files(LAYOUTS[layout]), warnings=()) == CLEAN


@pytest.mark.parametrize("name", FOREIGN)
def test_a_foreign_file_is_skipped_and_counted(read_files, name):
    warning = f"Skipped 1 file with no Kubernetes objects: {name}."
    assert read_files(PLAIN | {name: FOREIGN[name]}) == replace(CLEAN, warnings=(warning,))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("more.json", json.dumps(make.as_list([BUDGET]))[:-30]),
        ("more.yaml", yaml.safe_dump(make.as_list([POD]))[:-30]),
        ("more.json", POD | {"spec": 1}),
        ("more.json", POD | {"kind": "POD"}),
        ("pods.json", ""),
        ("pods.json", "garbage"),
        ("cluster-resources/pods/shop.json", json.dumps([kindless(POD)])[:-30]),
    ],
)
def test_a_damaged_file_of_a_needed_kind_is_an_error(read_files, name, content):
    with pytest.raises(BadInputError, match=f": {name}: "):
        read_files(PLAIN | {name: content})


@pytest.mark.parametrize(
    "report",
    [
        {"cluster-resources/pod-disruption-budgets-errors.json": {"jobs": "timed out"}},
        {"x.json": {"kind": "Status", "message": "poddisruptionbudgets.policy is forbidden"}},
        {"pdb.json": "error: You must be logged in to the server"},
    ],
)
def test_an_error_report_makes_its_kind_unreadable(read_files, report):
    others = {
        "cluster-resources/pod-disruption-budgets/a.json": {"kind": "PodDisruptionBudgetList"}
    }
    cluster = read_files(PLAIN | others | report)
    assert cluster.forbidden_kinds == {"PodDisruptionBudget"}
    assert "could not be collected" in cluster.warnings[-1]
    assert "403" not in str(cluster.warnings)


def test_an_error_report_about_pods_makes_the_dump_partial(read_files):
    with pytest.raises(BadInputError, match=r"pods are missing.*pods-errors\.json"):
        read_files(PLAIN | {"cluster-resources/pods-errors.json": {"shop": "forbidden"}})


def test_redacted_node_names_are_refused(read_files):
    with pytest.raises(BadInputError, match="redacted"):
        read_files(PLAIN | {"n.json": make.node("***HIDDEN***")})


def test_too_many_files_are_refused(read_files, monkeypatch):
    monkeypatch.setattr(folders, "MAX_FILES", 1)
    with pytest.raises(BadInputError, match="limit"):
        read_files(PLAIN | {"log.txt": ""})


@pytest.mark.parametrize("name", ["dump.tgz", "dump.zip"])
def test_an_archive_that_expands_too_much_is_refused(tmp_path, name):
    with pytest.raises(BadInputError, match="400 times"):
        read_cluster(save(tmp_path / name, PLAIN | {"blank.json": " " * 2**25}))


@pytest.mark.parametrize("name", ["dump.tgz", "dump.zip"])
def test_a_cut_or_damaged_archive_is_refused_or_read_rightly(tmp_path, name):
    path, chance = tmp_path / name, random.Random(1)
    paths = save(path, {"a.json": NODE, "p.json": POD})
    whole = path.read_bytes()
    for at in range(0, len(whole), 3):
        path.write_bytes(whole[:at])
        with pytest.raises(BadInputError):
            read_cluster(paths)
        path.write_bytes(whole[:at] + chance.randbytes(1) + whole[at + 1 :])
        try:
            assert read_cluster(paths) == CLEAN
        except BadInputError as error:
            assert str(error).isprintable()
