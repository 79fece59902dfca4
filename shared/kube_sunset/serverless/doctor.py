"""Checking credentials, reachability and permissions, and saying how to mend what is missing."""

import uuid
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from http import HTTPStatus
from typing import TypeVar

from kube_sunset.aws import probes
from kube_sunset.aws.account import Account, AwsError
from kube_sunset.aws.table import Entry, Lease
from kube_sunset.kube.client import Connection
from kube_sunset.kube.kinds import KINDS
from kube_sunset.model.errors import SunsetError, UnreachableError
from kube_sunset.model.frozen import Document
from kube_sunset.serverless.access import connect_to
from kube_sunset.serverless.fleet import FLEET_KEY, Target, read_fleet
from kube_sunset.serverless.gathering import stored_policy
from kube_sunset.serverless.settings import READER_ROLE, AnalyzeSettings

T = TypeVar("T")

_READER_GROUP = "kube-sunset-readers"
_ROLE_FIX = f"Run `kubectl apply -f deploy/cluster-role.yaml`; it binds the group {_READER_GROUP}."
_NETWORK_FIX = (
    "Check the route to it. In a VPC, a function needs NAT or a VPC endpoint for each AWS "
    "service, and the cluster's security group must admit it on port 443."
)


class Finding(Document):
    check: str
    problem: str | None = None
    fix: str | None = None


class CheckupRequest(Document):
    """With no cluster, the stack's own resources are checked."""

    checkup: Target | None


class Checkup(Document):
    findings: tuple[Finding, ...]
    clusters: tuple[Target, ...] = ()


class Examination:
    def __init__(self, principal: str) -> None:
        self.principal = principal
        self.findings: list[Finding] = []

    def fail(self, check: str, problem: str, fix: str) -> None:
        self.findings.append(Finding(check=check, problem=problem, fix=fix))

    def attempt(self, check: str, call: Callable[[], T], fix: str | None = None) -> T | None:
        try:
            result = call()
        except SunsetError as error:
            self.fail(check, str(error), fix or self._usual_fix(check, error))
            return None
        self.findings.append(Finding(check=check))
        return result

    def permissions(self, calls: probes.Probes) -> None:
        for action, call in calls.items():
            self.attempt(action, call)

    def cluster(self, target: Target, account: Account, home: Account) -> None:
        self.permissions(probes.node_probes(account, None if target.kubeconfig else target.name))
        if target.kubeconfig:
            check, login_fix = "secretsmanager:GetSecretValue", "Store a valid token in the secret."
        else:
            check = "eks:DescribeCluster"
            login_fix = (
                "The cluster's authentication mode must include API. Then run `aws eks "
                f"create-access-entry --region {target.region} --cluster-name {target.name} "
                f"--principal-arn {self.principal} --kubernetes-groups {_READER_GROUP}`."
            )
        if connection := self.attempt(check, lambda: connect_to(target, account, home)):
            self.kinds(connection, login_fix)

    def kinds(self, connection: Connection, login_fix: str) -> None:
        try:
            statuses = [connection.request("GET", kind.path, {"limit": 1})[0] for kind in KINDS]
        except UnreachableError as error:
            fix = login_fix if "(401)" in str(error) else _NETWORK_FIX
            self.fail("the API server", str(error), fix)
            return
        self.findings.append(Finding(check="the API server"))
        for kind, status in zip(KINDS, statuses, strict=True):
            check = f"list {kind.resource}"
            if status == HTTPStatus.OK or (kind.custom and status == HTTPStatus.NOT_FOUND):
                self.findings.append(Finding(check=check))
            else:
                fix = _ROLE_FIX if status == HTTPStatus.FORBIDDEN else "Try again later."
                self.fail(check, f"The API server answered {status}.", fix)

    def _usual_fix(self, check: str, error: SunsetError) -> str:
        if isinstance(error, AwsError) and error.denied:
            return f"Allow {check} to {self.principal}, and see that no policy above denies it."
        if isinstance(error, AwsError) and not error.code:
            return _NETWORK_FIX
        return "Check the name, the region and the account."


def examine_stack(settings: AnalyzeSettings, request: CheckupRequest) -> Checkup:
    """Runs in the analyze function, so that it has that function's role and network."""
    examination = Examination(settings.role_arn)
    clusters: tuple[Target, ...] = ()
    if request.checkup:
        _examine_target(examination, settings, request.checkup)
    else:
        examination.permissions(_own_probes(settings))
        if fleet := examination.attempt("s3:GetObject", lambda: read_fleet(settings)):
            clusters = fleet.targets
            fix = f"Edit ClusterName, MoreClusters or {settings.bucket.uri(FLEET_KEY)}."
            for mistake in fleet.mistakes or ([] if clusters else ["No cluster is listed."]):
                examination.fail("the list of clusters", mistake, fix)
    return Checkup(findings=examination.findings, clusters=clusters)


def _examine_target(examination: Examination, settings: AnalyzeSettings, target: Target) -> None:
    fix = "Mend the Policy parameter, or the file in the bucket."
    examination.attempt("the settings", lambda: stored_policy(settings, target), fix)
    account: Account | None
    if target.account == settings.account_id:
        account = settings.account_of(target)
    else:
        fix = f"Deploy deploy/reader-role.yaml in the account {target.account}."
        account = examination.attempt("sts:AssumeRole", lambda: settings.account_of(target), fix)
        examination.principal = settings.home.role_arn(target.account, READER_ROLE)
    if account:
        examination.cluster(target, account, settings.home)


def _own_probes(settings: AnalyzeSettings) -> probes.Probes:
    table, now = settings.table, datetime.now(UTC)
    lease = Lease(f"doctor#{uuid.uuid4()}", "lock", "doctor", now + timedelta(minutes=1))
    entry = Entry("probe", "{}", lease.until)
    too_long = "x" * 200
    sends = {
        "sns:Publish (advice)": partial(settings.advice_topic.publish, too_long, "doctor", {}),
        "sns:Publish (people)": partial(settings.people_topic.publish, too_long, "doctor", {}),
        "sqs:SendMessage": partial(settings.requests.send, "doctor", delay_seconds=901),
    }
    return {
        "dynamodb:PutItem": lambda: table.take(lease, now),
        "dynamodb:ConditionCheckItem": lambda: table.write(lease, [entry]),
        "dynamodb:GetItem": lambda: table.document(lease.partition, entry.key),
        "dynamodb:Query": lambda: table.last_documents(lease.partition, entry.key, 1),
        "dynamodb:DeleteItem": lambda: table.release(lease),
        "s3:PutObject": lambda: settings.bucket.put("runs/doctor.txt", b""),
        **{action: partial(probes.expect_invalid, send) for action, send in sends.items()},
    }
