"""The dead man's switch."""

import structlog

from ...plugins.errors import PluginError
from ...plugins.http import Http
from ...plugins.secrets import scrub
from ..config import Config

HEARTBEAT_SECONDS = 60.0
PATIENCE_SECONDS = 10.0

log = structlog.get_logger()


def send_heartbeat(config: Config) -> None:
    if url := config.file.heartbeat_url:
        caller = Http.model_validate({"url": url, "timeout": PATIENCE_SECONDS})
        try:
            caller.request("GET")
        except PluginError as error:
            log.warning("heartbeat failed", error=scrub(str(error), [url.get_secret_value()]))
        finally:
            caller.close()
