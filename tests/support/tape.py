"""Drop-in sources that tests script through files."""

import json
import time
from pathlib import Path

from woodward.plugins import Checkpoint, LogLines, Reading, Source


class Tape(Source):
    """Each line of the file is a list of readings, followed by a checkpoint, or an order to misbehave."""

    path: Path

    def poll(self, cursor):
        if (trouble := self.path.with_suffix(".trouble")).exists():
            if trouble.read_text() == "hang":
                time.sleep(3600)
            raise OSError(trouble.read_text())
        lines = self.path.read_text().split("\n")[:-1] if self.path.exists() else []
        for number, line in list(enumerate(lines, 1))[cursor or 0 :]:
            entry = json.loads(line)
            yield from (Reading(*reading) for reading in entry["readings"])
            if entry.get("logs"):
                times, levels, messages = zip(*entry["logs"], strict=True)
                yield LogLines(messages, times, levels=levels)
            yield Checkpoint(number, history=entry.get("history", False))


class Gauge(Source):
    """Live: one reading a poll, counting up. It notes each in a file, so that a test knows what was read."""

    path: Path

    def poll(self, cursor):
        with self.path.open("a") as file:
            file.write(".")
            count = file.tell()
        yield Reading("gauge", count % 7)
