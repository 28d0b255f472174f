"""The page says what is so. In Chromium, off loopback so that reading goes by the cookie, and on hard limits."""

import re
from contextlib import ExitStack

import numpy as np
import pytest
from click.testing import CliRunner
from support.postgres import free_port
from support.project import START, STEP, noise, with_outages
from support.web import TOKEN, Document, ask, enter, feed, press, site, tell

from woodward.agent.cli import woodward
from woodward.agent.daemon.agent import Agent
from woodward.agent.service import actions
from woodward.agent.text import iso
from woodward.agent.web import Server
from woodward.agent.web.app import create_app
from woodward.plugins import series_key
from woodward.store import Store

expect = pytest.importorskip("playwright.sync_api", reason="the browser tests need the playwright package").expect
expect.set_options(timeout=20_000)


def load(host):
    return series_key("load", {"host": host})


def limited(project, **options):
    project.write(web={"listen": f"127.1:{free_port()}", "token": TOKEN})
    project.configure(**{"detect": False, "above": 150, "absent_after": "never"} | options)
    return project


@pytest.fixture
def visit(page):
    """Serves a project and signs in. Gives a function that opens a path, whose `stop` stops the server."""

    def serve(project):
        server, url = Server(Agent(project.store, project.config)), f"http://127.0.0.1:{project.config.url[13:]}"

        def go(path):
            page.goto(url + path)

        stack.callback(server.stop)
        go.stop = stack.close
        go("/")
        enter(page, TOKEN)
        expect(page.get_by_role("heading", name="Monitors")).to_be_visible()
        return go

    with ExitStack() as stack:
        yield serve


def test_a_group_says_who_was_told_and_what_each_answer_covers(on_each_store, page, visit):
    project = limited(on_each_store)
    feed(project, {load("web1"): [1, 1, 200], load("web10"): [1, 1, 1]})
    project.poll()
    feed(project, {load("web1"): [200], load("web10"): [200]})
    project.now -= STEP - 10
    project.poll(deliver=False)
    go = visit(project)
    go("/incidents?q=host=web10")
    page.locator(".rows a").click()
    expect(page.get_by_text("Waiting: ops")).to_be_visible()
    project.deliver()
    page.reload()
    expect(page.get_by_text("2 incidents in one alert")).to_be_visible()
    expect(page.get_by_text("Opened alert to ops")).to_have_count(0)

    press(page, "Acknowledge")
    expect(page.get_by_role("status")).to_contain_text("Acknowledged 2 incidents")
    press(page, "Silence")
    expect(page.get_by_text("silenced", exact=True)).to_be_visible()
    expect(page.get_by_text("a silence, or accepting it as normal, covers this series alone")).to_be_visible()
    expect(page.get_by_role("button", name="Silence", exact=True)).to_have_count(0)
    page.get_by_text("2 incidents in one alert").click()
    expect(page.get_by_text("· acknowledged")).to_have_count(2)
    go("/alerts")
    page.locator(".rows a").last.click()
    expect(page.get_by_role("heading", level=1)).to_contain_text('"web1"')
    expect(page.get_by_text("Opened alert to ops")).to_be_visible()


def test_the_overview_puts_the_worst_first_and_never_claims_health_falsely(project, page, visit):
    project.write(notifiers={"ops": {"type": "webhook", "url": f"http://127.0.0.1:{free_port()}/"}})
    limited(project, absent_after="10m")
    feed(project, {load(f"web{n}"): [1, 1, 200 if n < 2 else 1] for n in range(18)})
    project.poll(deliver=False)
    feed(project, {load(f"web{n}"): [200] * 6 for n in range(2)})
    project.poll(deliver=False)
    page.clock.install()
    go = visit(project)
    expect(page.get_by_role("heading", level=1)).to_have_text("18 open incidents")
    expect(page.locator(".rows").first.locator(".badge")).to_have_text(["critical"] * 2 + ["warning"] * 8)
    expect(page.get_by_text("The agent is healthy")).to_be_visible()

    project.deliver()
    page.get_by_role("link", name="All 18").focus()
    page.clock.fast_forward(31_000)
    expect(page.get_by_text("ops is not getting through")).to_contain_text(re.compile("refused|connect", re.I))
    expect(page.get_by_text("The agent is healthy")).to_have_count(0)
    expect(page.get_by_role("link", name="All 18")).to_be_focused()
    go("/alerts")
    expect(page.get_by_text("ops is not getting through")).to_be_visible()
    expect(page.get_by_text("None.")).to_have_count(0)
    go("/")
    assert any(row["due_at"] > project.now for row in project.store.outbox.pending("ops"))
    press(page, "Send now")
    expect(page.get_by_role("status")).to_contain_text("tried again")
    assert all(row["due_at"] <= project.now for row in project.store.outbox.pending("ops"))


