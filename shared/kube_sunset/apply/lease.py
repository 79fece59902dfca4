"""One run at a time in a cluster. A run that was killed loses its turn within seconds."""

import getpass
import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from kube_sunset.apply.session import Session
from kube_sunset.apply.waiting import StoppedError, polls
from kube_sunset.kube.leases import NAME, NAMESPACE, ForbiddenError, Lease, read_lease, write_lease
from kube_sunset.model.duration import time_text
from kube_sunset.model.errors import SunsetError

# Those of Kubernetes' own leader election.
_DURATION, _RENEW_EVERY = timedelta(seconds=15), timedelta(seconds=2)


@contextmanager
def only_one(session: Session) -> Iterator[None]:
    holder = _Holder(session)
    try:
        holder.acquire()
    except ForbiddenError as error:
        session.say(f"Warning: nothing stops a second run at the same time, without {error}")
    else:
        with holder.renewing():
            yield
        return
    yield


class _Holder:
    def __init__(self, session: Session) -> None:
        self._session, self._connection = session, session.connection
        self._name = _identity()
        self._lock = threading.Lock()
        self._renewed_at, self._lost_to, self._trouble = 0.0, "", ""
        # Another run took the Lease while this one stood still, and has ended.
        self._was_overtaken = False

    def acquire(self) -> None:
        lease = read_lease(self._connection)
        if lease.holder:
            lease = self._once_free(lease)
        if not self._write(replace(lease, acquired=datetime.now(UTC))):
            raise _refusal(read_lease(self._connection))
        if not lease.version:  # the right to create it is not the right to renew it
            self._renew_once()

    @contextmanager
    def renewing(self) -> Iterator[None]:
        ended = threading.Event()

        def renew() -> None:
            while not ended.wait(_RENEW_EVERY.total_seconds()):
                self._renew()

        threading.Thread(target=renew, daemon=True).start()
        self._session.guards.insert(0, self._guard)
        self._session.is_superseded = self._is_superseded
        try:
            yield
        finally:
            ended.set()
            self._session.guards.remove(self._guard)
            with self._lock, suppress(SunsetError):  # it expires anyway
                self._lost_to = self._lost_to or "nobody"
                if (lease := read_lease(self._connection)).holder == self._name:
                    write_lease(self._connection, replace(lease, holder=""))

    def _once_free(self, lease: Lease) -> Lease:
        """Clocks differ, so a Lease that looks expired is still watched for a renewal."""
        left = lease.renewed + lease.duration - datetime.now(UTC) if lease.renewed else timedelta()
        self._session.say(f"{lease.holder} holds the Lease. Waiting to see if it is still running.")
        if (wait := min(max(left, 2 * _RENEW_EVERY), lease.duration)) > _DURATION:
            raise _refusal(lease)
        for _ in polls(wait):
            if not (later := read_lease(self._connection)).holder:
                return later
            if later.version != lease.version:
                raise _refusal(later)
        return lease

    def _write(self, lease: Lease) -> bool:
        ours = replace(lease, holder=self._name, renewed=datetime.now(UTC), duration=_DURATION)
        began = time.time()
        if written := write_lease(self._connection, ours):
            self._renewed_at = began
        return written

    def _renew(self) -> None:
        with self._lock:
            try:
                if not self._lost_to:
                    self._renew_once()
            except SunsetError as error:  # it matters only once the Lease has expired
                self._trouble = f": {error}"

    def _renew_once(self) -> None:
        lease = read_lease(self._connection)
        if lease.holder in ("", self._name):
            self._was_overtaken |= bool(lease.version and not lease.holder)
            self._write(lease)
        else:
            self._lost_to = lease.holder

    def _has_expired(self) -> bool:
        # The wall clock goes on while a laptop sleeps.
        return time.time() - self._renewed_at > _DURATION.total_seconds()

    def _is_superseded(self) -> bool:
        if self._has_expired():
            self._renew()
        return bool(self._lost_to)

    def _guard(self) -> None:
        if self._has_expired():
            self._regain()
        if self._lost_to:
            raise StoppedError(f"{self._lost_to} has taken over Lease {NAMESPACE}/{NAME}")
        if self._was_overtaken:
            raise StoppedError(f"another run has held Lease {NAMESPACE}/{NAME} meanwhile")

    def _regain(self) -> None:
        for _ in polls(_DURATION):
            self._connection.request("GET", "/version")  # waits out what keeps every request back
            if self._is_superseded() or not self._has_expired():
                return
        raise StoppedError(f"the Lease has expired, and cannot be renewed{self._trouble}")


def _identity() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = str(os.getuid())
    return f"{user}@{socket.gethostname()} (process {os.getpid()}, run {secrets.token_hex(3)})"


def _refusal(lease: Lease) -> StoppedError:
    since = f" since {time_text(lease.acquired)}" if lease.acquired else ""
    return StoppedError(
        f"another run is changing this cluster: {lease.holder or 'it'} has held Lease "
        f"{NAMESPACE}/{NAME}{since}. Wait for it to end, or stop it"
    )
