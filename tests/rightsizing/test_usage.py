"""Requests from usage. Cpu is in millicores and memory in MiB."""

import json
import subprocess

import numpy as np
import pytest
import yaml

from kube_sunset.model.rightsizing import RightsizingSaving
from kube_sunset.report.formats import Terminal, render_rightsizing
from kube_sunset.report.rightsizing import sections, vpa_sentence
from tests.rightsizing.builders import advice, app, deployment, oom_killed, pods_of, vpa
from tests.rightsizing.usage import (
    CPU_CUT,
    DAY,
    MEMORY_CUT,
    MIB,
    WEEK,
    advised,
    at,
    codes,
    commands,
    first,
    limit_range,
    patches,
    periods,
    quota,
    used,
    web,
)
from tests.support.tools import tool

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
