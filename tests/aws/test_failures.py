"""Failures of AWS, of the API server and of Slack."""

import itertools
import json
import zlib
from unittest.mock import Mock

import pytest

from kube_sunset.model.errors import UnreachableError
from kube_sunset.serverless.slack import post
from tests.aws.rig.estate import instance_id
from tests.aws.rig.loopback import Reply
from tests.aws.rig.outside import TOKEN_PREFIX, Webhook, token_signer
from tests.aws.rig.stack import PARAMETERS, aws_event
from tests.aws.small_cluster import CROWD


def failing_at(position):
    """Fail the call at this position, with an error that botocore does not retry."""
    counter = itertools.count()
    return lambda call: "InjectedFailure" if next(counter) == position else None


def is_write(call):
    return call.service in ("sns", "sqs") or call.operation in ("PutItem", "TransactWriteItems")


def each_failure(stack, prepare, trigger, chosen, services):
    """Yield what arrives after a failure and its retry, for each chosen call in turn.

    A write fails twice: once before AWS has acted, and once with only its answer lost. The
    failures of an analysis that leave no trace all have the same retry, so it is made once.
    """

    def records():
        return [item for item in stack.items() if item["pk"].startswith("cluster#")]

    prepare()
    untouched, retried_untouched = records(), False
    stack.gateway.reset()
    trigger()
    stack.settle()
    calls = [(position, call) for position, call in enumerate(stack.gateway.calls) if chosen(call)]
    assert {call.service for _, call in calls} == services
    cases = [(position, call, "before") for position, call in calls]
    cases += [(position, call, "after") for position, call in calls if is_write(call)]
    for position, call, moment in cases:
        prepare()
        setattr(stack.gateway, moment, failing_at(position))
        trigger()
        first = stack.settle()
        label = f"{call.name} at {position}, {moment}"
        assert len(stack.failed) == 1, label
        if stack.failed[0][0] == "AnalyzeFunction" and not any(first) and records() == untouched:
            if retried_untouched:
                continue
            retried_untouched = True
        second = stack.retry()
        assert not stack.failed, label
        assert stack.items("state")[0]["document"]["outbox"] == [], label
        yield label, call, first._make(map(list.__add__, first, second))


def test_a_failure_at_each_aws_call_loses_no_advice_and_corrupts_no_state(stack, items):
    detail = {"instance-id": instance_id(items, "a"), "state": "running"}
    event = aws_event("aws.ec2", "EC2 Instance State-change Notification", detail)
    # This fills the function's cache, so that every round makes the same calls.
    stack.deliver("NodeEventsFunction", event)

    def trigger():
        stack.deliver("NodeEventsFunction", event)

    services = {"autoscaling", "dynamodb", "ec2", "eks", "s3", "secretsmanager", "sns", "sqs"}
    for label, call, inbox in each_failure(stack, stack.forget, trigger, bool, services):
        (entry,) = stack.items("advice#")
        distinct = {message["id"]: message for message in inbox.messages}.values()
        assert sorted(message["kind"] for message in distinct) == ["eviction", "sunset"], label
        assert {m["advice_id"] for m in distinct} == {entry["document"]["advice_id"]}, label
        assert entry["status"] == "open", label
        # What was sent and could not be struck off is sent again, unchanged.
        assert len(set(inbox.mails)) == len(set(map(json.dumps, inbox.posts))) == 1, label
        assert len(inbox.posts) == 1 or call.principal.endswith("notifyslackrole"), label


