import itertools
import random

import numpy as np
import pytest

from kube_sunset.drain.assess import assess_drain
from kube_sunset.model.offers import Offers
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.planner import pipeline
from kube_sunset.planner.problem import prepare
from kube_sunset.planner.search.trimming import after_run
from kube_sunset.scheduler.guarantee import NodeLossProof
from kube_sunset.scheduler.new_node import model_offer
from kube_sunset.scheduler.simulation import Simulation
from kube_sunset.scheduler.trials import run_trials
from kube_sunset.sunsetting.packing import check_each_pod_one_by_one
from tests.support.data import cluster_path, read_items
from tests.support.objects import (
    HOSTNAME,
    ZONE,
    apart,
    bound_claim,
    node,
    pod,
    situation,
    spread,
    workload,
)


def boxes(names, cpu=4, zone="a", **fields):
    return [node(name, cpu=cpu, memory="16Gi", zone=f"us-east-1{zone}", **fields) for name in names]


def judge(items, survive="node"):
    found = situation(items, plan={"survive": survive})
    offer = model_offer(found, next(iter(found.groups.values())), "m5.2xlarge", "us-east-1a")
    problem = prepare(found, Offers((offer,)))
    survival, simulation = problem.capacity, problem.simulation
    assert survival.shortfall() is None
    return survival, simulation


def excused(items, survive):
    survival, simulation = judge(items, survive)
    return tuple(simulation.pods[pod].key for pod in survival.excused(*survival.scenarios))


def holds_without(items, names, survive="node"):
    survival, simulation = judge(items, survive)
    for name in names:
        simulation.delete(simulation.node_index[name])
    names = ("free", "where", "schedulable", "usable")
    state = {name: getattr(simulation, name).copy() for name in names}
    verdict = survival.shortfall() is None
    assert all((getattr(simulation, name) == before).all() for name, before in state.items())
    return verdict


def test_a_spare_node_is_kept_for_the_fullest_one():
    items = boxes("abcd") + workload("web", ["a", "b"], cpu="3")
    assert holds_without(items, "d")
    assert not holds_without(items, "cd")
    assert holds_without(items, "cd", survive="none")


def test_a_packing_that_only_one_order_finds_is_not_enough():
    # With 4 and 3 cpus free, the pod of 3 goes to the emptier node and strands the pod of 4.
    items = boxes("a", cpu=7) + boxes("bc") + boxes("d", cpu=7)
    items += workload("big", ["a"], cpu="4") + workload("small", ["a"], cpu="3")
    items += workload("resident", ["c"], cpu="1", memory="4Gi")
    assert not holds_without(items, "d")


def test_an_added_node_gives_room_and_can_be_lost_too():
    survival, simulation = judge(boxes("abc") + workload("web", ["a", "b"], cpu="3"))
    simulation.delete(simulation.node_index["c"])
    assert survival.shortfall()
    added = simulation.add(0)
    assert survival.shortfall() is None
    for name in ("default/web-0", "default/web-1"):
        simulation.place(simulation.pod_index[name], added)
    assert survival.shortfall() is None
    simulation.delete(simulation.node_index["b"])
    assert survival.shortfall()


def test_anti_affinity_needs_a_node_without_a_replica():
    items = boxes("abc") + workload("web", ["a", "b"], affinity=apart("web"))
    assert not holds_without(items, "c")


def test_a_pod_that_tolerates_everything_does_not_return_to_the_lost_node():
    items = boxes("abc") + workload(
        "web", ["a", "b"], cpu="3", tolerations=[{"operator": "Exists"}]
    )
    assert not judge(items)[0].frozen
    assert not holds_without(items, "c")


def test_a_zone_needs_its_room_in_the_other_zones():
    items = boxes("abc") + boxes("de", zone="b") + workload("web", ["a", "b"], cpu="3")
    assert holds_without(items, "c", "zone")
    assert not holds_without(items, "e", "zone")
    assert holds_without(items, "e", "node")


THREE_ZONES = [item for zone in "abc" for item in boxes([zone, zone * 2], zone=zone)]


@pytest.mark.parametrize(
    ("survive", "items", "exempt"),
    [
        ("zone", bound_claim("data") + workload("db", ["a"], claims=["data"]), ["db-0"]),
        ("node", bound_claim("data") + workload("db", ["a"], claims=["data"]), []),
        (
            "zone",
            workload("web", [*"abc"], topologySpreadConstraints=[spread("web", ZONE)]),
            ["web-0", "web-1", "web-2"],
        ),
        ("zone", workload("web", [*"ab"], topologySpreadConstraints=[spread("web", ZONE)]), []),
        ("node", [pod("bare", "a")], ["bare"]),
        ("node", workload("pinned", ["a"], nodeSelector={HOSTNAME: "a"}), ["pinned-0"]),
        ("node", boxes("z", cpu=16) + workload("giant", ["z"], cpu="8"), ["giant-0"]),
        ("node", workload("agent", ["a", "b"], kind="DaemonSet"), []),
    ],
)
def test_pods_that_no_room_would_save_are_named_and_veto_nothing(survive, items, exempt):
    survival, _ = judge(THREE_ZONES + items, survive)
    assert excused(THREE_ZONES + items, survive) == tuple(f"default/{name}" for name in exempt)
    assert not survival.frozen
    assert all(name in survival.warnings[0] for name in exempt)
    assert holds_without(THREE_ZONES + items, ["cc"], survive)


