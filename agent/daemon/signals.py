"""Signals, queued for the main thread."""

import signal
from queue import Empty, SimpleQueue


class Signals:
    """Caught from the moment this is made, so that one that comes during start-up is not fatal."""

    def __init__(self) -> None:
        self._caught: SimpleQueue[int] = SimpleQueue()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda number, _: self._caught.put(number))

    def wait(self, seconds: float) -> int | None:
        try:
            return self._caught.get(timeout=seconds)
        except Empty:
            return None
