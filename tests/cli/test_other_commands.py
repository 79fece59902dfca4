import json
import re

import typer

from kube_sunset.cli.app import app
from tests.support import objects
from tests.support.data import ROOT


def test_demo_saves_money_and_opens_as_the_readme_shows(cli):
    printed = cli("demo", "--effort", "0.1").out
    # The overview promises of requests what its next command then finds.
    sample = ROOT / "shared/kube_sunset/data/sample"
    inputs = ("--snapshot", f"{sample}.json.gz", "--history", f"{sample}.history")
    sized = cli("rightsize", *inputs, "--now", "2026-12-02T00:00:00Z", "--effort", "0.1", "-ojson")
    found = sized.json["usage_saving"]["everything"]["monthly_saving"]
    assert re.search(rf"requests +about \${found:,.0f} ", printed)
    assert re.match(r"Save \$[1-9][\d,]+ a month", printed)
    shown = (ROOT / "README.md").read_text(encoding="utf-8").partition("```text\n")[2]
    openings = {tuple(re.sub(r"\d[\d,]*", "N", text).split("\n")[:3]) for text in (printed, shown)}
    assert len(openings) == 1


def test_no_arguments_shows_the_help(cli):
    assert cli() == cli("--help")
    assert "Start here:\n  demo" in cli().out


def test_the_help_lists_every_command_under_one_task(cli):
    listed = re.findall(r"^  ([a-z]+)  ", cli("--help").out, re.MULTILINE)
    assert sorted(listed) == sorted(typer.main.get_command(app).commands)


def test_nodes(cli, dump, spare_node):
    out = cli("nodes", *dump(spare_node)).out
    assert out.startswith("Save $140 a month (50% of the bill).\nRetire 1 of 2 nodes")
    assert re.search(r"\na +us-east-1a +i-\w+ +0\.1 +14\.3 +14\.4 +\$4\.61 +Retire\n", out)
    rows = cli("nodes", *dump(spare_node), "-o", "json").json["nodes"]
    assert {row["name"]: row["sunset"] for row in rows} == {"a": True, "b": False}


def test_rightsize(cli, dump):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    sizes = {"target": {"cpu": "8"}, "lowerBound": {"cpu": "7"}, "containerName": "app"}
    autoscaler = objects.resource(
        "autoscaling.k8s.io/v1",
        "VerticalPodAutoscaler",
        "web",
        "default",
        spec={"targetRef": target},
        status={"recommendation": {"containerRecommendations": [sizes]}},
    )
    items = [objects.node("a"), *objects.workload("web", ["a", "a"], kind="Deployment", cpu="1")]
    assert "VerticalPodAutoscaler" in cli("rightsize", *dump(items), "-ojson").json["message"]
    out = cli("rightsize", *dump([*items, autoscaler])).out
    assert "app cpu 1000m -> 8000m" in out
    assert "fit on no node at their new size\ndefault/web-0" in out


def test_expand(cli, dump, spare_node):
    pending = [*objects.workload("api", [None], cpu="3"), *objects.workload("big", [None], cpu="9")]
    flags = dump([*spare_node, *pending])
    [option] = cli("expand", *flags, "-o", "json").json["options"]
    out = cli("expand", *flags).out
    assert re.search(rf"general +m5\.xlarge +1 +1 +1 +\$140 +{option['score']:.3f}\n", out)
    assert re.search(r"NODE PRICE .*\n.* \$0\.1920 ", cli("expand", *flags, "-o", "wide").out)
    assert "Pods that would stay Pending\ndefault/big-0" in out


def test_explain(cli, dump):
    items = [objects.node("a"), objects.node("b"), *objects.workload("web", ["a", "b"], cpu="3")]
    flags = (*dump(items), "--no-replace")
    for target in ("a", "default/web-0"):
        out = cli("explain", target, *flags).out
        assert "a: keep" in out
        assert "NodeResourcesFit excluded 1 of 1 node." in out
        assert re.search(r"Nearest miss: .*3000m", out)
    assert cli("explain", "a", *flags, "-o", "json").json["node"]["verdict"] == "keep"
    assert "default/web-0" in cli("explain", "default/wbe-0", *flags).refusal


def test_config_prints_a_file_that_reads_back_and_that_flags_override(cli, tmp_path):
    printed = cli("config", "--preset", "cluster-autoscaler", "--headroom", "15%").out
    (tmp_path / "sunset.toml").write_text(printed)
    flags = ("--config", tmp_path / "sunset.toml")
    assert cli("config", *flags).out == printed
    plan = cli("config", *flags, "--replace", "-o", "json").json["plan"]
    assert (plan["replace"], plan["headroom"]) == (True, 15)


def test_an_annotation_that_the_config_names_survives_a_snapshot(cli, dump, tmp_path):
    (tmp_path / "sunset.toml").write_text('[eviction.qos_annotations.system_cores]\ntier = "core"')
    source = dump([objects.node("a"), objects.pod("dns", "a", annotations={"tier": "core"})])[:2]
    assert "tier" not in cli("snapshot", *source).out
    assert "tier" in cli("snapshot", *source, "--config", tmp_path / "sunset.toml").out


def test_snapshots_of_a_live_cluster_give_its_plan(cli, plane, spare_node, tmp_path):
    secret = objects.container(env=[{"name": "PASSWORD", "value": "hunter2"}])
    plane.load([*spare_node, objects.pod("payroll", "b", containers=[secret])])
    live, flags = ("--kubeconfig", plane.kubeconfig), ("--now", "2026-12-02T00:00:00Z", "-ojson")
    expected = cli("plan", *live, *flags).json

    def replanned(*more):
        dump = cli("snapshot", *live, *more).out
        assert json.loads(dump)["items"]
        assert "hunter2" not in dump
        assert ("payroll" in dump) == (not more)
        (tmp_path / "dump.json").write_text(dump)
        return cli("plan", "--snapshot", tmp_path / "dump.json", *flags).json

    assert replanned() == expected
    assert replanned("--anonymize")["cost"] == expected["cost"]
