"""Requests from usage. Cpu is in millicores and memory in MiB."""

import csv
import io
import json
import math
import shlex
import subprocess
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
import yaml

from kube_sunset.advisor import make_plan, rightsize
from kube_sunset.apply.checking import refuse_hypothetical
from kube_sunset.kube.anonymize import anonymize
from kube_sunset.kube.snapshot import read_cluster
from kube_sunset.model.autoscaling import HorizontalAutoscaler
from kube_sunset.model.errors import BadInputError, SunsetError
from kube_sunset.model.frozen import FrozenMap
from kube_sunset.model.history import PastContainer, RequestPeriod, pack_usage, usage_codes
from kube_sunset.model.recording import joined, of_moment
from kube_sunset.model.rightsizing import RightsizingSaving
from kube_sunset.model.search_budget import SearchBudget
from kube_sunset.report.formats import Terminal, render_plan, render_rightsizing
from kube_sunset.report.messages.compose import rightsize_message
from kube_sunset.report.messages.email import render_email
from kube_sunset.report.rightsizing import sections, vpa_sentence
from kube_sunset.rightsizing.applied import with_resizes
from kube_sunset.rightsizing.horizontal import replay
from kube_sunset.rightsizing.recommending import recommend
from tests.aws.test_messages import ORIGIN
from tests.rightsizing.builders import advice, app, deployment, oom_killed, pods_of, vpa
from tests.support import objects
from tests.support.objects import hpa, node, resource
from tests.support.tools import tool

MIB, DAY, STEP = 2**20, 48, timedelta(minutes=30)
WEEK = 7 * DAY
BIG = node("a", cpu=16, memory="64Gi")


def web(name="web", cpu=1000, memory=1024, **fields):
    return deployment(name, app(cpu=cpu, memory=memory, **fields), replicas=2)


def used(cpu=200, memory=300, past=None, **series):
    return {"cpu_max": cpu, "memory_max": np.multiply(memory, MIB), **series}, past or {}


def at(step, value, otherwise=0):
    series = np.full(WEEK, otherwise, float)
    series[step] = value
    return series


def situation(items, usage=None, *, days=7, replicas=None, sizing=None, others=None, **policy):
    """Every workload's container `app` has `usage`, and `others` has more by container."""
    found = objects.situation(items, rightsizing=sizing or {}, **policy)
    moment, steps = of_moment(found, STEP), round(days * DAY)
    counts = moment.replicas.repeat(steps, axis=1)
    if replicas is not None:
        counts[:] = replicas
    containers = []
    for row in range(len(counts)):
        for name, (given, past) in {"app": usage or used(), **(others or {})}.items():
            series = {key: np.broadcast_to(each, steps) * 1.0 for key, each in given.items()}
            series["cpu_total"] = series["cpu_max"] * counts[row]
            codes = {key: usage_codes(each) for key, each in series.items()}
            containers.append(PastContainer(row, name, pack_usage(codes, steps), **past))
    history = replace(
        moment,
        start=moment.start - (steps - 1) * STEP,
        observed=np.ones(steps, bool),
        replicas=counts,
        containers=tuple(containers),
    )
    return replace(found, history=history)


def advised(*items, **given):
    return rightsize(situation([BIG, *items], **given), SearchBudget(limit=0))


def first(*items, **given):
    return advised(*items, **given).recommendations[0]


def codes(row):
    return {note.code for each in row.resources for note in each.notes}


def periods(name, *pairs):
    return tuple(RequestPeriod(step, FrozenMap({name: amount})) for step, amount in pairs)


def limit_range(**item):
    return resource("v1", "LimitRange", "range", "default", spec={"limits": [item]})


def quota(hard, used):
    status = {"hard": hard, "used": used}
    return resource("v1", "ResourceQuota", "team", "default", spec={"hard": hard}, status=status)


CPU_CUT, MEMORY_CUT = {"cpu": "235m"}, {"memory": "354Mi"}
UNKNOWN, EQUAL = np.nan, {"cpu": "900m", "memory": "1Gi"}


