from itertools import product
from random import Random
from statistics import mean

import numpy as np
import pytest

from kube_sunset.drain.assess import assess_drain
from kube_sunset.model.offers import Offers
from kube_sunset.planner.bound import lower_bound
from kube_sunset.planner.bound.cutting_stock import Knapsack
from kube_sunset.planner.offers import replacement_offers
from kube_sunset.planner.problem import prepare
from tests.bound import brute_force
from tests.support.data import FIGURES, cluster_path, read_items
from tests.support.objects import apart, bound_claim, node, pod, situation, workload

RETIRE_ONLY = {"replace": False}
M5_XLARGE = 0.192


def bound(found, candidates=None, offers=None):
    problem = prepare(found, None if offers is None else Offers(tuple(offers)))
    ordered = [each.name for each in problem.selection.ordered]
    return lower_bound(problem.among(ordered if candidates is None else candidates))


def nodes_needed(names, *items, zones="a", **policy):
    nodes = [
        node(name, zone=f"us-east-1{zones[index % len(zones)]}") for index, name in enumerate(names)
    ]
    policy["plan"] = RETIRE_ONLY | policy.get("plan", {})
    return round(bound(situation([*nodes, *items], **policy)) / M5_XLARGE, 3)


@pytest.mark.parametrize("replace", [False, True])
def test_the_bound_is_never_above_the_optimum_and_seldom_far_below(replace):
    ratios = []
    for seed in range(80):
        random = Random(seed)
        boxes = brute_force.random_boxes(random)
        candidates = [index for index in range(len(boxes)) if random.random() < 0.85]
        min_size, limit = random.choice((0, 0, 2)), random.choice((100, 100, 2))
        found = situation(
            brute_force.as_items(boxes),
            plan={"replace": replace, "max_evictions": limit},
            groups={"general": {"min_size": min_size}},
        )
        offers = replacement_offers(found, assess_drain(found)).offers
        offers = [offer for offer in offers if offer.instance_type in brute_force.TYPES]
        places = [(offer.instance_type, offer.zone) for offer in offers]
        optimum = brute_force.cheapest(boxes, candidates, places, min_size, limit)
        ratios.append(bound(found, [f"n{index}" for index in candidates], offers) / optimum)
        assert ratios[-1] <= 1 + 1e-9, f"seed {seed}"
    assert mean(ratios) > 0.97


@pytest.mark.parametrize("mode", ["retire", "replace"])
@pytest.mark.parametrize("name", ["shop", "platform", "lumpy"])
def test_the_bound_reaches_the_known_floor_of_each_sample(name, mode):
    found = situation(read_items(cluster_path(name)), plan={"replace": mode == "replace"})
    figures = FIGURES[name]
    assert (
        0.98 * float(figures[f"floor_{mode}"]) <= bound(found) <= float(figures[f"target_{mode}"])
    )


def test_small_pods_fill_whole_nodes():
    assert nodes_needed("abcd", *workload("web", list("abcd") * 3, cpu="400m")) == 2


@pytest.mark.parametrize("count", [4, 400])
def test_large_pods_are_not_split_between_nodes(count):
    names = [f"n{index}" for index in range(count)]
    assert nodes_needed(names, *workload("web", names, cpu="2100m")) == count


def test_pods_that_exclude_each_other_need_a_node_each():
    assert nodes_needed("abcd", *workload("web", "abc", affinity=apart("web"))) == 3


def test_a_volume_keeps_a_node_in_its_zone():
    items = [
        *bound_claim("one", "us-east-1a"),
        *bound_claim("two", "us-east-1b"),
        *workload("one", "a", claims=["one"]),
        *workload("two", "b", claims=["two"]),
    ]
    assert nodes_needed("abcd", *items, zones="ab") == 2


def test_blocked_nodes_group_minimums_and_the_eviction_limit_count():
    web = workload("web", "abcd")
    assert nodes_needed("abcd", *web) == 1
    assert nodes_needed("abcd", *web, pod("bare", "a"), pod("other", "b")) == 2
    assert nodes_needed("abcd", *web, groups={"general": {"min_size": 3}}) == 3
    assert nodes_needed("abcd", *web, plan={"max_evictions": 2}) == 2


def test_a_cordoned_node_takes_no_pods():
    items = [node("a"), node("b", unschedulable=True), *workload("web", "a"), pod("bare", "b")]
    assert bound(situation(items, plan=RETIRE_ONLY)) == 2 * M5_XLARGE


def test_with_no_candidate_the_bound_is_the_bill():
    assert bound(situation([node("a"), node("b"), *workload("web", "ab")]), []) == 2 * M5_XLARGE


def test_a_node_with_no_price_counts_as_nothing():
    unpriced = node("a", instance_type="unheard-of")
    assert bound(situation([unpriced, node("b"), *workload("web", "ab")])) == 0
    assert bound(situation([unpriced, *workload("web", "a")])) is None


def test_the_knapsack_agrees_with_trying_every_load():
    random = np.random.default_rng(0)
    for _ in range(30):
        sizes, values = random.integers(0, 6, (3, 2)), random.integers(0, 50, 3)
        most, rooms = random.integers(1, 6, 3), random.integers(0, 14, (5, 2))
        knapsack = Knapsack(sizes, values, most, rooms.max(axis=0))
        every = np.array(list(product(*(range(n + 1) for n in most))))
        best = [(every[(every @ sizes <= room).all(axis=1)] @ values).max() for room in rooms]
        loads = knapsack.patterns(rooms)
        assert knapsack.best(rooms).tolist() == (loads @ values).tolist() == best
        assert (loads @ sizes <= rooms).all()
