"""A connection to an API server that renews its credentials and waits when it is throttled."""

import json
import ssl
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import urllib3

from kube_sunset.model.errors import BadInputError, UnreachableError

_TIMEOUT = urllib3.Timeout(connect=10, read=70)  # the server gives up on a request after 60 s
_THROTTLED_TRIES = 8
_FAILED_TRIES = 3
_LONGEST_WAIT_SECONDS = 30
_SERVER_FAILURES = (500, 502, 503, 504)
_VERDICTS = (
    b"disruption budget",
    b"more than one PodDisruptionBudget",
    b"admission webhook",
    b"failed calling webhook",
)


@dataclass(frozen=True)
class Access:
    """One sign-in: where the server is, the TLS connections to it, and who we are."""

    endpoint: str
    pool: urllib3.PoolManager
    authorization: Callable[[], str | None]


class Connection:
    def __init__(self, sign_in: Callable[[], Access]) -> None:
        self._sign_in = sign_in
        self._access = sign_in()
        self.endpoint = self._access.endpoint

    def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        body: Any = None,
        *,
        headers: Mapping[str, str] | None = None,
    ) -> tuple[int, bytes]:
        """Send a request with a JSON body, and return the final status and content.

        A PATCH is a merge patch, or a JSON patch if `body` is a list. Only a GET is repeated after
        a failure, since a write may have gone through. A verdict is returned at once.
        """
        target = f"{path}?{urlencode(query)}" if query else path
        return self._exchange(method, target, body, headers or {})

    def _exchange(
        self, method: str, target: str, body: Any, headers: Mapping[str, str]
    ) -> tuple[int, bytes]:
        renewed, throttled, failed = False, 0, 0
        while True:
            may_repeat = method == "GET" and failed + 1 < _FAILED_TRIES
            try:
                response = self._send(method, target, body, headers)
            except (urllib3.exceptions.HTTPError, OSError) as error:
                if not (may_repeat and isinstance(error, urllib3.exceptions.ProtocolError)):
                    cause = _cause(error)
                    raise UnreachableError(f"cannot reach {self.endpoint}: {cause}") from error
                failed += 1
                continue
            status = response.status
            if status == 401:
                if renewed:
                    raise UnreachableError(
                        f"{self.endpoint} does not accept the credentials (401), even when renewed"
                    )
                self._access, renewed = self._sign_in(), True
            elif status == 429 and not is_verdict(response.data):
                throttled += 1
                if throttled == _THROTTLED_TRIES:
                    return status, response.data
                time.sleep(_wait_seconds(response, throttled))
            elif status in _SERVER_FAILURES and may_repeat:
                failed += 1
                time.sleep(_wait_seconds(response, failed))
            else:
                return status, response.data

    def _send(
        self, method: str, target: str, body: Any, more: Mapping[str, str]
    ) -> urllib3.BaseHTTPResponse:
        headers = {
            **more,
            "Accept": "application/json",
            "Accept-Encoding": "gzip",
            "User-Agent": "kube-sunset",
        }
        if authorization := self._access.authorization():
            headers["Authorization"] = authorization
        if body is not None:
            patch = "json-patch+" if isinstance(body, list) else "merge-patch+"
            headers["Content-Type"] = f"application/{patch if method == 'PATCH' else ''}json"
        return self._access.pool.request(
            method,
            self.endpoint + target,
            body=None if body is None else json.dumps(body).encode(),
            headers=headers,
            timeout=_TIMEOUT,
            retries=False,
        )


def connect(kubeconfig: Path | None, context: str | None) -> Connection:
    """Connect as kubectl would: through this file, else `KUBECONFIG`, else `~/.kube/config`."""
    return Connection(lambda: sign_in(kubeconfig, context))


def sign_in(kubeconfig: Path | None, context: str | None) -> Access:
    from kube_sunset.kube.kubeconfig import sign_in_from_files  # `kubernetes` is slow to import

    return Access(*sign_in_from_files(kubeconfig, context))


def connect_with_config(config: dict[str, Any]) -> Connection:
    """Connect to the current context of a decoded kubeconfig."""
    from kube_sunset.kube.kubeconfig import sign_in_from_dict

    return Connection(lambda: Access(*sign_in_from_dict(config)))


def connect_with_token(endpoint: str, ca_pem: bytes, token: Callable[[], str]) -> Connection:
    """Connect with a bearer token. `token` is called for each request, so it may be short-lived."""
    try:
        trust = ssl.create_default_context(cadata=ca_pem.decode("ascii"))
    except (ValueError, ssl.SSLError):
        raise BadInputError(f"the certificate authority of {endpoint} is not in PEM form") from None
    # Python 3.13 turns this on, and the authorities of older EKS clusters fail it.
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
    pool = urllib3.PoolManager(ssl_context=trust)
    return Connection(lambda: Access(endpoint.rstrip("/"), pool, lambda: f"Bearer {token()}"))


def is_verdict(content: bytes) -> bool:
    """Whether a 429 or a 500 is about this one write, which was not made, and not the server."""
    return any(each in content for each in _VERDICTS)


def server_message(content: bytes) -> str:
    """Return what the server said in a failure's Status, as one printable line."""
    try:
        message = str(json.loads(content)["message"])
    except (ValueError, KeyError, TypeError):
        message = content[:200].decode(errors="replace")
    return "".join(filter(str.isprintable, " ".join(message.split())))[:400]


def _wait_seconds(response: urllib3.BaseHTTPResponse, attempt: int) -> float:
    try:
        asked = urllib3.Retry().get_retry_after(response)
    except urllib3.exceptions.InvalidHeader:
        asked = None
    return min(2**attempt / 4 if asked is None else asked, _LONGEST_WAIT_SECONDS)


def _cause(error: BaseException) -> str:
    """Return the innermost reason, without the object addresses that urllib3 wraps it in."""
    while inner := error.__cause__:
        error = inner
    return " ".join(str(getattr(error, "strerror", None) or error).split())
