"""What `groups` prints for people, and its YAML."""

import json
import shlex
import subprocess
from typing import get_args

import pytest
import yaml

from kube_sunset.model.configuration import Backtest
from kube_sunset.model.errors import BadInputError
from kube_sunset.report.formats import GroupsFormat, Terminal, render_groups
from kube_sunset.report.groups.migration import migration
from tests.report.sample_groups import FAMILY, ON_DEMAND, ZONES, advice_of, pool, resized, swapped
from tests.report.sample_plans import HOSTILE
from tests.support.tools import tool

WORDED = [each for each in get_args(GroupsFormat) if each != "json"]
NO_FLAGS = {"cluster_autoscaler_flags": {}}


def rendered(advice, output):
    return render_groups(advice, output, Terminal())


def prose(advice, output):
    """Return an output on one line, without the marks of comments and of Markdown."""
    return " ".join(rendered(advice, output).replace("\n#", " ").replace("\\", "").split())


@pytest.mark.parametrize("output", WORDED)
def test_every_output_has_the_saving_the_flags_and_the_same_groups(output):
    advice = advice_of(swapped(per_zone=True), pool(), warnings=["Mind the model."])
    text = prose(advice, output)
    assert "Mind the model." in text
    assert "would save $1,000 a month (20%)" in text
    assert "--scale-down-utilization-threshold" in text
    assert "--expander" not in text
    assert [zone for zone in ZONES if f"general-m6a-{zone}" not in text] == []


@pytest.mark.parametrize("output", WORDED)
def test_no_saving_is_shown_where_none_is_claimed(output):
    changes = [{"kind": "groups", "summary": "Use m6a.", "monthly_saving": None}]
    text = prose(advice_of(swapped(), monthly_saving=None, changes=changes), output)
    assert "No precise figure is claimed" in text
    assert "$1,000" not in text
    assert "to $4,000" not in text


@pytest.mark.parametrize("output", WORDED)
def test_a_configuration_that_strands_pods_says_so(output):
    after = Backtest(monthly_bill=4000, node_hours=1, stranded_pod_hours=12)
    advice = advice_of(swapped(), is_users_own=True, after=after, strands_pods=True)
    assert "Pending with no node to add, for 12.0 pod-hours" in prose(advice, output)
    assert "would save" not in prose(advice, output)
    assert "no node to add" not in prose(advice_of(swapped()), output)


def test_pods_that_wait_by_chance_do_not_deny_the_saving_that_the_search_claims():
    now, after = (Backtest(monthly_bill=1, node_hours=1, stranded_pod_hours=n) for n in (100, 104))
    text = prose(advice_of(swapped(), now=now, after=after), "table")
    assert text.startswith("The advised configuration would save $1,000")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"new": "my group"}, "63 letters"),
        ({"new": "m6a.large"}, "63 letters"),
        ({"new": "x" * 64}, "63 letters"),
        ({"new": "a:b", "owner": "auto-scaling-group"}, "no space or colon"),
        ({"new": "Apps", "scaled_by": "karpenter"}, "lower-case"),
        ({"per_zone": True, "min_size": 0, "max_size": 2}, "at least 1"),
    ],
)
def test_a_group_that_cannot_be_created_is_backtested_but_gets_no_code(fields, cause):
    advice = advice_of(swapped(**fields), is_users_own=True)
    assert "would save" in prose(advice, "wide") and cause in prose(advice, "wide")
    for output in ("eksctl", "terraform", "karpenter"):
        with pytest.raises(BadInputError, match=cause):
            rendered(advice, output)


def test_a_dearer_configuration_and_no_change_have_their_own_headlines():
    dearer = advice_of(swapped(), is_users_own=True, monthly_saving=-500)
    assert prose(dearer, "table").startswith("This configuration would cost $500 a month more")
    same = prose(advice_of(**NO_FLAGS, changes=[], monthly_saving=0), "wide")
    assert same.startswith("No change")
    assert "migration" not in same


