"""Bad input gets one line that names the file, the object and the cause."""

import gzip
import json
import tracemalloc

import pytest
import yaml

from kube_sunset.kube import assembly
from kube_sunset.kube.dumps import files
from kube_sunset.kube.snapshot import read_cluster
from kube_sunset.model.errors import BadInputError
from tests.support import objects as make

NODE, POD = make.node("a"), make.pod("p", "a")
TEXT = json.dumps(make.as_list([NODE, POD]))
YAML = yaml.safe_dump(json.loads(TEXT))
LAUGHS = "a0: &a0 [lol, lol]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40)
)


def with_node(*items):
    return make.as_list([NODE, *items])


CASES = {
    "empty": ("", "it is empty"),
    "blank": (" \r\n" * 200, "it is empty"),
    "cut json": (TEXT[:-40], "cut off"),
    "cut yaml": (YAML[: YAML.index("    nodeName")], "cut off"),
    "cut gzip": (gzip.compress(TEXT.encode())[:-20], "cut off"),
    "cut utf-16": (TEXT.encode("utf-16")[:-41], "cut off"),
    "cut log": (TEXT + "\n==== START logs for container c ====\nhello", "cut off"),
    "damaged gzip": (b"\x1f\x8b" + b"x" * 40, "gzip file is damaged"),
    "damaged json": (TEXT.replace('"Pod",', '"Pod",,'), '"Pod",,'),
    "damaged yaml": ("items:\n- a: [\n}", "line 3"),
    "binary": (b"PK\3\4\x14\xff\xfe" * 9, "neither JSON nor YAML"),
    "prose": ("hello there", "plain text"),
    "table": ("NAME   STATUS   ROLES\na      Ready    <none>\n", "-o json"),
    "wide table": ("NAMESPACE   NAME   READY\nweb   web-0   1/1\n", "-o json"),
    "description": ("Name:         a\nRoles:        <none>\n", "-o json"),
    "kubectl error": ("Error from server (Forbidden): no\n", "Forbidden"),
    "saved 403": ({"kind": "Status", "code": 403, "message": "pods is forbidden"}, "is forbidden"),
    "other json": ({"schema_version": 1, "steps": []}, "no Kubernetes objects"),
    "items is text": ({"kind": "List", "items": "none"}, ".items"),
    "item is a number": (with_node(POD, 5), "no kind"),
    "item with no kind": ([NODE, POD, {"metadata": {"name": "q"}}], "no kind"),
    "object with no kind": (TEXT + '{"metadata": {"name": "q"}}', "q has no kind"),
    "kind in lower case": (with_node(POD | {"kind": "pod"}), "must be written Pod"),
    "past 64 bits": (TEXT.replace('"100m"', "9" * 30), "Pod default/p"),
    "no name": (with_node(POD | {"metadata": {}}), "metadata.name is missing"),
    "no nodes": (make.as_list([POD]), "no nodes"),
    "no pods": (with_node(), "every node would look empty"),
    "no containers": (with_node(make.pod("p", "a", containers=[])), "$.spec.containers"),
    "wrong type": (
        with_node(make.pod("p", "a", priority="high")),
        "Pod default/p: Expected `int | null`, got `str` - at `$.spec.priority`",
    ),
    "bad quantity": (with_node(make.pod("p", memory="2GB")), "Pod default/p: memory: '2GB' is not"),
    "negative": (with_node(make.pod("p", cpu="-1")), "Pod default/p: cpu: the quantity -1 is neg"),
    "absurd": (make.as_list([make.node("a", memory="5Ei"), POD]), "Node a: memory: the quantity"),
    "absurd time": (
        with_node(make.pod("p", metadata={"deletionTimestamp": "9999-12-31T23:59:59Z"})),
        "absurd",
    ),
    "escape in a name": (with_node(make.pod("p\n\x1b[2J", cpu="x")), r"p\n\x1b[2J"),
    "two versions": (with_node(POD, make.pod("p", "a", cpu="2")), "default/p: it is given twice"),
    "two clusters": (
        with_node(
            *(make.resource("v1", "Namespace", "kube-system", metadata={"uid": u}) for u in "12")
        ),
        "two clusters",
    ),
    "first page only": (
        json.dumps(NODE)
        + json.dumps({"kind": "PodList", "metadata": {"continue": "x"}, "items": [POD]}),
        "more pages",
    ),
    "newer snapshot": (with_node(POD) | {"kubeSunset": {"version": 2}}, "newer kube-sunset"),
    "deep json": ('{"items": ' + "[" * 200_000, "nested"),
    "deep yaml": ("items: " + "[" * 101 + "]" * 101, "nested more than 100"),
    "deeper yaml": ("items: " + "[" * 200_000, "nest"),
    "aliases": (LAUGHS, "aliases"),
    "alias loop": ("items: [&a [*a]]", "refers to itself"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_message_names_the_cause(refusal, case):
    content, cause = CASES[case]
    assert cause in refusal(content)


def test_a_missing_file_and_an_empty_folder(tmp_path):
    with pytest.raises(BadInputError, match=r"gone\.json: No such file"):
        read_cluster([str(tmp_path / "gone.json")])
    with pytest.raises(BadInputError, match="no Kubernetes objects"):
        read_cluster([str(tmp_path)])


def test_a_bad_file_in_a_folder_is_named(tmp_path):
    (tmp_path / "all.json").write_text(TEXT)
    (tmp_path / "more.json").write_text(TEXT[:99])
    with pytest.raises(BadInputError, match=r"more\.json: the JSON is cut off"):
        read_cluster([str(tmp_path)])


@pytest.mark.parametrize("start", [b"", b'{"items": [', b"items: "])
@pytest.mark.parametrize("filler", [b" ", b"a"])
def test_a_gzip_bomb_is_refused_in_little_memory(refusal, start, filler):
    ten_gigabytes = gzip.compress(start) + gzip.compress(filler * 10**7) * 1000
    tracemalloc.start()
    try:
        assert "limit" in refusal(ten_gigabytes)
        assert tracemalloc.get_traced_memory()[1] < 100 * 2**20
    finally:
        tracemalloc.stop()


def test_an_endless_object_is_refused(refusal):
    assert "larger than 32 MiB" in refusal(b'{"items": [{"kind": "' + b"a" * 40 * 2**20)


def test_too_many_bytes_are_refused(refusal, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", len(TEXT) - 1)
    assert "limit" in refusal(TEXT)
    assert "limit" in refusal(gzip.compress(TEXT.encode()))


def test_too_many_objects_are_refused(refusal, monkeypatch):
    monkeypatch.setattr(assembly, "MAX_OBJECTS", 1)
    assert "more than 1 objects" in refusal(TEXT)
