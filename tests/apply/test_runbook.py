import json
import subprocess
from itertools import cycle

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kube_sunset.report.runbook import render_runbook
from kube_sunset.report.runbook.hazards import autoscaler_warnings
from kube_sunset.report.runbook.shell import quoted
from tests.apply.plans import addition, evict, plan_of
from tests.apply.scripts import run_runbook
from tests.support.objects import node
from tests.support.tools import tool

OWNERS = ["managed-group", "auto-scaling-group", "karpenter", "auto-mode", "unknown"]
HOSTILE = [
    "$(touch ran) `touch ran` ${x:=1} '; touch ran; ' \"; touch ran; \" <b> \\",
    "=1+1\ntouch ran\n# shellcheck enable=all \x1b[2J\u202e",
    "-n \u2018x\u2019 \u201cy\u201d ~/z *",
]
TERMINATE = "terminate-instance-in-auto-scaling-group"
# A cluster in which every node is drained, no listed pod is left, and a node joins when asked for.
KUBECTL = """case "$*" in
  'get node '*'--output=name'*) ;;
  'get node '*cordoned-by*) printf 'Node,,' ;;
  'get node '*) printf 'Node,true' ;;
  'get nodes '*) echo >>joins; echo "node-$(wc -l <joins),True" ;;
esac"""
# Groups of three nodes, with nothing that stops a copy or takes a call of its own.
AWS = """case "$*" in
  *"|| '' --output text" | *'|| `[]` --output text') ;;
  *ResourceId*) echo '[]' ;;
  *) echo 3 ;;
esac"""


def swap(owner, text="", **fields):
    """Swap two nodes for one of the group's type and three of a new one, in two zones."""
    a, b, c, group = (f"{text}{name}" for name in ("a", "b", "c", "general"))
    new = {"node_group": group, "instance_type": f"{text}c6a.large"}
    new |= {} if owner in ("karpenter", "auto-mode") else {"new_group": f"{group}-c6a-large"}
    room = {"allocatable": {"cpu": 2000, "memory": 2**32}, "requested": {"cpu": 1000}}
    steps = [
        {
            "add": [addition(f"{text}new-1", node_group=group, **room)],
            "cordon": [a, b],
            "evict": [evict(f"{text}web-0", a, f"{text}shop", outage=True)],
            "retire": [a],
            "notes": [f"{text}A note."],
        },
        {
            "add": [
                addition(f"new-{index}", zone=f"{text}us-east-1{zone}", **new, **room)
                for index, zone in enumerate("aab", 2)
            ],
            "retire": [b],
            "needs_retired_gone": True,
        },
    ]
    return plan_of([node(name, group=group) for name in (a, b, c)], steps, owner=owner, **fields)


def calls_of(plan, folder, *arguments, **options):
    recorded = {"kubectl": KUBECTL, "aws": AWS}
    result, calls = run_runbook(plan, folder, *arguments, recorded=recorded, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.decode(), calls


def writes(calls):
    reads = ("get", "describe", "wait", "annotate")
    return [call for call in calls if not any(word.startswith(reads) for word in call[1:3])]


def test_every_owner_and_hostile_name_passes_shellcheck(tmp_path):
    plans = [swap(owner, text, name=None) for owner, text in zip(OWNERS, cycle(HOSTILE))]
    plans += [plan_of([node("a")], []), plans[0].model_copy(update={"hypothetical": True})]
    for index, plan in enumerate(plans):
        (tmp_path / f"{index}.sh").write_text(render_runbook(plan), encoding="utf-8")
    command = [tool("shellcheck"), "--format=gcc", *tmp_path.iterdir()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.stdout, result.returncode) == ("", 0)


@pytest.mark.parametrize("text", HOSTILE)
@pytest.mark.parametrize("owner", OWNERS[:3])
def test_hostile_names_reach_the_programs_as_text(owner, text, tmp_path):
    plan = swap(owner, text, name=text, region=text, autoscalers=[text])
    printed, calls = calls_of(plan, tmp_path)
    assert not (tmp_path / "ran").exists()
    assert [call[-1] for call in calls if call[1] == "cordon"] == [f"{text}a", f"{text}b"]
    assert all(line.isprintable() for line in printed.splitlines())
    assert "\ntouch ran" not in render_runbook(plan)


@settings(max_examples=40)
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=1))
@example(["it's", "\\", "\n'", "\x01f"])
def test_bash_reads_quoted_text_back(words):
    script = "printf '%s\\0' " + " ".join(map(quoted, words))
    printed = subprocess.run(["bash"], input=script.encode(), capture_output=True).stdout
    assert printed.decode().split("\0")[:-1] == words


def test_a_managed_group_grows_by_one_and_a_new_type_gets_a_group_for_each_zone(tmp_path):
    printed, calls = calls_of(swap("managed-group"), tmp_path)
    aws = [(call[2], call[-1]) for call in writes(calls) if call[0] == "aws"]
    grow = ("set-desired-capacity", "4")
    terminate = (TERMINATE, "--should-decrement-desired-capacity")
    a, b = (("create-nodegroup", f"minSize=0,maxSize={most},desiredSize=0") for most in (2, 1))
    assert aws == [grow, terminate, a, grow, grow, b, grow, terminate]
    assert [call[5] for call in calls if call[2] == "create-nodegroup"] == [
        f"--nodegroup-name=general-c6a-large-us-east-1{zone}" for zone in "ab"
    ]
    assert [call[5] for call in calls if call[2] == TERMINATE] == [
        node(name)["spec"]["providerID"].rpartition("/")[2] for name in "ab"
    ]
    assert "A new instance type means a new group" in printed


