"""Checking credentials, reachability and permissions, and saying how to mend what is missing."""

import re
import shlex
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar

from kube_sunset.aws import probes
from kube_sunset.aws.account import Account, AwsError
from kube_sunset.aws.table import Lease, TableItem
from kube_sunset.kube.assembly import ASSUMED_IF_REFUSED
from kube_sunset.kube.client import Connection, connect
from kube_sunset.kube.kinds import KINDS
from kube_sunset.model.errors import SunsetError, UnreachableError
from kube_sunset.model.frozen import Document
from kube_sunset.model.policy.history import HistorySettings
from kube_sunset.prometheus.client import Client
from kube_sunset.prometheus.reading import read_history
from kube_sunset.serverless.fleet import FLEET_KEY, Target, parse_target, read_fleet
from kube_sunset.serverless.gathering import connect_to, stored_policy
from kube_sunset.serverless.histories import prometheus_of
from kube_sunset.serverless.settings import READER_ROLE, AnalyzeSettings
from kube_sunset.service.histories import Credentials, load_history, open_prometheus

T = TypeVar("T")

_READER_GROUP = "kube-sunset-readers"
_ROLE_FIX = f"Run `kubectl apply -f deploy/cluster-role.yaml`; it binds the group {_READER_GROUP}."
_NETWORK_FIX = (
    "Check the route to it. In a VPC, a function needs NAT or a VPC endpoint for each AWS "
    "service, and the cluster's security group must admit it on port 443."
)


Report = Iterator[tuple[str, Sequence["Finding"]]]

_CREDENTIALS_FIX = "Run `aws configure` or `aws sso login`, or pass --profile and --region."


class Finding(Document):
    """A fix with no problem is advice: the check does not fail."""

    check: str
    problem: str | None = None
    fix: str | None = None


class CheckupRequest(Document):
    """With no cluster, the stack's own resources are checked."""

    checkup: Target | None


class Checkup(Document):
    findings: tuple[Finding, ...]
    clusters: tuple[Target, ...] = ()


@dataclass
class Principal:
    """Whoever makes the calls. With `account`, the ARN is STS's, and may name a role's session."""

    arn: str
    account: Account | None = None

    @cached_property
    def _role_name(self) -> str | None:
        session = re.search(":assumed-role/([^/]+)/", self.arn)
        return session[1] if session else None

    @cached_property
    def _iam_arn(self) -> str | None:
        if not (self._role_name and self.account):
            return self.arn
        with suppress(AwsError):
            return self.account.look_up_role(self._role_name)
        return None

    def as_argument(self) -> str:
        """An access entry needs a role's whole ARN, and Identity Center's roles have a path."""
        if self._iam_arn:
            return shlex.quote(self._iam_arn)
        name = shlex.quote(self._role_name or "")
        return f'"$(aws iam get-role --role-name {name} --query Role.Arn --output text)"'

    def __str__(self) -> str:
        """Where a permission is added. Only Identity Center may change its roles."""
        if managed := re.fullmatch("AWSReservedSSO_(.+)_[0-9a-f]+", self._role_name or ""):
            return f"the Identity Center permission set {managed[1]}"
        return self._iam_arn or f"the role {self._role_name}"


class Examination:
    def __init__(self, principal: Principal) -> None:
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

    def cluster(self, target: Target, account: Account, home: Account) -> Connection | None:
        self.permissions(probes.node_probes(account, None if target.kubeconfig else target.name))
        check = "secretsmanager:GetSecretValue" if target.kubeconfig else "eks:DescribeCluster"
        if connection := self.attempt(check, lambda: connect_to(target, account, home)):
            self.kinds(connection, partial(self._login_fix, target))
        return connection

    def prometheus(self, client: Callable[[], Client], selector: str, now: datetime) -> None:
        """Make the queries of a plan, over the last hour."""
        found = self.attempt(
            "Prometheus",
            lambda: read_history(client(), selector, now, timedelta(hours=1)),
            "Check its URL, the route to it, the credentials and the selector.",
        )
        for warning in found.warnings if found else ():
            fix = "Scrape kube-state-metrics 2 or later, and do not drop these series."
            self.fail("Prometheus's series", warning, fix)

    def _login_fix(self, target: Target) -> str:
        if target.kubeconfig:
            return "Store a valid token in the secret."
        return (
            "The cluster's authentication mode must include API. Then run `aws eks "
            f"create-access-entry --region {target.region} --cluster-name {target.name} "
            f"--principal-arn {self.principal.as_argument()} --kubernetes-groups {_READER_GROUP}`."
        )

    def kinds(self, connection: Connection, login_fix: Callable[[], str]) -> None:
        try:
            statuses = [connection.request("GET", kind.path, {"limit": 1})[0] for kind in KINDS]
        except UnreachableError as error:
            fix = login_fix() if "(401)" in str(error) else _NETWORK_FIX
            self.fail("the API server", str(error), fix)
            return
        self.findings.append(Finding(check="the API server"))
        for kind, status in zip(KINDS, statuses, strict=True):
            check = f"list {kind.resource}"
            if status == HTTPStatus.OK or (kind.custom and status == HTTPStatus.NOT_FOUND):
                self.findings.append(Finding(check=check))
            elif status == HTTPStatus.FORBIDDEN and kind.name in ASSUMED_IF_REFUSED:
                self.findings.append(Finding(check=check, fix=_ROLE_FIX))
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
    examination = Examination(Principal(settings.role_arn))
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
    policy = examination.attempt("the settings", lambda: stored_policy(settings, target), fix)
    account: Account | None
    if target.account == settings.account_id:
        account = settings.account_of(target)
    else:
        fix = f"Deploy deploy/reader-role.yaml in the account {target.account}."
        account = examination.attempt("sts:AssumeRole", lambda: settings.account_of(target), fix)
        examination.principal = Principal(settings.home.role_arn(target.account, READER_ROLE))
    connection = examination.cluster(target, account, settings.home) if account else None
    if connection and policy and policy.history.prometheus:
        client = partial(prometheus_of, settings, policy.history, connection)
        examination.prometheus(client, policy.history.selector, datetime.now(UTC))


