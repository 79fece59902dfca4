"""What is read for the peak: autoscalers of replicas, rollouts, schedules and claim templates."""

import io
import json
from datetime import timedelta

import pytest

from kube_sunset.kube.snapshot import cluster_from_objects
from kube_sunset.model.autoscaling import ScalingMetric
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.pod import EphemeralClaim
from kube_sunset.service.snapshots import write_snapshot
from tests.support import objects as make

APP_MEMORY = ScalingMetric("ContainerResource", "memory", "app", None, 2**30 * 1000)
MEMORY_TRIGGER = {
    "type": "memory",
    "metricType": "AverageValue",
    "metadata": {"value": "1Gi", "containerName": "app"},
}


def autoscalers(*items):
    return cluster_from_objects(items).horizontal_autoscalers


def controller(kind, **spec):
    item = make.workload("web", [], kind=kind)[0]
    item["spec"] |= spec
    return item


def record(item):
    return cluster_from_objects([item]).controllers[0]


def first_version():
    source = {"name": "memory", "container": "app", "targetAverageValue": "1Gi"}
    stated = {
        "metrics": [{"type": "ContainerResource", "containerResource": source}],
        "behavior": {
            "ScaleUp": {"Tolerance": "50m"},
            "ScaleDown": {"StabilizationWindowSeconds": 0},
        },
    }
    item = make.hpa("web", metrics=None, targetCPUUtilizationPercentage=70)
    item["metadata"]["annotations"] = {
        f"autoscaling.alpha.kubernetes.io/{key}": json.dumps(value) for key, value in stated.items()
    }
    return item | {"apiVersion": "autoscaling/v1"}


@pytest.mark.parametrize("version", ["v2", "v2beta2"])
def test_every_version_of_an_hpa_gives_one_record(version):
    behavior = {"scaleUp": {"tolerance": 0.05}, "scaleDown": {"stabilizationWindowSeconds": 0}}
    item = make.hpa("web", behavior=behavior) | {"apiVersion": f"autoscaling/{version}"}
    source = {"name": "memory", "container": "app", "target": {"averageValue": "1Gi"}}
    item["spec"]["metrics"].insert(0, {"type": "ContainerResource", "containerResource": source})
    (found,) = autoscalers(item)

    assert found.metrics == (APP_MEMORY, ScalingMetric("Resource", "cpu", "", 70))
    assert (found.tolerance, found.scale_down_tolerance) == (0.05, 0.1)
    assert found.scale_down_stabilization == timedelta(0)
    assert autoscalers(first_version()) == (found,)


def test_an_hpa_has_the_defaults_of_the_api():
    (found,) = autoscalers(make.hpa("web", minReplicas=None, metrics=None))
    assert (found.min_replicas, found.metrics[0].target_utilization) == (1, 80)
    assert found.scale_down_stabilization == timedelta(minutes=5)


@pytest.mark.parametrize(
    ("spec", "sizes"),
    [
        ({}, (0, 1, 100)),
        ({"minReplicaCount": 2, "maxReplicaCount": 9}, (2, 2, 9)),
        ({"minReplicaCount": 2, "idleReplicaCount": 0}, (0, 2, 100)),
    ],
)
@pytest.mark.parametrize("name", ["keda-hpa-queue", "renamed"])
def test_a_scaled_object_and_its_hpa_are_one(spec, sizes, name):
    scaled, owned = make.scaled_object("queue", **spec), make.hpa(name, target="queue", current=3)
    if name == "renamed":
        owned["metadata"]["ownerReferences"] = [make.owner_reference(scaled)]
    (found,) = autoscalers(scaled, owned)

    assert (found.min_replicas, found.min_active_replicas, found.max_replicas) == sizes
    assert (found.name, found.target_kind, found.current_replicas) == (name, "Deployment", 3)
    assert found.scaled_object == autoscalers(owned)[0].scaled_object == "queue"


@pytest.mark.parametrize(
    ("key", "value", "paused"),
    [("paused", "true", True), ("paused", "false", False), ("paused-replicas", "0", True)],
)
def test_a_scaled_object_may_be_paused(key, value, paused):
    scaled = make.scaled_object("web", annotations={f"autoscaling.keda.sh/{key}": value})
    (found,) = autoscalers(scaled, controller("Deployment", replicas=4))
    assert (found.paused, found.current_replicas) == (paused, 4)