def test_replicas_that_are_exempt_from_one_loss_leave_the_others_their_room():
    items = boxes(["a1", "a2", "a3"]) + boxes(["b1", "b2"], zone="b")
    items += boxes(["c1", "c2"], zone="c")
    rule = [spread("web", ZONE, maxSkew=2)]
    homes = ["a1", "a2", "a3", "b1", "c1"]
    items += workload("web", homes, cpu="3", topologySpreadConstraints=rule)
    assert len(excused(items, "zone")) == 1
    assert not holds_without(items, ["b2", "c2"], "zone")


def test_exempt_pods_still_take_room_where_they_can_land():
    # One replica can move to zone b, and the other is exempt.
    rivals = workload("db", ["a", "a"], cpu="2", affinity=apart("db", ZONE))
    items = boxes("a", cpu=8) + boxes("bc", zone="b") + rivals + workload("web", ["a"], cpu="3")
    assert excused(items, "zone") == ("default/db-0", "default/db-1")
    assert not holds_without(items, "c", "zone")


def test_a_pool_that_is_short_already_does_not_shrink_and_the_others_do():
    tight = boxes("ab", group="tight", labels={"pool": "tight"})
    tight += boxes("c", cpu=1, group="tight", labels={"pool": "tight"})
    items = tight + workload("db", ["a", "b"], cpu="3", nodeSelector={"pool": "tight"})
    items += boxes("wxyz") + workload("web", ["w", "x"], cpu="3")
    survival, simulation = judge(items)
    assert excused(items, "node") == ()
    assert survival.frozen.keys() == {"a", "b", "c"}
    assert "node a, the loss of node b" in survival.warnings[0]
    assert not holds_without(items, "c")
    assert holds_without(items, "z")
    assert not holds_without(items, "yz")
    simulation.place(simulation.pod_index["default/web-0"], simulation.node_index["c"])
    assert survival.shortfall()


def test_a_check_stops_retiring_where_survival_would_end():
    items = boxes("abcde") + workload("web", [*"abcde"], cpu="2")
    survival, simulation = judge(items)
    drain = assess_drain(situation(items))
    assert len(check_each_pod_one_by_one(simulation, drain, [*"abcde"]).retired) == 2
    careful = check_each_pod_one_by_one(
        simulation, drain, [*"abcde"], accept=lambda: not survival.shortfall()
    )
    assert len(careful.retired) == 1


def random_cluster(rng):
    names = "abcdef"
    items = [item for i, name in enumerate(names) for item in boxes(name, zone="ab"[i % 2])]
    homes = rng.sample(names * 3, 18)
    for app in "stuvw":
        rule = rng.choice(
            [
                {},
                {},
                {"affinity": apart(app)},
                {"topologySpreadConstraints": [spread(app, rng.choice([ZONE, HOSTNAME]))]},
            ]
        )
        size = {"cpu": f"{rng.randint(4, 28)}00m", "memory": f"{rng.randint(1, 10)}Gi"}
        items += workload(app, [homes.pop() for _ in range(rng.randint(1, 3))], **size, **rule)
    return items


def can_be_stranded(simulation, pod, others):
    """Try every order of the others, and every node for each."""
    if not simulation.feasible(pod).any():
        return True
    for other in others:
        for target in np.flatnonzero(simulation.feasible(other)):
            with simulation.tentatively():
                simulation.place(other, target)
                if can_be_stranded(simulation, pod, others - {other}):
                    return True
    return False


def test_the_proof_accepts_no_pod_that_an_exhaustive_search_strands():
    outcomes = []
    for seed in range(40):
        simulation = Simulation(situation(random_cluster(random.Random(seed))).cluster)
        proven = NodeLossProof(simulation, np.ones(len(simulation.where), bool)).proven()
        for lost, victim in itertools.product(range(6), range(len(proven))):
            pods = set(np.flatnonzero(simulation.where == lost).tolist())
            if victim in pods:
                with simulation.tentatively():
                    simulation.cordon(lost)
                    for each in pods:
                        simulation.lift(each)
                    stranded = can_be_stranded(simulation, victim, pods - {victim})
                outcomes.append((bool(proven[victim]), stranded))
    assert (True, True) not in outcomes
    assert outcomes.count((False, True)) > 10
    assert outcomes.count((True, False)) > outcomes.count((False, False))


@pytest.mark.parametrize("survive", ["node", "zone"])
@pytest.mark.parametrize("seed", range(10))
def test_shuffled_input_gives_the_same_verdicts(seed, survive):
    rng = random.Random(seed)
    items = random_cluster(rng)
    one, other = (judge(each, survive)[0] for each in (items, rng.sample(items, len(items))))
    assert (one.warnings, one.frozen) == (other.warnings, other.frozen)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_survival_does_not_depend_on_where_the_evicted_pods_happen_to_land(seed):
    settings = {"survive": "node", "replace": False}
    found = situation(read_items(cluster_path("lumpy")), seed=seed, plan=settings)
    solution = pipeline.plan(found, SearchBudget()).now
    problem, script, runs = solution.problem, solution.validation.script, 100
    lacking = 0
    for landed in run_trials(problem.simulation, script, runs, seed=777, keep=runs).landed:
        with after_run(problem, script, landed):
            lacking += bool(problem.capacity.shortfall())
    assert len(solution.retired) >= 20
    assert lacking <= 2
