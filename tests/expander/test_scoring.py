import random

import pytest

from kube_sunset.expander.scoring import (
    STABILISATION_POD,
    Option,
    preferred_cpus,
    rank_options,
    rate_pricing,
    suppress,
)
from kube_sunset.model.frozen import FrozenMap
from kube_sunset.model.node import GPU_LABEL, Node
from kube_sunset.model.pod import Container, Pod, PodSpec
from kube_sunset.model.policy.tables import ExpanderSettings

PRICING = rate_pricing(ExpanderSettings())
SIZED = PodSpec((Container("app", milli_requests=FrozenMap(cpu=1000, memory=2 * 2**30 * 1000)),))


def pods(count, spec=SIZED):
    return tuple(Pod("default", f"p{index}", spec) for index in range(count))


THREE = pods(3)


def option(group, cpus, price, count, hosted=THREE, *, exists=True, labels=None, allocatable=None):
    template = Node(
        group,
        allocatable=FrozenMap({"cpu": 1, **(allocatable or {})}),
        capacity=FrozenMap(cpu=cpus * 1000),
        labels=FrozenMap(labels or {}),
    )
    return Option(group, f"{group}.type", template, price, ("a",) * count, hosted, exists)


GROUPS = [option("small", 2, 0.10, 3), option("medium", 4, 0.20, 1), option("large", 8, 0.40, 1)]


def terms(options, cluster_size):
    return [
        (o.node_group, *(round(x, 6) for x in (o.ratio, o.unfitness, o.suppressed, o.score)))
        for o in rank_options(options, PRICING, cluster_size).options
    ]


def scores(options, cluster_size=10):
    return [(row[0], row[-1]) for row in terms(options, cluster_size)]


def test_the_default_rates_price_the_reference_pods():
    assert PRICING(STABILISATION_POD) == pytest.approx(0.0187578984375, abs=1e-15)
    assert PRICING(FrozenMap(cpu=1000, memory=2 * 2**30)) == pytest.approx(0.042066)
    assert PRICING(FrozenMap({"nvidia.com/gpu": 2})) == pytest.approx(1.4)
    assert PRICING(FrozenMap({"ephemeral-storage": 720 * 2**30})) == pytest.approx(0.1)


def test_a_cluster_of_ten_prefers_the_medium_node():
    assert terms(GROUPS, 10) == [
        ("medium", 1.509134, 1, 1, 1.509134),
        ("small", 2.198999, 2, 1.867451, 4.106524),
        ("large", 2.888864, 2, 2, 5.777728),
    ]


def test_a_cluster_of_a_hundred_prefers_the_dearest_node():
    assert terms(GROUPS, 100) == [
        ("large", 2.888864, 2, 2, 5.777728),
        ("medium", 1.509134, 4, 4, 6.036537),
        ("small", 2.198999, 8, 7.072158, 15.551671),
    ]


def test_for_forty_nodes_the_price_outweighs_the_size():
    options = [option("small", 2, 0.10, 40, pods(40)), option("large", 8, 0.40, 40, pods(40))]
    assert terms(options, 30) == [
        ("small", 2.362033, 4, 1.032918, 2.439786),
        ("large", 9.415057, 1, 1, 9.415057),
    ]


def test_a_group_that_must_be_created_scores_double():
    absent, present = (option("cheap", 4, 0.17, 1, exists=exists) for exists in (False, True))
    assert scores([*GROUPS, absent])[:2] == [("medium", 1.509134), ("cheap", 2.604349)]
    assert scores([*GROUPS, present])[0] == ("cheap", 1.302175)


@pytest.mark.parametrize(
    "mark", [{"labels": {GPU_LABEL: "t4"}}, {"allocatable": {"nvidia.com/gpu": 1}}]
)
def test_a_gpu_node_is_a_last_resort(mark):
    assert scores([option("gpu", 4, 0.50, 1, **mark)]) == [("gpu", 3578.729145)]


def test_pods_without_requests_cost_nothing():
    assert scores([option("medium", 4, 0.20, 1, pods(3, PodSpec()))]) == [("medium", 11.662175)]


def test_suppression_matches_the_figures_that_cluster_autoscaler_publishes():
    figures = [round(suppress(4, count), 6) for count in (1, 2, 10, 50)]
    assert figures == [4, 3.800296, 2.388851, 1.008712]


def test_the_preferred_size_grows_with_the_cluster():
    sizes = [0, 2, 3, 6, 7, 20, 21, 60, 61, 200, 201, None]
    assert [preferred_cpus(size) for size in sizes] == [1, 1, 2, 2, 4, 4, 8, 8, 16, 16, 32, 4]


def test_a_tie_goes_to_the_lower_price_and_then_the_name():
    # With these prices every ratio is exactly 1.
    def pricing(requests):
        return None if requests == STABILISATION_POD else 0.25

    options = [
        option("a", 4, 0.5, 1, pods(2)),
        option("c", 4, 0.25, 1, pods(1)),
        option("b", 4, 0.25, 1, pods(1)),
    ]
    ranked = rank_options(options, pricing, 10).options
    assert [(o.node_group, o.score) for o in ranked] == [("b", 1), ("c", 1), ("a", 1)]


@pytest.mark.parametrize(
    ("bad", "pricing", "reason"),
    [
        (Option("g", "t", None, 0.1, ("a",), THREE), PRICING, "shape is unknown"),
        (option("g", 4, None, 1), PRICING, "price of g.type is unknown"),
        (option("g", 4, 0.0, 1), PRICING, "price of g.type is unknown"),
        (option("g", 0, 0.1, 1), PRICING, "no cpu capacity"),
        (option("g", 4, 0.1, 0), PRICING, "No Pending pod"),
        (option("g", 4, 0.1, 1), lambda _: None, "default/p0 cannot be priced"),
        (option("g", 4, 0.1, 1), lambda _: 0.0, "no ratio"),
    ],
)
def test_an_option_that_cannot_be_scored_is_skipped_with_a_reason(bad, pricing, reason):
    ranking = rank_options([bad], pricing, 10)
    assert ranking.options == ()
    assert reason in ranking.skipped[0].reason


def test_the_preferred_node_and_the_unfitness_are_replaceable():
    assert rank_options(GROUPS, PRICING, 10, lambda _: 8).options[0].score == pytest.approx(
        2.888864
    )
    flat = rank_options(GROUPS, PRICING, 100, unfitness=lambda preferred, node: 1)
    assert [o.node_group for o in flat.options] == ["medium", "small", "large"]
    with pytest.raises(ValueError, match="at least 1"):
        rank_options(GROUPS, PRICING, 100, unfitness=lambda preferred, node: 0.5)


@pytest.mark.parametrize("seed", range(20))
def test_shuffled_options_rank_alike(seed):
    rng = random.Random(seed)
    options = [
        option(f"g{i}", rng.choice([2, 8]), rng.choice([0.1, 0.2, None]), rng.randint(0, 2))
        for i in range(12)
    ]
    shuffled = rng.sample(options, len(options))
    assert rank_options(shuffled, PRICING, 10) == rank_options(options, PRICING, 10)
