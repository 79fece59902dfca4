from kube_sunset.candidates.selection import select_candidates
from kube_sunset.candidates.simulation import find_unneeded
from kube_sunset.drain.assess import assess_drain
from kube_sunset.model.reasons import Code
from kube_sunset.scheduler.simulation import Simulation
from tests.support.objects import budget, node, pod, situation, taint, workload

STAYS = {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}


def unneeded(items, **options):
    given = situation(items, preset="cluster-autoscaler", **options)
    drain, simulation = assess_drain(given), Simulation(given.cluster)

    def state():
        pods = range(len(given.cluster.pods))
        return simulation.free.tolist(), [simulation.node_of(each) for each in pods]

    before = state()
    result = find_unneeded(given, drain, select_candidates(given, drain), simulation)
    assert state() == before
    return result


def codes(result):
    return {name: [reason.code for reason in each] for name, each in result.rejected.items()}


def test_a_node_that_overspends_a_budget_is_risky_and_blocks_the_next():
    items = [
        node("x", memory="32Gi"),
        node("y"),
        node("z", annotations=STAYS),
        *workload("web", "xxy"),
        budget("web", allowed=1, healthy=3),
    ]
    result = unneeded(items)
    assert (result.nodes, result.risky) == (("x",), {"x"})
    assert codes(result) == {"y": [Code.BUDGET]}
    assert "allows 1 disruption; nodes that go earlier take 2" in result.rejected["y"][0].message


def test_empty_nodes_come_first_and_risky_ones_last():
    items = [
        node("risky", memory="32Gi"),
        *map(node, ["plain", "void"]),
        node("z", annotations=STAYS),
        *workload("web", ["risky", "risky"]),
        *workload("api", ["plain"]),
        budget("web"),
    ]
    assert unneeded(items).nodes == ("void", "plain", "risky")


def test_a_pod_that_moves_twice_spends_its_budget_once():
    # The pod of `a` can only go to `b`, which is tried next.
    items = [
        node("a", memory="64Gi"),
        node("b", memory="32Gi"),
        node("z", annotations=STAYS),
        *workload("web", "ab"),
        budget("web", allowed=2),
    ]
    result = unneeded(items)
    assert (result.nodes, result.risky) == (("a", "b"), frozenset())


def test_pods_that_a_node_took_in_must_move_with_its_own():
    items = [
        node("a", memory="64Gi", labels={"disk": "ssd"}),
        node("b", memory="32Gi", labels={"disk": "ssd"}),
        node("z", annotations=STAYS),
        *workload("picky", "a", nodeSelector={"disk": "ssd"}),
        *workload("web", "b"),
    ]
    result = unneeded(items)
    assert (result.nodes, codes(result)) == (("a",), {"b": [Code.NO_PLACE]})
    assert result.rejected["b"][0].pod == "default/picky-0"


def test_a_failed_attempt_gives_its_room_back():
    items = [
        node("a", cpu="8", memory="64Gi", labels={"disk": "ssd"}, taints=[taint("full")]),
        node("b", cpu="8", taints=[taint("full")]),
        node("z", cpu="3", annotations=STAYS),
        *workload("first", "a", cpu="2"),
        *workload("picky", "a", nodeSelector={"disk": "ssd"}),
        *workload("web", "b", cpu="2"),
    ]
    result = unneeded(items)
    assert (result.nodes, codes(result)) == (("b",), {"a": [Code.NO_PLACE]})


def test_a_group_is_not_taken_below_its_minimum():
    result = unneeded([*map(node, "abc"), pod("pending")], groups={"general": {"min_size": 1}})
    assert (result.nodes, codes(result)) == (("a", "b"), {"c": [Code.GROUP_MINIMUM]})


def test_unready_and_departing_nodes_take_no_pods():
    going = node("going")
    going["metadata"]["deletionTimestamp"] = "2026-12-01T23:59:00Z"
    items = [node("a"), going, node("down", ready=False, annotations=STAYS), *workload("web", "a")]
    assert codes(unneeded(items)) == {"a": [Code.NO_PLACE]}


def test_expendable_pods_need_no_place_and_hold_no_room():
    items = [
        node("a"),
        node("z", annotations=STAYS),
        *workload("filler", "az", cpu="3", priority=-11),
        *workload("web", "a", cpu="1500m"),
    ]
    assert unneeded(items).nodes == ("a",)
