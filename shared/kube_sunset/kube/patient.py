"""A connection that waits out what passes: a restart, throttling, and expired credentials."""

import time
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any

from kube_sunset.kube.client import Access, Connection, is_verdict, server_message
from kube_sunset.model.duration import duration_text
from kube_sunset.model.errors import SunsetError, UnreachableError

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 5.0


class PatientConnection(Connection):
    """It repeats writes too, so each must have a precondition or be harmless twice."""

    def __init__(self, sign_in: Callable[[], Access], say: Callable[[str], None]) -> None:
        super().__init__(sign_in)
        self._say = say
        # Zero at first, so that a wrong address or sign-in is reported at once.
        self.patience = timedelta()

    def request_once(self, method: str, path: str, body: Any = None) -> tuple[int, bytes]:
        return super()._exchange(method, path, body, {})

    def _exchange(
        self, method: str, target: str, body: Any, headers: Mapping[str, str]
    ) -> tuple[int, bytes]:
        if not self.patience:
            return super()._exchange(method, target, body, headers)
        start, pause, waited = time.monotonic(), _FIRST_PAUSE_SECONDS, False
        while True:
            try:
                status, content = super()._exchange(method, target, body, headers)
                if not self._will_pass(status, content):
                    return status, content
                trouble = f"{self.endpoint} answered {status}: {server_message(content)}"
            except SunsetError as error:
                trouble = str(error)
            limit = duration_text(self.patience)
            if time.monotonic() - start >= self.patience.total_seconds():
                raise UnreachableError(f"{trouble}, and still after {limit}")
            if not waited:
                self._say(f"Trying again for up to {limit}: {trouble}")
            time.sleep(pause)
            pause, waited = min(2 * pause, _LONGEST_PAUSE_SECONDS), True

    def _will_pass(self, status: int, content: bytes) -> bool:
        if status == 403:  # a server that has just started does not know its RBAC rules yet
            return self.request_once("GET", "/readyz")[0] >= 500
        return (status >= 500 or status == 429) and not is_verdict(content)
