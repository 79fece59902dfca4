"""Advice on groups written by hand, so that its outputs are tested apart from the search."""

import math
from datetime import UTC, datetime, timedelta

from kube_sunset.model import configuration as model
from kube_sunset.model.plan import ClusterRef

ZONES = tuple(f"us-east-1{zone}" for zone in "abc")
START = datetime(2026, 11, 24, tzinfo=UTC)
FAMILY = "karpenter.k8s.aws/instance-family"
ON_DEMAND = {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["on-demand"]}


def swapped(old="general", new="general-m6a", owner="managed-group", *, text="", **fields):
    """Return the fields of advice in which a new group takes an old one's place."""
    group = model.AdvisedGroup(
        **{
            "name": new,
            "like": old,
            "instance_type": "m6a.2xlarge",
            "fallback_types": ("m5a.2xlarge",),
            "zones": ZONES,
            "min_size": 3,
            "max_size": 36,
            "nodes_now": 4,
            "status": "new",
            "owner": owner,
            "scaled_by": "cluster-autoscaler",
            "note": text,
        }
        | fields
    )
    today = model.PresentGroup(
        name=old,
        owner=owner,
        scaled_by=group.scaled_by,
        instance_types={"m5.2xlarge": 5},
        labels={"role": f"web{text}", "example.com/public": "y"},
        taints=[{"key": "only", "value": f"web{text}", "effect": "NoSchedule"}],
    )
    return {"groups": [group], "present_groups": [today], "removed_groups": [old]}


def resized(size, name="batch"):
    group = model.AdvisedGroup(
        name=name,
        like=name,
        instance_type="c5.xlarge",
        zones=ZONES,
        min_size=size,
        max_size=size,
        status="changed",
        owner="managed-group",
        scaled_by="nobody",
    )
    today = model.PresentGroup(
        name=name, owner=group.owner, zones=ZONES, instance_types={"c5.xlarge": 9}
    )
    return {"groups": [group], "present_groups": [today]}


def pool(name="apps", before=(), after=()):
    def settings(families, fields):
        family = {"key": FAMILY, "operator": "In", "values": families, "min_values": 1}
        return model.PoolSettings(**{"requirements": [ON_DEMAND, family]} | dict(fields))

    group = model.AdvisedGroup(
        name=name,
        like=name,
        instance_type="m5.large",
        zones=ZONES,
        status="changed",
        owner="karpenter",
        scaled_by="karpenter",
        node_pool_before=settings(["m5"], before),
        node_pool=settings(["m5", "m6a"], after),
    )
    return {
        "groups": [group],
        "present_groups": [{"name": name, "node_pool": name, "scaled_by": "karpenter"}],
    }


def advice_of(*pieces, text="", cluster="prod", **fields):
    lists = ("groups", "present_groups", "removed_groups")
    return model.GroupAdvice(
        **{name: [each for piece in pieces for each in piece.get(name, ())] for name in lists}
        | {
            "cluster_autoscaler_flags": {
                "scale-down-utilization-threshold": f"0.8{text}",
                "expander": "least-waste",
            },
            "present_flags": {"expander": "least-waste"},
            "autoscaler_deployment": f"kube-system/cluster-autoscaler{text}",
            "monthly_bill_now": 5000,
            "monthly_bill_after": 4000,
            "monthly_saving": 1000,
            "basis": "history",
            "history_days": 7,
            "confidence": f"The backtest is within 2% of the nodes that ran.{text}",
            "changes": [
                {"kind": "groups", "summary": f"Use m6a.2xlarge.{text}", "monthly_saving": 600},
                {"kind": "flags", "summary": "Raise the threshold.", "monthly_saving": 400},
            ],
            "real": {"monthly_bill": 4900, "node_hours": 2950, "gap_percent": 2},
            "now": {"monthly_bill": 5000, "monthly_bill_spread": 40, "node_hours": 3000},
            "after": {"monthly_bill": 4000, "node_hours": 2700, "evictions": 310},
            "series": [*map(_nodes_at, range(168))],
            "warnings": [text] if text else [],
            "cluster": ClusterRef(name=cluster, region=f"us-east-1{text}"),
            "generated_at": START + timedelta(days=7),
        }
        | fields
    )


def _nodes_at(hour):
    nodes = round(18 + 4 * math.sin(hour / 24 * math.tau))
    counts = {"real": nodes - (hour % 5 == 0), "backtest": nodes, "advised": nodes - 3}
    return model.NodesAt(
        at=START + timedelta(hours=hour),
        **{f"{name}_nodes": count for name, count in counts.items()},
        **{f"{name}_cpus": 7.9 * count for name, count in counts.items()},
    )
