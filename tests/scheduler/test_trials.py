"""Trials put each pod where the reference says that the scheduler could."""

import pytest

from kube_sunset.kube.snapshot import cluster_from_objects
from kube_sunset.scheduler.trials import Op, operations, run_trials, script_of
from tests.scheduler.random_clusters import random_cluster
from tests.scheduler.twin import Twin
from tests.support.objects import node, workload

# Trials add up to two points to each score.
NOISE = 2


@pytest.mark.parametrize("seed", range(20))
def test_pending_pods_land_on_a_best_node(seed):
    twin = Twin(cluster_from_objects(random_cluster(seed, loadable=True)))
    simulation, start = twin.simulation, twin.mark()
    keys = [pod.key for pod in simulation.cluster.pending_pods]
    script = operations(Op.EVICT, [simulation.pod_index[key] for key in keys])
    outcome = run_trials(simulation, script, 2, seed, patience=2, keep=2)
    assert outcome.runs == 2

    for landed in outcome.landed.tolist():
        for key, position in zip(keys, landed, strict=True):
            points = twin.agreed_scores(key)
            close = {name for name in points if points[name] + NOISE >= max(points.values())}
            if position >= 0:
                assert simulation.node_name(position) in close
                twin.place(key, simulation.node_name(position))
            else:
                assert not points
        twin.undo(start)


@pytest.mark.parametrize(("order", "failures"), [(["large", "small"], 0), (["small", "large"], 8)])
def test_a_greedy_scheduler_misses_an_exact_fit_in_the_wrong_order(order, failures):
    nodes = [node("old", cpu="8"), node("roomy", cpu="4"), node("snug", cpu="3")]
    pods = [*workload("small", ["old"], cpu="3"), *workload("large", ["old"], cpu="4")]
    simulation = Twin(cluster_from_objects(nodes + pods)).simulation
    script = script_of(
        operations(Op.CORDON, [simulation.node_index["old"]]),
        operations(Op.EVICT, [simulation.pod_index[f"default/{name}-0"] for name in order]),
    )
    before = simulation.free.tolist()
    assert run_trials(simulation, script, 8, 0, patience=8).failures == failures
    assert simulation.free.tolist() == before
