"""Messages keep to the limits of SNS and Slack, whatever the cluster holds."""

import json
import re
from datetime import UTC, datetime

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kube_sunset.model.advice import Expansion, LeftOverPod
from kube_sunset.model.configuration import AdvisedGroup, Change, GroupAdvice
from kube_sunset.model.evictions import Evictions, Move, Withdrawal
from kube_sunset.model.messages import MESSAGE, StoredObject, WatchedCluster, message_schema
from kube_sunset.model.plan import (
    Addition,
    Blocker,
    Cash,
    Cause,
    CommitmentUse,
    Cost,
    Eviction,
    NodeVerdict,
    Plan,
    Step,
)
from kube_sunset.model.reasons import ObjectRef
from kube_sunset.model.rightsizing import Rightsizing, UnfitPod
from kube_sunset.report.messages import compose
from kube_sunset.report.messages.email import render_email, render_subject
from kube_sunset.report.messages.slack import render_slack
from tests.support.data import ROOT

NOW = datetime(2026, 12, 2, tzinfo=UTC)
STORED = StoredObject(bucket="bucket", key="runs/1/plan.json")
CLUSTER = WatchedCluster(account="123456789012", region="us-east-1", name="c" * 100)
ORIGIN = compose.Origin(CLUSTER, "1", NOW, STORED)
POINTERS = compose.Pointers(STORED, "https://console.aws.amazon.com/s3?a=1&b=2", "fetch", "plan")
SCHEMA = json.loads((ROOT / "docs/schemas/message-v1.json").read_text())


def plan_of(count, text="text"):
    names = [f"ip-10-0-{number}.ec2.internal{text}" for number in range(count)]
    added = Addition(name="new", node_group="g", instance_type="c6a.large", zone="us-east-1a")
    steps = [
        Step(add=[added], retire=[name], evict=[Eviction(namespace="n", name=text, to=name)] * 3)
        for name in names
    ]
    subject = ObjectRef(kind="Pod", name=text)
    cause = Cause(id=text, kind="k", object=subject, message=text, fix=text, risk=text)
    use = CommitmentUse(title=text, hourly=1, unused_hourly_before=0, unused_hourly_after=0)
    cash = Cash(
        hourly_before=count,
        hourly_after=0,
        list_monthly_saving=730 * count,
        commitments=[use] * count,
        assumption=text,
    )
    return Plan(
        cost=Cost(hourly_before=count, hourly_after=0, monthly_saving=730 * count, cash=cash),
        steps=steps,
        nodes=[NodeVerdict(name=name, verdict="retire", hourly_price=1) for name in names],
        warnings=[text] * count,
        blockers=[
            Blocker(id=text, causes=[cause], nodes=names[:2], monthly_saving=saving)
            for saving in (None, 5, 900, 70)
        ],
    )


def messages_of(count, text="text"):
    plan = plan_of(count, text)
    unfit = [UnfitPod(namespace="n", name=text, message=text * 20)] * count
    left_over = [LeftOverPod(pod=text, reason=text * 20)] * count
    pod = {"namespace": "n", "name": text, "node": text, "scope": "force", "reason": text * 20}
    queue = Evictions(
        generated_at=NOW,
        batches=[[Move(**pod, to=text)]] * count,
        released=range(count),
        withdrawn=[Withdrawal(**pod, was_released=True)] * count,
        uncordon=[node.name * 2 for node in plan.nodes],
    )
    groups = GroupAdvice(
        groups=[AdvisedGroup(name=n.name, like=text, instance_type="m5.large") for n in plan.nodes],
        monthly_bill_now=2,
        monthly_bill_after=1,
        monthly_saving=1,
        basis="history",
        confidence=text,
        changes=[Change(kind="groups", summary=text, monthly_saving=1)] * count,
        warnings=plan.warnings,
    )
    return [
        compose.sunset_message(ORIGIN, plan, POINTERS, None),
        compose.eviction_message(ORIGIN, plan),
        compose.rightsize_message(ORIGIN, Rightsizing(message=text, unfit=unfit), for_people=True),
        compose.expand_message(ORIGIN, Expansion(message=text, left_over=left_over)),
        compose.withdrawn_message(ORIGIN, NOW, plan.warnings, [n.name * 2 for n in plan.nodes]),
        compose.groups_message(ORIGIN, groups, STORED, POINTERS.report_link, [], for_people=True),
        *compose.queue_messages(ORIGIN, queue),
    ]


def texts(value):
    """Yield every text object in a Block Kit message."""
    if isinstance(value, dict) and value.get("type") in ("plain_text", "mrkdwn"):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from texts(inner)


def test_the_published_schema_is_the_codes():
    assert message_schema() == SCHEMA


@pytest.mark.parametrize(("count", "truncated"), [(3, False), (5000, True)])
def test_every_kind_fits_sns_and_the_schema(count, truncated):
    validator = jsonschema.validators.validator_for(SCHEMA)(SCHEMA)
    validator.check_schema(SCHEMA)
    for message in messages_of(count):
        encoded = message.model_dump_json()
        assert len(encoded.encode()) < 250_000
        assert message.truncated == truncated, message.kind
        validator.validate(json.loads(encoded))
        assert MESSAGE.validate_json(encoded) == message


def test_the_schema_refuses_a_message_of_no_known_kind():
    message = json.loads(messages_of(1)[0].model_dump_json())

    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(message | {"kind": "eviction"}, SCHEMA)


def test_a_plan_for_5000_nodes_is_a_short_email_and_never_part_of_its_steps():
    message = messages_of(5000)[0]
    text = render_email(message)

    assert (message.steps, message.document) == ((), STORED)
    assert len(text.splitlines()) < 55
    assert "Save $3,650,000 a month" in text
    assert "... and 4,990 more" in text
    assert re.findall(r"- (\$\d\S*) a month, 2 nodes", text) == ["$900", "$70", "$5.00"]


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from(["<!channel>", "<@U1>", "&", "\n", "\r", "\x1b", "*", "é", "x" * 90]))
    .map("".join)
    .map(lambda text: text * 8)
)
def test_text_from_the_cluster_stays_text_and_within_slacks_limits(text):
    for message, plain in zip(messages_of(12, text), messages_of(12), strict=True):
        post, subject = render_slack(message), render_subject(message)
        assert len(subject) < 100 and subject.isascii() and subject.isprintable()
        assert len(render_email(message).splitlines()) == len(render_email(plain).splitlines())
        assert len(post["blocks"]) <= 50
        assert len(post["blocks"][0]["text"]["text"]) <= 150
        assert sum(len(each["text"]) for each in texts(post)) < 12_000
        for each in texts(post):
            assert 0 < len(each["text"]) <= 3000
            if each["type"] == "plain_text":
                assert not re.search("[<>]|&(?!amp;|lt;|gt;)", each["text"])
            else:
                assert re.fullmatch(
                    r"\*[A-Za-z ]+\*|<https://console\S+\|[A-Za-z ]+>", each["text"]
                )
