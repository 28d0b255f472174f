"""What alerts are told of a log's series."""

import json
import random

import pytest
from support.logs import HOUR, MINUTE, MONDAY, Watched, through_json, word

from woodward.agent.series.logs import LogOptions, LogSeries
from woodward.agent.series.logs.causes import MOST_ROWS
from woodward.agent.series.logs.digest import KEPT_BUCKETS
from woodward.plugins import LogLines

SINCE = MONDAY + HOUR
ERRORS, INFO = 'log_level_lines{level="error"}', 'log_level_lines{level="info"}'
P50, P95 = (f'log_quantile{{field="request_time",quantile="{share}"}}' for share in (0.5, 0.95))


def share(status, labels=""):
    return f'log_status_share{{{labels}status="{status}"}}'


def watch(minute_of_lines):
    """An hour, and five minutes more in which `bad` is true. The series has been through a restart."""
    watched = Watched()
    for start in range(int(MONDAY), int(SINCE) + 5 * MINUTE, MINUTE):
        logs = minute_of_lines(start >= SINCE)
        logs.times = start + 5
        watched.feed(logs, start + 50)
    watched.tick(SINCE + 5 * MINUTE + 20)
    watched.series, saved = LogSeries(LogOptions()), through_json(watched.series.dump())
    watched.series.load(*saved)
    return watched


def named(watched, key):
    return {(cause.kind, cause.name): round(cause.share, 1) for cause in watched.series.causes(key, SINCE)}


@pytest.mark.parametrize("rate", [12, 600])
def test_the_path_and_upstream_behind_errors_or_slowness_are_named_and_masked(rate):
    def minute(bad):
        paths = [f"/api/v2/orders/{random.randrange(999)}/zxqwkfjhtrbv?token=hunter", "/cart", "/always-broken"]
        requests = [(paths[i % 3], f"web{i % 2}") for i in range(rate)]
        failed = [path == paths[2] or (bad and (path, host) == (paths[0], "web1")) for path, host in requests]
        return LogLines(
            [f"GET {path} HTTP/1.1\nto: \thttp://ann:hunter@{host}" for path, host in requests],
            status=[503 if fails else 200 for fails in failed],
            fields={"request_time": [3 if bad and path == "/cart" else 0.1 for path, _ in requests]},
        )

    watched = watch(minute)
    found = named(watched, share("5xx"))
    assert found.keys() == {("path", "/api/v2/orders/<*>/<*>"), ("upstream", "web1")}
    assert min(found.values()) >= 0.9
    assert [name for kind, name in named(watched, P95) if kind == "path"] == ["/cart"]
    assert not [
        secret for secret in ("hunter", "zxqw") if secret in json.dumps([watched.journal, watched.series.dump()])
    ]


def test_the_message_behind_a_burst_is_named_and_the_series_that_repeat_it_are_mirrors():
    def minute(bad):
        entries = [("info", "cart loaded")] * (20 if bad else 50) + [("error", "pool exhausted")] * 30 * bad
        entries += [("error", "card declined")] * 40
        return LogLines([text for _, text in entries], levels=[level for level, _ in entries])

    watched = watch(minute)
    assert named(watched, ERRORS) == named(watched, "log_rare_lines") == {("message", "pool exhausted"): 1}
    new = watched.opened("new_message")[0].series
    assert watched.series.describe(new).after_value == '"pool exhausted" lines a minute'
    others = ["log_rare_lines", ERRORS, INFO]
    assert watched.series.mirrors([*others, new], SINCE) == dict.fromkeys(others, new)


def test_when_all_lines_stop_their_sum_matters_and_unrelated_changes_both_do():
    stopped = watch(lambda bad: LogLines(["a b", "c"] * 20 * (not bad), levels=["info"] * 40 * (not bad)))
    parts = [INFO, *(key for key in stopped.values if "template=" in key)]
    assert stopped.series.mirrors([*parts, "log_lines"], SINCE) == dict.fromkeys(parts, "log_lines")
    both = watch(
        lambda bad: LogLines(
            ["a"] * (10 + 90 * bad) + ["b"] * 9 * bad, levels=["info"] * (10 + 90 * bad) + ["error"] * 9 * bad
        )
    )
    assert both.series.mirrors([ERRORS, "log_lines"], SINCE) == {}


def test_healthy_shares_mirror_failing_ones_of_the_same_labels_and_one_quantile_another():
    keys = [share("2xx"), share("4xx"), share("5xx"), share("2xx", 'app="b",'), P50, P95]
    assert Watched().series.mirrors(keys, SINCE) == {share("2xx"): share("5xx"), P95: P50}


def test_each_series_has_words_and_a_unit():
    found = map(Watched().series.describe, [share("5xx"), P95, ERRORS, 'log_quantile{field="n",quantile="0.5"}'])
    assert [(words.unit, words.after_value) for words in found] == [
        ("ratio", "of requests are 5xx"),
        ("seconds", "p95 latency"),
        (None, "error lines a minute"),
        (None, "median n"),
    ]


def test_a_scan_of_many_paths_takes_bounded_memory_and_names_none():
    rng, watched = random.Random(0), Watched()
    for minute in range(KEPT_BUCKETS + 2):
        for _ in range(10 if minute > KEPT_BUCKETS else 1):
            logs = LogLines([f"GET /{word(rng)} HTTP/1.1" for _ in range(40)], MONDAY + 60 * minute, status=[404] * 40)
            watched.feed(logs, MONDAY + HOUR)
    watched.since = MONDAY + HOUR
    watched.tick(MONDAY + HOUR)
    sizes = [len(rows) for _, rows in watched.series.dump()[0]["makeup"]["buckets"]]
    assert (len(sizes), max(sizes)) == (KEPT_BUCKETS, MOST_ROWS)
    assert watched.series.causes(share("4xx"), MONDAY + 60 * (KEPT_BUCKETS + 1)) == []


def test_a_pod_that_ends_is_no_drop_and_is_soon_retired():
    watched = Watched(interval=HOUR)
    watched.feed(LogLines(["a"], MONDAY, labels={"namespace": "shop", "pod": "web-1", "container": "app"}), MONDAY)
    watched.tick(MONDAY + 27 * HOUR)
    assert {watched.series.direction(key) for key in watched.retired} == {"up"}
