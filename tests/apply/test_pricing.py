"""How savings are shared out. The searches are scripted, so that each overlap can be shown."""

from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from kube_sunset.drain.assess import assess_drain
from kube_sunset.explain.blockers.pricing import price_blockers
from kube_sunset.model.plan import NodeVerdict
from kube_sunset.scheduler.simulation import Simulation
from tests.support.objects import node, situation, workload

PROTECTED = {"karpenter.sh/do-not-disrupt": "true"}


def priced(holds, saving, limit=10, prices=None, noise=0):
    """`holds` has the nodes of each protected workload, and `saving` takes those that are fixed.

    Return the workloads, nodes and figure of each blocker, and the number of searches.
    """
    names = sorted({name for nodes in holds.values() for name in nodes})
    items = [node(name) for name in names]
    for name, nodes in holds.items():
        items += workload(name, list(nodes), annotations=PROTECTED)
    before, searches = situation(items, plan={"priced_blockers": 1000}), []
    reasons, prices = assess_drain(before).blocks, prices or dict.fromkeys(names, 1.0)
    verdicts = [
        NodeVerdict(name=name, verdict="blocked", hourly_price=prices[name], reasons=reasons[name])
        for name in names
    ]

    def replan(fixed):
        searches.append({pod.owner.name for pod in fixed.cluster.pods if not pod.annotations})
        return saving("".join(sorted(searches[-1])))

    replanner = SimpleNamespace(
        affordable=limit,
        noise=noise,
        extra_savings=lambda changes: [replan(c.situation) for c in changes],
    )
    blockers = price_blockers(before, verdicts, Simulation(before.cluster), replanner)
    found = [
        ("".join(sorted(c.object.name for c in b.causes)), "".join(b.nodes), b.monthly_saving)
        for b in blockers
    ]
    return found, len(searches)


def test_independent_blockers_keep_their_own_figures():
    found = priced({"x": "a", "y": "b"}, {"x": 10, "y": 30, "xy": 40}.get)
    assert found == ([("y", "b", 30), ("x", "a", 10)], 3)


def test_blockers_that_need_the_same_room_share_one_saving():
    found, _ = priced({"x": "a", "y": "b"}, {"x": 20, "y": 30, "xy": 35}.get)
    assert found == [("y", "b", 30), ("x", "a", 5)]


def test_a_blocker_that_needs_a_dearer_one_shows_only_what_it_adds():
    found, _ = priced({"x": "ab", "y": "b"}, {"x": 30, "xy": 40}.get)
    assert found == [("x", "a", 30), ("xy", "b", 10)]


def test_the_dearest_takes_in_a_blocker_that_is_part_of_it():
    found, _ = priced({"x": "ab", "y": "b"}, {"x": 10, "xy": 40}.get)
    assert found == [("xy", "ab", 40)]


def test_the_dearest_are_priced_and_the_rest_ranked_among_them_by_an_estimate():
    holds, prices = {"x": "a", "y": "b", "z": "c"}, {"a": 1, "b": 3, "c": 2}
    found = priced(holds, lambda _: 2000, 2, prices)
    assert found == ([("y", "b", 2000), ("z", "c", None), ("x", "a", None)], 1)
    assert priced(holds, lambda _: 1, 2, prices)[0][-1] == ("y", "b", 1)
    assert priced(holds, len, 0, prices)[1] == 0


def test_a_fix_that_saves_nothing_comes_last_and_an_unknown_price_is_not_nothing():
    found, _ = priced({"x": "a", "y": "b"}, lambda _: -5, prices={"a": 1, "b": None})
    assert found == [("y", "b", None), ("x", "a", 0)]


def test_a_search_that_ran_out_of_time_prices_nothing():
    found = priced({"x": "a", "y": "b"}, lambda _: None)
    assert found == ([("x", "a", None), ("y", "b", None)], 2)


def test_a_difference_within_the_searchs_noise_is_not_a_saving():
    assert priced({"x": "a"}, lambda _: 40, noise=50) == ([("x", "a", None)], 1)
    assert priced({"x": "a"}, lambda _: 60, noise=50) == ([("x", "a", 60)], 1)


def test_no_search_is_spent_on_nodes_that_cost_less_than_the_noise():
    assert priced({"x": "a"}, lambda _: 700, noise=731) == ([("x", "a", None)], 0)


def test_a_fix_that_only_frees_a_node_cannot_save_more_than_its_price():
    assert priced({"x": "a"}, lambda _: 730)[0] == [("x", "a", 730)]
    assert priced({"x": "a"}, lambda _: 731)[0] == [("x", "a", None)]


@given(
    st.dictionaries(
        st.sampled_from("wxyz"), st.sets(st.sampled_from("abcd"), min_size=1), min_size=1
    ),
    st.fixed_dictionaries(dict.fromkeys("abcd", st.integers(1, 9))),
    st.integers(1, 4),
    st.integers(0, 6),
)
def test_nothing_is_counted_twice(holds, prices, room, limit):
    def saving(fixed):
        held = {name for each, nodes in holds.items() if each not in fixed for name in nodes}
        freed = set().union(*holds.values()) - held
        return sum(sorted((prices[name] for name in freed), reverse=True)[:room])

    found, searches = priced({k: sorted(v) for k, v in holds.items()}, saving, limit, prices)
    figures = [figure for _, _, figure in found if figure]
    assert searches <= limit
    assert sorted("".join(nodes for _, nodes, _ in found)) == sorted(set().union(*holds.values()))
    assert sum(figures) <= saving("wxyz")
    if figures:
        fixed, _, first = next(each for each in found if each[2])
        assert max(figures) == first == saving(fixed)
