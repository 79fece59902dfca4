import json
import re
import socket
import tempfile

import pytest

from kube_sunset.model.cloud import CloudFacts, CloudGroup
from tests.support import objects
from tests.support.data import CATALOG, cluster_path


def test_results_go_to_stdout_and_the_rest_to_stderr(cli, dump, spare_node, monkeypatch):
    monkeypatch.setattr(socket, "socket", lambda *_: pytest.fail("The network was used."))
    code, out, err = cli("plan", *dump(spare_node))
    assert code == 0
    assert out.startswith("Save $140 a month (50% of the bill).\n")
    assert "us-east-1" in out and "2026-07-20" in out
    assert "b: blocked" in out and "NotReplicated" in out
    assert "Analysed 2 nodes and 3 pods" in err
    assert "\nAssumptions\n" in out and "min_size" in out and "min_size" not in err
    assert "min_size" in cli("plan", *dump(spare_node), "-o", "csv").err


def test_a_warning_goes_to_stderr_unless_the_summary_states_it(cli, dump):
    spot = {"eks.amazonaws.com/capacityType": "SPOT"}
    nodes = [
        objects.node("a", labels=spot),
        objects.node("b", labels={"node.kubernetes.io/instance-type": "z9.odd"}),
    ]
    pods = [*objects.workload("web", ["a"]), objects.pod("debug", "b")]
    _, out, err = cli("plan", *dump([*nodes, *pods]), "--no-replace")
    assert out.startswith("Save up to $140 a month on the 1 of 2 nodes with a known price")
    assert "z9.odd" in err
    assert [(out + err).count(words) for words in ("spot node", "last Ready pod")] == [1, 1]


@pytest.mark.parametrize(
    ("output", "opening"),
    [
        ("wide", "Save $140"),
        ("json", '{\n  "schema_version": 1,'),
        ("html", "<!doctype html>"),
        ("markdown", r"**Save \$140"),
        ("csv", "node,verdict,"),
        ("runbook", "#!/"),
    ],
)
def test_each_output_is_the_same_for_shuffled_input(cli, dump, spare_node, output, opening):
    first = cli("plan", *dump(spare_node), "-o", output).out
    assert first.startswith(opening)
    assert cli("plan", *dump(spare_node[::-1]), "--output", output).out == first


def test_an_empty_plan_is_a_success(cli, dump):
    result = cli("plan", *dump([objects.node("a"), objects.pod("debug", "a")]), "--fail-over", "0")
    assert result.code == 0
    assert "no node can be retired" in result.out


@pytest.mark.parametrize(("limit", "code"), [("140", 3), ("$140.16", 0)])
def test_fail_over_still_prints_the_plan(cli, dump, spare_node, limit, code):
    result = cli("plan", *dump(spare_node), "--fail-over", limit)
    assert result.code == code
    assert result.out.startswith("Save $140")


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--snapshot", "missing.json"], "missing.json"),
        (["--snapshot", "a\x1b[2J\nb"], r"a\x1b[2J\nb"),
        (["--catalog", "missing.csv"], "missing.csv"),
        (["--config", "missing.toml"], "missing.toml"),
        (["--cloud-facts", "missing.json"], "missing.json"),
        (["--cloud-facts", CATALOG], "file of cloud facts"),
        (["--now", "tomorrow"], "--now"),
        (["--now", "2026-12-02T00:00:00"], "time zone"),
        (["--now", "9999-12-31T23:59:59-01:00"], "years"),
        (["--seed", "-1"], "seed"),
        (["--effort", "0"], "effort"),
        (["--headroom", "100%"], "headroom"),
        (["--max-evictions", "-1"], "max_evictions"),
        (["--min-saving", "1,5"], "--min-saving"),
        (["--fail-over", "nan"], "--fail-over"),
        (["--deadline", "soon"], "--deadline"),
        (["--survive", "region"], "--survive"),
        (["--assume-fixed", "nothing"], "nothing"),
        (["--snapshots"], "--snapshot"),
    ],
)
def test_bad_input_gets_one_line_that_names_it(cli, dump, spare_node, flags, named):
    assert named in cli("plan", *dump(spare_node), *flags).refusal


