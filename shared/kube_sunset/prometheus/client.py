"""The query API: one request at a time, with pauses when the server asks for them."""

import re
import ssl
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlencode

import msgspec
import numpy as np
import urllib3
from numpy.typing import NDArray

from kube_sunset.model.errors import BadInputError, UnreachableError

# Takes a path and its parameters, and returns the status and the body.
Transport = Callable[[str, Mapping[str, str]], tuple[int, bytes]]
# Takes a request's URL and body, and returns the headers that sign it in.
SignIn = Callable[[str, bytes], Mapping[str, str]]
# Labels, positions among the times asked for, and the values there.
Series = tuple[dict[str, str], NDArray[np.intp], NDArray[np.float64]]

FORM = {"Content-Type": "application/x-www-form-urlencoded"}
_TIMEOUT = urllib3.Timeout(connect=10, read=130)  # Prometheus gives up after two minutes
_TRIES = 4
_LARGEST_REPLY = 256 * 2**20
# How Prometheus, Thanos, Cortex, Mimir and VictoriaMetrics say that a query is too large.
_TOO_LARGE = re.compile(r"too many|exceed|limit|timed out|timeout|cannot select more", re.I)


class _TooLargeError(UnreachableError):
    pass


class _Result(msgspec.Struct, gc=False):
    metric: dict[str, str]
    values: list[tuple[float, float]]


class _Data(msgspec.Struct):
    result: list[_Result] | None


class _Reply(msgspec.Struct):
    status: str
    data: _Data | None = None
    error: str = ""
    warnings: list[str] | None = None
    partial: bool = msgspec.field(default=False, name="isPartial")


def over_http(url: str, sign_in: SignIn, ca_file: str = "") -> Transport:
    try:
        trust = ssl.create_default_context(cafile=ca_file) if ca_file else None
    except (OSError, ValueError):
        raise BadInputError(f"{ca_file}: cannot read certificates in PEM form from it") from None
    pool = urllib3.PoolManager(ssl_context=trust)
    retries = urllib3.Retry(
        total=_TRIES - 1,
        connect=0,
        read=1,
        other=0,
        allowed_methods=None,
        status_forcelist=(429, 502),
        backoff_factor=1,
        respect_retry_after_header=False,
        raise_on_status=False,
    )

    def send(path: str, parameters: Mapping[str, str]) -> tuple[int, bytes]:
        body = urlencode(parameters).encode()
        own = {"User-Agent": "kube-sunset", "Accept-Encoding": "gzip"}
        try:
            # A redirect could take the credentials to another host.
            reply = pool.request(
                "POST",
                url + path,
                body=body,
                headers={**FORM, **own, **sign_in(url + path, body)},
                timeout=_TIMEOUT,
                retries=retries,
                redirect=False,
                preload_content=False,
            )
            with reply:
                content = reply.read(_LARGEST_REPLY + 1)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            cause: BaseException = error
            while cause.__cause__:
                cause = cause.__cause__
            reason = getattr(cause, "strerror", None) or type(cause).__name__
            raise UnreachableError(f"cannot reach Prometheus at {url}: {reason}") from None
        return (413, b"") if len(content) > _LARGEST_REPLY else (reply.status, content)

    return send


@dataclass
class Client:
    url: str
    transport: Transport
    # Texts to keep out of every message, since a server may quote a request.
    secrets: Sequence[str] = field(default=(), repr=False)
    # Set once a store has answered with only a part of its data.
    partial: bool = False
    # After each query it rests for this share of the time that the query took.
    rest: float = 0.1

    def ranges(self, query: str, times: range, most: int) -> Iterator[Series]:
        """Ask for at most `most` times at once, and for fewer whenever the server refuses."""
        done = 0
        while part := times[done : done + most]:
            try:
                results = self._ask(query, part)
            except _TooLargeError:
                if len(part) == 1:
                    raise
                most = len(part) // 2
                continue
            for result in results:
                points = np.array(result.values, float).reshape(-1, 2)
                at = np.rint((points[:, 0] - part[0]) / part.step)
                valid = (at >= 0) & (at < len(part)) & np.isfinite(points[:, 1])
                if valid.any():
                    yield result.metric, at[valid].astype(np.intp) + done, points[valid, 1]
            done += len(part)

    def _ask(self, query: str, times: range) -> list[_Result]:
        span = {"start": str(times[0]), "end": str(times[-1]), "step": str(times.step)}
        started = time.monotonic()
        status, body = self.transport("/api/v1/query_range", {"query": query, **span})
        time.sleep((time.monotonic() - started) * self.rest)
        try:
            reply = msgspec.json.decode(body, type=_Reply, strict=False)
        except (ValueError, msgspec.MsgspecError, RecursionError):
            reply = _Reply("", error="" if status == 200 else body.decode(errors="replace"))
        if status == 200 and reply.status == "success" and reply.data:
            complaints = (w for w in reply.warnings or () if not w.startswith("PromQL"))
            self.partial |= reply.partial or any(complaints)
            return reply.data.result or []
        raise self._failure(status, reply.error)

    def _failure(self, status: int, said: str) -> UnreachableError:
        start = f"Prometheus at {self.url} answered {status}"
        if status in (401, 403):
            need = "deploy/prometheus-proxy.yaml" if self.url.startswith("service:") else "tenant"
            return UnreachableError(f"{start}: check the credentials, their rights and the {need}")
        if 300 <= status < 400:
            return UnreachableError(
                f"{start}, a redirect, which is not followed: give the final URL"
            )
        if status in (200, 404, 405) and not (status == 200 and said):
            return UnreachableError(
                f"{start}, and not as its query API does: check the path prefix"
            )
        for secret in filter(None, self.secrets):
            said = said.replace(secret, "[secret]")
        said = "".join(filter(str.isprintable, " ".join(said[:300].split())))
        large = status in (413, 504) or (status != 429 and _TOO_LARGE.search(said))
        return (_TooLargeError if large else UnreachableError)(f"{start}: {said or 'no reason'}")