def test_a_failure_while_withdrawing_loses_no_withdrawal(stack, items):
    stack.run()
    advised = stack.client("dynamodb").scan(TableName=stack.table)["Items"]
    stack.cluster.serve(items + CROWD)

    def restore():
        stack.forget()
        for item in advised:
            stack.client("dynamodb").put_item(TableName=stack.table, Item=item)

    def withdraws(call):
        return call.operation in ("Publish", "TransactWriteItems") or "withdrawn" in call.path

    services = {"dynamodb", "s3", "sns"}
    for label, _, inbox in each_failure(stack, restore, stack.fire_schedule, withdraws, services):
        assert (set(inbox.kinds), len(set(inbox.mails)), len(inbox.posts)) == (
            {"withdrawn"},
            1,
            1,
        ), label
        assert [item["status"] for item in stack.items("advice#")] == ["withdrawn"], label


def test_advice_that_became_unsafe_before_it_could_be_sent_is_never_sent(stack, items):
    stack.gateway.before = lambda call: "InjectedFailure" if call.service == "sns" else None
    stack.fire_schedule()
    assert stack.settle() == ([], [], [])
    stack.gateway.reset()
    stack.cluster.serve(items + CROWD)

    assert stack.retry().kinds == ["withdrawn"]


def test_an_unsent_withdrawal_goes_out_though_the_cluster_cannot_be_read(stack, items):
    stack.run()
    stack.cluster.serve(items + CROWD)
    stack.gateway.before = lambda call: "InjectedFailure" if call.service == "sns" else None
    stack.fire_schedule()
    assert stack.settle() == ([], [], [])
    stack.gateway.before = lambda call: "InjectedFailure" if call.service == "eks" else None

    inbox = stack.retry()

    assert (inbox.kinds, len(inbox.mails), len(stack.failed)) == (["withdrawn"], 1, 1)
    assert stack.items("state")[0]["document"]["outbox"] == []


def test_cancelled_and_colliding_writes_are_tried_again(stack):
    refusals = {
        "PutItem": ["TransactionConflictException"],
        "TransactWriteItems": [["None", "ThrottlingError"], ["TransactionConflict", "None"]],
        "DeleteItem": ["TransactionConflictException"],
    }
    stack.gateway.before = lambda call: (refusals.get(call.operation) or [None]).pop()

    assert stack.run().kinds == ["sunset", "eviction"]
    assert not any(refusals.values())
    assert stack.items("lock") == []


def test_a_write_under_a_lost_lock_is_not_tried_again(stack):
    reasons = ["ConditionalCheckFailed", "ThrottlingError"]
    stack.gateway.before = lambda call: reasons if call.operation == "TransactWriteItems" else None
    stack.fire_schedule()

    assert stack.settle() == ([], [], [])
    assert [call.operation for call in stack.gateway.calls].count("TransactWriteItems") == 1


def test_state_from_a_newer_version_is_refused_and_left_alone(stack):
    document = {"B": zlib.compress(b'{"schema_version": 2}')}
    key = {"pk": {"S": "cluster#123456789012/us-east-1/shop"}, "sk": {"S": "state"}}
    stack.client("dynamodb").put_item(TableName=stack.table, Item=key | {"document": document})
    stack.fire_schedule()

    assert stack.settle() == ([], [], [])
    assert "from a newer kube-sunset" in stack.log.read_text()
    assert [item["document"] for item in stack.items()] == [{"schema_version": 2}]


def test_throttling_by_aws_is_waited_out(stack):
    codes = {"ec2": "RequestLimitExceeded", "dynamodb": "ThrottlingException", "sns": "Throttling"}
    stack.gateway.before = lambda call: codes.pop(call.service, None)

    assert stack.run().kinds == ["sunset", "eviction"]
    assert not codes


@pytest.mark.parametrize(
    "script", [[429], [None, 401], [None, 410], ["empty", None, "empty"]], ids=str
)
def test_a_list_survives_throttling_an_expired_token_an_expired_page_and_empty_pages(
    stack, items, script
):
    stack.cluster.serve(items, page=1)
    stack.cluster.script["pods"] = [*script]

    advice = stack.run().message("sunset")

    assert [each["name"] for each in advice["nodes"]] == ["b"]
    assert not stack.cluster.script["pods"]
    assert {token_signer(token, "shop") for token in stack.cluster.tokens} == {"AnalyzeFunction"}
    assert token_signer(stack.cluster.tokens[0], "another-cluster") is None