@pytest.mark.parametrize("output", [each for each in WORDED if each != "html"])
def test_hostile_text_stays_on_its_line(output):
    advice = advice_of(swapped(HOSTILE, f"{HOSTILE}2", text=HOSTILE), pool(HOSTILE), text=HOSTILE)
    assert all(line.isprintable() for line in rendered(advice, output).split("\n"))


def test_room_comes_before_any_drain_and_the_autoscaler_is_started_again():
    stages = migration(advice_of(swapped(), resized(12, "small"), resized(6, "large")))
    marks = [
        "pause Cluster Autoscaler",
        "Create general-m6a with 5 nodes",
        "Wait until",
        "give small a minimum of 12",
        "Cordon every node of general",
        "Drain",
        "Delete general",
        "--scale-down-utilization-threshold=0.8",
        "Start Cluster Autoscaler",
        "Shrink large from 9 to 6",
    ]
    assert [m for m, stage in zip(marks, stages, strict=True) if m not in stage.text] == []


def test_with_no_autoscaler_the_drains_are_a_plans():
    pieces = swapped(scaled_by="nobody", min_size=4, max_size=4), resized(6)
    stages = migration(advice_of(*pieces, **NO_FLAGS), ["create"])
    commands = [" ".join(line.split()[:2]) for stage in stages for line in stage.commands]
    assert commands == ["kube-sunset plan", "create", "kubectl get", "kube-sunset apply"]
    assert "general-m6a with 4 nodes" in stages[1].text
    assert stages[-1].text == "In your own code, give batch a minimum of 6 and a maximum of 6."
    # No plan leads to a user's own configuration.
    own = migration(advice_of(*pieces, **NO_FLAGS, is_users_own=True))
    assert [stage.text.split()[0] for stage in own] == [
        *("Create", "Wait", "Cordon", "Drain", "Delete", "Shrink")
    ]


def test_a_new_node_pool_comes_before_the_old_group_is_drained():
    settings = pool()["groups"][0].node_pool
    advice = advice_of(swapped(scaled_by="karpenter", node_pool=settings), **NO_FLAGS)
    first, second, *_ = migration(advice)
    assert first.text.startswith("Create NodePool general-m6a")
    assert FAMILY in first.text
    assert second.text.startswith("Cordon")


def test_other_zones_under_a_present_name_get_no_migration():
    piece = resized(9)
    update = {"zones": ZONES[:2], "scaled_by": "cluster-autoscaler"}
    piece["groups"] = [piece["groups"][0].model_copy(update=update)]
    (stage,) = migration(advice_of(piece, is_users_own=True))
    assert "Give it another name" in stage.text


def test_more_evictions_are_stated_beside_the_saving():
    assert "310 evictions against today's 0" in prose(advice_of(swapped()), "eksctl")


@pytest.mark.parametrize("owner", ["managed-group", "auto-scaling-group"])
def test_hostile_names_reach_the_migrations_programs_as_text(owner, tmp_path):
    name = f"{HOSTILE} '$(touch ran)'"
    stages = migration(advice_of(swapped(name, owner=owner), pool(name), text=name))
    programs = [
        f"{each}() {{ printf '%s\\0' \"$@\" >>calls; }}" for each in ("kubectl", "aws", "xargs")
    ]
    script = "\n".join([*programs, "NODE=n REPLICAS=1", *(c for s in stages for c in s.commands)])
    subprocess.run(["bash", "-euc", script], cwd=tmp_path, check=True)
    assert [path.name for path in tmp_path.iterdir()] == ["calls"]
    words = (tmp_path / "calls").read_bytes().decode().split("\0")
    assert {name, f"cluster-autoscaler{name}"} <= set(words)


