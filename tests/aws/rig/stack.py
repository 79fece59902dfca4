"""A deployed stack. Events wait in moto's queues until `settle` hands them to the functions."""

import json
import os
import uuid
import zlib
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple
from unittest.mock import patch

import boto3

from kube_sunset.serverless.analyze import answer
from kube_sunset.serverless.fleet import AnalysisRequest, parse_target
from kube_sunset.serverless.settings import AnalyzeSettings
from tests.aws.rig.gateway import Gateway, moto_server
from tests.aws.rig.loopback import write_certificate
from tests.aws.rig.outside import SECRET_KEY, PagedCluster, Webhook
from tests.aws.rig.resources import create_resources, create_triggers
from tests.aws.rig.runtime import Function, bare_path
from tests.aws.rig.template import ACCOUNT, REGION, Template
from tests.support.data import ROOT

OTHER_ACCOUNT = "210987654321"
PARAMETERS = {
    "ClusterName": "shop",
    "Email": "platform@example.com",
    "SlackSecretName": "slack-webhook",
    # Otherwise the first advice comes ten minutes after the first run.
    "Policy": 'scale_down.unneeded_time = "0s"; scale_down.delay_after_add = "0s"',
}


class Mail(NamedTuple):
    subject: str
    text: str


class Inbox(NamedTuple):
    """What has arrived since the last look. Each of `messages` has its `attributes` too."""

    mails: list
    posts: list
    messages: list

    @property
    def kinds(self):
        return [message["kind"] for message in self.messages]

    def message(self, kind):
        (found,) = (message for message in self.messages if message["kind"] == kind)
        return found