def _own_probes(settings: AnalyzeSettings) -> probes.Probes:
    table, now = settings.table, datetime.now(UTC)
    lease = Lease(f"doctor#{uuid.uuid4()}", "lock", "doctor", now + timedelta(minutes=1))
    item = TableItem("probe", "{}", lease.until)
    too_long = "x" * 200
    topics = {
        "advice": settings.advice_topic,
        "more advice": settings.more_advice_topic,
        "people": settings.people_topic,
    }
    sends = {
        **{
            f"sns:Publish ({name})": partial(topic.publish, too_long, "doctor", {})
            for name, topic in topics.items()
        },
        "sqs:SendMessage": partial(settings.requests.send, "doctor", delay_seconds=901),
    }
    return {
        "dynamodb:PutItem": lambda: table.take(lease, now),
        "dynamodb:ConditionCheckItem": lambda: table.write(lease, [item]),
        "dynamodb:GetItem": lambda: table.document(lease.partition, item.key),
        "dynamodb:Query": lambda: table.last_documents(lease.partition, item.key, 1),
        "dynamodb:DeleteItem": lambda: table.release(lease),
        "s3:PutObject": lambda: settings.bucket.put("runs/doctor.txt", b""),
        **{action: partial(probes.expect_invalid, send) for action, send in sends.items()},
    }


def check_stack(stack: str, region: str | None, profile: str | None) -> Report:
    """The stack's own functions make the calls, with their roles and from their network."""
    examination, account = _signed_in(region, profile)
    if account is None:
        yield "AWS", examination.findings
        return

    def ask(target: Target | None) -> Checkup:
        request = CheckupRequest(checkup=target).model_dump_json()
        return Checkup.model_validate(probes.invoke(account, f"{stack}-analyze", request))

    own = examination.attempt("lambda:InvokeFunction", lambda: ask(None))
    if own:
        examination.findings += own.findings
        examination.attempt(
            "fetching prices",
            lambda: probes.invoke(account, f"{stack}-refresh-catalog", "{}"),
            "See that no policy above the function's role denies the call named.",
        )
    yield f"Stack {stack}", examination.findings
    for target in own.clusters if own else ():
        examination = Examination(examination.principal)
        checkup = examination.attempt("lambda:InvokeFunction", partial(ask, target))
        yield f"Cluster {target}", checkup.findings if checkup else examination.findings


def check_own_access(
    cluster: str | None,
    kubeconfig: Path | None,
    context: str | None,
    region: str | None,
    profile: str | None,
) -> Report:
    aws, account = _signed_in(region, profile)
    target = None
    if account:
        if cluster:
            target = parse_target(cluster, aws.principal.arn.split(":")[4], account.region)
        aws.permissions(probes.price_probes(account))
    yield "AWS", aws.findings
    examination = Examination(aws.principal)
    if account and target:
        examination.cluster(target, account.in_region(target.region), account)
        yield f"Cluster {target}", examination.findings
    elif not cluster:
        fix = "Pass --kubeconfig, --cluster or --stack."
        if connection := examination.attempt(
            "the kubeconfig", lambda: connect(kubeconfig, context), fix
        ):
            examination.kinds(connection, lambda: "Sign in to the cluster again.")
        yield "The kubeconfig's cluster", examination.findings


def check_history(
    source: HistorySettings, now: datetime, kubeconfig: Path | None, context: str | None
) -> Report:
    examination = Examination(Principal("you"))
    if source.file:
        fix = "Save it again with `kube-sunset history`."
        examination.attempt("the file", lambda: load_history(source, now, usage=True), fix)
    else:
        cluster = partial(connect, kubeconfig, context)
        examination.prometheus(
            lambda: open_prometheus(source, Credentials.of(source), cluster), source.selector, now
        )
    yield "The history", examination.findings


def _signed_in(region: str | None, profile: str | None) -> tuple[Examination, Account | None]:
    examination = Examination(Principal("you"))

    def sign_in() -> Account:
        account = Account.from_environment(region, profile)
        examination.principal = Principal(account.caller(), account)
        return account

    return examination, examination.attempt("credentials", sign_in, _CREDENTIALS_FIX)
