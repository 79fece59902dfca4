"""Plans written by hand, so that the outputs are tested apart from the search."""

from datetime import timedelta

from kube_sunset.explain.summary import contents_of
from kube_sunset.model import plan as model
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.frozen import FrozenMap
from kube_sunset.model.node import Node
from kube_sunset.model.pod import Container, Owner, Pod, PodSpec
from kube_sunset.model.reasons import Code, ObjectRef, Reason
from tests.support.data import NOW

HOSTILE = (
    '=1+1 </script><img src=x onerror="window.ran=1"> [bold red]x[/] [a](http://x.example) '
    "| *y* $(id) @team \x1b[2J\x9b\u202e\r\n# end"
)
# One is the start of the other, which a filter must tell apart.
NAMESPACES = ("shop", "shop-eu")
_ROOM = FrozenMap({"cpu": 4000, "memory": 16 * 2**30})


def sample(quartets=2, pods_per_node=3, text=""):
    """Return a plan with `text` at the start of every name and message.

    Of each four nodes, at $1 an hour, `gone-N` is swapped for `new-N` at $0.25 in step N + 1,
    while `held-N` is blocked, `late-N` waits and `kept-N` is needed.
    """
    requests = FrozenMap({"cpu": 3000 // pods_per_node, "memory": 1000 * 2**33 // pods_per_node})
    spec = PodSpec(containers=(Container("app", milli_requests=requests),))
    verdicts, pods, steps, blockers = [], [], [], []
    for index in range(quartets):
        place = {"node_group": f"{text}pool-{index % 2}", "zone": f"{text}zone-{index % 3}"}
        for role, code in (
            ("gone", None),
            ("held", Code.BUDGET),
            ("kept", Code.ROOM_NEEDED),
            ("late", Code.UNNEEDED_CLOCK),
        ):
            name = f"{text}{role}-{index}"
            owner = Owner("ReplicaSet", "web")
            pods += [
                Pod(NAMESPACES[index % 2], f"{name}-{n}", spec, name, owner=owner)
                for n in range(pods_per_node)
            ]
            message = f"{text}Why {role}-{index} stays."
            verdicts.append(
                model.NodeVerdict(
                    name=name,
                    verdict=code.verdict if code else "retire",
                    hourly_price=1.0,
                    instance_type=f"{text}m5.xlarge",
                    reasons=[Reason(code=code, message=message, pod=pods[-1].key)] if code else [],
                    due=NOW if role == "late" else None,
                    **place,
                )
            )
        steps.append(_swap(index, text, place, pods[-4 * pods_per_node :][:pods_per_node]))
        blockers.append(_blocker(index, text))
    cluster = Cluster(tuple(Node(each.name, _ROOM) for each in verdicts), tuple(pods))
    return model.Plan(
        cost=model.Cost(
            hourly_before=4.0 * quartets,
            hourly_after=3.25 * quartets,
            hourly_lower_bound=3.0 * quartets,
            monthly_saving=547.5 * quartets,
            peak_extra_nodes=1,
            peak_extra_hourly=0.25,
            basis=f"{text}list prices for us-east-1 of 2026-07-20",
        ),
        steps=steps,
        nodes=verdicts,
        blockers=blockers,
        warnings=[f"{text}No minimum is known."],
        curve=[
            model.CurvePoint(evictions=n * pods_per_node, monthly_saving=547.5 * n)
            for n in (1, quartets)
        ],
        conditional_savings=[
            model.ConditionalSaving(kind="arm64", monthly_saving=99, condition=f"{text}If it runs.")
        ],
        cluster=model.ClusterRef(name=f"{text}prod", region="us-east-1"),
        generated_at=NOW,
        contents=contents_of(cluster),
    )


def without_prices(plan, *names):
    """Return the plan as it would be if the nodes named, or else all, had no price."""
    unpriced = set(names or (node.name for node in plan.nodes))
    nodes = [
        node.model_copy(update={"hourly_price": None}) if node.name in unpriced else node
        for node in plan.nodes
    ]
    steps = [
        step.model_copy(update={"hourly_saving": -0.25}) if step.retire[0] in unpriced else step
        for step in plan.steps
    ]
    if not names:
        steps = [step.model_copy(update={"add": (), "hourly_saving": 0}) for step in steps]
    before, saved = len(nodes) - len(unpriced), sum(step.hourly_saving for step in steps)
    cost = model.Cost(
        hourly_before=before,
        hourly_after=before - saved,
        hourly_lower_bound=0,
        monthly_saving=saved * 730,
        unpriced_nodes=len(unpriced),
    )
    blockers = [
        each.model_copy(update={"monthly_saving": 0}) if each.nodes[0] in unpriced else each
        for each in plan.blockers
    ]
    curve = [model.CurvePoint(evictions=n, monthly_saving=n * saved * 730) for n in (0, 1)]
    parts = {"cost": cost, "nodes": nodes, "steps": steps, "blockers": blockers, "curve": curve}
    return model.Plan(**dict(plan) | parts)


def with_demand(plan, *scalers):
    """Give a plan of two steps its pools' scalers, and three days of history less 8 hours."""

    def moment(cpus, at=None):
        return model.Moment(at=at, cpu_m=cpus * 1000, memory_bytes=cpus * 3 * 2**30)

    start = NOW - timedelta(days=3)
    demand = model.DemandSummary(
        basis="history",
        confidence="Fairly sure.",
        history_source="prometheus",
        history_days=3,
        margin_percent=10,
        peak=moment(20, start + timedelta(hours=36, minutes=20)),
        capacity_before=model.Moment(cpu_m=32_000, memory_bytes=128 * 2**30),
        capacity_after=model.Moment(cpu_m=24_000, memory_bytes=96 * 2**30),
        series=[
            moment(20 if hour == 36 else 18 - abs(hour % 24 - 12), start + timedelta(hours=hour))
            for hour in range(72)
            if not 48 <= hour < 56
        ],
    )
    groups = [
        model.GroupSummary(
            name=f"pool-{n}",
            owner="unknown",
            size=4,
            scaled_by=by,
            scaled_by_evidence=f"sign {n}",
            saving_lasts=by == "nobody",
        )
        for n, by in enumerate(scalers or ("nobody", "nobody"))
    ]
    passing = 0.75 * sum(group.scaled_by != "nobody" for group in groups)
    split = {"passing_hourly_saving": passing, "monthly_saving": (1.5 - passing) * 730}
    cost = plan.cost.model_copy(update=split | {"passing_hours": 6})
    return model.Plan(**dict(plan) | {"cost": cost, "demand": demand, "groups": groups})


def with_shared_cause(plan):
    """Give all blockers but the first two one cause, and an estimate of $100 each."""
    shared = [
        each.model_copy(
            update={
                "monthly_estimate": 100.0,
                "causes": (each.causes[0].model_copy(update={"pattern": "a strict budget"}),),
            }
        )
        for each in plan.blockers[2:]
    ]
    return plan.model_copy(update={"blockers": (*plan.blockers[:2], *shared)})


def with_nothing_to_do(plan):
    nodes = [node for node in plan.nodes if node.verdict != "retire"]
    bill = sum(node.hourly_price or 0 for node in nodes)
    cost = model.Cost(hourly_before=bill, hourly_after=bill, hourly_lower_bound=bill / 2)
    return model.Plan(**dict(plan) | {"cost": cost, "nodes": nodes, "steps": (), "curve": ()})


def _swap(index, text, place, pods):
    old, new = f"{text}gone-{index}", f"new-{index}"
    addition = model.Addition(
        name=new, instance_type="c6a.xlarge", hourly_price=0.25, allocatable=_ROOM, **place
    )
    evictions = [
        model.Eviction(
            namespace=pod.namespace,
            name=pod.name,
            node=old,
            to=new,
            outage=pod is pods[0],
            protected=pod is pods[-1] and not index,
        )
        for pod in pods
    ]
    return model.Step(
        add=[addition],
        cordon=[old],
        evict=evictions,
        retire=[old],
        hourly_saving=0.75,
        assurance="simulated" if index else "proven",
        notes=[f"{text}The order departs from the usual one."],
    )


def _blocker(index, text):
    name = f"{text}budget-{index}"
    cause = model.Cause(
        id=name,
        kind="budget",
        object=ObjectRef(kind="PodDisruptionBudget", name=name, namespace="shop"),
        workload=ObjectRef(kind="Deployment", name=f"{text}web", namespace="shop"),
        message=f"{name} allows no disruption.",
        fix=f"{text}Allow one.",
        patch=["patch", "pdb", name, "-p", '{"spec": {"maxUnavailable": 1}}'],
        risk=f"{text}One replica may be down.",
    )
    saving = {0: 730.0, 1: 90.0}.get(index)
    nodes = [f"{text}held-{index}"]
    return model.Blocker(id=name, causes=[cause], nodes=nodes, monthly_saving=saving)
