"""The socket and its threads."""

import socket
import threading
from typing import TYPE_CHECKING, Any

from waitress import wasyncore
from waitress.server import create_server

from ..config.values import address
from ..errors import UserError
from .app import create_app

if TYPE_CHECKING:
    from ..daemon.agent import Agent

# A request that waits for a command holds a thread, and /healthz must still get one.
THREADS = 8
LARGEST_BODY = 64 * 1024
LARGEST_HEAD = 32 * 1024
# A connection that says nothing for this long is closed.
IDLE_SECONDS = 30
STOP_SECONDS = 1


class Server:
    """Binds at once, and serves on background threads until `stop`. A slow client holds none of them."""

    def __init__(self, agent: "Agent") -> None:
        web = agent.config.file.web
        assert web is not None
        app = create_app(agent)
        host, port = address(web.listen)
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            cause = (error.strerror or str(error)).partition(" (while")[0]
            raise UserError(
                f"web.listen: cannot listen on {web.listen}: {cause}; "
                "choose another address, or stop the program that has this one"
            ) from None
        self.port: int = listener.getsockname()[1]
        self._sockets: dict[int, Any] = {}
        self._waitress: Any = create_server(
            app,
            self._sockets,
            sockets=[listener],
            threads=THREADS,
            ident="woodward",
            max_request_body_size=LARGEST_BODY,
            max_request_header_size=LARGEST_HEAD,
            channel_timeout=IDLE_SECONDS,
            asyncore_loop_timeout=IDLE_SECONDS,
            asyncore_use_poll=True,
        )
        self._thread = threading.Thread(target=self._waitress.run, name="web", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        if not self._thread.is_alive():
            return
        self._waitress.task_dispatcher.shutdown(timeout=STOP_SECONDS)
        self._waitress.trigger.pull_trigger(lambda: wasyncore.close_all(self._sockets))
        self._thread.join(STOP_SECONDS)
