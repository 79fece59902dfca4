"""The simulation gives the reference's answers on random clusters, however they are changed."""

import random
from collections import Counter
from functools import cache

import pytest

from kube_sunset.kube.snapshot import cluster_from_objects
from tests.scheduler.random_clusters import random_cluster, random_offer
from tests.scheduler.reference import filters, scores
from tests.scheduler.reference.world import World
from tests.scheduler.twin import Twin

SEEDS = range(60)


@cache
def cluster_and_offers(seed):
    version = "v1.36.2" if seed % 3 == 0 else "v1.34.3"
    offers = [random_offer(2 * seed + index, version) for index in range(2)]
    return cluster_from_objects(random_cluster(seed, version=version)), offers


def random_twin(seed):
    return Twin(*cluster_and_offers(seed))


def movable(twin):
    return [key for key in twin.simulation.pod_index if key in twin.world.pods]


@pytest.mark.parametrize("seed", SEEDS)
def test_every_pod_of_a_snapshot(seed):
    twin = random_twin(seed)
    for key in movable(twin):
        twin.agreed_scores(key)


@pytest.mark.parametrize("seed", SEEDS)
def test_after_changes_and_their_undoing(seed):
    rng, twin = random.Random(seed), random_twin(seed)
    marks = []
    for _ in range(25):
        change = rng.choice(["move"] * 5 + ["lift", "cordon", "delete", "add", "undo", "undo"])
        key, node = rng.choice(movable(twin)), rng.choice([*twin.world.nodes])
        if change == "undo" and marks:
            position = rng.randrange(len(marks))
            twin.undo(marks[position])
            del marks[position:]
        marks.append(twin.mark())
        if change == "move" and (places := twin.agreed_scores(key)):
            twin.place(key, rng.choice([*places]))
        elif change == "lift" and twin.world.pods[key].node_name:
            twin.lift(key)
        elif change == "cordon":
            twin.cordon(node)
        elif change == "delete" and len(twin.world.nodes) > 3:
            twin.delete(node)
        elif change == "add":
            twin.add(rng.randrange(2))
        twin.agreed_scores(rng.choice(movable(twin)))


def test_the_random_clusters_give_every_plugin_a_say():
    sole_objector, tells_nodes_apart = Counter(), Counter()
    for seed in SEEDS[:30]:
        world = World.of(cluster_from_objects(random_cluster(seed)))
        for pod in world.cluster.pending_pods:
            objections = [filters.failures(world, pod, node) for node in world.nodes.values()]
            sole_objector.update(names[0] for names in objections if len(names) == 1)
            rows = scores.scores_by_plugin(world, pod).values()
            tells_nodes_apart.update(p for p in scores.SCORES if len({r[p] for r in rows}) > 1)
    # A cordon always comes with its taint.
    assert sole_objector.keys() == filters.FILTERS.keys() - {"NodeUnschedulable"}
    assert tells_nodes_apart.keys() == scores.SCORES.keys()
