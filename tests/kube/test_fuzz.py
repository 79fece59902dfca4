"""Whatever the input, the reader gives a cluster or one line of complaint."""

import copy
import io
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from kube_sunset.kube.snapshot import cluster_from_objects, read_cluster
from kube_sunset.model.errors import BadInputError
from kube_sunset.service.snapshots import write_snapshot
from tests.kube import every_kind
from tests.support import objects as make

OBJECTS = every_kind.items()
SMALL = make.as_list([make.node("a"), make.pod("p", "a")])

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)


def paths(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from paths(value[key], (*path, key))


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "dump"


def read_or_refuse(dump, content):
    dump.write_bytes(content)
    stripped = io.BytesIO()
    try:
        cluster = read_cluster([str(dump)], stripped)
    except BadInputError as error:
        assert str(error).isprintable()
        return
    write_snapshot(io.BytesIO(), [str(dump)], anonymize=True)
    dump.write_bytes(stripped.getvalue())
    assert read_cluster([str(dump)]) == cluster


@settings(max_examples=200)
@given(st.sampled_from(list(paths(OBJECTS))), values)
def test_any_value_in_any_field(dump, path, value):
    changed = parent = {path[0]: copy.deepcopy(OBJECTS[path[0]])}
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    document = make.as_list([*SMALL["items"], *changed.values()])
    read_or_refuse(dump, json.dumps(document).encode())


@settings(max_examples=200)
@given(
    st.sampled_from([json.dumps(SMALL).encode(), yaml.safe_dump(SMALL).encode()]),
    st.integers(0, 1500),
    st.integers(0, 30),
    st.binary(max_size=4) | st.text('{}[]",:-&*!?|<\\ \n0', max_size=6).map(str.encode),
)
def test_any_damage_to_the_text(dump, text, at, length, insert):
    read_or_refuse(dump, text[:at] + insert + text[at + length :])


@given(st.binary(max_size=60))
def test_any_bytes(dump, content):
    read_or_refuse(dump, content)


@given(
    st.sampled_from(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]) | st.text(max_size=3),
    st.none() | st.lists(st.integers().map(str) | st.text(max_size=3), max_size=2),
    st.integers().map(str) | st.text(max_size=3),
)
def test_a_selector_and_its_opposite_never_both_match(operator, wanted, label):
    opposite = {"In": "NotIn", "Exists": "DoesNotExist", "Gt": "Lt"}.get(operator, "Unknown")
    expressions = [{"key": "k", "operator": op, "values": wanted} for op in (operator, opposite)]
    budget = make.budget("b", selector={"matchExpressions": expressions})
    assert not cluster_from_objects([budget]).budgets[0].selector.matches({"k": label})


@given(st.sampled_from(["", "aws:///", "aws:///us-east-1a/", "aws:////i-"]), st.text(max_size=20))
def test_an_instance_id_is_the_plain_end_of_the_provider_id(prefix, rest):
    node = make.node("a") | {"spec": {"providerID": prefix + rest}}
    instance = cluster_from_objects([node]).nodes[0].instance_id
    if instance is not None:
        assert (prefix + rest).endswith(instance)
        assert instance.isascii()
        assert instance.removeprefix("i-").isalnum()
