import random

import pytest

from kube_sunset.drain.assess import assess_drain
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.sunsetting.packing import check_all_pods_at_a_time, check_each_pod_one_by_one
from tests.support.objects import apart, near, node, situation, taint, workload

WHOLE, BY_POD = check_all_pods_at_a_time, check_each_pod_one_by_one
both = pytest.mark.parametrize("check", [WHOLE, BY_POD])


def box(name, *loads, gib=16, **fields):
    """A node of 4000m, with pods `a1`, `a2`... of (millicores, GiB)."""
    items = [node(name, cpu="4000m", memory=f"{gib}Gi", **fields)]
    for number, (cpu, memory) in enumerate(loads, 1):
        items += workload(f"{name}{number}", [name], cpu=f"{cpu}m", memory=f"{memory}Gi")
    return items


def pack(check, items, sources=None, spare=None, **options):
    found = situation(items)
    simulation = Simulation(found.cluster)
    before = simulation.free.copy(), simulation.usable.copy()
    names = sources or [each.name for each in found.cluster.nodes]
    packing = check(simulation, assess_drain(found), names, spare, **options)
    assert (simulation.free == before[0]).all()
    assert (simulation.usable == before[1]).all()
    moves = {key[len("default/") : -len("-0")]: to for key, to in packing.moves.items()}
    return list(packing.retired), moves


@both
def test_of_two_light_nodes_only_one_goes(check):
    assert pack(check, box("a", (500, 2)) + box("b", (500, 3))) == (["a"], {"a1": "b"})


def test_only_the_pod_by_pod_check_splits_a_node():
    items = box("a", (500, 5), (500, 3)) + box("b", (500, 11)) + box("c", (500, 12))
    assert pack(WHOLE, items) == ([], {})
    assert pack(BY_POD, items) == (["a"], {"a1": "b", "a2": "c"})


@both
def test_a_failed_attempt_is_undone(check):
    items = box("a", (100, 4), (3000, 1)) + box("b", (1500, 6)) + box("c", (1500, 10))
    assert pack(check, items) == (["b"], {"b1": "c"})


@both
def test_daemonset_pods_vanish_with_their_node(check):
    agents = workload("agent", ["a", "b"], kind="DaemonSet", cpu="100m", memory="2Gi")
    assert pack(check, box("a", (500, 5)) + box("b", (500, 9)) + agents) == (["a"], {"a1": "b"})


@both
def test_a_pod_is_reported_once_with_its_final_node(check):
    items = box("a", (500, 1)) + box("b", (500, 4)) + box("c", (500, 3), gib=12)
    assert pack(check, items) == (["a", "b"], {"a1": "c", "b1": "c"})


@both
def test_the_last_node_stays_even_if_empty(check):
    assert pack(check, box("a") + box("b")) == (["a"], {})


@both
def test_a_load_equal_to_the_room_fits(check):
    assert pack(check, box("a", (1000, 4)) + box("b", (3000, 12)))[0] == ["a"]
    assert pack(check, box("a", (1001, 4)) + box("b", (3000, 12)))[0] == []


@both
def test_the_most_wasteful_node_can_be_a_destination(check):
    items = box("a", (500, 1)) + box("b", (500, 3))
    assert pack(check, items, ["b"]) == (["b"], {"b1": "a"})


@both
@pytest.mark.parametrize(
    "unfit",
    [
        box("b", (500, 9), ready=False),
        box("b", (500, 9), unschedulable=True),
        box("b", (500, 9), taints=[taint("dedicated")]),
        box("fargate-b", (500, 9)),
    ],
)
def test_a_destination_is_ready_and_passes_every_filter(check, unfit):
    items = box("a", (500, 1)) + unfit + box("c", (500, 2))
    assert pack(check, items, ["a"]) == (["a"], {"a1": "c"})


@both
def test_a_fargate_node_is_no_source(check):
    assert pack(check, box("fargate-a", (500, 1)) + box("b", (500, 2)))[0] == []


@both
def test_anti_affinity_holds_and_pods_with_affinity_move_together(check):
    nodes = box("a") + box("b", (500, 8))
    assert pack(check, nodes + workload("web", ["a", "b"], affinity=apart("web")))[0] == []
    pair = workload("db", ["a"], memory="1Gi") + workload("cache", ["a"], affinity=near("db"))
    assert pack(check, nodes + pair) == (["a"], {"db": "b", "cache": "b"})


@both
def test_a_group_keeps_its_minimum(check):
    items = [item for name in "abcd" for item in box(name, (100, 1))]
    groups = {"a": "one", "b": "one", "c": "two", "d": "two"}
    assert pack(check, items, spare={"one": 1, "two": 0}, group_of=groups)[0] == ["a"]


@both
def test_a_retirement_that_is_not_accepted_is_undone(check):
    items = box("a", (500, 1)) + box("b", (500, 2)) + box("c", (500, 3))
    answers = iter([False, True, False])
    assert pack(check, items, accept=lambda: next(answers)) == (["b"], {"b1": "c"})


@both
@pytest.mark.parametrize("seed", range(12))
def test_random_packings_fit_and_ignore_the_order_of_the_input(check, seed):
    rng = random.Random(seed)
    loads = {
        name: [(rng.choice([200, 900]), rng.choice([1, 2, 4])) for _ in range(rng.randint(0, 4))]
        for name in "abcdefgh"
    }
    items = [item for name, pods in loads.items() for item in box(name, *pods)]
    retired, moves = pack(check, items)
    assert (retired, moves) == pack(check, rng.sample(items, len(items)), rng.sample([*loads], 8))

    hosted = {name: [] for name in loads if name not in retired}
    for name, pods in loads.items():
        for number, load in enumerate(pods, 1):
            hosted[moves.get(f"{name}{number}", name)].append(load)
    assert retired
    for pods in hosted.values():
        assert sum(cpu for cpu, _ in pods) <= 4000
        assert sum(memory for _, memory in pods) <= 16