def test_an_overview_left_open_stops_claiming_health_when_the_agent_stops(project, page, visit):
    page.clock.install()
    go = visit(limited(project))
    expect(page.get_by_text("The agent is healthy")).to_be_visible()
    page.get_by_role("link", name="m", exact=True).focus()
    go.stop()
    page.clock.fast_forward(31_000)
    expect(page.get_by_role("status")).to_contain_text("out of date")
    expect(page.get_by_text("The agent is healthy")).to_have_count(0)


def test_a_chart_is_exact_keeps_its_reading_follows_the_data_and_keeps_its_error(project, page, visit):
    limited(project, above=1e9).feed([*noise(99), 107572.75])
    project.poll()
    page.clock.install()
    visit(project)("/series/view?series=value")
    plot, readout, shown = page.locator(".plot"), page.locator(".readout"), page.locator(".range")
    expect(plot.locator(".value")).to_be_attached()
    plot.press("ArrowLeft")
    for _ in range(3):
        with page.expect_response(re.compile("chart")):
            press(page, "Zoom in")
        expect(plot).to_have_attribute("aria-busy", "false")
        expect(readout).to_contain_text("Thu 2026-01-01 08:15 · 107,572.75")

    press(page, "1h")
    project.feed(noise(3))
    project.poll()
    page.clock.fast_forward(16_000)
    expect(shown).to_have_text("Thu 2026-01-01 07:30 to Thu 2026-01-01 08:30")

    page.route(re.compile("chart"), lambda route: route.abort())
    page.get_by_label("Go to a day").fill("2025-12-24")
    expect(readout).to_contain_text("could not be loaded")
    plot.hover()
    page.mouse.move(0, 0)
    expect(readout).to_contain_text("could not be loaded")
    expect(plot).not_to_contain_text("No readings")


@pytest.mark.parametrize("page", ["America/New_York"], indirect=True)
@pytest.mark.parametrize(
    ("options", "zone", "opened"),
    [
        ({}, "America/New_York", "Wed 2025-12-31 19:10"),
        ({"timezone": "Asia/Tokyo"}, "Asia/Tokyo", "Thu 2026-01-01 09:10"),
    ],
)
def test_a_page_has_one_zone_the_monitors_or_else_the_browsers(project, page, visit, options, zone, opened):
    limited(project, **options).feed([1, 1, 200, 1, 1, 1])
    project.poll()
    visit(project)("/incidents")
    for day, count in ("2026-01-02", 0), (opened[4:14], 1):
        for field in "From", "To":
            page.get_by_label(field, exact=True).fill(day)
        with page.expect_navigation():
            press(page, "Search")
        expect(page.locator(".rows a")).to_have_count(count)
    page.locator(".rows a").click()
    expect(page.locator(".facts")).to_contain_text(opened)
    expect(page.locator(".reasons")).to_contain_text(opened[-5:])
    expect(page.locator("footer")).to_contain_text(zone)
    expect(page.locator("main")).not_to_contain_text("UTC")