def test_requests_cover_the_usage_and_the_settings_are_ordered():
    assert first(*web()).requests == CPU_CUT | MEMORY_CUT
    random = np.random.default_rng(0)
    cpu, memory = random.lognormal(5, 0.4, WEEK), random.lognormal(5.5, 0.1, WEEK)
    lean, default, cautious = (
        [r.advised for r in first(*web(), usage=used(cpu, memory), sizing={"sizing": s}).resources]
        for s in ("lean", "default", "cautious")
    )
    assert np.all(np.diff([lean, default, cautious], axis=0) > 0)
    assert (cpu > default[0]).mean() < 0.05
    assert lean[1] > memory.max() * MIB


@pytest.mark.parametrize(
    ("items", "given", "requests", "code"),
    [
        (web(), {"days": 2}, {}, "short-history"),
        (web(), {"days": 4}, {"cpu": "260m", "memory": "422Mi"}, "short-history"),
        (web(), {"usage": used(at(slice(-DAY, None), 200, UNKNOWN))}, MEMORY_CUT, "short-history"),
        (web(), {"usage": used(memory=UNKNOWN)}, CPU_CUT, "short-history"),
        (
            web(),
            {"usage": used(past={"images": ((0, "app:0"), (WEEK - 9, "app:1"))})},
            {},
            "recent-change",
        ),
        (
            web(),
            {"usage": used(past={"requests": periods("cpu", (0, 500), (WEEK - DAY, 1000))})},
            {},
            "recent-change",
        ),
        (web()[:1] + web(cpu=2000)[1:], {}, MEMORY_CUT, "recent-change"),
        (
            web(limits={"cpu": "1"})[:1] + web(limits={"cpu": "2"})[1:],
            {},
            MEMORY_CUT,
            "recent-change",
        ),
        (web()[1:], {}, CPU_CUT, "heap"),
        (
            [*web(cpu=100), limit_range(type="Container", default={"cpu": "150m"})],
            {},
            {"cpu": "150m"} | MEMORY_CUT,
            "limit",
        ),
        (
            [*web(cpu=150), limit_range(type="Container", max={"cpu": "100m"})],
            {},
            MEMORY_CUT,
            "limit-range",
        ),
        (web(), {"usage": used(restarts=1)}, {}, "restarts"),
        (
            web(cpu=900, limits=EQUAL),
            {"usage": used(throttled_percent=2, pod_starts=0)},
            {},
            "start-up",
        ),
        (
            web(),
            {
                "usage": used(
                    memory_kills=at(5, 1),
                    past={"requests": periods("memory", (0, MIB), (9, 2**30))},
                )
            },
            {},
            "memory-kill",
        ),
        (web(), {"usage": used(throttled_percent=30)}, MEMORY_CUT, "throttled"),
        (
            web(),
            {"usage": used(at(9, 700, 200), pod_starts=at(9, 1))},
            {"cpu": "705m"} | MEMORY_CUT,
            "start-up",
        ),
        (web(env=[{"name": "X", "value": "-Xmx800m"}]), {}, {"cpu": "500m"}, "heap"),
        (web(command=["/usr/bin/java", "-jar", "a"]), {}, {"cpu": "500m"}, "heap"),
        (web(args=["--max-old-space-size=800"]), {}, CPU_CUT, "heap"),
        (web(image="docker.io/library/postgres:17"), {}, CPU_CUT, "heap"),
        (
            web(),
            {"usage": used(memory=np.linspace(100, 400, WEEK))},
            CPU_CUT | {"memory": "768Mi"},
            "growing",
        ),
        (web(cpu=250, memory=370), {}, {}, "small-change"),
        (web(cpu=100, limits={"cpu": "150m"}), {}, {"cpu": "150m"} | MEMORY_CUT, "limit"),
        (
            [*web(), limit_range(type="Container", min={"cpu": "400m"})],
            {},
            {"cpu": "400m"} | MEMORY_CUT,
            "limit-range",
        ),
        (
            [
                *web(limits={"cpu": "2"}),
                limit_range(type="Container", maxLimitRequestRatio={"cpu": "4"}),
            ],
            {},
            {"cpu": "500m"} | MEMORY_CUT,
            "limit-range",
        ),
        ([*web(), limit_range(type="Pod", min={"memory": "512Mi"})], {}, CPU_CUT, "limit-range"),
        (
            [*web(cpu=100), quota({"requests.cpu": "500m"}, {"requests.cpu": "200m"})],
            {},
            MEMORY_CUT,
            "quota",
        ),
        (web(), {"usage": used(cpu=20_000)}, MEMORY_CUT, "node-size"),
        ([*web(), vpa("web", advice(cpu=(1, 300, 900)))], {}, {}, "vpa"),
        (
            [
                *web(),
                vpa("web", policies=[{"containerName": "*", "controlledResources": ["memory"]}]),
            ],
            {},
            CPU_CUT,
            "vpa",
        ),
        (
            deployment("web", app(cpu=1000, memory=1024), resources={"limits": {"cpu": "2"}}),
            {},
            MEMORY_CUT,
            "pod-level",
        ),
    ],
)
def test_a_doubt_changes_or_withholds_the_advice_with_its_reason(items, given, requests, code):
    row = first(*items, **given)
    assert (row.requests, code in codes(row)) == (requests, True)


