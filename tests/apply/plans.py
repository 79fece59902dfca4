"""Plans written by hand, so that the runbook and `apply` are tested apart from the search."""

from kube_sunset.model import plan as model
from kube_sunset.planner.groups import upgraded
from tests.support.objects import GROUP, INSTANCE_TYPE, ZONE, node


def evict(name, node, namespace="default", **fields):
    return model.Eviction(namespace=namespace, name=name, node=node, to="", **fields)


def addition(name="new-1", instance_type="m5.xlarge", zone="us-east-1a", **fields):
    fields.setdefault("node_group", "general")
    return model.Addition(name=name, instance_type=instance_type, zone=zone, **fields)


def plan_of(nodes, steps, *, owner="managed-group", group=None, **cluster):
    """`nodes` are Node objects. All their groups have this owner, and the fields of `group`."""
    steps = [model.Step(**step) for step in steps]
    retired = {name for step in steps for name in step.retire}
    verdicts = [_verdict(node, retired) for node in nodes]
    names = sorted({verdict.node_group or "" for verdict in verdicts})
    made = model.Plan(
        cost=model.Cost(
            hourly_before=0.2 * len(nodes), hourly_after=0.2 * (len(nodes) - len(retired))
        ),
        steps=steps,
        nodes=verdicts,
        groups=[
            model.GroupSummary(name=name, owner=owner, size=len(nodes), **(group or {}))
            for name in names
        ],
        cluster=model.ClusterRef(**{"name": "prod", "region": "us-east-1", **cluster}),
    )
    return upgraded(made)


def _verdict(node, retired):
    name, labels = node["metadata"]["name"], node["metadata"]["labels"]
    return model.NodeVerdict(
        name=name,
        hourly_price=0.2,
        verdict="retire" if name in retired else "keep",
        node_group=labels.get(GROUP) or labels.get("karpenter.sh/nodepool"),
        zone=labels[ZONE],
        instance_type=labels[INSTANCE_TYPE],
        instance_id=node["spec"].get("providerID", "").rpartition("/")[2] or None,
    )


NODES = [node("a"), node("b"), node("c"), node("theirs", unschedulable=True)]
STEPS = [
    {
        "cordon": ["a", "b", "theirs"],
        "evict": [evict("web-0", "a"), evict("db-0", "a", outage=True)],
        "retire": ["a"],
    },
    {"evict": [evict("web-1", "b")], "retire": ["b", "theirs"]},
]
PLAN = plan_of(NODES, STEPS)