@pytest.mark.parametrize("page", ["America/New_York"], indirect=True)
def test_an_ended_outage_shows_its_verdict_and_then_that_it_was_accepted(project, page, visit):
    limited(project, detect=True, above=1e9, min_change=10).feed(with_outages(900, 600))
    project.poll()
    path = f"/incidents/{project.rows('incidents')[0]['id']}"
    visit(project)(path)
    expect(page.get_by_text("left out", exact=True)).to_be_visible()
    expect(page.locator("main")).not_to_contain_text("UTC")
    page.locator(".plot").click(position={"x": 600, "y": 100})
    expect(page.locator(".why")).to_contain_text(re.compile("was expected.*against a threshold of 1"))
    expect(page.locator(".why")).not_to_contain_text("UTC")
    page.route(
        re.compile("replay=false"), lambda route: route.fulfill(json=route.fetch().json() | {"to_replay": 10**7})
    )
    page.locator(".plot").click(position={"x": 500, "y": 100})
    press(page, "Replay")
    expect(page.locator(".why")).to_contain_text("against a threshold of 1")
    press(page, "This is normal")
    press(page.get_by_role("dialog"), "This is normal")
    expect(page.get_by_role("status")).to_contain_text("Queued")
    project.poll()
    page.reload()
    expect(page.get_by_text("accepted", exact=True)).to_be_visible()
    expect(page.get_by_role("button", name="This is normal")).to_have_count(0)
    press(page, "Undo the accept")
    press(page.get_by_role("dialog"), "Undo the accept")
    expect(page.get_by_role("status")).to_contain_text("Queued")
    project.poll()
    page.reload()
    expect(page.get_by_role("button", name="This is normal")).to_be_visible()
    expect(page.get_by_role("button", name="Undo the accept")).to_have_count(0)


def test_a_preview_takes_an_alert_that_only_comes_later_for_the_same_one(project, page, visit):
    limited(project, flap_hold="never").feed([1] * 5 + [200] * 6 + [1] * 30 + [170] + [1] * 10)
    project.poll()
    visit(project)("/preview")
    page.get_by_label("Least duration").fill("15m")
    press(page, "Preview")
    expect(page.get_by_role("heading", name="1 alert, against 2 as configured")).to_be_visible()
    expect(page.get_by_text("new", exact=True)).to_have_count(0)
    expect(page.locator("h2:text('No longer raised') + ul li")).to_have_text([re.compile("is 170")])


