"""Any text and any amount that the reader lets through can be planned."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kube_sunset.advisor import advise
from kube_sunset.model.errors import BadInputError
from tests.support import objects as make

QUICK = {"plan": {"effort": 0.01}}
TEXTS = st.sampled_from(["", " ", "\0", "a\0", "\0a", "\n", "/", "%s{}", "é" * 300]) | st.text(
    max_size=3
)
WORDS = ("general", "us-east-1a", "m5.xlarge", "shop", "web", "first", "amd64", "ReplicaSet")
AMOUNTS = st.sampled_from([0, 1, 2**31, 10**9, 2**40, 2**50, 2**52])


def cluster(**pod_fields):
    return [
        *(make.node(name) for name in ("first", "second", "third")),
        *make.workload("web", ["first", "second", None], namespace="shop", **pod_fields),
        make.budget("web", namespace="shop"),
    ]


def plan_or_refuse(items):
    with suppress(BadInputError):
        plan = advise(make.situation(items, **QUICK)).plan
        assert len(plan.nodes) == sum(item["kind"] == "Node" for item in items)
        return plan


@settings(max_examples=40)
@given(st.sampled_from(WORDS), TEXTS.filter(lambda text: text not in ("second", "third")))
def test_any_text_as_a_name_or_a_label(word, text):
    plan_or_refuse(json.loads(json.dumps(cluster()).replace(f'"{word}"', json.dumps(text))))


@settings(max_examples=60)
@given(
    st.sampled_from(["cpu", "memory", "ephemeral-storage", "example.com/device"]),
    AMOUNTS,
    AMOUNTS,
    st.sampled_from([(1, 1), (1, 8), (8, 1), (2100, 1), (1, 2100)]),
    st.sampled_from(["first", None]),
    st.sampled_from(["ReplicaSet", "DaemonSet"]),
)
def test_any_sum_of_amounts(resource, offered, asked, counts, node, kind):
    # Thousands are there to overflow, and would only be slow with small amounts.
    containers, pods = counts if asked >= 2**50 else (min(count, 8) for count in counts)
    each = [make.container(f"c{n}", requests={resource: asked}) for n in range(containers)]
    items = cluster() + make.workload("large", [node] * pods, kind=kind, containers=each)
    for item in items[:3]:
        item["status"]["allocatable"][resource] = str(offered)
    plan_or_refuse(items)


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        ([make.node("a", group="\0")], "Node a: .* NUL"),
        ([make.pod("p\0", "a")], "NUL"),
        ([make.pod("p", containers=[make.container(n, memory="4Pi") for n in "ab"])], "Pod de"),
        ([make.pod(f"p{n}", "a", memory="4Pi") for n in range(9)], "pods on node a"),
        ([make.node(f"n{n}", memory="4Pi") for n in range(1025)], "the nodes offer"),
    ],
)
def test_the_refusal_names_the_object(items, cause):
    with pytest.raises(BadInputError, match=cause):
        make.situation(items)


def test_one_pod_that_asks_too_much_for_any_node_is_planned_around():
    assert plan_or_refuse([*cluster(), make.pod("typo", memory="4Pi")]) is not None
