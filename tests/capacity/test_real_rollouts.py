from kube_sunset.advisor import make_plan
from tests.support.api import condition, url_of, wait
from tests.support.control_plane import CONTROLLERS
from tests.support.data import cluster_path, read_items
from tests.support.objects import situation
from tests.support.replay import replay

WITH_DEPLOYMENTS = CONTROLLERS + ",deployment"


def rolls_out(plane, deployment):
    """Restart it as kubectl does. One that gets stuck is rolled back, to free what it took."""
    path = url_of(deployment)

    def restart(mark):
        meta = {"annotations": {"kubectl.kubernetes.io/restartedAt": mark}}
        return plane.must("PATCH", path, {"spec": {"template": {"metadata": meta}}})

    def finished():
        status = plane.must("GET", path)["status"]
        counts = {status.get(k, 0) for k in ("replicas", "updatedReplicas", "availableReplicas")}
        is_current = status["observedGeneration"] >= wanted["metadata"]["generation"]
        return is_current and counts == {wanted["spec"]["replicas"]}

    def has_unschedulable_pod():
        scheduled = (condition(pod, "PodScheduled") for pod in [*plane.pods.values()])
        return any(each and each["status"] == "False" for each in scheduled)

    wanted, born = restart("2026-12-02T00:00:00Z"), -1
    while born != len(plane.born) or (not has_unschedulable_pod() and wait(finished, 20)):
        born = len(plane.born)
        if wait(finished, 2):
            return True
    restart(None)
    wait(lambda: not has_unschedulable_pod(), 20)
    return False


def test_after_the_default_plan_every_deployment_that_could_roll_out_still_does(plane):
    items = read_items(cluster_path("shop"))
    plan, _ = make_plan(situation(items, plan={"demand": "peak", "priced_blockers": 0}))
    result = replay(items, plan.model_dump(mode="json"), plane=plane, controllers=WITH_DEPLOYMENTS)
    assert result["faults"] == []
    assert result["hourly_after"] < 0.65 * result["hourly_before"]
    # With more replicas, a rollout stops an old pod first, and makes its own room.
    deployments = [d for d in items if d["kind"] == "Deployment" and d["spec"]["replicas"] <= 3]
    assert len(deployments) > 10
    if stuck := [each for each in deployments if not rolls_out(plane, each)]:
        plane.reset()
        plane.load(items)
        plane.run(WITH_DEPLOYMENTS)
        assert [each["metadata"]["name"] for each in stuck if rolls_out(plane, each)] == []
