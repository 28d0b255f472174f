"""Made-up logs in each format, and a `LogSeries` driven as a monitor drives it."""

import json
import random
from collections import defaultdict
from datetime import UTC, datetime

from woodward.agent.series.logs import LogOptions, LogSeries
from woodward.plugins import Context, LogLines
from woodward.plugins.sources.logs import Logs

MONDAY = datetime(2026, 3, 2, tzinfo=UTC).timestamp()
MINUTE, HOUR, DAY = 60, 3600, 86400


def source(path, now=MONDAY, timezone=UTC, **options):
    logs = Logs(path=path, **options)
    logs.context = Context(now=lambda: now, timezone=timezone)
    return logs


def append(path, text):
    with path.open("ab") as file:
        file.write(text if isinstance(text, bytes) else text.encode())


def word(rng, length=6):
    return "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(length // 2))


def message(rng):
    """A level and a message of a busy service."""
    number, address = rng.randrange(10**6), f"10.{rng.randrange(256)}.{rng.randrange(256)}.{rng.randrange(256)}"
    return rng.choices(
        [
            ("INFO", f"Handled request {rng.getrandbits(64):016x} from {address} in {number % 900} ms"),
            ("INFO", f"Cache lookup for key order:{number} returned {number % 7} items"),
            ("INFO", f"Session opened for user {word(rng)} from {address}"),
            ("DEBUG", f"Pool stats active={number % 50} idle={number % 13} waiting=0"),
            ("WARN", f"Slow query on /var/db/shard{number % 9} took {number / 1000} ms"),
            ("ERROR", f"Payment {number} failed: upstream {address}:8443 closed the connection"),
        ],
        [40, 30, 10, 15, 4, 1],
    )[0]


def line(format, time, rng):
    when, (level, text) = datetime.fromtimestamp(time, UTC), message(rng)
    stamp = f"{when:%Y-%m-%dT%H:%M:%S}.{when.microsecond // 1000:03d}Z"
    if format == "dated":
        return f"{stamp[:-1].replace('T', ' ')} {level} [worker-{rng.randrange(8)}] shop.api: {text}"
    if format == "syslog":
        return f"{when:%b %e %H:%M:%S} web1 shop[{rng.randrange(100, 30000)}]: {text}"
    if format == "json":
        return json.dumps({"time": stamp, "level": level.lower(), "msg": text, "service": "shop", "took": rng.random()})
    if format == "logfmt":
        return f'time={stamp} level={level.lower()} msg="{text}" service=shop took={rng.random():.3f}'
    request, status = (
        f"GET /orders/{rng.randrange(10**6)} HTTP/1.1",
        rng.choices([200, 304, 404, 502], [90, 5, 4, 1])[0],
    )
    return (
        f'10.0.0.{rng.randrange(256)} - - [{when:%d/%b/%Y:%H:%M:%S} +0000] "{request}" {status} {rng.randrange(9000)} '
        f'"https://example.com/" "Mozilla/5.0 (X11; Linux x86_64) Firefox/128.0" {rng.random():.3f}'
    )


def text(format, count, start=MONDAY, per_second=50.0, seed=0):
    rng = random.Random(seed)
    return "".join(line(format, start + i / per_second, rng) + "\n" for i in range(count))


def arrivals(rng, mean, end, steady=False, office=False):
    """Times from MONDAY on: at random or on a timer, all day or from nine to five on weekdays."""
    time, times = MONDAY + rng.uniform(0, mean), []
    while time < end:
        day, second = divmod(time - MONDAY, DAY)
        if not office or (day % 7 < 5 and 9 * HOUR <= second < 17 * HOUR):
            times.append(time)
        time += mean + rng.uniform(-1, 1) if steady else rng.expovariate(1 / mean)
    return times


def lines(entries, **columns):
    """From (time, level, message) triples."""
    times, levels, messages = zip(*entries, strict=True) if entries else ((), (), ())
    return LogLines(list(messages), list(times), levels=list(levels), **columns)


def through_json(value):
    return json.loads(json.dumps(value, allow_nan=False, sort_keys=True))


class Watched:
    """Keeps the journal, and all that came out."""

    def __init__(self, since=MONDAY, interval=60.0, **options):
        self.series, self.since = LogSeries(LogOptions(**options), interval), since
        self.journal, self.findings, self.retired = [], [], []
        self.values, self.history = defaultdict(dict), defaultdict(dict)

    def feed(self, logs, now, history=False):
        digest = self.series.digest([logs if isinstance(logs, LogLines) else lines(logs)], now, history)
        self.journal.append(("apply", through_json(digest), history))
        self.take(self.series.apply(digest, history))

    def tick(self, now):
        self.journal.append(("tick", now, self.since))
        self.take(self.series.tick(now, self.since))

    def live(self, entries, until, every=HOUR):
        """Poll from `since` to `until`."""
        polls = defaultdict(list)
        for entry in sorted(entries):
            polls[int((entry[0] - self.since) // every) + 1].append(entry)
        for poll in range(int((until - self.since) // every) + 1):
            self.feed(polls[poll], self.since + poll * every)
            self.tick(self.since + poll * every)

    def take(self, out):
        for i, time, value, history in zip(out.index, out.times.tolist(), out.values, out.history, strict=True):
            values = self.values[out.series[i]]
            assert not values or time > next(reversed(values))
            values[time], self.history[out.series[i]][time] = value, history
        self.findings += out.findings
        self.retired += out.retired

    def opened(self, kind):
        return [finding for finding in self.findings if finding.kind == kind and finding.open]