def test_a_kill_raises_the_request_and_the_limit_and_comes_first():
    killed = oom_killed(web("z", memory=400, limits={"memory": "500Mi"}), 600)
    rows = advised(*web("a"), *web("b", cpu=50), *killed).recommendations
    assert [row.name for row in rows] == ["z", "b", "a"]
    assert (rows[0].requests["memory"], rows[0].limits) == ("600Mi", {"memory": "600Mi"})
    mended = used(memory_kills=at(5, 1), past={"limits": periods("memory", (0, 256 * MIB))})
    row = first(*web(limits={"memory": "2Gi"}), usage=mended)
    assert (row.requests, codes(row)) == (CPU_CUT, {"memory-kill"})


@pytest.mark.parametrize(("cpu", "expected"), [(900, "450m"), (3000, "2000m")])
def test_a_guaranteed_pod_stays_so_and_keeps_whole_cores(cpu, expected):
    row = first(*web(cpu=cpu, limits={"cpu": f"{cpu}m", "memory": "1Gi"}))
    assert row.requests == row.limits == {"cpu": expected, "memory": "512Mi"}


def test_a_vpa_that_is_off_is_shown_beside_the_advice():
    row = first(*web(), vpa("web", advice(cpu=(1, 300, 900)), updateMode="Off"))
    assert (row.requests["cpu"], row.resources[0].vpa_target) == ("235m", 300)


def test_a_sidecar_is_patched_as_an_init_container_and_an_injected_one_is_not():
    sidecar = app("log", 1000, 1024, restartPolicy="Always")
    items = deployment("web", app(cpu=235, memory=354), initContainers=[sidecar])
    pods_of(items)[0]["spec"]["containers"].append(app("proxy", 1000, 1024))
    found = advised(*items, others={"log": used(), "proxy": used()})
    assert codes(found.recommendations[1]) == {"injected"}
    resources = {"requests": CPU_CUT | MEMORY_CUT}
    spec = {"initContainers": [{"name": "log", "resources": resources}]}
    assert patches(found) == [("deployment/web", {"spec": {"template": {"spec": spec}}})]


