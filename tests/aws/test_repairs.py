"""A repaired plan, as a program written against the first release sees it."""

import json
from datetime import timedelta

import jsonschema
import pytest

from tests.aws.rig.moving import MovingCluster, name_of
from tests.aws.rig.stack import Inbox
from tests.support.data import NOW, ROOT
from tests.support.objects import namespace, node, workload

FIRST_SCHEMA = json.loads((ROOT / "tests/releases/f29bebf/message-schema.json").read_text())
OPT_OUT = {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}


class Story:
    """Twelve nodes, of which most can go. Each reading is an hour after the last."""

    def __init__(self, stack):
        names = [f"n{number:02}" for number in range(12)]
        nodes = [node(name, group="daily") for name in names]
        pods = workload("web", names, kind="Deployment", cpu="500m")
        self.stack, self.hours = stack, 0
        self.cluster = MovingCluster([namespace("kube-system"), *nodes, *pods])
        stack.drain(stack.template.name("AdviceQueue"))

    def read(self, **settings):
        """Return what people and the first release's queue get."""
        self.stack.cluster.serve(self.cluster.items, page=100)
        self.hours += 1
        inbox = self.stack.run_at(NOW + timedelta(hours=self.hours), **settings)
        return Inbox(inbox.mails, inbox.posts, self.first_queue())

    def first_queue(self):
        waiting = self.stack.drain(self.stack.template.name("AdviceQueue"))
        messages = [json.loads(each["Body"]) for each in waiting]
        for message in messages:
            jsonschema.Draft202012Validator(FIRST_SCHEMA).validate(message)
        return messages

    def node(self, name):
        return next(each for each in self.cluster.of("Node") if name_of(each) == name)

    def hold(self, names):
        for name in names:
            self.node(name)["metadata"]["annotations"] = OPT_OUT
        # No fresh plan may take the open one's place.
        self.stack.write("config/policy.toml", "[plan]\nmax_evictions = 0")


@pytest.fixture
def story(stack):
    return Story(stack)


def retiring(plan):
    return [name for step in plan["steps"] for name in step["retire"]]


def test_a_repair_replaces_the_plan_for_programs_and_people_hear_only_its_withdrawal(story):
    first = story.read().message("sunset")
    lost, *rest = retiring(first)
    story.hold([lost])

    inbox = story.read()

    repair = inbox.message("sunset")
    assert (inbox.kinds, inbox.mails, inbox.posts) == (["sunset", "eviction"], [], [])
    assert repair["replaces"] == repair["repairs"] == first["advice_id"] < repair["advice_id"]
    assert sorted(retiring(repair)) == sorted(rest)
    assert repair["monthly_saving"] == pytest.approx(140.16 * len(rest))
    assert {each["node"] for each in inbox.message("eviction")["evictions"]} == {*rest}
    stored = json.loads(story.stack.read(repair["document"]["key"]))
    verdicts = {each["name"]: each for each in stored["nodes"]}
    assert stored["steps"] == repair["steps"]
    assert [each["code"] for each in verdicts[lost]["reasons"]] == ["ScaleDownDisabled"]
    assert {name for name, each in verdicts.items() if each["verdict"] == "retire"} == {*rest}
    assert story.read().kinds == []

    story.hold(rest)
    last = story.read()

    assert (last.message("withdrawn")["advice_id"], len(last.mails)) == (repair["advice_id"], 1)
    assert [item["status"] for item in story.stack.items("advice#")] == ["withdrawn"]


def test_without_repairs_one_lost_node_withdraws_the_plan(story):
    story.hold(retiring(story.read().message("sunset"))[:1])

    assert story.read(repair_plans=False).kinds[0] == "withdrawn"


def test_programs_are_stopped_when_all_is_done_but_a_node_that_can_no_longer_go(story):
    lost, *rest = retiring(story.read().message("sunset"))
    story.hold([lost])
    story.cluster.carry_out([{"add": [], "evict": [], "retire": rest}])

    inbox = story.read()

    assert (inbox.message("withdrawn")["nodes"], inbox.mails) == ([lost], [])
    assert story.stack.items("advice#")[0]["status"] == "done"


def test_people_get_the_repair_of_a_plan_that_could_not_be_sent(story):
    story.stack.gateway.before = lambda call: call.service == "sns" and "InjectedFailure"
    with pytest.raises(Exception, match="InjectedFailure"):
        story.read()
    story.stack.gateway.reset()
    lost = retiring(story.stack.open_plan())[0]
    story.hold([lost])

    inbox = story.read()

    assert lost not in retiring(inbox.message("sunset"))
    assert (len(inbox.mails), len(inbox.posts)) == (1, 1)


def test_newer_kinds_stay_out_of_the_first_releases_queue(story):
    story.node("n00")["status"]["conditions"].append({"type": "MemoryPressure", "status": "True"})
    story.stack.cluster.serve(story.cluster.items, page=100)

    kinds = story.stack.run_at(NOW).kinds + story.stack.digest_at(NOW + timedelta(hours=1)).kinds

    assert {*kinds} - {each["kind"] for each in story.first_queue()} == {"batch", "digest"}
