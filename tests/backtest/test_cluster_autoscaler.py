"""The model of Cluster Autoscaler, rule by rule. An m5.xlarge has 3920m."""

from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from kube_sunset.backtest.settings import THRESHOLD, present_flags
from kube_sunset.model.frozen import FrozenMap
from kube_sunset.model.history import PastWorkload, RequestPeriod
from tests.backtest.days import ZONES, autoscaler, generated_demand, node_of, objects_of
from tests.backtest.runs import backtest, scaled
from tests.support import objects as k8s

BURST = [1] * 6 + [3] * 6 + [1] * 12
NOT_SAFE = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}


def web(cpu="3", **fields):
    return [k8s.node("a"), *k8s.workload("web", ["a"], kind="Deployment", cpu=cpu, **fields)]


def leftovers(**fields):
    """Each of two nodes has a small pod, beside a large one that leaves after six hours."""
    items = [*web("2"), *k8s.workload("small", ["a"], kind="Deployment", cpu="1500m", **fields)]
    return items, {"web": [0] * 2 + [2] * 4 + [0] * 18, "small": [2] * 24}


def test_nodes_come_with_the_pods_and_go_after_the_unneeded_time():
    run, nodes, _ = backtest(scaled(web(), {"web": BURST}))
    assert nodes[5:14] == [1, 3, 3, 3, 3, 3, 3, pytest.approx(1 + 2 / 6, abs=0.02), 1]
    assert (run.evictions, run.waiting_pod_hours) == (0, pytest.approx(2 * 2 / 60))


@pytest.mark.parametrize(
    ("flags", "hours"),
    [
        ({"scale-down-unneeded-time": "3h"}, 9),
        ({"scale-down-delay-after-add": "8h"}, 8),
        ({"scale-down-enabled": "false"}, 24),
    ],
)
def test_timers_keep_nodes(flags, hours):
    assert backtest(scaled(web(), {"web": BURST}), flags).nodes.count(3) == hours


@pytest.mark.parametrize(("threshold", "left"), [("0.3", 2), ("0.5", 1)])
def test_only_a_node_under_the_threshold_is_drained(threshold, left):
    assert backtest(scaled(*leftovers()), {THRESHOLD: threshold}).nodes[-1] == left


def test_a_pod_that_is_not_safe_to_evict_holds_its_node():
    items, replicas = leftovers(annotations=NOT_SAFE, affinity=k8s.apart("other"))
    run, nodes, _ = backtest(scaled(items, replicas))
    assert (nodes[-1], run.evictions) == (2, 0)


@pytest.mark.parametrize(
    ("spec", "left"), [({"minAvailable": "100%"}, 2), ({"minAvailable": 1}, 1)]
)
def test_a_budget_goes_by_the_replicas_of_the_moment(spec, left):
    items, replicas = leftovers()
    budget = k8s.budget("small", allowed=0, healthy=1, **spec)
    assert backtest(scaled([*items, budget], replicas)).nodes[-1] == left


def test_sizes_bind_and_pods_beyond_the_maximum_are_stranded():
    sizes = {"general": {"min_size": 2, "max_size": 2}}
    situation = scaled(web(), {"web": BURST}, groups=sizes)
    run, nodes, _ = backtest(situation)
    assert ({*nodes}, run.stranded_pod_hours) == ({2}, 6)


@pytest.mark.parametrize(
    ("expander", "memory", "chosen"),
    [
        ("least-waste", "1Gi", "c5.xlarge"),
        ("least-nodes", "1Gi", "m5.4xlarge"),
        ("price", "1Gi", "c5.xlarge"),
    ],
)
def test_the_expander_chooses_the_group(expander, memory, chosen):
    items = [
        k8s.node("a", instance_type="c5.xlarge", group="small"),
        k8s.node("b", instance_type="m5.4xlarge", group="large"),
        *k8s.workload("web", [], kind="Deployment", cpu="3500m", memory=memory),
    ]
    situation = scaled(items, {"web": [0] * 6 + [3] * 6 + [0] * 12})
    assert backtest(situation, {"expander": expander}).launched == {chosen}


def test_a_group_that_spans_zones_grows_evenly():
    items = [k8s.node(zone, zone=zone) for zone in ZONES] + web()[1:]
    situation = scaled([*items, k8s.node("a")], {"web": [9] * 24})
    assert backtest(situation).run.nodes[:, -1].tolist() == [3, 3, 3]


def test_a_node_with_a_pod_that_no_new_node_takes_stays():
    pinned = k8s.workload("local", ["b"], nodeSelector={k8s.HOSTNAME: "b"})
    run, nodes, _ = backtest(scaled([*web(), k8s.node("b"), *pinned], {"web": [0] * 24}))
    assert ({*nodes}, run.stranded_pod_hours) == ({1}, 0)


def test_earlier_requests_and_deleted_workloads_are_replayed():
    situation = scaled(web("1"), {"web": [3] * 24})
    history = situation.history
    large, small = (FrozenMap({"cpu": cpu, "memory": 2**27}) for cpu in (3000, 1000))
    periods = (RequestPeriod(0, large), RequestPeriod(8, small))
    gone = PastWorkload("default", "Deployment", "gone", periods[:1])
    history = replace(
        history,
        workloads=(structs.replace(history.workloads[0], periods=periods), gone),
        replicas=np.array([[3] * 24, [2] * 4 + [0] * 20], np.uint16),
    )
    nodes = backtest(replace(situation, history=history)).nodes
    assert (nodes[2], nodes[6], nodes[-1]) == (5, 3, 1)


def test_steps_with_no_data_are_left_out_and_never_free():
    situation = scaled(web(), {"web": [3] * 12 + [0] * 6 + [3] * 6})
    observed = situation.history.replicas[0] > 0
    situation = replace(situation, history=replace(situation.history, observed=observed))
    assert backtest(situation).nodes == [3] * 18


def test_flags_are_read_from_the_deployment():
    flags = {THRESHOLD: "0.65", "expander": "priority", "scale-down-unneeded-time": "$(WAIT)"}
    found = present_flags(k8s.situation([k8s.node("a"), *autoscaler(flags, "a")]).cluster)
    assert found.flags == {THRESHOLD: "0.65", "expander": "priority"}
    assert found.deployment == "default/cluster-autoscaler"
    assert "scale-down-unneeded-time cannot be read" in found.warnings[0]
    assert "not modelled" in found.warnings[1]


@pytest.mark.parametrize("seed", range(5))
def test_any_run_holds_its_pods_and_repeats_itself(seed):
    workloads = generated_demand(seed, days=1, count=16)
    items = [node_of(f"{g}-{z}", g, "m5.2xlarge", z) for g in ("general", "memory") for z in ZONES]
    items += [each for workload in workloads for each in objects_of(workload, [])]
    situation = scaled(items, {each["name"]: each["replicas"] for each in workloads})
    flags = {THRESHOLD: str(0.5 + seed / 10)}
    run, nodes, _ = backtest(situation, flags, seed=seed)
    cpu = sum(np.array(each["replicas"]) * each["cpu"] for each in workloads)
    assert run.stranded_pod_hours == 0
    assert (np.array(nodes) * 7910 >= cpu).all()
    assert backtest(situation, flags, seed=seed).nodes == nodes
