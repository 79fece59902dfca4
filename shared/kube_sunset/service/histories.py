"""Getting the history that the settings name, and saying how far it covers the cluster."""

import base64
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from kube_sunset.model.cluster import Cluster
from kube_sunset.model.duration import time_text
from kube_sunset.model.errors import BadInputError
from kube_sunset.model.history import History
from kube_sunset.model.policy.history import SERVICE_URL, HistorySettings
from kube_sunset.service.history_file import read_history_file

if TYPE_CHECKING:
    from kube_sunset.aws.account import Account
    from kube_sunset.kube.client import Connection
    from kube_sunset.prometheus.client import Client

_LONGEST_SECRET = 16_384
_MANAGED = re.compile(r"https://aps-workspaces(?:-fips)?\.([a-z0-9-]+)\.(?:amazonaws\.|api\.aws)")


@dataclass(frozen=True, repr=False)
class Credentials:
    token: str = ""
    username: str = ""
    password: str = ""

    @classmethod
    def of(cls, settings: HistorySettings) -> "Credentials":
        password = _secret(settings.password_file, "PASSWORD")
        return cls(_secret(settings.token_file, "TOKEN"), settings.username, password)

    def header(self) -> str:
        if self.token and (self.username or self.password):
            raise BadInputError("give Prometheus a token, or a user and a password, but not both")
        if bool(self.username) != bool(self.password):
            raise BadInputError("basic authentication to Prometheus needs a user and a password")
        if not re.fullmatch(r"[!-~]*", self.token):
            raise BadInputError("the Prometheus token must be one word of printable ASCII")
        if self.username:
            pair = f"{self.username}:{self.password}".encode(errors="surrogateescape")
            return f"Basic {base64.b64encode(pair).decode()}"
        return self.token and f"Bearer {self.token}"


def _secret(path: str, name: str) -> str:
    if not path:
        return os.environ.get(f"KUBE_SUNSET_PROMETHEUS_{name}", "").strip("\r\n")
    # The path is left out of the errors, as someone may have put the secret in its place.
    noun = f"the Prometheus {name.lower()} file"
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(_LONGEST_SECRET + 1)
    except OSError as error:
        raise BadInputError(f"cannot read {noun}: {error.strerror}") from None
    except ValueError:
        raise BadInputError(f"{noun} is not text in UTF-8") from None
    secret = text.strip() if name == "TOKEN" else text.strip("\n")
    if not secret or len(text) > _LONGEST_SECRET or not secret.isprintable():
        raise BadInputError(f"{noun} must hold one line of at most {_LONGEST_SECRET:,} characters")
    return secret


def _own_account(region: str) -> "Account":
    from kube_sunset.aws.account import Account

    return Account.from_environment(region)


def open_prometheus(
    settings: HistorySettings,
    credentials: Credentials,
    connect: Callable[[], "Connection"],
    account_in: Callable[[str], "Account"] = _own_account,
) -> "Client":
    from kube_sunset.prometheus.client import FORM, Client, over_http

    url, authorization = settings.prometheus, credentials.header()
    headers = {"X-Scope-OrgID": settings.tenant} if settings.tenant else {}
    managed = _MANAGED.match(url)
    region = settings.sigv4_region or (managed[1] if managed else "")
    if service := SERVICE_URL.fullmatch(url):
        if authorization or region:
            raise BadInputError(
                "the API server's proxy passes no credentials on to Prometheus: give its own URL"
            )
        base = "/api/v1/namespaces/{}/services/{}/proxy{}".format(*service.groups())
        connection = connect()
        return Client(
            url, lambda path, query: connection.request("GET", base + path, query, headers=headers)
        )
    if authorization and region:
        raise BadInputError("SigV4 signs in to Prometheus by itself: give no token or password")
    account = account_in(region) if region else None
    secrets = [authorization.partition(" ")[2], credentials.password]

    def sign_in(target: str, body: bytes) -> Mapping[str, str]:
        if account is None:
            return headers | ({"Authorization": authorization} if authorization else {})
        signed = account.signed_headers("aps", target, body, FORM | headers)
        if (session := signed.get("X-Amz-Security-Token", "")) not in secrets:
            secrets.append(session)
        return signed

    return Client(url, over_http(url, sign_in, settings.ca_file), secrets)


def load_history(
    settings: HistorySettings,
    now: datetime,
    kubeconfig: Path | None = None,
    context: str | None = None,
    *,
    usage: bool = False,
    recent: bool = False,
    progress: Callable[[str], None] = lambda _: None,
) -> History:
    if settings.file and settings.prometheus:
        raise BadInputError("give one of --history and --prometheus")
    if settings.file:
        saved = read_history_file(Path(settings.file), usage=usage)
        if not (history := saved.until(now)).observed.any():
            raise BadInputError(
                f"{settings.file}: the history starts at {time_text(saved.start)}, and has no data "
                f"up to {time_text(now)}. Check --now."
            )
        return history
    from kube_sunset.kube.client import connect
    from kube_sunset.prometheus.reading import read_history

    client = open_prometheus(
        settings, Credentials.of(settings), lambda: connect(kubeconfig, context)
    )
    span = timedelta(days=settings.days)
    history = read_history(
        client, settings.selector, now, span, usage=usage, recent=recent, progress=progress
    )
    return with_coverage(history, settings.days)


def with_coverage(history: History, days: int) -> History:
    """Add what there is to say of short retention and of gaps."""
    warnings = []
    first = int(history.observed.argmax())
    if history.end - history.time_of(first) < timedelta(days=days, hours=-1):
        warnings.append(
            f"The history starts at {time_text(history.time_of(first))}, so it has "
            f"{history.days:.1f} of the {days} days asked for."
        )
    if lacking := int((~history.observed[first:]).sum()):
        warnings.append(
            f"The history has no data for {lacking * history.step / timedelta(hours=1):.1f} hours "
            "after its start. A peak in those gaps is unknown."
        )
    return _warning(history, warnings)


def matched(history: History, cluster: Cluster, now: datetime) -> History:
    """Refuse the history of another cluster, and warn of one that is old."""
    # Clusters share the names in kube-system, and an autoscaler may have replaced every node.
    own = {
        (each.namespace, each.kind, each.name)
        for each in cluster.controllers
        if each.kind in ("Deployment", "StatefulSet") and each.namespace != "kube-system"
    }
    known = len(own & {each.key for each in history.workloads})
    strange = history.nodes and not any(n.name in cluster.node_by_name for n in history.nodes)
    if history.cluster_uid and cluster.uid:
        foreign = history.cluster_uid != cluster.uid
    else:
        foreign = 2 * known < len(own) and bool(strange or not (known or history.nodes))
    if foreign:
        raise BadInputError(
            f"the history is of another cluster: it has {known:,} of this one's {len(own):,} "
            "Deployments and StatefulSets. Check the file, or the URL and the selector"
        )
    warnings = []
    if strange:
        warnings.append("The history has none of this cluster's nodes: check that it is its own.")
    last = history.time_of(int(history.observed.nonzero()[0][-1]))
    if now - last > timedelta(days=1):
        warnings.append(f"The history ends at {time_text(last)}, and knows of no peak since then.")
    return _warning(history, warnings)


def _warning(history: History, more: list[str]) -> History:
    return replace(history, warnings=tuple(dict.fromkeys((*history.warnings, *more))))