def test_an_unreachable_cluster_exits_with_1_and_leaves_no_key(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{deaf.getsockname()[1]}"
        kubeconfig = {
            "clusters": [{"name": "c", "cluster": {"server": server}}],
            "users": [
                {"name": "u", "user": {"token": "testing", "client-key-data": "dGVzdGluZw=="}}
            ],
            "contexts": [{"name": "here", "context": {"cluster": "c", "user": "u"}}],
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
        code, out, err = cli("plan", "--context", "here")
    assert (code, out, len(err.splitlines())) == (1, "", 1)
    assert server in err
    assert [path.name for path in tmp_path.iterdir()] == ["kubeconfig"]


def test_flags_change_the_plan(cli, dump):
    items = [objects.node(name, instance_type="m5.4xlarge") for name in "abc"]
    flags = (*dump([*items, *objects.workload("web", list("abc"), cpu="1")]), "-o", "json")

    def counts(*more):
        steps = cli("plan", *flags, "--catalog", CATALOG, *more).json["steps"]
        return [sum(len(step[part]) for step in steps) for part in ("retire", "add")]

    assert counts() == [3, 1]
    assert counts("--no-replace") == [2, 0]
    assert counts("--min-saving", "1000") == [2, 0]
    assert counts("--no-replace", "--max-evictions", "1") == [1, 0]
    assert counts("--no-replace", "--survive", "node") == [1, 0]
    assert counts("--no-replace", "--headroom", "85%") == [1, 0]
    assert counts("--preset", "cluster-autoscaler") == [2, 0]
    assert counts("--preset", "cluster-autoscaler", "--single-loop") == [1, 0]
    search = cli("plan", *flags, "--strategy", "one-by-one", "--seed", 7, "--effort", 2).json
    assert search["search"].items() >= {"strategy": "one-by-one", "seed": 7, "effort": 2}.items()


def test_cloud_facts_are_used(cli, dump, spare_node, tmp_path):
    facts = CloudFacts(groups={"general": CloudGroup(name="general", managed=True, min_size=2)})
    (tmp_path / "cloud.json").write_text(facts.model_dump_json())
    flags = ("--cloud-facts", tmp_path / "cloud.json", "--no-replace", "-o", "json")
    assert cli("plan", *dump(spare_node), *flags).verdicts["a"] == "blocked"


def test_a_run_cut_short_by_its_deadline_says_so_and_can_be_repeated(cli):
    flags = ("plan", "--snapshot", cluster_path("shop"), "--now", "2026-12-02T00:00:00Z", "-ojson")
    hurried = cli(*flags, "--deadline", "0")
    assert hurried.json["search"]["cut_short"]
    assert cli(*flags, "--work-limit", hurried.json["search"]["work_done"]).out == hurried.out


def test_assume_fixed_gives_the_promised_saving_and_keeps_no_state(cli, dump, tmp_path):
    full = objects.workload(
        "db", ["b"], cpu="3", annotations={"karpenter.sh/do-not-disrupt": "true"}
    )
    stuck = objects.workload("web", ["a"], volumes=[{"name": "cache", "emptyDir": {}}])
    flags = (*dump([objects.node("a"), objects.node("b"), *full, *stuck]), "--no-replace")
    blocker = cli("plan", *flags, "-o", "json").json["blockers"][0]
    assert re.search(rf"(?s)\$140 a month: holds .*fixed {blocker['id']}", cli("plan", *flags).out)

    fixed = (*flags, "--assume-fixed", blocker["id"])
    assert cli("plan", *fixed).out.startswith("Save $140 a month (50% of the bill).\nHYPOTHETICAL")
    assert cli("plan", *fixed, "--state", tmp_path / "state.json").code == 0
    assert not (tmp_path / "state.json").exists()


def test_what_fails_last_is_refused_before_any_progress(
    cli, dump, spare_node, tmp_path, monkeypatch
):
    monkeypatch.setattr("kube_sunset.cli.streams._LOG_INTERVAL_SECONDS", 0)
    flags = dump(spare_node)
    assert "Searching" in cli("plan", *flags).err

    monkeypatch.setattr("pathlib.Path.mkdir", lambda *_, **__: None)  # as on a read-only disk
    assert "cannot write" in cli("plan", *flags, "--state", tmp_path / "state/s.json").refusal
    assert "no node 'nope'" in cli("explain", "nope", *flags).refusal
    assert "no cause" in cli("plan", *flags, "--assume-fixed", "nothing").refusal
