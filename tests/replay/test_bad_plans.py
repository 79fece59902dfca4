"""A replay is worth something only if a bad plan fails it."""

import pytest

from tests.support.objects import budget, node, pod, workload
from tests.support.replay import replay

NODES = [node("a", cpu="8"), node("b", cpu="4"), node("c", cpu="3")]
WEB = workload("web", ["a"])


def draining_a(*pods, retire=("a",), **fields):
    evictions = [{"namespace": "default", "name": name} for name in pods]
    return {"steps": [{"cordon": ["a"], "evict": evictions, "retire": retire}], **fields}


BAD_PLANS = {
    # The two fit exactly, if the larger goes first.
    "large-0 is stranded": (
        [*workload("small", ["a"], cpu="3"), *workload("large", ["a"], cpu="4")],
        draining_a("small-0", "large-0"),
    ),
    "low-0 was preempted": (
        [*workload("high", ["a"], cpu="4", priority=9), *workload("low", ["b"])],
        draining_a("high-0"),
    ),
    "web-0 was refused": ([*WEB, budget("web", allowed=0, healthy=1)], draining_a("web-0")),
    "bare may not be evicted": ([pod("bare", "a")], draining_a("bare")),
    "a still runs web-0": (WEB, draining_a()),
    "a is cordoned and never retired": (WEB, draining_a("web-0", retire=())),
    "the plan claims $0.100/h": (WEB, draining_a("web-0", cost={"hourly_after": 0.1})),
}


@pytest.mark.parametrize("fault", BAD_PLANS)
def test_fault_is_found(plane, fault):
    items, plan = BAD_PLANS[fault]
    # A preemptor waits for its victim to go and then backs off, so it needs the usual patience.
    patience = {} if "preempted" in fault else {"patience": 1}
    faults = replay(NODES + items, plan, plane=plane, **patience)["faults"]
    assert any(fault in found for found in faults), faults
