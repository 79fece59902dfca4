"""kube-scheduler finds the nodes that we do, and gives them the same scores."""

import pytest

from kube_sunset.kube.snapshot import cluster_from_objects
from tests.scheduler.random_clusters import random_cluster
from tests.scheduler.real_scheduler import RealScheduler
from tests.scheduler.reference import scores
from tests.scheduler.twin import Twin


@pytest.mark.parametrize("seed", range(12))
def test_each_pending_pod_of_a_random_cluster(plane, seed):
    items = random_cluster(seed, loadable=True)
    pending = [item for item in items if item["kind"] == "Pod" and "nodeName" not in item["spec"]]
    assert pending
    twin = Twin(cluster_from_objects(items))
    plane.load(item for item in items if item not in pending)
    scheduler = RealScheduler(plane)

    for pod in pending:
        key = "{namespace}/{name}".format(**pod["metadata"])
        real = scheduler.schedule(pod)
        ours = twin.agreed_scores(key)
        assert ours.keys() == real.feasible, key
        if len(real.feasible) > 1:
            by_plugin = {
                name: {plugin: row.get(plugin, 0) for plugin in scores.SCORES}
                for name, row in real.scores.items()
            }
            assert scores.scores_by_plugin(twin.world, twin.world.pods[key]) == by_plugin, key
            assert ours == {name: sum(row.values()) for name, row in real.scores.items()}, key
        if real.node:
            assert ours[real.node] == max(ours.values()), key
            twin.place(key, real.node)
