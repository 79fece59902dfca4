"""What every command that changes a cluster works with."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta

from kube_sunset.apply.signals import Stopper
from kube_sunset.apply.waiting import polls
from kube_sunset.kube.actions import Actions
from kube_sunset.kube.live import read_live
from kube_sunset.kube.patient import PatientConnection
from kube_sunset.model.cluster import Cluster
from kube_sunset.model.policy import Policy
from kube_sunset.service.loading import annotations_read

# Signals are ignored while cleaning up, so that must not take long.
_CLEANING_PATIENCE = timedelta(minutes=1)
_QUIET_SECONDS, _REMINDER_SECONDS = 2, 60


@dataclass
class Session:
    connection: PatientConnection
    policy: Policy
    say: Callable[[str], None]
    stopper: Stopper
    # The longest wait for one pod or node, or for the API server to come back.
    timeout: timedelta
    # None to go on without asking.
    confirm: Callable[[str], bool] | None = None
    # Called at each turn of every wait. They may raise.
    guards: list[Callable[[], None]] = field(default_factory=list)
    # Whether another run holds the Lease now. The marks on the nodes may then be its own.
    is_superseded: Callable[[], bool] = lambda: False

    def __post_init__(self) -> None:
        self.actions = Actions(self.connection)
        self._waiting_for, self._said_at = "", 0.0

    def read(self) -> Cluster:
        cluster = read_live(self.connection, keep_annotations=annotations_read(self.policy))
        self.connection.patience = self.connection.patience or self.timeout
        return cluster

    def check(self) -> None:
        for guard in self.guards:
            guard()

    def polls(self, timeout: timedelta | None = None) -> Iterator[timedelta]:
        for elapsed in polls(self.timeout if timeout is None else min(timeout, self.timeout)):
            self.check()
            yield elapsed

    def waiting(self, elapsed: timedelta, text: str) -> None:
        """Say what a wait is for once it lasts, and again now and then."""
        is_due = text != self._waiting_for or time.monotonic() - self._said_at > _REMINDER_SECONDS
        if is_due and elapsed.total_seconds() >= _QUIET_SECONDS:
            self._waiting_for, self._said_at = text, time.monotonic()
            self.say(f"  Waiting: {text}")

    def start_cleaning_up(self) -> None:
        self.stopper.stopping = True
        self.connection.patience = min(self.timeout, _CLEANING_PATIENCE)
