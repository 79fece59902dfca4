"""What new requests save, and how the advice reaches plans, files and messages."""

import csv
import io
import json
import shlex
from dataclasses import replace
from datetime import timedelta

import pytest
import yaml

from kube_sunset.advisor import make_plan, rightsize
from kube_sunset.apply.checking import refuse_hypothetical
from kube_sunset.kube.anonymize import anonymize
from kube_sunset.kube.snapshot import read_cluster
from kube_sunset.model.errors import BadInputError, SunsetError
from kube_sunset.model.recording import joined
from kube_sunset.report.formats import Terminal, render_plan, render_rightsizing
from kube_sunset.report.messages.compose import rightsize_message
from kube_sunset.report.messages.email import render_email
from kube_sunset.rightsizing.applied import with_resizes
from kube_sunset.rightsizing.recommending import recommend
from tests.aws.test_messages import ORIGIN
from tests.rightsizing.builders import app, deployment
from tests.rightsizing.usage import (
    BIG,
    DAY,
    SCALED,
    STEP,
    advised,
    first,
    patches,
    periods,
    quota,
    situation,
    used,
    web,
)
from tests.support import objects
from tests.support.objects import hpa, node, resource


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
    page = render_plan(plan, "html", Terminal())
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
