import html
import json
import re

import pytest
from support.receivers import slack

from woodward.plugins.notifiers.slack import Slack
from woodward.plugins.testing import Server, check_notifier, sample_alert, send


def posted(alert):
    with Server(slack) as server:
        send(Slack(url=server.url), alert)
    [request] = server.requests
    return request.json()


def test_passes_the_kit():
    check_notifier(lambda url: Slack(url=f"{url}/services/T0000/B0000/madeUpToken0000000000"), accept=slack)


def test_a_message_has_the_title_the_sparkline_and_a_link():
    header, section, link = posted(sample_alert(url="http://woodward.example/i?a=1&b=|>"))["blocks"]
    assert header["text"]["text"] == "[CRITICAL] example: queue_depth is high"
    assert "▁▂▅█" in section["text"]["text"]
    assert link["elements"][0]["text"] == "<http://woodward.example/i?a=1&amp;b=%7C%3E|Open in Woodward>"


def test_log_text_mentions_no_one_and_is_not_markup():
    message = posted(sample_alert(hostile=True))
    assert not re.search("[<>]", json.dumps(message))
    assert message["mrkdwn"] is False
    assert {block["text"]["type"] for block in message["blocks"]} == {"plain_text"}
    shown = html.unescape(message["blocks"][1]["text"]["text"])
    assert "<!channel> @everyone <https://example.com|here> *bold* <script>alert(1)</script> &amp;" in shown


@pytest.mark.parametrize("text", ["", " \n", "&" * 5000, "x" + "<" * 5000, "🌲" * 2000, "x" * 3000])
def test_any_length_fits_and_no_entity_is_cut(text):
    message = posted(sample_alert(title=text, text=text, incidents=500))
    assert not re.search(r"&(?!amp;|lt;|gt;)", json.dumps(message))