@pytest.mark.parametrize(
    ("stated", "replicas", "steps"),
    [
        ({}, 0, (0, 0)),
        ({}, 3, (1, 0)),
        ({}, 10, (3, 2)),
        ({"maxSurge": 0}, 3, (0, 1)),
        ({"maxSurge": "100%", "maxUnavailable": 0}, 7, (7, 0)),
        ({"maxSurge": 2, "maxUnavailable": 5}, 3, (2, 3)),
    ],
)
def test_a_rollout_rounds_as_the_deployment_controller_does(stated, replicas, steps):
    found = record(controller("Deployment", strategy={"rollingUpdate": stated}))
    assert found.rollout_steps(replicas) == steps


def test_only_a_rolling_deployment_surges():
    assert record(controller("Deployment", strategy={"type": "Recreate"})).rollout_steps(4) is None
    assert record(controller("StatefulSet")).rollout_steps(4) is None
    with pytest.raises(BadInputError, match="maxSurge"):
        record(controller("Deployment", strategy={"rollingUpdate": {"maxSurge": "many"}}))


def test_a_deployment_shares_its_template_with_its_replica_set():
    items = make.workload("web", ["a"], kind="Deployment", claims=["files"])
    parent, child = cluster_from_objects(items).controllers
    assert parent.template is child.template is not None
    assert (parent.template_labels, parent.template_claims) == ({"app": "web"}, ("files",))


@pytest.mark.parametrize(
    ("job", "pods"), [({}, 1), ({"parallelism": 5}, 5), ({"parallelism": 5, "completions": 2}, 2)]
)
def test_a_cron_job_has_its_schedule_and_its_pods(job, pods):
    found = record(make.cron_job("night", "0 2 * * *", job=job, cron={"suspend": True}, cpu=2))
    assert (found.schedule, found.suspended, found.concurrency_policy) == (
        "0 2 * * *",
        True,
        "Allow",
    )
    assert (found.parallelism, found.template.containers[0].milli_requests["cpu"]) == (pods, 2000)


def test_all_of_it_survives_stripping_and_anonymizing(tmp_path, read):
    claim = make.claim("data")
    claim["metadata"]["annotations"] = {"volume.beta.kubernetes.io/storage-class": "slow"}
    claim["spec"] = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": 5}}}
    ordered = {"volumeClaimTemplates": [claim], "ordinals": {"start": 3}}
    items = [
        make.node("a"),
        make.pod("p", "a"),
        make.claim("data-web-3"),
        make.cron_job("night", cron={"timeZone": "Asia/Tokyo", "concurrencyPolicy": "Forbid"}),
        controller("Deployment", paused=True, strategy={"rollingUpdate": {"maxSurge": "50%"}}),
        controller("StatefulSet", podManagementPolicy="Parallel", **ordered),
        make.hpa("keda-hpa-queue", target="web"),
        make.scaled_object(
            "queue",
            target="web",
            annotations={"autoscaling.keda.sh/paused-replicas": "2"},
            triggers=[MEMORY_TRIGGER],
        ),
        first_version(),
    ]
    path, plain, masked = tmp_path / "source.json", io.BytesIO(), io.BytesIO()
    path.write_text(json.dumps(make.as_list(items)))
    cluster = write_snapshot(plain, [str(path)])
    write_snapshot(masked, [str(path)], anonymize=True)

    assert read(plain.getvalue()) == cluster
    assert cluster.horizontal_autoscalers[0].metrics == (APP_MEMORY,)
    assert cluster.controllers[2].claim_templates == (
        EphemeralClaim("data", "slow", 5, ("ReadWriteOnce",)),
    )
    after = read(masked.getvalue())
    cron, web, database = after.controllers
    keda, own = after.horizontal_autoscalers
    assert (cron.time_zone, cron.concurrency_policy) == ("Asia/Tokyo", "Forbid")
    assert (web.paused, web.max_surge, database.starts_in_order) == (True, "50%", False)
    claimed = f"{database.claim_templates[0].name}-{database.name}-{database.first_ordinal}"
    assert after.claims[0].name == claimed
    assert keda.paused
    assert own.tolerance == 0.05
    for each in keda, own:
        container = web.template.containers[0].name
        assert each.target_name == web.name != "web"
        assert each.metrics[0] == ScalingMetric(
            "ContainerResource", "memory", container, None, 2**30 * 1000
        )