def test_forbidden_budgets_are_not_read_as_none(stack):
    stack.cluster.script["poddisruptionbudgets"] = [403]

    assert stack.run() == ([], [], [])
    (stored,) = (call.path for call in stack.gateway.calls if call.path.endswith("/plan.json"))
    assert b"KindNotReadable" in stack.read(stored.split("/", 2)[2])


@pytest.mark.parametrize("script", [[403], [401, 401], [410] * 3], ids=str)
def test_pods_that_cannot_be_listed_fail_the_run_and_the_retry_advises(stack, script):
    stack.cluster.script["pods"] = [*script]
    stack.fire_schedule()

    assert stack.settle() == ([], [], [])
    assert f"({script[0]})" in stack.log.read_text()
    assert TOKEN_PREFIX not in stack.log.read_text()
    assert stack.retry().kinds == ["sunset", "eviction"]


def test_slack_is_given_the_time_that_it_asks_for_and_four_attempts(stack, monkeypatch):
    waits, url = [], stack.webhook.url + Webhook.PATH
    monkeypatch.setenv("SSL_CERT_FILE", str(stack.certificate))
    monkeypatch.setattr("urllib3.util.retry.time", Mock(sleep=waits.append))
    stack.webhook.script = [Reply(429, headers=(("Retry-After", "30"),)), Reply(500), Reply(503)]

    post(url, {"text": "hello"})

    assert (waits, stack.settle().posts) == ([30, 2, 4], [{"text": "hello"}])
    stack.webhook.script = [Reply(502)] * 4
    with pytest.raises(UnreachableError, match=r"Slack answered 502\.$"):
        post(url, {})


@pytest.mark.parametrize(
    "reply",
    [Reply(429, headers=(("Retry-After", "3600"),)), Reply(302), Reply(404, b"no_service")],
    ids=lambda reply: str(reply.status),
)
def test_a_post_that_slack_refuses_is_left_to_lambdas_retry(stack, reply):
    stack.webhook.script = [reply]
    stack.fire_schedule()

    assert stack.settle().posts == []
    ((_, event, _),) = stack.failed
    assert len(stack.retry().posts) == 1
    stack.deliver("NotifySlackFunction", event)
    assert stack.settle().posts == []
    assert Webhook.PATH not in stack.log.read_text()


@pytest.mark.parametrize("form", ["{url} with spaces", '{{"url": "{url}"}}'])
def test_a_secret_that_is_no_webhook_is_not_logged(stack, form):
    url, secrets = stack.webhook.url + Webhook.PATH, stack.client("secretsmanager")
    name = PARAMETERS["SlackSecretName"]
    secrets.put_secret_value(SecretId=name, SecretString=form.format(url=url))
    stack.fire_schedule()
    stack.settle()
    secrets.put_secret_value(SecretId=name, SecretString=url)

    assert [name for name, *_ in stack.failed] == ["NotifySlackFunction"]
    assert "Slack" in stack.log.read_text()
    assert Webhook.PATH not in stack.log.read_text()


@pytest.mark.parametrize(
    ("name", "secret", "complaint"),
    [
        ("cut", "users: [{user: {token: hunter2", "does not hold a kubeconfig"),
        ("plugin", "users: [{user: {exec: {command: hunter2}}}]", "runs a credential plugin"),
    ],
)
def test_an_unusable_kubeconfig_is_named_and_not_quoted(stack, name, secret, complaint):
    secrets = stack.client("secretsmanager")
    secrets.create_secret(Name=f"kube-sunset/kubeconfig/{name}", SecretString=secret)
    stack.write("config/clusters.txt", f"shop@{name}")
    stack.fire_schedule()
    stack.settle()

    assert complaint in stack.log.read_text()
    assert "hunter2" not in stack.log.read_text()
