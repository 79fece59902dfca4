"""A type and zone that has just failed to launch is reported, and is not counted on."""

import io
import json
from datetime import timedelta

import pytest

from kube_sunset.advisor import expand, make_plan
from kube_sunset.candidates.memory import cool_downs, recall
from kube_sunset.drain.assess import assess_drain
from kube_sunset.model.cloud import CloudFacts, CloudGroup
from kube_sunset.model.launches import FailedLaunch
from kube_sunset.model.memory import GroupMemory, Memory
from kube_sunset.planner.offers import replacement_offers
from kube_sunset.service.snapshots import write_snapshot
from tests.support.data import NOW
from tests.support.objects import as_list, node, resource, situation, workload

A, B = "us-east-1a", "us-east-1b"
ITEMS = [node("a"), node("b", zone=B), *workload("web", "ab", cpu="3")]
SHORTAGE = (
    "Could not launch On-Demand Instances. InsufficientInstanceCapacity - We currently do not "
    f"have sufficient m5.xlarge capacity in the Availability Zone you requested ({A}). You can "
    f"currently get m5.xlarge capacity by choosing {B}. Launching EC2 instance failed."
)
MESSAGES = {
    SHORTAGE: ("m5.xlarge", A, "capacity"),
    "Your requested instance type (m7i-flex.large) is not supported in your requested "
    "Availability Zone (us-east-1e).": ("m7i-flex.large", "us-east-1e", "unsupported"),
    "Could not launch Spot Instances. UnfulfillableCapacity - Unable to": ("", "", "capacity"),
    "You have requested more vCPU capacity than your current vCPU limit of 32": ("", "", "quota"),
    "There are not enough free addresses in subnet 'subnet-1'": ("", "", "addresses"),
    "The image id '[ami-1]' does not exist.": ("", "", "other"),
}
ASG = "eks-general-0ac5d1f2-1111-2222-3333-0123456789ab"
AS_YAML = f"""time: {NOW:%Y-%m-%d %H:%M:%S}.5 +0000 UTC
nodeGroups:
- name: healthy
  scaleUp:
    status: NoActivity
- name: {ASG}
  scaleUp:
    status: Backoff
    backoffInfo:
      errorCode: cloudProviderError
      errorMessage: {SHORTAGE.replace(" you", f"{chr(10)}        you")}
"""
AS_PROSE = f"""Cluster-autoscaler status at {NOW:%Y-%m-%d %H:%M:%S}.5 +0000 UTC:
NodeGroups:
  Name:        {ASG}
  ScaleUp:     Backoff (ready=2 cloudProviderTarget=2)
  Name:        healthy
  ScaleUp:     NoActivity (ready=1 cloudProviderTarget=1)
"""


def status(text):
    return resource("v1", "ConfigMap", "cluster-autoscaler-status", "ops", data={"status": text})


def remembered(message, minutes_ago=1, group="general"):
    failure = FailedLaunch.of(group, NOW - timedelta(minutes=minutes_ago), message)
    return Memory(groups={group: GroupMemory(failed_launches=[failure])})


def not_offered(items=ITEMS, **options):
    """Return the group's own type's zones that have no offer."""
    given = situation(items, **options)
    offers = replacement_offers(given, assess_drain(given)).offers
    return {A, B} - {each.zone for each in offers if each.instance_type == "m5.xlarge"}


@pytest.mark.parametrize(("message", "meaning"), MESSAGES.items())
def test_what_a_message_means(message, meaning):
    failure = FailedLaunch.of("general", NOW, message)

    assert (failure.instance_type, failure.zone, failure.reason) == meaning


@pytest.mark.parametrize(
    ("memory", "zones"),
    [
        (remembered(SHORTAGE), {A}),
        (remembered(SHORTAGE, group="another"), {A}),
        (remembered(SHORTAGE.replace("On-Demand", "Spot"), group="another"), set()),
        (remembered(SHORTAGE, minutes_ago=61), set()),
        (remembered("VcpuLimitExceeded"), {A, B}),
        (remembered("VcpuLimitExceeded", group="another"), set()),
    ],
)
def test_which_offers_a_failure_takes_away(memory, zones):
    assert not_offered(memory=memory) == zones


def test_a_later_launch_there_clears_the_failure():
    later = node("later")
    later["metadata"]["creationTimestamp"] = NOW.isoformat()

    assert not_offered([*ITEMS, later], memory=remembered(SHORTAGE)) == set()


@pytest.mark.parametrize(("text", "zones"), [(AS_YAML, {A}), (AS_PROSE, {A, B})])
@pytest.mark.parametrize("anonymize", [False, True])
def test_a_back_off_in_the_status_survives_a_snapshot(tmp_path, text, zones, anonymize):
    path, output = tmp_path / "dump.json", io.BytesIO()
    path.write_text(json.dumps(as_list([*ITEMS, status(text)])))
    write_snapshot(output, [str(path)], anonymize=anonymize)

    assert not_offered(json.loads(output.getvalue())["items"]) == zones


def test_it_is_said_on_the_group_and_recorded_and_starts_no_cool_down():
    given = situation([*ITEMS, status(AS_YAML)], memory=Memory(), plan={"replace": False})

    plan, memory = make_plan(given)

    (failure,) = plan.groups[0].failed_launches
    assert f"general failed to launch a node of type m5.xlarge in {A}" in " ".join(plan.warnings)
    assert memory.groups["general"].failed_launches == (failure,)
    assert cool_downs(given, memory) == {}
    assert not_offered(memory=memory) == {A}


@pytest.mark.parametrize(("joined", "cooling"), [([], []), ([node("c")], ["general"])])
def test_a_desired_size_that_failed_to_launch_is_no_growth(joined, cooling):
    last = Memory(observed_at=NOW - timedelta(minutes=5), groups={"general": GroupMemory(size=2)})
    cloud = CloudFacts(
        groups={"general": CloudGroup(name="general", desired_size=4)},
        failed_launches=[FailedLaunch.of("general", NOW, SHORTAGE.replace(A, "us-east-1c"))],
    )
    given = situation([*ITEMS, *joined], memory=last, cloud=cloud)

    assert [*cool_downs(given, recall(given))] == cooling


def test_pending_pods_are_given_a_node_in_another_zone_or_none():
    items = [*ITEMS, *workload("waiting", [None], cpu="3")]

    elsewhere = expand(situation(items, memory=remembered(SHORTAGE)))
    nowhere = expand(situation(items, memory=remembered("VcpuLimitExceeded")))

    assert list(expand(situation(items)).options[0].zones) == [A]
    assert list(elsewhere.options[0].zones) == [B]
    assert "just failed to launch" in nowhere.skipped[0].reason
    assert "quota" in nowhere.warnings[0]
