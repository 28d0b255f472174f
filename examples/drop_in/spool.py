"""A source and a notifier in one file. Copy it into a folder that `plugin_dirs` lists."""

import contextlib
from pathlib import Path

from woodward.plugins import Alert, Notifier, Reading, Source
from woodward.plugins.http import Http
from woodward.plugins.text import headline


class Spool(Source):
    """How many files wait in each folder of a spool, and how long the oldest has waited."""

    path: Path
    """The spool. Each folder in it is a queue."""

    local = True

    def poll(self, cursor):
        for queue in filter(Path.is_dir, self.path.iterdir()):
            ages = []
            for file in queue.iterdir():
                with contextlib.suppress(FileNotFoundError):  # just taken from the queue
                    ages.append(self.context.now() - file.stat().st_mtime)
            yield Reading("spool_files", len(ages), labels={"queue": queue.name})
            yield Reading("spool_oldest_seconds", max(ages, default=0), labels={"queue": queue.name})


class Ntfy(Http, Notifier):
    """Sends each alert to phones, through an ntfy server."""

    topic: str
    """The topic that the phones subscribe to."""

    def send(self, alert: Alert) -> None:
        urgent = alert.status == "firing" and alert.severity == "critical"
        message = {"topic": self.topic, "title": headline(alert, 200), "message": alert.text[:1000]}
        self.request("POST", json=message | {"priority": 5 if urgent else 3})