class Stack(ExitStack):
    """Runs what `sam build` made if given its template, and else the working copy."""

    def __init__(self, folder, built_template=None, **parameters):
        super().__init__()
        self.folder, self._built = folder, bool(built_template)
        self.template = Template(
            built_template or ROOT / "template.yaml", **PARAMETERS | parameters
        )
        self.bucket, self.table = self.template.ref("Bucket"), self.template.ref("Table")
        self.log, self.failed = folder / "functions.log", []
        self.client, self._settings = cache(self._client), None

    def __enter__(self):
        try:
            self._deploy()
        except BaseException:
            self.close()
            raise
        return self

    def sandbox(self, name):
        """Return a new instance of a function, as Lambda starts for concurrent events."""
        properties, home = self.template.functions()[name], self.template.path.parent
        layers = []
        if self._built:
            built = self.template.resources("AWS::Serverless::LayerVersion")
            layers = [
                home / built[layer]["ContentUri"] / "python" for layer in properties["Layers"]
            ]
            layers.append(bare_path(self.folder / "runtime"))
        self.gateway.principals[name] = properties["Role"]
        environment = self.environment(name) | {"SSL_CERT_FILE": str(self.certificate)}
        code = home / properties["CodeUri"]
        return self.enter_context(Function(properties, code, layers, environment, self.log))

    def environment(self, access_key):
        return {
            "AWS_ENDPOINT_URL": self.gateway.url,
            "AWS_ACCESS_KEY_ID": access_key,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": str(self.folder / "no-such-file"),
            "AWS_SHARED_CREDENTIALS_FILE": str(self.folder / "no-such-file"),
        }

    def other_account_client(self, service, region=REGION):
        role = f"arn:aws:iam::{OTHER_ACCOUNT}:role/admin"
        granted = self.client("sts").assume_role(RoleArn=role, RoleSessionName="test")
        return self._client(service, region, granted["Credentials"]["AccessKeyId"])

    def watch(self, name, url=None, certificate=None):
        """Point the EKS cluster of this name at an API server: by default, `cluster`."""
        self.gateway.endpoints[name] = url or self.cluster.url, certificate or self.certificate

    def fire_schedule(self, name="NodeEventsFunction", event=None):
        triggers = self.functions[name].properties["Events"].values()
        assert any(trigger["Type"] == "Schedule" for trigger in triggers)
        return self.deliver(name, event or aws_event("aws.events", "Scheduled Event", {}))

    def put_event(self, source, detail_type, detail):
        entry = {"Source": source, "DetailType": detail_type, "Detail": json.dumps(detail)}
        self.client("events").put_events(Entries=[entry])

    def deliver(self, name, event, request_id=None, **options):
        request_id = request_id or str(uuid.uuid4())
        outcome = self.functions[name].invoke(event, request_id, **options)
        if outcome.failed or (name == "AnalyzeFunction" and outcome.result["batchItemFailures"]):
            self.failed.append((name, event, request_id))
        return outcome

    def settle(self):
        """Deliver what waits, in the order in which it flows, and return what has arrived."""
        for name, kind, queue in self._triggers:
            for message in self.drain(queue):
                self.deliver(name, lambda_event(kind, message))
        return self._inbox()

    def run(self):
        """Fire the schedule, and expect no function to fail."""
        self.fire_schedule()
        inbox = self.settle()
        assert not self.failed, self.log.read_text()[-6000:]
        return inbox

    def run_at(self, moment, name="shop", **changes):
        """Analyse a cluster in this process, where the time can be chosen."""
        function = "AnalyzeFunction"
        variables = self.functions[function].properties["Variables"] | self.environment(function)
        with patch.dict(os.environ, variables):
            self._settings = self._settings or AnalyzeSettings()
            settings = self._settings.model_copy(update=changes)
            settings.home = self._settings.home
            request = AnalysisRequest(cluster=parse_target(name, ACCOUNT, REGION), due=moment)
            answer(settings, request, moment, lambda: 600)
        return self.settle()

    def digest_at(self, moment):
        event = aws_event("aws.events", "Scheduled Event", {}, time=moment.isoformat())
        assert not self.fire_schedule("SendDigestFunction", event).failed, self.log.read_text()
        return self.settle()

    def open_plan(self):
        (entry,) = (item for item in self.items("advice#") if item["status"] == "open")
        run = f"{entry['pk'].partition('#')[2]}/{entry['document']['advice_id']}"
        return json.loads(self.read(f"runs/{run}/plan.json"))

    def retry(self):
        """Deliver the failed events again, as Lambda and SQS would."""
        failed, self.failed = self.failed, []
        for delivery in failed:
            self.deliver(*delivery)
        return self.settle()

    def drain(self, queue):
        sqs, url, messages = self.client("sqs"), f"http://127.0.0.1/{ACCOUNT}/{queue}", []
        while batch := sqs.receive_message(
            QueueUrl=url, MaxNumberOfMessages=10, MessageAttributeNames=["All"]
        ).get("Messages"):
            handles = [{"Id": m["MessageId"], "ReceiptHandle": m["ReceiptHandle"]} for m in batch]
            sqs.delete_message_batch(QueueUrl=url, Entries=handles)
            messages += batch
            if len(batch) < 10:  # unlike SQS, moto gives all that it has
                break
        return messages

    def requests(self):
        """Take the waiting requests for analysis, as events for the analyze function."""
        return [lambda_event("SQS", m) for m in self.drain(self.template.name("RequestQueue"))]

    def read(self, key):
        return self.client("s3").get_object(Bucket=self.bucket, Key=key)["Body"].read()

    def write(self, key, text):
        self.client("s3").put_object(Bucket=self.bucket, Key=key, Body=text.encode())

    def items(self, prefix=""):
        """Return the table's items whose sort key starts so, in that key's order."""
        found = self.client("dynamodb").scan(TableName=self.table)["Items"]
        plain = [{name: next(iter(value.values())) for name, value in i.items()} for i in found]
        for item in (item for item in plain if "document" in item):
            item["document"] = json.loads(zlib.decompress(item["document"]))
        return sorted((i for i in plain if i["sk"].startswith(prefix)), key=lambda i: i["sk"])

    def leave_lock(self, expires_in, partition="cluster#"):
        lock = {
            "pk": {"S": f"{partition}{ACCOUNT}/{REGION}/shop"},
            "sk": {"S": "lock"},
            "holder": {"S": "another run"},
            "expires": {"N": str(int(datetime.now(UTC).timestamp()) + expires_in)},
        }
        self.client("dynamodb").put_item(TableName=self.table, Item=lock)

    def forget(self):
        """Empty the table and the histories, and drop what waits to be retried."""
        for item in self.items():
            key = {"pk": {"S": item["pk"]}, "sk": {"S": item["sk"]}}
            self.client("dynamodb").delete_item(TableName=self.table, Key=key)
        s3 = self.client("s3")
        for stored in s3.list_objects_v2(Bucket=self.bucket, Prefix="history/").get("Contents", ()):
            s3.delete_object(Bucket=self.bucket, Key=stored["Key"])
        self.requests()
        self.failed.clear()
        self.gateway.reset()

    def _client(self, service, region=REGION, access_key="admin"):
        return boto3.client(
            service,
            region,
            endpoint_url=self.gateway.moto_url,
            aws_access_key_id=access_key,
            aws_secret_access_key=SECRET_KEY,
        )

    def _deploy(self):
        self.certificate = write_certificate(self.folder)
        self.gateway = self.enter_context(Gateway(self.enter_context(moto_server())))
        self.cluster = self.enter_context(PagedCluster(self.certificate))
        self.webhook = self.enter_context(Webhook(self.certificate))
        readers = ("Analyze", "NodeEvents", "RefreshCatalog")
        roles = {f"{name}RoleArn": self.template.arn(f"{name}Role") for name in readers}
        reader = Template(ROOT / "deploy/reader-role.yaml", OTHER_ACCOUNT, **roles)
        self.gateway.policies = self.template.statements() | reader.statements()
        create_resources(self.client, self.template)
        self.client("secretsmanager").create_secret(
            Name=PARAMETERS["SlackSecretName"], SecretString=self.webhook.url + Webhook.PATH
        )
        self.functions, triggers = {}, []
        for name, properties in self.template.functions().items():
            self.functions[name] = self.sandbox(name)
            self.gateway.functions[properties["FunctionName"]] = self.functions[name]
            triggers += [(name, *made) for made in create_triggers(self.client, name, properties)]
        self._triggers = sorted(
            triggers, key=lambda t: ("EventBridgeRule", "SQS", "SNS").index(t[1])
        )

    def _inbox(self):
        mails = (json.loads(message["Body"]) for message in self.drain("mailbox"))
        messages = [
            json.loads(message["Body"])
            | {"attributes": {k: v["StringValue"] for k, v in message["MessageAttributes"].items()}}
            for message in self.drain(self.template.name("AllAdviceQueue"))
        ]
        posts, self.webhook.posts = self.webhook.posts, []
        return Inbox([Mail(mail["Subject"], mail["Message"]) for mail in mails], posts, messages)


def aws_event(source, detail_type, detail, **envelope):
    return {
        "id": str(uuid.uuid4()),
        "source": source,
        "detail-type": detail_type,
        "account": ACCOUNT,
        "region": REGION,
        "time": datetime.now(UTC).isoformat(),
        "resources": [],
        "detail": detail,
    } | envelope


def lambda_event(kind, message):
    if kind == "SQS":
        record = {"messageId": message["MessageId"], "body": message["Body"]}
        return {"Records": [record | {"eventSource": "aws:sqs"}]}
    if kind == "SNS":
        return {"Records": [{"EventSource": "aws:sns", "Sns": json.loads(message["Body"])}]}
    # moto leaves the account out of an event.
    return {"account": ACCOUNT} | json.loads(message["Body"])
