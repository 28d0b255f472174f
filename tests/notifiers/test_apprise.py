import re
import sys

import pytest
from pydantic import ValidationError

from woodward.plugins import RetryableError
from woodward.plugins.notifiers.apprise import Apprise
from woodward.plugins.testing import Reply, Server, check_notifier, sample_alert, send

TOKEN = "madeUpToken000000"


def apprise(url, query=""):
    return Apprise(url=f"{url.replace('http://', 'json://me:a-password@')}/{TOKEN}{query}")


def test_passes_the_kit():
    check_notifier(apprise, statuses=False)


@pytest.mark.parametrize("query", ["", "?format=html"])
def test_text_mentions_no_one_and_is_not_markup(query):
    with Server() as server:
        send(apprise(server.url, query), sample_alert(hostile=True))
    message = server.requests[0].json()
    assert not re.search("@everyone|<!channel>", message["title"] + message["message"])
    assert ("<script>" in message["message"]) == (not query)
    assert message["type"] == "failure"


def test_a_title_that_becomes_part_of_an_html_body_is_escaped(monkeypatch):
    monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.title_maxlen", 0)
    with Server() as server:
        send(apprise(server.url, "?format=html"), sample_alert(title="<script>", text="plain"))
    assert "&lt;script&gt;" in server.requests[0].json()["message"]


def test_a_long_text_is_cut_and_keeps_its_link():
    with Server() as server:
        send(apprise(server.url), sample_alert(text="x" * 99_999, incidents=500, url="http://woodward.example/1"))
    [request] = server.requests
    assert request.json()["message"].endswith("x…\nhttp://woodward.example/1")


def test_a_failure_says_why():
    with Server(lambda request: Reply(503)) as server, pytest.raises(RetryableError, match=r"JSON did not .*503"):
        send(apprise(server.url))


@pytest.mark.parametrize(
    ("url", "complaint"),
    [(f"nosuch://{TOKEN}", "not a URL that Apprise knows"), ("json://127.0.0.1/a json://127.0.0.1/b", "several URLs")],
)
def test_a_bad_url_is_a_config_error_that_does_not_show_it(url, complaint, caplog, capsys):
    caplog.set_level(1)
    with pytest.raises(ValidationError, match=complaint) as error:
        Apprise(url=url)
    assert TOKEN not in f"{error.value}{caplog.text}{capsys.readouterr()}"


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    with pytest.raises(ValidationError, match=r"pip install .woodward\[apprise\]"):
        Apprise(url="json://127.0.0.1")
