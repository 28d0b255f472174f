"""Runs plugin code where it can be left behind, since a hung call cannot be interrupted."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def start(work: Callable[[], T], name: str, explained: Callable[[BaseException], BaseException]) -> Future[T]:
    """Call `work` on a thread that, unlike an executor's, does not keep the process from exiting."""
    call: Future[T] = Future()

    def run() -> None:
        try:
            call.set_result(work())
        except BaseException as error:  # sys.exit() in a plugin must not pass for success
            call.set_exception(explained(error))

    threading.Thread(target=run, name=name, daemon=True).start()
    return call
