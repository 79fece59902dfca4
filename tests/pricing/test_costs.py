"""The divided bill. An m5.xlarge has 4 cpu and 16 GiB, and costs $140.16 a month."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kube_sunset.explain.costs import divide_bill
from kube_sunset.pricing.bill import Bill
from kube_sunset.pricing.prices import Prices
from kube_sunset.pricing.splitting import BASE_RATES, split_by_resource
from tests.rightsizing import usage
from tests.support.data import SHAPES, cluster_path, read_items
from tests.support.objects import INSTANCE_TYPE, namespace, node, pod, situation, workload

NODE = 140.16
QUARTER = {"cpu": "1", "memory": "4Gi"}
VIEWS = ("namespace", "workload", "node-group", "label:app")
COMMITMENTS = [
    {"kind": "compute", "hourly": 0.2, "discount": 30},
    {"kind": "instance", "family": "m5", "hourly": 0.1, "discount": 40},
    {"kind": "reserved", "type": "m5.large", "count": 3, "discount": 50},
    {"kind": "reserved", "type": "r5.large", "count": 1, "discount": 50},
]
TEAMS = [
    node("a"),
    node("b", group="batch"),
    *workload("web", "aa", namespace="shop", kind="Deployment", labels={"team": "x"}, **QUARTER),
    *workload("etl", "b", namespace="data", **QUARTER),
    *workload("logs", "ab", namespace="ops", kind="DaemonSet", **QUARTER),
    namespace("data", {"team": "y"}),
]


def in_nodes(costs):
    amounts = {row.name: row.monthly for row in costs.rows} | {"idle": costs.idle_monthly}
    return {name: round(amount / NODE, 3) for name, amount in amounts.items()}


def cents(costs):
    return sum(round(100 * row.monthly) for row in costs.rows) + round(100 * costs.idle_monthly)


def test_opencosts_example_of_splitting_a_price():
    split = split_by_resource(np.array([35.0]), np.array([[30, 30, 10]]) / BASE_RATES)
    assert split.tolist() == [pytest.approx([15, 15, 5])]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"shop": 0.5, "ops": 0.5, "data": 0.25, "idle": 0.75}),
        ({"daemonsets": "apart"}, {"shop": 0.5, "(DaemonSets)": 0.5, "data": 0.25, "idle": 0.75}),
        ({"daemonsets": "share"}, {"shop": 0.75, "data": 0.5, "idle": 0.75}),
        ({"idle": "share"}, {"shop": 0.75, "ops": 0.5, "data": 0.75, "idle": 0}),
        ({"idle": "share", "daemonsets": "share"}, {"shop": 1, "data": 1, "idle": 0}),
        ({"by": "node-group"}, {"general": 0.75, "batch": 0.5, "idle": 0.75}),
        ({"by": "node-group", "idle": "share"}, {"general": 1, "batch": 1, "idle": 0}),
        ({"by": "label:team"}, {"x": 0.5, "y": 0.25, "(no team label)": 0.5, "idle": 0.75}),
        (
            {"by": "workload"},
            {
                "Deployment shop/web": 0.5,
                "DaemonSet ops/logs": 0.5,
                "ReplicaSet data/etl": 0.25,
                "idle": 0.75,
            },
        ),
    ],
)
def test_each_view(options, expected):
    assert in_nodes(divide_bill(situation(TEAMS), **options)) == expected


def test_a_gpu_carries_most_of_its_nodes_price():
    gpu = {"nvidia.com/gpu": "1"}
    items = [node("a", allocatable=gpu), pod("p", "a", cpu=None, memory=None, requests=gpu)]
    share = 0.95 / (0.95 + 4 * 0.031611 + 16 * 0.004237)
    assert divide_bill(situation(items)).rows[0].monthly == pytest.approx(NODE * share, abs=0.01)


def test_pods_that_hold_no_room_cost_nothing():
    idle = [pod("waits", **QUARTER), pod("done", "a", phase="Succeeded", **QUARTER)]
    assert in_nodes(divide_bill(situation([node("a"), *idle]), idle="share")) == {"idle": 1}


def test_a_container_costs_the_larger_of_request_and_usage_for_each_resource():
    items = [node("a"), *workload("web", "a", kind="Deployment", **QUARTER)]
    [row] = divide_bill(usage.situation(items, usage.used(cpu=2000, memory=1024, measured=1))).rows
    assert (row.cpu_requested_m, row.memory_requested_bytes) == (1000, 2**32)
    assert (row.cpu_used_m, row.memory_used_bytes) == pytest.approx((2000, 2**30), rel=0.02)
    share = (2 * 0.031611 + 4 * 0.004237) / (4 * 0.031611 + 16 * 0.004237)
    assert row.monthly == pytest.approx(NODE * share, rel=0.02)


def test_a_node_of_unknown_price_is_counted_and_not_free():
    items = [node("a"), node("b", instance_type="z9.huge"), *workload("web", "ab", **QUARTER)]
    costs = divide_bill(situation(items))
    assert (costs.total_monthly, costs.unpriced_nodes, costs.rows[0].unpriced_pods) == (NODE, 1, 1)


def test_a_family_pays_for_its_own_reservation_and_spot_for_no_commitment():
    spot = {"eks.amazonaws.com/capacityType": "SPOT"}
    items = [
        node("a", group="reserved"),
        node("b", group="planned", instance_type="c5.xlarge"),
        node("c", group="spot", labels=spot),
    ]
    commitments = [
        {"kind": "reserved", "type": "m5.xlarge", "count": 3, "discount": 50},
        {"kind": "compute", "hourly": 0.1, "discount": 50},
    ]
    costs = divide_bill(situation(items, commitments=commitments), "node-group", idle="share")
    rows = {row.name: row.monthly for row in costs.rows}
    assert rows == pytest.approx({"reserved": 1.5 * NODE, "planned": 73, "spot": NODE})
    assert costs.list_monthly == pytest.approx(2 * NODE + 0.17 * 730)


@pytest.mark.parametrize("name", ["shop", "platform", "lumpy", "dense"])
def test_the_rows_of_each_sample_cluster_add_up_to_its_bill(name):
    items = read_items(cluster_path(name))
    types = [each["metadata"]["labels"][INSTANCE_TYPE] for each in items if each["kind"] == "Node"]
    bill, found = sum(float(SHAPES[each]["hourly_usd"]) for each in types) * 730, situation(items)
    for by in VIEWS:
        apart, shared = divide_bill(found, by), divide_bill(found, by, idle="share")
        assert cents(apart) == cents(shared) == round(100 * bill)
        assert apart.idle_monthly == pytest.approx(divide_bill(found).idle_monthly, abs=0.011)
        assert shared.idle_monthly == 0


@given(
    st.lists(
        st.tuples(
            st.sampled_from("abc"), st.sampled_from(["DaemonSet", "Job"]), st.integers(0, 3000)
        ),
        max_size=6,
    ),
    st.sampled_from(VIEWS),
    st.sampled_from(["apart", "share"]),
    st.sampled_from(["own", "apart", "share"]),
    st.lists(st.sampled_from(COMMITMENTS), max_size=3),
)
def test_no_row_is_negative_and_all_add_up(pods, by, idle, daemonsets, commitments):
    items = [node("a"), node("b", group=None), node("c", instance_type="z9.huge")]
    for n, (home, kind, cpu) in enumerate(pods):
        items += workload(f"w{n}", home, kind=kind, namespace=f"n{n % 2}", cpu=f"{cpu}m")
    found = situation(items, commitments=commitments)
    costs = divide_bill(found, by, idle=idle, daemonsets=daemonsets)
    assert cents(costs) == round(73_000 * Bill.today(Prices(found)).hourly)
    assert min([costs.idle_monthly, *(row.monthly for row in costs.rows)]) >= 0
    if idle == "share" and any(home != "c" for home, *_ in pods):
        assert costs.idle_monthly == 0
