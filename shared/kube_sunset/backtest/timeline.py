"""Let autoscalers act on a replay, from one change of demand to the next."""

from collections.abc import Sequence

from kube_sunset.backtest.autoscaler import Autoscaler
from kube_sunset.scheduler.arrays import Ints
from kube_sunset.scheduler.replay import Replay

# So many scale-ups in a row that place no pod are in vain.
_MOST_IDLE_SCALE_UPS = 3
# What one turn of an autoscaler takes in Python, in the kernel's units of work.
_TURN_WORK = 40_000


class Timeline:
    """A new node takes its pods at once. The wait for its start is counted, and not played."""

    def __init__(self, replay: Replay, autoscalers: Sequence[Autoscaler]) -> None:
        self._replay, self._autoscalers = replay, autoscalers
        self._first_work, self._turns = replay.simulation.work, 0
        # Pods that waited for a node to start, and the seconds of those for which none came.
        self.waits = self.stranded_seconds = 0

    @property
    def work(self) -> int:
        return self._replay.simulation.work - self._first_work + self._turns * _TURN_WORK

    def live(self, replicas: Ints, end: int, most_work: float = float("inf")) -> None:
        """Run these replicas until the second `end`. Past `most_work`, no more nodes go."""
        replay = self._replay
        if replay.scale(replicas) or not self._turns:
            self._after_change()
        while self._autoscalers and self.work < most_work:
            first = min(self._autoscalers, key=lambda each: each.due)
            if first.due >= end:
                break
            self._pass_time(max(first.due, replay.now))
            self._turns += 1
            if first.scale_down():
                self._after_change()
        self._pass_time(end)

    def _pass_time(self, until: int) -> None:
        self.stranded_seconds += len(self._replay.waiting) * (until - self._replay.now)
        self._replay.now = until

    def _after_change(self) -> None:
        replay, idle = self._replay, 0
        self._turns += 1
        while (waiting := len(replay.waiting)) and idle < _MOST_IDLE_SCALE_UPS:
            self._turns += 3
            if not any(each.scale_up() for each in self._autoscalers):
                break
            replay.schedule_waiting()
            placed = waiting - len(replay.waiting)
            self.waits, idle = self.waits + placed, 0 if placed else idle + 1
        for each in self._autoscalers:
            each.notice_change()