def test_a_long_report_is_an_index_with_a_search(tmp_path, page):
    names, rows = [f"s{n:03}" for n in range(220)], np.c_[START + STEP * np.arange(4), np.full((4, 220), 9)]
    np.savetxt(tmp_path / "wide.csv", rows, "%d", ",", header=",".join(["time", *names]), comments="")
    words = ["backtest", f"{tmp_path}/wide.csv", "--set", "above=5", "--report", f"{tmp_path}/report.html"]
    assert CliRunner().invoke(woodward, words).exit_code == 0
    page.goto((tmp_path / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollHeight") < 15_000
    page.get_by_role("searchbox").fill("s042")
    page.locator("section:visible summary").click()
    expect(page.locator("section:visible .value")).to_be_attached()


def test_incidents_are_found_by_id_monitor_label_words_severity_and_date(on_each_store, page, visit):
    project = limited(on_each_store, absent_after="10m")
    feed(project, {load("web1"): [1, 1, 200], load("web10"): [1, 1, 1]})
    project.poll()
    feed(project, {load("web1"): [200] * 300})
    project.poll()
    client = site(project)
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {TOKEN}"
    absence, limit = (row["id"] for row in ask(client, "incidents")["items"])
    cases = [
        ({"q": limit[:6]}, [limit]),
        ({"q": "host=web1"}, [limit]),
        ({"q": "monitor=m STOPPED"}, [absence]),
        ({"severity": "critical"}, [limit]),
        ({"to": "2026-01-01"}, [limit]),
        ({"to": iso(START)}, []),
    ]
    for query, ids in cases:
        assert [row["id"] for row in ask(client, "incidents", **query)["items"]] == ids
        words = [
            part
            for name, value in query.items()
            for part in ({"q": "--search", "to": "--until"}.get(name, f"--{name}"), value)
        ]
        assert [row["id"] for row in project.rows("incidents", *words)] == ids
    go = visit(project)
    for text, headline in (limit[:6], "above its limit"), ("host=web1", "above its limit"), ("m STOPPED", "stopped"):
        go("/incidents")
        page.get_by_role("searchbox").fill(text)
        page.keyboard.press("Enter")
        expect(page.locator(".rows a")).to_have_text([re.compile(headline)])
    go("/incidents?size=1&page=99")
    expect(page.locator(".pager")).to_contain_text("page 2 of 2")


def test_paging_by_score_shows_each_series_once_while_scores_change(project, page, visit):
    limited(project, detect=True, above=1e9, min_change=1000)
    project.feed({"old": with_outages(300, 299, size=5)} | {f"s{n}": noise(300, n) for n in range(20)})
    seen = []

    def move_on():
        project.feed({f"s{n}": noise(5, project.fed + n) for n in range(20)})
        project.poll()

    move_on()
    go = visit(project)
    go("/series?size=7")
    for number in range(1, 4):
        expect(page.locator(".pager")).to_contain_text(f"page {number} of 3")
        seen += page.locator(".name a").all_inner_texts()
        if number < 3:
            move_on()
            page.get_by_role("link", name="Next").click()
    assert len(set(seen)) == 21 and seen[-1] == "old"
    go("/series?ranking=lost")
    expect(page.get_by_text("ranked anew")).to_be_visible()


def test_a_log_series_goes_by_its_message_in_diffs_and_reports(project, page, visit):
    lines = [(START + 10 * i, "info", "served a page from the cache") for i in range(1800)]
    project.write(web={"listen": f"127.1:{free_port()}", "token": TOKEN})
    project.append(logs=lines, history=True)
    project.now = lines[-1][0] + 60
    project.poll()
    with project.service() as service:
        actions.retrain(service, None, {}, dry_run=False)
    visit(project)("/models")
    page.get_by_role("link", name="What changed").first.click()
    expect(page.get_by_role("link", name="served a page from the cache")).to_be_visible()
    project.cli("backtest", "-m", "m", "--report", report := project.folder / "report.html")
    page.goto(report.as_uri())
    expect(page.get_by_role("heading", name="served a page from the cache")).to_be_visible()


def test_status_fits_a_terminal(project, monkeypatch):
    feed(limited(project), {load("a-very-long-name." * 8): noise(30)})
    project.poll()
    monkeypatch.setenv("COLUMNS", "80")
    assert max(map(len, project.cli("status").splitlines())) <= 80


def test_silencing_from_a_page_that_is_out_of_date_adds_no_second_silence(project, page, visit):
    limited(project).feed([1, 1, 200])
    project.poll()
    go, id = visit(project), project.rows("incidents")[0]["id"]
    go(f"/incidents/{id}")
    project.cli("silence", "--incident", id, "--for", "1h")
    press(page, "Silence")
    expect(page.get_by_role("status")).to_contain_text("Silenced")
    expect(page.get_by_role("button", name="End now")).to_have_count(1)


def test_silencing_twice_leaves_one_silence_and_never_shortens_it(project):
    project.write(web={"token": TOKEN})
    client = site(project)
    for until in "1h", "1h", "4h":
        last = tell(client, "silences", 201, match="disk*", until=until)
    assert [row["id"] for row in ask(client, "silences")["items"]] == [last["id"]]
    tell(client, "silences", 201, match="disk*", until="1m")
    assert last["id"] in [row["id"] for row in ask(client, "silences")["items"]]


def test_two_agents_serve_the_same_incident_and_a_groups_version_links_to_it(on_each_store):
    project = on_each_store
    project.write(web={"token": TOKEN})
    project.configure(rules=[{"match": "a", "annotations": {"runbook_url": "https://example.com/a"}}])
    project.feed({"a": with_outages(610, 600), "b": with_outages(610, 600, seed=1)})
    project.poll()
    with Store(project.settings["store"], project.folder) as second:
        one, other = site(project), create_app(Agent(second, project.config)).test_client()
        (id,) = (row["id"] for row in ask(one, "incidents", q="series=a")["items"])
        tell(one, f"incidents/{id}/ack")
        page = Document(other.get(f"/incidents/{id}").text)
    assert "acknowledged" in page.text and "https://example.com/a" in page.values("href")
    with project.service() as service:
        actions.accept(service, key := project.alerts()[0]["group_key"])
    client = site(project)
    assert f"./incidents/{key}" in Document(client.get("/models").text).values("href")
    assert "2 incidents" in client.get(f"/incidents/{key}").text