def test_an_auto_scaling_group_is_changed_through_auto_scaling(tmp_path):
    _, calls = calls_of(swap("auto-scaling-group"), tmp_path)
    grow, create = "set-desired-capacity", "create-auto-scaling-group"
    actions = [call[2] for call in writes(calls) if call[0] == "aws"]
    assert actions == [grow, TERMINATE, create, grow, grow, create, grow, TERMINATE]


@pytest.mark.parametrize("owner", ["karpenter", "auto-mode"])
def test_a_pool_is_changed_through_kubernetes_alone(owner, tmp_path):
    printed, calls = calls_of(swap(owner), tmp_path)
    assert [(call[1], call[-1]) for call in writes(calls)[:5]] == [
        ("apply", "--filename=-"),
        ("delete", "kube-sunset-new-1"),
        ("cordon", "a"),
        ("cordon", "b"),
        ("delete", "a"),
    ]
    assert {call[0] for call in calls} == {"kubectl"}
    assert "If its consolidation is on" in printed


def test_an_unknown_owner_gets_no_command(tmp_path):
    printed, calls = calls_of(swap("unknown"), tmp_path)
    assert {tuple(call[:2]) for call in writes(calls)} == {("kubectl", "cordon")}
    assert "The owner of a, instance i-" in printed


def test_a_size_that_cannot_be_read_is_never_set(tmp_path):
    recorded = {"kubectl": KUBECTL, "aws": ""}
    result, calls = run_runbook(swap("managed-group"), tmp_path, recorded=recorded)
    assert (result.returncode, writes(calls)) == (1, [])


@pytest.mark.parametrize("first", ["3", "08", "two"])
def test_a_step_that_the_plan_lacks_is_refused(tmp_path, first):
    recorded = {"kubectl": KUBECTL, "aws": ""}
    result, calls = run_runbook(swap("managed-group"), tmp_path, first, recorded=recorded)
    assert (result.returncode, calls) == (1, [])
    assert result.stderr.startswith(b"Stopped: ")


def test_a_pod_that_went_while_its_eviction_was_refused_is_not_waited_for(tmp_path):
    gone = """case "$*" in
      'get pod '*nodeName*) printf 'a,old,'; exit ;;
      'get pod '*) printf new; exit ;;
      create*) cat >>evictions; exit 1 ;;
    esac
    """
    steps = [{"cordon": ["a"], "evict": [evict("db-0", "a")]}]
    recorded = {"kubectl": gone + KUBECTL}
    result, _ = run_runbook(plan_of([node("a")], steps), tmp_path, recorded=recorded, TIMEOUT="0")
    assert result.returncode == 0, result.stderr
    sent = json.loads((tmp_path / "evictions").read_text())
    assert sent["deleteOptions"] == {"preconditions": {"uid": "old"}}


def test_nothing_is_done_without_a_yes(tmp_path):
    recorded = {"kubectl": KUBECTL, "aws": ""}
    result, calls = run_runbook(swap("managed-group"), tmp_path, recorded=recorded, answers="\n")
    assert (result.returncode, calls) == (1, [])


def test_it_starts_from_the_step_given(tmp_path):
    printed, _ = calls_of(swap("karpenter"), tmp_path, "2")
    assert "Step 2" in printed
    assert "Step 1" not in printed


def test_a_hypothetical_plan_has_no_commands(tmp_path):
    plan = swap("managed-group").model_copy(update={"hypothetical": True, "assumed_fixed": ("x",)})
    result, calls = run_runbook(plan, tmp_path, recorded={"kubectl": "", "aws": ""})
    assert (result.returncode, calls) == (2, [])
    assert b"HYPOTHETICAL" in result.stderr


@pytest.mark.parametrize(
    ("retired", "group", "warned"),
    [
        (["a1"], {}, False),
        (["a1", "b1"], {}, False),
        (["a1", "a2"], {}, True),
        (["a1", "a2"], {"rebalances_zones": True}, True),
        (["a1", "a2"], {"rebalances_zones": False}, False),
    ],
)
def test_it_warns_where_zones_would_be_rebalanced(retired, group, warned):
    nodes = [node(name, zone=f"us-east-1{name[0]}") for name in ("a1", "a2", "b1", "b2")]
    group = {**group, "auto_scaling_groups": ["eks-general"]}
    script = render_runbook(plan_of(nodes, [{"retire": retired}], group=group))
    assert ("0 in us-east-1a, 2 in us-east-1b" in script) == warned
    assert ("suspend-processes" in script) == warned


def test_it_warns_of_a_running_autoscaler_and_of_a_minimum():
    plan = swap("managed-group", autoscalers=["cluster-autoscaler"], group={"min_size": 3})
    script = render_runbook(plan)
    assert "cluster-autoscaler runs in this cluster and can undo steps" in script
    assert "below its minimum of 3 nodes" in script
    assert "can undo" not in render_runbook(swap("managed-group"))


@pytest.mark.parametrize(
    ("consolidation", "by_itself"), [("underutilized", True), ("empty", False), ("none", False)]
)
def test_karpenter_is_never_to_be_paused(consolidation, by_itself):
    plan = swap("karpenter")
    groups = [group.model_copy(update={"consolidation": consolidation}) for group in plan.groups]
    cluster = plan.cluster.model_copy(update={"autoscalers": ("karpenter",)})
    plan = plan.model_copy(update={"groups": groups, "cluster": cluster})
    assert "pause it" not in render_runbook(plan).lower()
    assert ["Leave it running" in each for each in autoscaler_warnings(plan)] == [True] * by_itself


def test_the_placeholder_chooses_the_capacity_type():
    added = addition(node_group="general", capacity_type="on-demand")
    plan = swap("karpenter")
    step = plan.steps[0].model_validate({"add": [added]})
    script = render_runbook(plan.model_copy(update={"steps": (step,)}))
    assert '"karpenter.sh/capacity-type": "on-demand"' in script
