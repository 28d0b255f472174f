import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, Summary, exposition, openmetrics
from support.metrics import said, serving, triples

from woodward.plugins import PermanentError, RetryableError, parse_series
from woodward.plugins.sources.exposition import Exposition, MetricOptions
from woodward.plugins.sources.prometheus_scrape import PrometheusScrape
from woodward.plugins.testing import Reply, Server, check_source, poll

OPENMETRICS = {"Content-Type": "application/openmetrics-text; version=1.0.0"}


@pytest.fixture
def scrape():
    with Server() as server:
        source = PrometheusScrape(url=server.url)

        def scrape(body, headers=None, **options):
            server.answer = lambda request: Reply(body=body, headers=headers or {})
            return poll(PrometheusScrape(url=server.url, **options) if options else source)

        yield scrape


@pytest.mark.parametrize(
    ("write", "headers"), [(exposition.generate_latest, {}), (openmetrics.exposition.generate_latest, OPENMETRICS)]
)
def test_reads_each_kind_of_metric_as_the_client_library_writes_it(scrape, write, headers):
    registry = CollectorRegistry()
    Counter("sent", "", ["to"], registry=registry).labels("a} 1").inc(3, {"trace": "x"})
    Gauge("items_total", "", registry=registry).set(4)
    Summary("size", "", registry=registry).observe(5)
    Info("build", "", registry=registry).info({"version": "1"})
    wait = Histogram("wait", "", buckets=[1, 2, 4], registry=registry)
    for _ in range(100):
        wait.observe(3)
    first = scrape(write(registry), headers)
    assert said(first) == ""
    assert {
        key: (*values, r.counter) for (key, values), r in zip(first.values.items(), first.readings, strict=True)
    } == {
        'sent_total{to="a} 1"}': (3, True),
        "items_total": (4, False),
        **{"size_count": (1, True), "size_sum": (5, True), "wait_count": (100, True), "wait_sum": (300, True)},
    }
    for value in [0.5] * 4 + [1.5] * 4 + [3, 9]:
        wait.observe(value)
    values = scrape(write(registry), headers).values
    assert [values[f'wait{{quantile="{q}"}}'] for q in (0.5, 0.9, 0.99)] == [[1.25], [4], [4]]


def test_a_histogram_gives_no_quantile_while_idle_and_a_true_one_after_a_reset(scrape):
    def median(low, high, one="1"):
        buckets = {one: low, "2": high, "+Inf": high}
        text = "# TYPE h histogram\n" + "".join(f'h_bucket{{le="{le}"}} {n}\n' for le, n in buckets.items())
        return scrape(text).values.get('h{quantile="0.5"}')

    assert [median(50, 50), median(50, 50), median(50, 60, "1.0"), median(4, 4)] == [None, None, [1.5], [0.5]]


def test_quantiles_and_rates_go_on_from_one_run_to_the_next(project):
    def page(fast, all):
        buckets = {"1": fast, "2": all, "+Inf": all}
        lines = [f'h_bucket{{le="{le}"}} {count}' for le, count in buckets.items()]
        return "\n".join(["# TYPE h histogram", *lines, f"h_count {all}", ""])

    with Server() as server:
        project.configure(source={"type": "prometheus_scrape", "url": server.url, "quantiles": [0.5]})
        for body in (page(500, 500), page(500, 620), page(800, 920), "up 1\n"):
            server.answer = lambda request, body=body: Reply(body=body)
            project.now += 60
            project.poll()
            project.stop()
    found = {row["series"]: (row["readings"], row["value"]) for row in project.rows("status", "--series")}
    assert found == {'h{quantile="0.5"}': (2, 0.5), "h_count": (2, 5), "up": (1, 1)}


def test_histograms_are_scraped_while_the_store_is_locked(project, monkeypatch):
    monkeypatch.setattr("woodward.store.database.LOCK_SECONDS", 0.01)
    page = '# TYPE h histogram\nh_bucket{{le="1"}} {0}\nh_bucket{{le="+Inf"}} {0}\n'
    with Server() as server:
        server.answer = lambda request: Reply(body=page.format(project.now))
        project.configure(source={"type": "prometheus_scrape", "url": server.url, "quantiles": [0.5]})
        project.poll()
        project.poll_while_locked(4, every=60)
        project.now += 60
        project.poll()
    project.stop()
    assert [row["readings"] for row in project.rows("status", "--series")] == [5]


def test_a_bad_line_is_counted_and_the_other_samples_are_kept(scrape):
    for _ in range(2):
        polled = scrape('a 1\nb{x="1} 2\nc one\nd{x="1",x="2"} 1\ne{ x = "1", y="",} 2\nf NaN\ng +Inf\nh 3\na \n')
        assert polled.values == {"a": [1], 'e{x="1"}': [2], "h": [3]}
        assert (polled.notices[0].skipped, polled.not_finite) == (4, 1) and "line 2" in said(polled)


def test_timestamps_have_the_unit_of_the_format(scrape):
    assert triples(scrape("b 1 1700000001500\na 2 1700000000000\n")) == [(1700000000, "a", 2), (1700000001.5, "b", 1)]
    assert triples(scrape("a 1 1700000001.5\n# EOF\n", OPENMETRICS)) == [(1700000001.5, "a", 1)]
    assert scrape("a 1 1700000001\nb 1\n").notices[0].skipped == 1


def test_a_page_that_was_cut_short_gives_no_partial_value(scrape):
    polled = scrape("a 1\nb 12")
    assert polled.values == {"a": [1]} and "no line end" in said(polled)
    with pytest.raises(RetryableError, match="# EOF"):
        scrape("a 1\n", OPENMETRICS)


def test_a_page_without_metrics_is_an_error(scrape):
    with pytest.raises(PermanentError, match=r"found no metrics.*<html>"):
        scrape("<html>\n<body>Node Exporter</body>\n")


def test_include_exclude_and_counters(scrape):
    text = 'a_x{k="1"} 1\na_x{k="2"} 1\na_info 1\nb 1\n'
    polled = scrape(text, include="a_*", exclude='*{k="2"}', counters="a_x")
    assert (list(polled.values), [r.counter for r in polled.readings]) == (['a_x{k="1"}', "a_info"], [True, False])


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text(min_size=1, max_size=8), st.dictionaries(*[st.text('a\\"n\n{},= #é', min_size=1, max_size=6)] * 2))
def test_any_name_and_labels_survive(name, labels):
    def quoted(text):
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    line = "{" + ",".join([quoted(name), *(f"{quoted(k)}={quoted(v)}" for k, v in labels.items())]) + "} 7\n"
    reader = Exposition(MetricOptions())
    for _ in range(2):
        (batch,) = reader.read(line, None, 0.0, 1000)
        assert (parse_series(batch.series[0]), list(batch.values)) == ((name, labels), [7])


def test_scrapes_a_real_node_exporter():
    collectors = ["--collector.disable-defaults", *(f"--collector.{name}" for name in ("cpu", "meminfo", "uname"))]
    with serving("prometheus-node-exporter", *collectors, ready="/metrics") as url:
        polled = check_source(PrometheusScrape(url=f"{url}/metrics"))
    counter = {reading.name: reading.counter for reading in polled.readings}
    assert said(polled) == "" and "node_uname_info" not in counter
    assert (counter["node_cpu_seconds_total"], counter["node_memory_MemTotal_bytes"]) == (True, False)
    assert (counter["go_gc_duration_seconds"], counter["go_gc_duration_seconds_count"]) == (False, True)
