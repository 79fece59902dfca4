"""What `kube-sunset doctor` examines: a deployed stack, or the caller's own access."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from kube_sunset.aws import probes
from kube_sunset.aws.account import Account
from kube_sunset.kube.client import connect
from kube_sunset.serverless.doctor import Checkup, CheckupRequest, Examination, Finding
from kube_sunset.serverless.fleet import Target, parse_target

Report = Iterator[tuple[str, Sequence[Finding]]]

_ASSUMED_ROLE = re.compile(r"^arn:([a-z-]+):sts::([0-9]+):assumed-role/([^/]+)/.*")
_CREDENTIALS_FIX = "Run `aws configure` or `aws sso login`, or pass --profile and --region."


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
            target = parse_target(cluster, aws.principal.split(":")[4], account.region)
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
            examination.kinds(connection, "Sign in to the cluster again.")
        yield "The kubeconfig's cluster", examination.findings


def _signed_in(region: str | None, profile: str | None) -> tuple[Examination, Account | None]:
    examination = Examination("you")

    def sign_in() -> Account:
        account = Account.from_environment(region, profile)
        # An access entry names the role, and not one of its sessions.
        examination.principal = _ASSUMED_ROLE.sub(r"arn:\1:iam::\2:role/\3", account.caller())
        return account

    return examination, examination.attempt("credentials", sign_in, _CREDENTIALS_FIX)