def test_kustomize_keeps_the_order_in_which_containers_start(tmp_path):
    starts = [app("setup"), app("log", 1000, 1024, restartPolicy="Always"), app("migrate")]
    items = deployment("web", app("shell"), app(cpu=1000, memory=1024), initContainers=starts)
    found = advised(*items, others={"log": used()})
    (tmp_path / "new").mkdir()
    files = {
        "web.json": json.dumps(items[0]),
        "kustomization.yaml": "{resources: [web.json], components: [new]}",
        "new/kustomization.yaml": render_rightsizing(found, "kustomize", Terminal()),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    built = subprocess.check_output([tool("kubectl"), "kustomize", tmp_path])
    spec = yaml.safe_load(built)["spec"]["template"]["spec"]
    listed = spec["initContainers"] + spec["containers"]
    assert [each["name"] for each in listed] == ["setup", "log", "migrate", "shell", "app"]
    assert listed[1]["resources"]["requests"] == CPU_CUT | MEMORY_CUT


def test_a_raise_that_no_node_has_room_for_is_advised_and_its_patch_commented_out():
    database = deployment("db", app(cpu=100, memory=354), kind="StatefulSet")
    found = advised(*database, *deployment("full", app("other", 15_900)))
    assert (found.changes[0].requests, codes(found.changes[0])) == (CPU_CUT, {"no-room"})
    assert commands(found) == []
    assert "# kubectl " in render_rightsizing(found, "kubectl", Terminal())
    assert yaml.safe_load(render_rightsizing(found, "kustomize", Terminal()))["patches"] is None


def test_a_paused_deployment_is_left_alone_and_its_script_says_that_nothing_changes():
    items = web()
    items[0]["spec"]["paused"] = True
    found = advised(*items)
    assert codes(found.recommendations[0]) == {"recent-change"}
    assert "# No change of requests" in render_rightsizing(found, "kubectl", Terminal())


def test_a_raise_and_a_cut_in_one_container_have_their_own_headings():
    found = advised(*web(memory=100))
    listed = [(heading[-4:], [c.requests for c in rows]) for heading, rows in sections(found)]
    assert listed == [(" low", [MEMORY_CUT]), ("high", [CPU_CUT])]
    table = render_rightsizing(found, "table", Terminal())
    assert (table.count("1000m -> 235m"), table.count("100Mi -> 354Mi")) == (1, 1)


@pytest.mark.parametrize(
    ("nodes", "saving", "text"),
    [
        (-1, 342, "1 more node, but cheaper ones, and costs $342 a month less"),
        (0, -50, "of nodes, but dearer ones, and costs $50 a month more"),
        (2, 342, "2 fewer nodes and costs $342 a month less"),
    ],
)
def test_a_saving_says_why_nodes_and_dollars_disagree(nodes, saving, text):
    assert text in vpa_sentence(RightsizingSaving(nodes=nodes, monthly_saving=saving))


def commands(found):
    lines = render_rightsizing(found, "kubectl", Terminal()).splitlines()
    return [words[2:] for line in lines if (words := shlex.split(line, True))[:1] == ["kubectl"]]


def patches(found):
    made = (each for each in commands(found) if each[0] == "patch" and len(each) == 4)
    return [(each[1], json.loads(each[3].removeprefix("--patch="))) for each in made]


LOAD = 3000 + 2000 * np.sin(np.arange(WEEK) * 2 * np.pi / DAY)
REPLICAS = np.ceil(LOAD / 400)
SCALED = {"usage": used(LOAD / REPLICAS), "replicas": REPLICAS}


def test_under_an_hpa_the_target_rises_as_the_request_falls_and_the_replicas_stay():
    found = advised(*web(), hpa("web", 2, 20, cpu=40), **SCALED)
    [row] = found.recommendations
    request, target = row.resources[0].advised, row.hpa_target_utilization
    assert request < 600
    assert request * target == pytest.approx(1000 * 40, rel=0.01)
    before, after = row.scaling.before, row.scaling.after
    assert after.mean_replicas == pytest.approx(before.mean_replicas, rel=0.02)
    assert 15 < after.rise_room_percent < before.rise_room_percent
    # The higher target would remove replicas while they have the old requests.
    assert [each[0] for each in commands(found)] == ["patch", "patch", "rollout", "patch"]
    assert patches(found)[-1][1][-1] == {
        "op": "replace",
        "path": "/spec/metrics/0/resource/target/averageUtilization",
        "value": target,
    }


def test_a_raise_that_a_limit_stops_is_not_counted_as_room_under_a_target():
    capped = app(cpu=300, memory=354, limits={"cpu": "300m"})
    items = deployment("web", capped, app("log", 1000, 354), replicas=2)
    scaler = hpa("web", 2, 20, cpu=40)
    found = advised(*items, scaler, usage=used(cpu=600), others={"log": used(cpu=10)})
    [row] = found.changes
    assert (row.container, 40 < row.hpa_target_utilization <= 80) == ("log", True)


def test_a_workload_that_idles_at_its_minimum_is_cut_and_keeps_its_target():
    row = first(*web(), hpa("web", 2, 20, cpu=80), usage=used(cpu=100))
    assert (row.requests["cpu"], row.hpa_target_utilization) == ("160m", None)
    assert row.scaling.after.percent_at_min == 100


def test_a_raise_lowers_the_target_first():
    found = advised(*web(cpu=200), hpa("web", 2, 20, cpu=200), **SCALED)
    row = found.recommendations[0]
    assert row.resources[0].advised * row.hpa_target_utilization == pytest.approx(40_000, rel=0.01)
    assert [name.partition(".")[0] for name, _ in patches(found)] == [
        "horizontalpodautoscalers",
        "deployment/web",
    ]


def test_keda_is_changed_in_its_scaled_object():
    triggers = [{"type": "cron"}, {"type": "cpu", "metadata": {"value": "40"}}]
    found = advised(*web(), objects.scaled_object("web", triggers=triggers), **SCALED)
    name, patch = patches(found)[-1]
    assert (name, patch[-1]["path"]) == (
        "scaledobjects.keda.sh/web",
        "/spec/triggers/1/metadata/value",
    )
    assert patch[-1]["value"] == str(found.recommendations[0].hpa_target_utilization)


def test_memory_that_an_hpa_scales_on_is_left_alone_as_is_a_workload_with_an_unseen_scaler():
    goal = {"name": "memory", "target": {"type": "Utilization", "averageUtilization": 70}}
    row = first(*web(), hpa("web", metrics=[{"type": "Resource", "resource": goal}]))
    assert (row.requests, codes(row)) == (CPU_CUT, {"hpa"})
    known = situation([BIG, *web()], **SCALED)
    cluster = replace(known.cluster, forbidden_kinds=frozenset({"HorizontalPodAutoscaler"}))
    assert not recommend(replace(known, cluster=cluster))[0].changes


def test_the_replay_agrees_with_the_formula_written_plainly():
    wanted = np.random.default_rng(0).lognormal(1.5, 0.5, (3, 200)).astype(np.float32)
    wanted[:, 50:55] = np.nan
    scalers = [
        HorizontalAutoscaler(
            "", "", "", "", 2, 9, min_active_replicas=2, scale_down_stabilization=n * STEP
        )
        for n in range(3)
    ]
    for window, replayed in enumerate(replay(scalers, wanted, STEP)):
        counts, proposals = [2], []
        for load in wanted[window]:
            now = counts[-1]
            proposals.append(min(max(math.ceil(load), 2), 9) if abs(load / now - 1) > 0.1 else now)
            counts.append(max(proposals[-1], min(max(proposals[-window - 1 :]), now)))
        assert replayed.tolist() == counts[1:]


def fleet():
    """Three nodes that two workloads fill, and three workloads too small to matter."""
    items = [node(name) for name in "abc"]
    for name, cpu in (("x", 1600), ("y", 1500), ("p", 100), ("q", 100), ("r", 100)):
        items += deployment(name, app(cpu=cpu, memory=256), nodes=[*"abc"])
    return situation(items, used(cpu=30, memory=200), plan={"replace": False})


def test_the_saving_is_in_nodes_and_a_plan_that_assumes_it_is_refused():
    today = fleet()
    found = rightsize(today)
    saving = found.usage_saving
    assert (saving.everything.changes, saving.everything.nodes) == (5, 2)
    assert saving.everything.monthly_saving == pytest.approx(2 * 0.192 * 730)
    assert [each.name for each in found.changes if each.shortlisted] == ["x", "y"]
    assert (saving.shortlist.changes, saving.shortlist.nodes) == (2, 2)
    for name in ("requests", "requests-shortlist"):
        plan, _ = make_plan(today, assume_fixed=[name])
        assert plan.cost.hourly_after * 730 == pytest.approx(saving.everything.monthly_bill)
        with pytest.raises(SunsetError, match="hypothetical"):
            refuse_hypothetical(plan)
    with pytest.raises(BadInputError, match="--prometheus or --history"):
        make_plan(replace(today, history=None), assume_fixed=["requests"])


def test_a_plan_shows_the_further_saving_outside_its_total():
    today = fleet()
    plan, _ = make_plan(today)
    further = plan.conditional_savings[0]
    assert (plan.cost.monthly_saving, further.kind) == (0, "requests")
    assert further.monthly_saving == pytest.approx(2 * 0.192 * 730)
    page = render_plan(plan, today.cluster, "html", Terminal())
    assert "Request now: 1600m" in page


def test_a_message_carries_the_changes_and_is_shortened_to_whole_workloads():
    found = rightsize(fleet())
    message = rightsize_message(ORIGIN, found, for_people=True)
    assert message.monthly_saving == found.usage_saving.everything.monthly_saving
    assert "Deployment default/x, container app: cpu 1600m -> 50m" in render_email(message)
    rows = [found.changes[0].model_copy(update={"name": f"w{at // 2}"}) for at in range(800)]
    many = rightsize_message(
        ORIGIN, found.model_copy(update={"recommendations": rows}), for_people=True
    )
    assert (many.truncated, len(many.rightsizing.recommendations)) == (True, 20)


def test_new_requests_reach_every_template_the_hpa_and_the_quota():
    full = quota({"requests.cpu": "2"}, {"requests.cpu": "2"})
    today = situation([BIG, *web(), hpa("web", 2, 20, cpu=40), full], **SCALED)
    [resize] = recommend(today)
    cluster = with_resizes(today, [resize])[0].cluster
    specs = [each.template for each in cluster.controllers] + [pod.spec for pod in cluster.pods]
    request = resize.sizings[0].advised
    assert [spec.containers[0].milli_requests["cpu"] for spec in specs] == [request] * 4
    assert cluster.horizontal_autoscalers[0].metrics[0].target_utilization > 70
    assert cluster.quotas[0].used["requests.cpu"] == 2 * request


@pytest.mark.parametrize(
    ("metadata", "manager"),
    [
        ({"labels": {"app.kubernetes.io/managed-by": "Helm"}}, "Helm"),
        ({"annotations": {"argocd.argoproj.io/tracking-id": "secret"}}, "Argo CD"),
        (
            {
                "labels": {
                    "helm.toolkit.fluxcd.io/name": "secret",
                    "app.kubernetes.io/managed-by": "Helm",
                }
            },
            "Flux",
        ),
    ],
)
def test_the_manager_and_the_heap_outlive_a_snapshot_and_no_secret_does(
    tmp_path, metadata, manager
):
    items = web(env=[{"name": "JAVA_OPTS", "value": "-Dpassword=secret"}])
    items[0]["metadata"] |= metadata
    assert first(*items).managed_by == manager
    (dump := tmp_path / "dump.json").write_text(json.dumps(objects.as_list([BIG, *items])))
    read_cluster([str(dump)], stripped := io.BytesIO())
    assert b"secret" not in stripped.getvalue()
    with dump.open("wb") as file:
        anonymize(stripped, file)
    [found] = [each for each in read_cluster([str(dump)]).controllers if each.kind == "Deployment"]
    assert (found.managed_by, found.heaps[0][1]) == (manager, "JVM")


def test_what_an_operator_owns_gets_advice_and_no_patch():
    items = web()
    owner = resource("example.com/v1", "Shop", "main", "default")
    items[0]["metadata"]["ownerReferences"] = [objects.owner_reference(owner)]
    found = advised(*items)
    assert found.changes[0].managed_by == "Shop default/main"
    assert patches(found) == []


def test_every_format_keeps_a_name_as_text():
    name = "=<b>'; touch x\n#"
    found = advised(*web(name), hpa(name, 2, 20, cpu=40), **SCALED)

    def rendered(output):
        return render_rightsizing(found, output, Terminal())

    assert "40% -> " in rendered("table")
    assert ("<b>" in rendered("html"), rendered("html").count("<svg")) == (False, 2)
    cpu, _ = csv.DictReader(io.StringIO(rendered("csv")))
    assert (cpu["name"][0], cpu["request"], cpu["hpa_target"]) == ("'", "1000", "40")
    [component] = yaml.safe_load_all(rendered("kustomize"))
    assert yaml.safe_load(component["patches"][0]["patch"])["metadata"]["name"] == name
    words = shlex.split(rendered("kubectl"), comments=True)
    assert f"deployment/{name}" in words
    assert "touch" not in words


def test_joined_histories_keep_their_usage():
    past = {"images": ((0, "app:0"),), "requests": periods("cpu", (0, 500))}
    old = situation([BIG, *web()], used(cpu=100, past=past)).history
    past = {"images": ((0, "app:1"),), "requests": periods("cpu", (0, 1000))}
    new = situation([BIG, *web()], used(cpu=200, past=past), days=1).history
    whole = joined(old, replace(new, start=old.end + STEP), timedelta(days=7))
    [container] = whole.containers
    assert whole.usage_of(container).cpu_max.round().tolist() == [100] * 6 * DAY + [200] * DAY
    assert container.images == ((0, "app:0"), (6 * DAY, "app:1"))
    assert container.requests == periods("cpu", (0, 500), (6 * DAY, 1000))
