import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from support.receivers import refusing_port

from woodward.plugins import Alert, PermanentError, RetryableError
from woodward.plugins.notifiers.template import JsonTemplate
from woodward.plugins.notifiers.webhook import Webhook
from woodward.plugins.testing import HOSTILE_TEXT, Server, check_notifier, sample_alert, send

TOKEN = "T000-made-up-token-000"


def sent(alert, **options):
    with Server() as server:
        send(Webhook(url=server.url, **options), alert)
    return server.requests[0]


@pytest.mark.parametrize(
    "options",
    [
        {"bearer_token": "a-made-up-token", "secret": "a-signing-secret", "body": {"text": "{{ title }}"}},
        {"username": "woodward", "password": "a made-up password"},
    ],
)
def test_passes_the_kit(options):
    check_notifier(lambda url: Webhook(url=f"{url}/hooks/{TOKEN}?key=short1", **options))


def test_the_body_is_the_alert_and_its_id_is_the_idempotency_key():
    request = sent(alert := sample_alert(hostile=True, incidents=500))
    assert Alert.model_validate_json(request.body) == alert
    assert (request.headers["Idempotency-Key"], request.headers["Content-Type"]) == (alert.id, "application/json")
    assert "X-Woodward-Signature" not in request.headers


def test_a_huge_alert_keeps_its_worst_incidents_and_stays_under_a_megabyte():
    worst = sample_alert().incidents
    request = sent(sample_alert(incidents=sample_alert(incidents=5000, severity="info").incidents + worst))
    assert len(request.body) < 2**20
    assert (request.json()["incidents"][0]["severity"], request.headers["X-Woodward-Incidents"]) == ("critical", "5001")


def test_a_token_in_a_malformed_or_unreachable_url_is_not_shown(caplog):
    caplog.set_level(1)
    for url in (f"htp://example/{TOKEN}", f"http://[bad/{TOKEN}", f"http://a:99999/{TOKEN}", f"/{TOKEN}\x00"):
        with pytest.raises(ValidationError, match="not a URL") as error:
            Webhook(url=url)
        assert TOKEN not in str(error.value)
    with refusing_port() as port, pytest.raises(RetryableError, match=f"no answer from 127.0.0.1:{port}") as error:
        send(notifier := Webhook(url=f"http://me:{TOKEN}@127.0.0.1:{port}/{TOKEN}"))
    assert TOKEN not in f"{error.getrepr(style='native')}{caplog.text}{notifier!r}{notifier.model_dump_json()}"


STRUCTURE = {"say": "<{{ labels.note }}>", "all": ["{{ labels }}"], "n": "{{ incidents | length }}", "fixed": True}
TEXT = """{"say": "<{{ labels.note }}>", "all": [{{ alert.labels | tojson }}], "n": {{ incidents | length }},
  "fixed": true}"""


@pytest.mark.parametrize("template", [JsonTemplate(STRUCTURE), JsonTemplate(TEXT)], ids=["structure", "text"])
@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(note=st.text() | st.sampled_from([HOSTILE_TEXT, '", "admin": "yes', "\\", "{{ title }}"]))
def test_a_template_gives_the_same_json_whatever_a_label_holds(template, note):
    body = json.loads(template.render(sample_alert(labels={"note": note})))
    assert body == {"say": f"<{note}>", "all": [{"note": note}], "n": 1, "fixed": True}


def test_a_template_loops_and_takes_missing_labels_and_nulls():
    body = r"""{"quote": "\"{{ labels.team }}{{ url }}\"", "team": {{ labels.team | default("ops") }}, "rows": [
      {% for i in incidents %}{"queue": {{ i.labels.queue }}, "value": {{ i.value }}}{% if not loop.last %},{% endif %}
      {% endfor %}]}"""
    rows = [{"queue": "mail-0", "value": 940}, {"queue": "mail-1", "value": 940}]
    assert sent(sample_alert(incidents=2), body=body).json() == {"quote": '""', "team": "ops", "rows": rows}


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ({"text": "{{ title"}, "line 1 of the template"),
        ({"text": "{{ titel }}"}, 'an alert has no "titel"'),
        ({"text": "x {{ alert.titel }}"}, "no attribute 'titel'"),
        ({"text": "{{ title | shout }}"}, "No filter named 'shout'"),
        ('{"text": "{{ title }}",}', "does not give JSON"),
        ("{{ title }} is firing", "does not give JSON"),
        ({"text": "{{ incidents[0].value | round }}"}, "for data that stopped"),
        ({"text": "{{ title.__class__.__mro__ }}"}, "unsafe"),
        ({"text": "{% include '/etc/hostname' %}"}, "cannot be rendered"),
        (7, "must be a template"),
    ],
)
def test_a_bad_template_is_a_config_error(body, complaint):
    with pytest.raises(ValidationError, match=complaint):
        Webhook(url="http://127.0.0.1:1", body=body)


def test_a_template_that_fails_only_on_a_real_alert_sends_nothing():
    with pytest.raises(PermanentError, match="`body` cannot be rendered: division by zero"):
        sent(sample_alert(incidents=2), body={"x": "{{ 1 / (incidents | length - 2) }}"})