def test_eksctl_gets_what_the_dump_tells_and_a_blank_for_the_rest():
    own = swapped("own", "own-m6a", "auto-scaling-group", per_zone=True, capacity_type="spot")
    advice = advice_of(swapped(text=HOSTILE, max_size=None), own, resized(6), cluster=None)
    config = yaml.safe_load(text := rendered(advice, "eksctl"))
    assert config["metadata"]["name"].startswith("BLANK")
    (managed,) = config["managedNodeGroups"]
    blanks = {name for name, value in managed.items() if str(value).startswith("BLANK")}
    assert {"maxSize", "iam", "privateNetworking", "amiFamily", "volumeSize"} <= blanks
    assert {name: managed[name] for name in managed.keys() - blanks} == {
        "name": "general-m6a",
        "instanceTypes": ["m6a.2xlarge", "m5a.2xlarge"],
        "spot": False,
        "availabilityZones": [*ZONES],
        "minSize": 3,
        "desiredCapacity": 5,
        "labels": {"role": f"web{HOSTILE}", "example.com/public": "y"},
        "taints": [{"key": "only", "value": f"web{HOSTILE}", "effect": "NoSchedule"}],
        "propagateASGTags": True,
    }
    assert 'public: "y"' in text
    assert [
        (each["availabilityZones"], each["minSize"], each["desiredCapacity"], each["maxSize"])
        for each in config["nodeGroups"]
    ] == [([zone], 1, 2, 12) for zone in ZONES]
    last = config["nodeGroups"][-1]
    assert last["instancesDistribution"]["onDemandPercentageAboveBaseCapacity"] == 0
    assert last["targetGroupARNs"].startswith("BLANK")


@pytest.mark.parametrize(
    ("output", "piece", "other"),
    [("eksctl", pool(), "-o karpenter"), ("karpenter", swapped(), "-o eksctl")],
)
def test_a_format_with_nothing_to_say_points_to_the_one_that_has(output, piece, other):
    assert yaml.safe_load(rendered(advice_of(piece), output)) is None
    assert other in prose(advice_of(piece), output)


def node_pool(name, disruption, *families):
    family = {"key": FAMILY, "operator": "In", "values": [*families], "minValues": 1}
    node_class = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "ours"}
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": name},
        "spec": {
            "template": {"spec": {"nodeClassRef": node_class, "requirements": [ON_DEMAND, family]}},
            "disruption": {"budgets": [{"nodes": "1"}], **disruption},
            "limits": {"cpu": "100"},
        },
    }


# For each NodePool: its settings before and after, and its own object before and after.
POOLS = {
    "off": (
        ({"consolidation": "none"}, {}),
        {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "Never"},
        {"consolidationPolicy": "WhenEmptyOrUnderutilized", "consolidateAfter": "0s"},
    ),
    "slow": (
        ({"consolidate_after_seconds": 7200}, {"consolidate_after_seconds": 330}),
        {"consolidationPolicy": "Balanced", "consolidateAfter": "2h"},
        {"consolidationPolicy": "Balanced", "consolidateAfter": "5m30s"},
    ),
}


def test_kustomize_and_kubectl_patch_a_pool_and_leave_the_rest_of_it(tmp_path):
    def kubectl(*arguments):
        done = subprocess.run([tool("kubectl"), *arguments], cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stderr
        return [*yaml.safe_load_all(done.stdout)]

    advice = advice_of(*(pool(name, *each[0]) for name, each in POOLS.items()), **NO_FLAGS)
    wanted = [node_pool(name, each[2], "m5", "m6a") for name, each in POOLS.items()]
    for name, each in POOLS.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(node_pool(name, each[1], "m5")))
    (tmp_path / "patch.yaml").write_text(rendered(advice, "karpenter"))
    kustomization = {"resources": [f"{n}.json" for n in POOLS], "patches": [{"path": "patch.yaml"}]}
    (tmp_path / "kustomization.yaml").write_text(json.dumps(kustomization))
    assert kubectl("kustomize") == wanted

    for stage, expected in zip(migration(advice), wanted, strict=True):
        _, verb, _, *options, name = shlex.split(*stage.commands)
        assert kubectl(verb, "--local", f"--filename={name}.json", *options, "-oyaml") == [expected]
