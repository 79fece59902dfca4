"""A small cluster that has every kind, and most fields, that the reader knows."""

from tests.support import objects as make

STORAGE = "storage.k8s.io/v1"


def items():
    """Every name that is the user's has `acme` in it."""
    in_team = {"namespace": "acme-team"}
    secrets = {"env": [{"name": "TOKEN", "value": "hunter2"}], "args": ["--password=hunter2"]}
    rank = {"nodeSelectorTerms": [make.node_term("acme.io/rank", "Gt", "3")]}
    scratch = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    web = make.workload(
        "acme-web",
        ["acme-a", "acme-b"],
        kind="Deployment",
        annotations={
            "kubectl.kubernetes.io/last-applied-configuration": "hunter2",
            "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes": "acme-tmp",
            "karpenter.sh/do-not-disrupt": "30m",
        },
        containers=[make.container("acme-app", ports=[{"containerPort": 80}], **secrets)],
        volumes=[{"name": "acme-tmp", "emptyDir": {}}],
        nodeSelector={"acme.io/pool": "acme-blue"},
        tolerations=[{"key": "acme.io/only", "value": "acme-web"}],
        affinity=make.apart("acme-web")
        | {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": rank}},
        topologySpreadConstraints=[make.spread("acme-web", make.ZONE, hard=False)],
        **in_team,
    )
    return [
        *(
            make.node(
                name,
                group="acme-general",
                labels={"acme.io/pool": "acme-blue", "acme.io/rank": "7"},
                taints=[make.taint("acme.io/only", "acme-web", "PreferNoSchedule")],
                allocatable={"acme.io/dongle": "2"},
                images={"example.com/acme-app:1": 10**8},
            )
            for name in ("acme-a", "acme-b", "acme-c")
        ),
        make.csi_node("acme-a", 25),
        make.namespace("acme-team", {"acme-tier": "acme-gold"}),
        *web,
        *make.workload("acme-db", ["acme-a"], kind="StatefulSet", claims=["acme-data"], **in_team),
        *make.workload("acme-agent", ["acme-a"], kind="DaemonSet", namespace="kube-system"),
        *make.workload("acme-batch", ["acme-c"], kind="Job", **in_team),
        make.pod(
            "acme-bare",
            "acme-b",
            volumes=[{"name": "acme-vol", "ephemeral": {"volumeClaimTemplate": {"spec": scratch}}}],
            **in_team,
        ),
        make.claim("acme-bare-acme-vol", **in_team),
        make.budget("acme-web", **in_team),
        make.service("acme-web", **in_team),
        make.storage_class(),
        *make.bound_claim("acme-data", **in_team),
        *_owners(web[0]["spec"]["template"]),
        *_storage(),
        *_autoscaling(),
    ]


def _owners(template):
    never = template | {"spec": template["spec"] | {"restartPolicy": "Never"}}
    cron = {"schedule": "@daily", "jobTemplate": {"spec": {"template": never}}}
    replicated = {"replicas": 0, "template": template}
    return [
        make.resource("batch/v1", "CronJob", "acme-cron", "acme-team", spec=cron),
        make.resource("v1", "ReplicationController", "acme-rc", "acme-team", spec=replicated),
    ]


def _storage():
    source = {"persistentVolumeName": "pv-acme-team-acme-data"}
    attachment = {"attacher": make.EBS, "nodeName": "acme-a", "source": source}
    return [
        make.resource(STORAGE, "CSIDriver", "disk.acme.io", spec={"storageCapacity": True}),
        make.resource(STORAGE, "VolumeAttachment", "acme-attached", spec=attachment),
        make.resource(
            STORAGE,
            "CSIStorageCapacity",
            "acme-room",
            "acme-team",
            storageClassName="gp3",
            capacity="1Ti",
            maximumVolumeSize="100Gi",
            nodeTopology={"matchLabels": {make.ZONE: "us-east-1a"}},
        ),
    ]


def _autoscaling():
    policy = {
        "containerName": "*",
        "maxAllowed": {"cpu": "2"},
        "controlledResources": ["cpu"],
        "controlledValues": "RequestsOnly",
    }
    advice = {"containerName": "acme-app", "target": {"cpu": "50m"}, "upperBound": {"cpu": "100G"}}
    allowed = [{"key": "kubernetes.io/arch", "operator": "In", "values": ["arm64"]}]
    limits = [{"type": "Container", "max": {"cpu": "8"}}]
    return [
        make.resource("v1", "LimitRange", "acme-limits", "acme-other", spec={"limits": limits}),
        make.resource(
            "v1",
            "ResourceQuota",
            "acme-quota",
            "acme-other",
            spec={
                "hard": {"requests.acme.io/dongle": "1", "pods": "9"},
                "scopeSelector": {
                    "matchExpressions": [
                        {"scopeName": "PriorityClass", "operator": "In", "values": ["acme-high"]}
                    ]
                },
            },
        ),
        make.namespace("acme-other"),
        make.hpa("acme-web", namespace="acme-team"),
        make.scaled_object(
            "acme-queue",
            target="acme-db",
            namespace="acme-team",
            triggers=[{"type": "redis", "metadata": {"password": "hunter2", "value": "hunter2"}}],
        ),
        make.resource(
            "autoscaling.k8s.io/v1",
            "VerticalPodAutoscaler",
            "acme-web",
            "acme-team",
            spec={
                "targetRef": {"kind": "Deployment", "name": "acme-web"},
                "updatePolicy": {"updateMode": "Off", "minReplicas": 1},
                "resourcePolicy": {"containerPolicies": [policy]},
            },
            status={"recommendation": {"containerRecommendations": [advice]}},
        ),
        make.resource(
            "karpenter.sh/v1",
            "NodePool",
            "acme-pool",
            spec={"template": {"spec": {"requirements": allowed}}, "limits": {"cpu": 100}},
        ),
    ]
