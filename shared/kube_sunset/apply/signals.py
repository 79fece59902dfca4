"""Every way of being told to stop becomes one exception, and none cuts the cleaning up short."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interrupted(BaseException):
    def __init__(self, number: signal.Signals) -> None:
        super().__init__(number.name)
        # What a shell reports for a program that the signal ended.
        self.exit_code = 128 + number


class Stopper:
    def __init__(self) -> None:
        self.stopping = False

    def interrupt(self, number: int, _: object = None) -> None:
        if not self.stopping:
            self.stopping = True
            raise Interrupted(signal.Signals(number))

    @contextmanager
    def listening(self) -> Iterator[None]:
        usual = {number: signal.getsignal(number) for number in _SIGNALS}
        try:
            for number in _SIGNALS:
                # Whoever runs us under nohup means us to go on.
                if (number, usual[number]) != (signal.SIGHUP, signal.SIG_IGN):
                    signal.signal(number, self.interrupt)
            yield
        finally:
            self.stopping = True
            for number, handler in usual.items():
                signal.signal(number, handler)
